// Logs in, then keeps every panel fresh.

import { WrongToken, changes, describe, get, token } from "./api.js";
import { showAddresses, showBans } from "./bans.js";
import { find } from "./dom.js";
import { showDoubts } from "./doubts.js";
import { clock } from "./format.js";
import { showSales } from "./sales.js";
import { showSite } from "./site.js";
import { newestSample, showTraffic } from "./traffic.js";

const REFRESH_MS = 1000;
/** Resting this many times as long as a refresh took keeps a huge catalogue from burdening the gate. */
const REST_FACTOR = 4;
const LONGEST_REST_MS = 5000;
const DOUBTS_SHOWN = "20";

const login = find("login", HTMLFormElement);
const tokenField = find("token", HTMLInputElement);
const dashboard = find("dashboard", HTMLElement);
const offline = find("offline", HTMLElement);
const search = find("item-search", HTMLInputElement);
const limit = find("item-limit", HTMLSelectElement);

let timer = 0;
let lastHeard = 0;
let isRefreshing = false;
let isWantedAgain = false;

/** One at a time, so that an older answer never replaces a newer one. */
async function refresh() {
  isWantedAgain = isRefreshing;
  if (isRefreshing || !token.get()) return;
  clearTimeout(timer);
  isRefreshing = true;
  const started = performance.now();
  await showEverything().catch(showFailure);
  isRefreshing = false;
  const rest = Math.min(LONGEST_REST_MS, Math.max(REFRESH_MS, REST_FACTOR * (performance.now() - started)));
  timer = setTimeout(refresh, isWantedAgain ? 0 : rest);
}

async function showEverything() {
  /** @type {[import("./api.js").Status, import("./api.js").Live, import("./api.js").Doubts, {bans: import("./api.js").Ban[]}]} */
  const [status, live, doubts, { bans }] = await Promise.all([
    get("sales", { item: search.value.trim(), limit: limit.value }),
    get("live", { after: String(newestSample()) }),
    get("doubts", { limit: DOUBTS_SHOWN }),
    get("bans"),
  ]);
  showSite(status);
  showSales(status);
  showTraffic(live.samples);
  showDoubts(doubts, status.now);
  showAddresses(live.addresses);
  showBans(bans, status.now);
  lastHeard = Date.now() / 1000;
  login.hidden = offline.hidden = true;
  dashboard.hidden = false;
}

/** @param {unknown} error */
function showFailure(error) {
  if (error instanceof WrongToken) token.forget();
  if (error instanceof WrongToken || dashboard.hidden) return showLogin(describe(error));
  offline.textContent = `${describe(error)} These figures are from ${clock(lastHeard)}. Still trying.`;
  offline.hidden = false;
}

/** @param {string} complaint */
function showLogin(complaint) {
  find("login-error", Element).textContent = complaint;
  find("dialog", HTMLDialogElement).close();
  dashboard.hidden = true;
  login.hidden = false;
  tokenField.focus();
}

login.addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(tokenField.value.trim());
  login.reset();
  refresh();
});
find("logout", Element).addEventListener("click", () => {
  token.forget();
  location.reload();
});
changes.addEventListener("change", refresh);
search.addEventListener("input", refresh);
limit.addEventListener("change", refresh);
// Browsers slow a hidden tab's timers.
document.addEventListener("visibilitychange", refresh);

if (token.get()) refresh();
else showLogin("");
