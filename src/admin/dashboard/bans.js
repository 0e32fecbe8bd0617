// The heaviest addresses, and who is banned.

import { post } from "./api.js";
import { ask, choice, field } from "./dialog.js";
import { bar, button, h, show } from "./dom.js";
import { compact, relative, whole } from "./format.js";

/** @typedef {import("./api.js").Ban} Ban */

const ADDRESSES_SHOWN = 6;
const BANS_SHOWN = 100;

/** @param {import("./api.js").Sender[]} senders Heaviest first. */
export function showAddresses(senders) {
  const rows = senders.slice(0, ADDRESSES_SHOWN).map(({ address, requests }) =>
    h(
      "li",
      { "data-key": address },
      h("span.id", {}, address),
      h("span.quiet", {}, compact(requests)),
      button("Ban", () => askToBan(address), { style: "plain", subject: address }),
      bar([["grey", requests]], senders[0].requests),
    ),
  );
  show(
    "addresses",
    h("div.row", {}, h("h2", {}, "Heaviest addresses"), h("span.quiet.end", {}, "recent requests, estimated")),
    rows.length ? h("ul", {}, ...rows) : h("p.empty", {}, "No requests of late."),
  );
}

/**
 * @param {Ban[]} bans
 * @param {string} now
 */
export function showBans(bans, now) {
  const rows = bans.slice(0, BANS_SHOWN).map((ban) => banRow(ban, now));
  show(
    "bans",
    h(
      "div.row",
      {},
      h("h2", {}, "Bans"),
      button("New ban", () => askToBan(""), { style: "plain.end" }),
    ),
    rows.length ? h("ul", {}, ...rows) : h("p.empty", {}, "Nobody is banned."),
    bans.length > rows.length && h("p.quiet", {}, `“stockgate bans” lists all ${whole(bans.length)}.`),
  );
}

/**
 * @param {Ban} ban
 * @param {string} now
 */
function banRow(ban, now) {
  const details = [ban.kind, ban.until && `ends ${relative(ban.until, now)}`, ban.reason];
  return h(
    "li",
    { "data-key": `${ban.kind} ${ban.target}` },
    h("span.id", {}, ban.target),
    button("Unban", () => askToUnban(ban), { style: "plain", subject: ban.target }),
    h("span.quiet.details", {}, details.filter(Boolean).join(" · ")),
  );
}

/** @param {string} address */
function askToBan(address) {
  ask({
    title: "Ban an address or a buyer",
    text: "An address is kept off the whole site, and many people may share one. A buyer is only kept from buying.",
    confirm: "Ban",
    isDangerous: true,
    fields: [
      field("Who", { name: "target", value: address, placeholder: "203.0.113.0/24" }),
      choice("Which is", "kind", { address: "An address or network", buyer: "A buyer's id" }),
      choice("For", "duration", { "10m": "10 minutes", "1h": "An hour", "24h": "A day", "168h": "A week" }),
      field("Reason, if you like", { name: "reason", required: false }),
    ],
    run: ({ kind, target, duration, reason }) =>
      post("bans", { [kind]: target, for: duration, reason: reason || undefined }).then(() => `Banned ${target}.`),
  });
}

/** @param {Ban} ban */
function askToUnban({ kind, target }) {
  ask({
    title: `Lift the ban on ${target}?`,
    text: "Their requests count like anyone else's again.",
    confirm: "Unban",
    run: () => post("unban", { [kind]: target }).then(() => `Lifted the ban on ${target}.`),
  });
}
