// The questions that change a sale's stock.

import { post } from "./api.js";
import { ask, field } from "./dialog.js";
import { counted, whole } from "./format.js";

/** @typedef {import("./api.js").Counts} Counts */

/** @param {string} sale */
export function askForNewItem(sale) {
  ask({
    title: `Put an item in ${sale}`,
    text: "From now on the gate admits only this many units of it. If it is in the sale already, this is its new total.",
    confirm: "Set total",
    fields: [field("Item id", { name: "item" }), field("Total", { name: "total", type: "number", min: 0 })],
    run: ({ item, total }) => change(sale, { totals: { [item]: Number(total) } }),
  });
}

/**
 * @param {string} sale
 * @param {string} item
 * @param {Counts} counts
 */
export function askToSet(sale, item, { total, held, sold, in_doubt }) {
  ask({
    title: `Set the total of item ${item}`,
    text: `A total is not a refill: it includes the ${counted(held + sold + in_doubt, "unit")} sold, held or in doubt.`,
    confirm: "Set total",
    fields: [field("Total", { name: "total", type: "number", min: 0, value: total })],
    run: (values) => change(sale, { totals: { [item]: Number(values.total) } }),
  });
}

/**
 * @param {string} sale
 * @param {string} item
 * @param {Counts} counts
 */
export function askToAdd(sale, item, { total }) {
  ask({
    title: `Add units of item ${item}`,
    text: `They join the total of ${whole(total)} and can be bought at once. A negative number takes units away.`,
    confirm: "Add units",
    fields: [field("Units", { name: "units", type: "number" })],
    run: ({ units }) => change(sale, { add: { [item]: Number(units) } }),
  });
}

/**
 * @param {string} sale
 * @param {string} item
 */
export function askToRemove(sale, item) {
  ask({
    title: `Take item ${item} out of ${sale}?`,
    text: "It becomes ordinary trade: every request for it reaches the shop, with no limit on stock.",
    confirm: "Remove",
    isDangerous: true,
    run: () => post(stockPath(sale), { remove: [item] }).then(() => `Item ${item} is ordinary trade.`),
  });
}

/**
 * @param {string} sale
 * @param {object} body
 */
async function change(sale, body) {
  /** @type {{changes: {item: string, after: number}[]}} */
  const {
    changes: [first],
  } = await post(stockPath(sale), body);
  return first ? `Item ${first.item} now has a total of ${whole(first.after)}.` : "Nothing changed.";
}

/** @param {string} sale */
function stockPath(sale) {
  return `sales/${encodeURIComponent(sale)}/stock`;
}
