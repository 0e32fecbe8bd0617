// Pausing and shedding, for one sale or for all of them.

import { post } from "./api.js";
import { ask, field } from "./dialog.js";
import { button } from "./dom.js";

/**
 * @param {import("./api.js").Switches} switches
 * @param {string} [sale] All sales if left out.
 */
export function switchButtons({ paused, shed }, sale) {
  const subject = sale ?? "all sales";
  const suffix = sale ? "" : " all";
  return [
    paused
      ? button(`Resume${suffix}`, () => askToResume(subject, sale), { style: "primary", subject: sale })
      : button(`Pause${suffix}`, () => askToPause(subject, sale), { subject: sale }),
    button(shed ? `Shedding ${shed}%` : `Shed${suffix}`, () => askToShed(subject, shed, sale), {
      style: shed ? "active" : "",
      subject: sale,
    }),
  ];
}

/**
 * @param {string} subject
 * @param {string} [sale]
 */
function askToPause(subject, sale) {
  ask({
    title: `Pause ${subject}?`,
    text: "New purchases are refused until you resume. Those under way finish, and the rest of the shop stays open.",
    confirm: "Pause",
    isDangerous: true,
    run: () => post("switches", { sale, paused: true }).then(() => `Paused ${subject}.`),
  });
}

/**
 * @param {string} subject
 * @param {string} [sale]
 */
function askToResume(subject, sale) {
  ask({
    title: `Resume ${subject}?`,
    text: "Whatever is available goes on sale at once.",
    confirm: "Resume",
    run: () => post("switches", { sale, paused: false }).then(() => `Resumed ${subject}.`),
  });
}

/**
 * @param {string} subject
 * @param {number} current
 * @param {string} [sale]
 */
function askToShed(subject, current, sale) {
  ask({
    title: `Shed requests for ${subject}`,
    text: "This share of sale requests is told to try again. 0 stops shedding.",
    confirm: "Apply",
    fields: [field("Percent", { name: "shed", type: "number", min: 0, max: 100, value: current })],
    run: ({ shed }) => post("switches", { sale, shed: Number(shed) }).then(() => `Shedding ${shed}% for ${subject}.`),
  });
}
