// What concerns the whole gate: its standing, alarms, site-wide controls, servers and fellow gates.

import { post } from "./api.js";
import { ask, choice, field } from "./dialog.js";
import { bar, button, h, show } from "./dom.js";
import { compact, counted, whole, words } from "./format.js";
import { switchButtons } from "./switches.js";

/** @typedef {import("./api.js").Status} Status */

/** @param {Status} status */
export function showSite(status) {
  const { site, alarms } = status;
  document.title = alarms.length ? `(${alarms.length}) stockgate` : "stockgate";
  showStanding(status);
  show(
    "site-controls",
    ...switchButtons(site),
    site.busy ? button("End busy page", askToEndBusyPage, { style: "primary" }) : button("Busy page", askForBusyPage),
    button("Cancel order", askToCancel),
    button("Reload config", askToReload),
  );
  show("alarms", ...alarms.map(({ level, message }) => h(`p.alarm.${level}`, {}, h("b", {}, words(level)), message)));
  showServers(status);
}

/** @param {Status} status */
function showStanding({ ledger, site, would_refuse }) {
  const spared = Object.values(would_refuse).reduce((sum, count) => sum + count, 0);
  show(
    "standing",
    ledger.state === "selling"
      ? h("span.pill.good", {}, "Ledger OK")
      : h("span.pill.critical", {}, `Ledger ${ledger.state}`),
    site.busy && h("span.pill.critical", {}, "Busy page is up"),
    site.shadow && h("span.pill.warning", {}, `Shadow mode: would have refused ${compact(spared)}`),
  );
}

/** @param {Status} status */
function showServers({ servers, ledger }) {
  const gates = new Set([ledger.gate, ...ledger.gates, ...ledger.waiting_for]);
  show(
    "servers",
    h("div.row", {}, h("h2", {}, "Shop servers")),
    h("ul", {}, ...servers.map(serverRow)),
    h(
      "div.row",
      {},
      h("h2", {}, ledger.store === "redis" ? "Gates on the Redis ledger" : "Embedded ledger"),
      button("Archive a sale", askToArchive, { style: "plain.end" }),
    ),
    h("ul", {}, ...[...gates].map((gate) => gateRow(gate, ledger))),
  );
}

/** @param {import("./api.js").Server} server */
function serverRow({ address, up, slots, in_use, waiting }) {
  const load = `${whole(in_use)} of ${counted(slots, "slot")}${waiting ? `, ${whole(waiting)} waiting` : ""}`;
  return h(
    "li",
    {},
    h("span.id", {}, address),
    up ? h("span.quiet", {}, load) : h("span.pill.critical", {}, "Down"),
    bar([["blue", in_use]], slots),
  );
}

/**
 * @param {string} gate
 * @param {import("./api.js").Ledger} ledger
 */
function gateRow(gate, ledger) {
  return h(
    "li",
    { "data-key": gate },
    h("span.id", {}, gate),
    ledger.waiting_for.includes(gate) && h("span.pill.critical", {}, "Missing"),
    gate === ledger.gate
      ? h("span.quiet", {}, "this gate")
      : button("Vouch", () => askToVouch(gate), { style: "plain", subject: gate }),
  );
}

function askForBusyPage() {
  ask({
    title: "Show everyone the busy page?",
    text: "This closes the whole shop, not only the sales. Only payment callbacks still get through.",
    confirm: "Close the shop",
    isDangerous: true,
    run: () => post("switches", { busy: true }).then(() => "The busy page is up."),
  });
}

function askToEndBusyPage() {
  ask({
    title: "End the busy page?",
    text: "Visitors reach the shop again.",
    confirm: "Open the shop",
    run: () => post("switches", { busy: false }).then(() => "The shop is open."),
  });
}

function askToCancel() {
  ask({
    title: "Report an order as cancelled",
    text: "Its units go back on sale. Cancel it in the shop first, or they will be sold twice.",
    confirm: "Return its units",
    isDangerous: true,
    fields: [
      choice("Find it by", "by", { order: "Order id", buyer: "Buyer id and item", reservation: "Reservation id" }),
      field("Id", { name: "id" }),
      field("Item, with a buyer id", { name: "item", required: false }),
    ],
    async run({ by, id, item }) {
      /** @type {{reservations: import("./api.js").Reservation[]}} */
      const { reservations } = await post("cancel", by === "buyer" ? { buyer: id, item } : { [by]: id });
      return `Cancelled ${counted(reservations.length, "reservation")}.`;
    },
  });
}

function askToReload() {
  ask({
    title: "Reload this gate's config?",
    text: "The file on disk takes effect without dropping a request. If it has a mistake, nothing changes.",
    confirm: "Reload",
    run: () => post("reload").then(() => "The config is reloaded."),
  });
}

function askToArchive() {
  ask({
    title: "Archive a finished sale",
    text: "Take it out of the config and reload first. Its records move from the ledger to a file in state_dir/archive.",
    confirm: "Archive",
    isDangerous: true,
    fields: [field("Sale", { name: "sale" })],
    run: ({ sale }) => post(`sales/${encodeURIComponent(sale)}/archive`).then(() => `Archived ${sale}.`),
  });
}

/** @param {string} gate */
function askToVouch(gate) {
  ask({
    title: `Vouch for ${gate}?`,
    text: "Only for a gate that is gone for good. Selling stops waiting for it, so sales that it alone knew of may be made again.",
    confirm: "Vouch",
    isDangerous: true,
    run: () => post(`gates/${encodeURIComponent(gate)}/vouch`).then(() => `No longer waiting for ${gate}.`),
  });
}
