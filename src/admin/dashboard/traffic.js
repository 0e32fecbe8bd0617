// Keeps the gate's recent samples, and charts requests, PHP slots and latency from them.

import { drawChart } from "./chart.js";
import { find, show } from "./dom.js";
import { clock, compact, milliseconds, whole, words } from "./format.js";

/**
 * @typedef {import("./api.js").Sample} Sample
 * @typedef {import("./chart.js").Chart} Chart
 * @typedef {import("./chart.js").Series} Series
 * @typedef {(Sample | undefined)[]} Seconds
 */

const SECONDS_KEPT = 300;

/** Outcomes grouped by what they mean to an operator, bottom of the chart first. The last group takes the rest. */
const GROUPS = [
  { label: "Purchases", colour: "green", outcomes: ["purchase", "repeat"] },
  { label: "Browsing", colour: "blue", outcomes: ["ordinary", "callback", "cached", "lobby"] },
  { label: "Errors", colour: "red", outcomes: ["shop_unreachable", "outcome_unknown", "store_unavailable"] },
  { label: "Busy or paused", colour: "amber", outcomes: ["overloaded", "paused"] },
  { label: "Limited", colour: "violet", outcomes: ["rate_limited", "buyer_limit"] },
  {
    label: "Blocked",
    colour: "pink",
    outcomes: ["blocked_ip", "blocked_agent", "blocked_buyer", "captcha_failed", "bad_invitation"],
  },
  { label: "Not open", colour: "teal", outcomes: ["not_open", "closed", "pass_required"] },
  { label: "Sold out", colour: "grey", outcomes: ["sold_out", "all_held"] },
  { label: "Other refusals", colour: "brown", outcomes: [] },
];
const CLASSES = { winner: "green", browse: "blue", callback: "violet" };

const span = find("chart-span", HTMLSelectElement);
span.addEventListener("change", () => point(undefined));

/** @type {Sample[]} */
let samples = [];
/** @type {number | undefined} */
let cursor;

/** The time of the newest sample, after which to ask for more. */
export function newestSample() {
  return samples.at(-1)?.time ?? 0;
}

/** @param {Sample[]} fresh */
export function showTraffic(fresh) {
  samples = [...samples, ...fresh].slice(-SECONDS_KEPT);
  draw();
}

/** @param {number | undefined} index */
function point(index) {
  cursor = index;
  draw();
}

function draw() {
  const length = Number(span.value);
  const first = (newestSample() || Math.floor(Date.now() / 1000)) - length + 1;
  const byTime = new Map(samples.map((sample) => [sample.time, sample]));
  const seconds = Array.from({ length }, (_, index) => byTime.get(first + index));
  const timeline = { length, cursor, point, label: (/** @type {number} */ index) => clock(first + index) };
  const chosen = seconds[cursor ?? length - 1];
  show("charts", ...[requests, slots, latency].map((chart) => drawChart(chart(seconds, chosen), timeline)));
}

/** @type {(seconds: Seconds, chosen?: Sample) => Chart} */
function requests(seconds, chosen) {
  const groupOf = (/** @type {string} */ outcome) =>
    GROUPS.find(({ outcomes }) => outcomes.includes(outcome)) ?? GROUPS.at(-1);
  /** @type {(sample: Sample | undefined, isCounted: (outcome: string) => boolean) => number} */
  const sum = (sample, isCounted) =>
    Object.entries(sample?.requests ?? {}).reduce(
      (total, [outcome, count]) => total + (isCounted(outcome) ? count : 0),
      0,
    );
  /** @type {Series[]} */
  const series = GROUPS.map((group) => ({
    ...group,
    shape: "area",
    values: seconds.map((sample) => sum(sample, (outcome) => groupOf(outcome) === group)),
  }));
  return {
    title: "Requests",
    headline: `${whole(sum(chosen, () => true))}/s`,
    series: series.filter(({ values }, index) => index === 0 || values.some(Boolean)),
    format: compact,
  };
}

/** @type {(seconds: Seconds, chosen?: Sample) => Chart} */
function slots(seconds, chosen) {
  const values = (/** @type {"in_use" | "slots" | "waiting"} */ key) => seconds.map((sample) => sample?.[key]);
  return {
    title: "PHP slots",
    headline: chosen ? `${whole(chosen.in_use)} of ${whole(chosen.slots)}` : "–",
    series: [
      { label: "In use", colour: "blue", shape: "area", values: values("in_use") },
      { label: "Waiting", colour: "amber", shape: "line", values: values("waiting") },
      { label: "Slots", colour: "grey", shape: "dashes", values: values("slots") },
    ],
    format: compact,
  };
}

/** @type {(seconds: Seconds, chosen?: Sample) => Chart} */
function latency(seconds, chosen) {
  /** @type {Series[]} */
  const series = Object.entries(CLASSES).flatMap(([name, colour]) => {
    const values = (/** @type {"p50" | "p99"} */ key) => seconds.map((sample) => sample?.latency_ms[name]?.[key]);
    return [
      { label: `${words(name)} p99`, colour, shape: "line", values: values("p99") },
      { label: "p50", colour: `${colour}.faint`, shape: "dashes", values: values("p50") },
    ];
  });
  const slowest = Math.max(0, ...Object.values(chosen?.latency_ms ?? {}).map((replies) => replies?.p99 ?? 0));
  return {
    title: "Shop latency, p99",
    headline: slowest ? milliseconds(slowest) : "–",
    series: series.filter(({ values }) => values.some((value) => value !== undefined)),
    format: milliseconds,
  };
}
