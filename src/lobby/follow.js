// Follows a sale for stockgate.js and page.js: the server's clock, the sale's state, and the visitor's place or pass.

/**
 * @typedef {object} Sale
 * @property {"upcoming" | "open" | "all_held" | "sold_out" | "paused" | "closed"} state
 * @property {"race" | "queue"} admission
 * @property {"refuse" | "ordinary"} after_close
 * @property {boolean} pass
 * @property {boolean} captcha
 * @property {string} now
 * @property {string | null} opens
 * @property {string | null} next_wave
 * @property {Record<string, { available: boolean } | undefined>} items
 *
 * @typedef {object} Place
 * @property {"not_joined" | "entered" | "waiting" | "admitted" | "expired"} status
 * @property {number} joined
 * @property {string} [commitment]
 * @property {string} [entrant]
 * @property {number} [position]
 * @property {"likely" | "possible" | "unlikely" | "sold_out"} [outlook]
 * @property {string} [expires]
 */

const LONGEST_PAUSE = 60_000;
const PATIENCE = 15_000;

export class Follower {
  /** @type {Sale | undefined} */
  sale;
  /** @type {Place | undefined} */
  place;
  /** When the visitor's pass ends, on the server's clock. */
  passEnds = 0;
  /** Why the last request for a pass or a place failed. */
  refusal = "";
  isOffline = false;
  #offset = -Infinity;
  #joins = 0;

  /**
   * @param {string} name
   * @param {() => void} show Called whenever there is news.
   */
  constructor(name, show) {
    this.url = new URL(`sales/${encodeURIComponent(name)}`, import.meta.url).href;
    this.show = show;
    repeat(() => this.#readSale(), show);
  }

  /** The server's time, whatever the visitor's own clock says. */
  now() {
    return performance.now() + this.#offset;
  }

  /** @param {string | null | undefined} time */
  until(time) {
    return time ? Date.parse(time) - this.now() : 0;
  }

  /** The opening goes by the clock, so that a crowd need not ask for it in the same instant. */
  state() {
    return this.sale?.state === "upcoming" && this.until(this.sale.opens) <= 0 ? "open" : this.sale?.state;
  }

  hasPass() {
    return this.now() < this.passEnds;
  }

  /**
   * Joins the queue, or asks for a pass.
   * @param {URLSearchParams} [body]
   */
  async apply(body) {
    const hasQueue = this.sale?.admission === "queue";
    try {
      const answer = await ask(`${this.url}/${hasQueue ? "queue" : "pass"}`, { method: "POST", body });
      this.refusal = "";
      this.#joins++;
      if (hasQueue) this.#takePlace(answer);
      else this.passEnds = Date.parse(answer.expires);
    } catch (error) {
      this.refusal = error instanceof Error ? error.message : "failed";
    }
  }

  async #readSale() {
    const isFirst = !this.sale;
    /** @type {Sale} */
    const sale = await ask(this.url).catch((error) => {
      this.isOffline = true;
      throw error;
    });
    // A slow or cached reply can only make the server seem earlier than it is, so the latest reading is the best.
    this.#offset = Math.max(this.#offset, Date.parse(sale.now) - performance.now());
    [this.sale, this.isOffline] = [sale, false];
    if (isFirst && sale.admission === "queue") repeat(() => this.#readPlace(), this.show);
    else if (isFirst && sale.pass && !sale.captcha) repeat(() => this.#keepPass(), this.show);
    else if (isFirst && sale.pass) repeat(() => this.#readPass(), this.show);

    if (sale.state === "upcoming") return clamp(this.until(sale.opens) / 4, 3000, LONGEST_PAUSE);
    return sale.state === "closed" ? LONGEST_PAUSE : sale.state === "sold_out" ? 10_000 : 3000;
  }

  async #readPlace() {
    const joins = this.#joins;
    const place = /** @type {Place} */ (await ask(`${this.url}/queue`));
    // A poll that left before the visitor joined is out of date.
    if (joins === this.#joins) this.#takePlace(place);
    if (this.state() === "closed") return LONGEST_PAUSE;
    if (this.state() === "upcoming") return clamp(this.until(this.sale?.opens) / 2, 2000, 30_000);
    if (place.status === "entered") return 3000;
    // Those far back ask less often. That it is sold out they hear from the state, which a CDN can serve.
    return clamp((place.position ?? place.joined) * 10, 2000, 20_000);
  }

  async #keepPass() {
    if (this.state() !== "open") return 250;
    if (this.passEnds - this.now() > 15_000) return 1000;
    await this.apply();
    if (this.refusal) throw new Error(this.refusal);
    return clamp((this.passEnds - this.now()) / 2, 1000, 5000);
  }

  /** A pass that was earned on the sale's page is in a cookie that scripts cannot read. */
  async #readPass() {
    const { expires } = await ask(`${this.url}/pass`);
    if (expires) this.passEnds = Date.parse(expires);
    return LONGEST_PAUSE;
  }

  /** @param {Place} place */
  #takePlace(place) {
    [this.place, this.passEnds] = [place, place.expires ? Date.parse(place.expires) : 0];
  }
}

/**
 * As "4:05", "3:04:05" or "2d 03:04:05".
 * @param {number} milliseconds
 */
export function countdown(milliseconds, day = "d") {
  const total = Math.max(0, Math.ceil(milliseconds / 1000));
  const [days, hours, minutes] = [total / 86_400, (total / 3600) % 24, (total / 60) % 60].map(Math.floor);
  const [hh, mm, ss] = [hours, minutes, total % 60].map((part) => String(part).padStart(2, "0"));
  return days ? `${days}${day} ${hh}:${mm}:${ss}` : hours ? `${hours}:${mm}:${ss}` : `${minutes}:${ss}`;
}

/**
 * Leaves the same text alone, which a screen reader would otherwise read again.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Throws a refusal's code. Its status and body may be of the operator's making.
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function ask(url, options) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout?.(PATIENCE) });
  const refusal = response.headers.get("Stockgate-Refusal");
  if (refusal || !response.ok) throw new Error(refusal ?? "failed");
  return response.json();
}

/**
 * Runs `step` again after the pause that it returns, or ever longer ones while it fails. Jitter spreads a crowd out.
 * @param {() => Promise<number>} step
 * @param {() => void} after
 */
async function repeat(step, after) {
  for (let failures = 0; ;) {
    const pause = await step().then(
      (pause) => ((failures = 0), pause),
      () => Math.min(1000 * 2 ** failures++, LONGEST_PAUSE / 2),
    );
    after();
    await new Promise((wake) => {
      // A phone that was in a pocket has missed its timers.
      const woken = new AbortController();
      const done = () => wake(woken.abort());
      document.addEventListener("visibilitychange", () => document.hidden || done(), { signal: woken.signal });
      setTimeout(done, pause * (0.75 + Math.random() / 2));
    });
  }
}

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
