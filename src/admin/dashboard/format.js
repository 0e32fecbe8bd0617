// Numbers, times and codes as people read them.

const WHOLE = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const whole = (value) => WHOLE.format(value);

/** @param {number} value */
export const compact = (value) => COMPACT.format(value);

/** @param {number} value */
export const milliseconds = (value) => (value < 1000 ? `${compact(value)} ms` : `${compact(value / 1000)} s`);

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * `sold_out` becomes `Sold out`.
 * @param {string} code
 */
export const words = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");

/** @param {number} seconds Since 1970. */
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString(undefined, { hourCycle: "h23" });

/**
 * `in 4m 10s` or `2h 5m ago`.
 * @param {string} time
 * @param {string} now The gate's, since this browser's clock may be wrong.
 */
export function relative(time, now) {
  const ahead = Math.round((Date.parse(time) - Date.parse(now)) / 1000);
  const seconds = Math.abs(ahead);
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  let span = `${seconds}s`;
  if (days) span = `${days}d ${hours % 24}h`;
  else if (hours) span = `${hours}h ${minutes % 60}m`;
  else if (minutes) span = `${minutes}m ${seconds % 60}s`;
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}
