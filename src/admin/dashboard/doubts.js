// The units in doubt, and the two ways to settle one.

import { post } from "./api.js";
import { ask } from "./dialog.js";
import { button, h, show, table } from "./dom.js";
import { counted, relative, whole } from "./format.js";

/** @typedef {import("./api.js").Reservation} Reservation */

/**
 * @param {import("./api.js").Doubts} doubts
 * @param {string} now
 */
export function showDoubts({ count, reservations }, now) {
  const advice = count
    ? "The shop's reply did not say whether it wrote these orders. Look each one up there."
    : "Nothing is in doubt.";
  const headings = ["Buyer", "Sale", "Item", "Units", "Address", "Sent"].map((label) => h("th", {}, label));
  show(
    "doubts",
    h(
      "div.row",
      {},
      h("h2", {}, "In doubt"),
      count > 0 && h("span.pill.warning", {}, whole(count)),
      h("span.quiet", {}, advice),
    ),
    count > 0 &&
      table(
        "folding",
        [...headings, h("td")],
        reservations.map((doubt) => doubtRow(doubt, now)),
      ),
    count > reservations.length && h("p.quiet", {}, `Showing the oldest ${reservations.length} of ${whole(count)}.`),
  );
}

/**
 * @param {Reservation} doubt
 * @param {string} now
 */
function doubtRow(doubt, now) {
  const options = { style: "plain", subject: `buyer ${doubt.buyer}, item ${doubt.item}` };
  return h(
    "tr",
    { "data-key": doubt.id },
    h("th.id", { scope: "row" }, doubt.buyer),
    h("td", { "data-label": "Sale" }, doubt.sale),
    h("td.id", { "data-label": "Item" }, doubt.item),
    h("td", { "data-label": "Units" }, whole(doubt.units)),
    h("td.id", { "data-label": "Address" }, doubt.address ?? "unknown"),
    h("td", { "data-label": "Sent", title: doubt.at }, relative(doubt.at, now)),
    h(
      "td.actions",
      {},
      button("Mark sold", () => askToResolve(doubt, "sold"), options),
      button("Release", () => askToResolve(doubt, "released"), options),
    ),
  );
}

/**
 * @param {Reservation} doubt
 * @param {"sold" | "released"} as
 */
function askToResolve({ id, buyer, item, units }, as) {
  const what = `${counted(units, "unit")} of item ${item}`;
  const wording = {
    sold: { title: `Mark ${what} as sold?`, text: `Do this if the shop has an order from buyer ${buyer}.` },
    released: {
      title: `Put ${what} back on sale?`,
      text: `Do this only if the shop has no order from buyer ${buyer}. If it has one, you will oversell.`,
    },
  };
  ask({
    ...wording[as],
    confirm: as === "sold" ? "Mark sold" : "Release",
    isDangerous: as === "released",
    run: () => post(`reservations/${encodeURIComponent(id)}/resolve`, { as }).then(() => `Settled ${what} as ${as}.`),
  });
}
