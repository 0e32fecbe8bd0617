// A chart of one value a second for each series. The legend reads out one of those seconds.

import { h } from "./dom.js";

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {string} colour A class in style.css.
 * @property {(number | undefined)[]} values Oldest first, with gaps where nothing was measured.
 * @property {"area" | "line" | "dashes"} shape Areas are stacked.
 *
 * @typedef {object} Chart
 * @property {string} title
 * @property {Series[]} series
 * @property {(value: number) => string} format
 * @property {string} headline
 *
 * @typedef {object} Timeline What the charts share.
 * @property {number} length In seconds.
 * @property {number | undefined} cursor The second pointed at, if any.
 * @property {(index: number) => string} label
 * @property {(index: number | undefined) => void} point
 */

const HEIGHT = 100;

/**
 * @param {Chart} chart
 * @param {Timeline} timeline
 */
export function drawChart({ title, series, format, headline }, timeline) {
  const { length, cursor, label } = timeline;
  const last = length - 1;
  const layers = stack(series, length);
  const top = roundUp(Math.max(1, ...layers.flatMap(({ upper }) => upper.map((value) => value ?? 0))));
  const point = (/** @type {number} */ value, /** @type {number} */ x) =>
    `${x},${(HEIGHT - (HEIGHT * value) / top).toFixed(2)}`;

  const paths = layers.map(({ colour, shape, lower, upper }) => {
    // The `h0` makes a dot of a value that has gaps on both sides.
    const steps = upper.map((value, x) =>
      value === undefined ? "" : `${upper[x - 1] === undefined ? "M" : "L"}${point(value, x)}h0`,
    );
    const back = lower ? `L${lower.map(point).reverse().join("L")}Z` : "";
    return h(`path.${shape}.${colour}`, { d: steps.join("") + back });
  });
  const picture = h(
    "svg",
    { viewBox: `0 0 ${last} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    h("path.grid", { d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0,${y}H${last}`).join("") }),
    ...paths,
    cursor !== undefined && h("path.cursor", { d: `M${cursor},0V${HEIGHT}` }),
  );
  const legend = series.map(({ label, colour, values }) => {
    const value = values[cursor ?? last];
    return h(`li.key.${colour}`, {}, label, h("b", {}, value === undefined ? "–" : format(value)));
  });
  return h(
    "figure.card.chart",
    {},
    h("figcaption.row", {}, h("h3", {}, title), h("strong.end", {}, headline)),
    h(
      "div.plot",
      {},
      h("div.scale", {}, ...[top, top / 2, 0].map((value) => h("span", {}, value ? format(value) : "0"))),
      h("div.canvas", { "aria-label": `${title}: the second to read out`, ...cursorControls(timeline) }, picture),
      h(
        "div.times",
        {},
        h("span", {}, label(0)),
        cursor !== undefined && h("b", {}, label(cursor)),
        h("span", {}, label(last)),
      ),
    ),
    h("ul.legend", {}, ...legend),
  );
}

/**
 * @param {Series[]} series
 * @param {number} length
 */
function stack(series, length) {
  let floor = Array.from({ length }, () => 0);
  return series.map(({ colour, shape, values }) => {
    if (shape !== "area") return { colour, shape, lower: undefined, upper: values };
    const lower = floor;
    floor = lower.map((below, x) => below + (values[x] ?? 0));
    return { colour, shape, lower, upper: floor };
  });
}

/**
 * The next round number whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  const steps = unit < 100 ? [2, 4, 6, 8] : [1.2, 1.6, 2, 3, 4, 5, 6, 8];
  return unit * (steps.find((step) => step * unit >= value) ?? 10);
}

/**
 * Moves the cursor with a pointer or the arrow keys.
 * @param {Timeline} timeline
 */
function cursorControls({ length, cursor, label, point }) {
  const last = length - 1;
  const current = cursor ?? last;
  const move = (/** @type {number} */ index) => point(Math.max(0, Math.min(last, Math.round(index))));
  return {
    role: "slider",
    tabindex: 0,
    "aria-valuemax": last,
    "aria-valuenow": current,
    "aria-valuetext": cursor === undefined ? "now" : label(cursor),
    onblur: () => point(undefined),
    onpointerleave: () => point(undefined),
    onpointermove(/** @type {PointerEvent & {currentTarget: Element}} */ event) {
      const box = event.currentTarget.getBoundingClientRect();
      move((last * (event.clientX - box.left)) / box.width);
    },
    onkeydown(/** @type {KeyboardEvent} */ event) {
      const target = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: last }[event.key];
      if (target === undefined) return;
      event.preventDefault();
      move(target);
    },
  };
}
