// Moves the sale's page along. Every word is in the template: this only shows, hides and fills in its elements.

import { Follower, countdown, setText } from "./follow.js";

const { sale: name = "", day } = document.body.dataset;
const form = document.querySelector("form");
const follower = new Follower(name, show);
const numbers = new Intl.NumberFormat(document.documentElement.lang || undefined);
let isApplying = false;
/** The place that this browser remembers may be another account's. */
let isJoiningAgain = false;

function view() {
  const { sale, place } = follower;
  const state = follower.state();
  if (!sale || !state) return "loading";
  if (state === "closed" || state === "paused") return state;
  if (state === "sold_out" && !sale.next_wave) return state;
  if (sale.admission === "queue") {
    if (!place) return "loading";
    if (place.status === "not_joined" || isJoiningAgain) return state === "upcoming" ? "join_early" : "join";
    if (place.status === "admitted") return follower.hasPass() ? "turn" : "expired";
    return place.status;
  }
  if (state === "upcoming") return state;
  if (state !== "open") return sale.next_wave ? "wave" : "all_held";
  if (!sale.pass || follower.hasPass()) return "open";
  return sale.captcha ? "verify" : "loading";
}

function show() {
  const { sale, place } = follower;
  const known = document.querySelector(`[data-when~="refused:${CSS.escape(follower.refusal)}"]`);
  const facts = new Set([
    view(),
    follower.state() === "upcoming" && "before_opening",
    follower.isOffline && "offline",
    follower.refusal && (known ? `refused:${follower.refusal}` : "refused"),
    place?.entrant && !isJoiningAgain && "has_place",
    place?.outlook && ["entered", "waiting"].includes(view()) && `outlook:${place.outlook}`,
  ]);
  /** @type {Record<string, string | undefined>} */
  const fields = {
    opens_in: countdown(follower.until(sale?.opens), day),
    wave_in: countdown(follower.until(sale?.next_wave), day),
    time_left: countdown(follower.passEnds - follower.now(), day),
    position: numbers.format(place?.position ?? 0),
    joined: numbers.format(place?.joined ?? 0),
    entrant: place?.entrant,
    commitment: place?.commitment,
  };
  document.body.dataset.view = view();
  for (const element of all("[data-when]")) {
    element.hidden = !element.dataset.when?.split(" ").some((fact) => facts.has(fact));
  }
  for (const element of all("[data-field]")) setText(element, fields[element.dataset.field ?? ""] ?? "");
  announce();
}

/** Says the heading when it changes, in the tab's title too, for those who wait with the page out of sight. */
function announce() {
  const heading = all("h2[data-when]").find((element) => !element.hidden)?.textContent ?? "";
  for (const region of all("[data-announce]")) setText(region, heading);
  const title = [heading, document.querySelector("h1")?.textContent].filter(Boolean).join(" · ");
  if (title && document.title !== title) document.title = title;
}

/** @param {string} selector */
function all(selector) {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
}

form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isApplying) return;
  [isApplying, follower.refusal] = [true, ""];
  form.setAttribute("aria-busy", "true");
  await follower.apply(new URLSearchParams([...new FormData(form)].map(([key, value]) => [key, String(value)])));
  form.removeAttribute("aria-busy");
  isApplying = false;
  isJoiningAgain &&= follower.refusal !== "";
  // A solution counts once.
  for (const provider of ["turnstile", "hcaptcha", "grecaptcha"]) Reflect.get(window, provider)?.reset?.();
  show();
  // The button that had the focus is gone.
  if (!follower.refusal) document.querySelector("main")?.focus();
});

for (const button of all("[data-join-again]")) button.addEventListener("click", () => (isJoiningAgain = true));

setInterval(show, 200);
