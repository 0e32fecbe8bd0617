// The admin API, as docs/admin-api.md describes it.

/**
 * @typedef {{total: number, available: number, held: number, sold: number, in_doubt: number, over: number,
 *   waiting: number}} Counts
 * @typedef {{paused: boolean, shed: number}} Switches
 * @typedef {Switches & {state: string, opens: string?, closes: string?, next_wave: string?, item_count: number,
 *   totals: Counts, items: Record<string, Counts>}} Sale
 * @typedef {{store: string, state: string, gate: string, gates: string[], waiting_for: string[]}} Ledger
 * @typedef {{address: string, up: boolean, slots: number, in_use: number, waiting: number}} Server
 * @typedef {{level: string, code: string, message: string}} Alarm
 * @typedef {{now: string, sales: Record<string, Sale>, site: Switches & {busy: boolean, shadow: boolean},
 *   ledger: Ledger, servers: Server[], alarms: Alarm[], would_refuse: Record<string, number>}} Status
 * @typedef {{time: number, requests: Record<string, number>, slots: number, in_use: number, waiting: number,
 *   latency_ms: Record<string, {p50: number, p99: number} | undefined>}} Sample
 * @typedef {{address: string, requests: number}} Sender
 * @typedef {{samples: Sample[], addresses: Sender[]}} Live
 * @typedef {{id: string, sale: string, item: string, buyer: string, units: number, order: string?, address: string?,
 *   at: string}} Reservation
 * @typedef {{count: number, reservations: Reservation[]}} Doubts
 * @typedef {{kind: string, target: string, until: string?, reason: string?}} Ban
 */

const TOKEN_KEY = "stockgate-token";
const PATIENCE_MS = 15_000;

/** Fires `change` after each request that may have changed the gate. */
export const changes = new EventTarget();

export class WrongToken extends Error {}

/** Kept for this tab only. Unlike a cookie, it is never sent on another page's behalf. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (/** @type {string} */ value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/**
 * @param {string} path
 * @param {Record<string, string>} query Empty values are left out.
 */
export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "");
  return call(`${path}?${new URLSearchParams(given)}`, { method: "GET" });
}

/**
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body = {}) {
  try {
    return await call(path, { method: "POST", body: JSON.stringify(body) });
  } finally {
    changes.dispatchEvent(new Event("change"));
  }
}

/** @param {unknown} error */
export function describe(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} path
 * @param {RequestInit} request
 * @returns {Promise<any>}
 */
async function call(path, request) {
  const headers = { Authorization: `Bearer ${token.get()}`, "Content-Type": "application/json" };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(`api/${path}`, { ...request, headers, signal, cache: "no-store" }).catch(() => {
    const advice = request.method === "POST" ? " The change may have been made, so look before you repeat it." : "";
    throw new Error(`The gate did not answer.${advice}`);
  });
  if (response.status === 401) throw new WrongToken("The gate refused this token.");
  if (response.ok) return response.json();
  const failure = await response.json().catch(() => ({}));
  throw new Error(failure.error ?? `The gate answered ${response.status}.`);
}
