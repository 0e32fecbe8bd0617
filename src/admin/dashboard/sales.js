// A card for each sale, with its items.

import { bar, button, h, show, table } from "./dom.js";
import { counted, relative, whole, words } from "./format.js";
import { askForNewItem, askToAdd, askToRemove, askToSet } from "./stock.js";
import { switchButtons } from "./switches.js";

/**
 * @typedef {import("./api.js").Counts} Counts
 * @typedef {import("./api.js").Sale} Sale
 */

/** In the order of the bar, which fills from the left as a sale goes on. */
const STATES = /** @type {const} */ (["sold", "in_doubt", "held", "available"]);

/** @type {Record<string, string>} */
const TONES = { open: "good", upcoming: "info", sold_out: "info", all_held: "warning", paused: "warning" };

/** @param {import("./api.js").Status} status */
export function showSales({ sales, now }) {
  const cards = Object.entries(sales).map(([name, sale]) => saleCard(name, sale, now));
  show("sales", ...cards, !cards.length && h("p.card.empty", {}, "The config has no sale. Add one, then reload it."));
}

/**
 * @param {string} name
 * @param {Sale} sale
 * @param {string} now
 */
function saleCard(name, sale, now) {
  const heading = h(
    "div.row",
    {},
    h("h3", {}, name),
    h(`span.pill.state.${TONES[sale.state] ?? ""}`, {}, words(sale.state)),
    h("span.quiet", {}, summary(sale, now)),
    h(
      "div.row.end",
      {},
      ...switchButtons(sale, name),
      button("New item", () => askForNewItem(name), { subject: name }),
    ),
  );
  const { totals } = sale;
  const figures = h(
    "dl.figures",
    {},
    ...STATES.map((state) => figure(state, words(state), totals[state])),
    figure("waiting", "In line", totals.waiting),
    totals.over > 0 && figure("over", "Oversold", totals.over),
  );
  return h("article.card.sale", { "data-key": name }, heading, figures, stockBar(totals), ...items(name, sale));
}

/**
 * @param {Sale} sale
 * @param {string} now
 */
function summary({ totals, item_count, opens, closes, next_wave }, now) {
  const isAhead = (/** @type {string} */ time) => Date.parse(time) > Date.parse(now);
  const parts = [
    `${counted(totals.total, "unit")} of ${counted(item_count, "item")}`,
    opens && `${isAhead(opens) ? "opens" : "opened"} ${relative(opens, now)}`,
    next_wave && `next wave ${relative(next_wave, now)}`,
    closes && `${isAhead(closes) ? "closes" : "closed"} ${relative(closes, now)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {string} colour
 * @param {string} label
 * @param {number} units
 */
function figure(colour, label, units) {
  return h(`div.${colour}`, {}, h("dt.key", {}, label), h(units ? "dd" : "dd.zero", {}, whole(units)));
}

/** @param {Counts} counts */
function stockBar(counts) {
  return bar(
    STATES.map((state) => [state, counts[state]]),
    counts.total + counts.over,
  );
}

/**
 * @param {string} name
 * @param {Sale} sale
 */
function items(name, { items, item_count }) {
  const rows = Object.entries(items).map(([item, counts]) => itemRow(name, item, counts));
  if (!rows.length) return [h("p.empty", {}, item_count ? "No item matches." : "This sale has no items yet.")];
  const numbers = [...STATES, "total"].map((state) => h("th.number", {}, words(state)));
  const headings = [h("th", {}, "Item"), h("th.progress", {}, "Progress"), ...numbers, h("td")];
  const note = `Showing ${whole(rows.length)} of ${counted(item_count, "item")}. Search to find another.`;
  return [table("items.folding", headings, rows), rows.length < item_count && h("p.quiet", {}, note)];
}

/**
 * @param {string} sale
 * @param {string} item
 * @param {Counts} counts
 */
function itemRow(sale, item, counts) {
  const cell = (/** @type {keyof Counts} */ state) =>
    h(`td.number.${state}.${counts[state] ? "" : "zero"}`, { "data-label": words(state) }, whole(counts[state]));
  const options = { style: "plain", subject: `item ${item}` };
  return h(
    "tr",
    { "data-key": item },
    h("th.id", { scope: "row" }, item, counts.over > 0 && h("span.pill.critical", {}, `${whole(counts.over)} over`)),
    h("td.progress", {}, stockBar(counts)),
    ...STATES.map(cell),
    cell("total"),
    h(
      "td.actions",
      {},
      button("Add", () => askToAdd(sale, item, counts), options),
      button("Set", () => askToSet(sale, item, counts), options),
      button("Remove", () => askToRemove(sale, item), options),
    ),
  );
}
