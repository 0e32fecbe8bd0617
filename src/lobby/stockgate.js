// Makes a shop's own Buy button follow a sale. It is a courtesy: the gate decides who buys. See docs/lobby.md.
//
//   <script src="/_stockgate/stockgate.js" data-sale="phones" data-button="#buy" data-item="1001" defer></script>

(async () => {
  const { sale: name = "", button: selector = "", item = "", cooldown = "3" } = document.currentScript?.dataset ?? {};
  if (!name || !selector) throw new Error("stockgate.js needs data-sale and data-button");
  const { Follower, countdown, setText } = await import("./follow.js");

  const ENGLISH = {
    day: "d",
    upcoming: "Opens in",
    unknown: "",
    open: "",
    turn: "It is your turn. Time left:",
    pass: "One moment…",
    join: "Join the queue",
    queue: "See your place in the queue",
    captcha: "Verify to buy",
    wave: "More in",
    none: "None left at the moment",
    sold_out: "Sold out",
    paused: "The sale is paused",
    closed: "The sale is over",
  };
  /** @type {typeof ENGLISH} */
  const CHINESE = {
    day: "天",
    upcoming: "距开售",
    unknown: "",
    open: "",
    turn: "轮到您了，剩余时间：",
    pass: "请稍候…",
    join: "去排队",
    queue: "查看排队进度",
    captcha: "验证后购买",
    wave: "距下一批开售",
    none: "暂时无货",
    sold_out: "已售罄",
    paused: "活动已暂停",
    closed: "活动已结束",
  };
  const words = /^zh/i.test(document.documentElement.lang || navigator.language) ? CHINESE : ENGLISH;
  const GREY = { filter: "grayscale(1)", opacity: "0.5", cursor: "not-allowed" };

  /** @type {InstanceType<typeof Follower> | undefined} */
  let follower;
  let coolsAt = 0;
  /** @type {WeakMap<Element, HTMLElement>} */
  const notes = new WeakMap();

  /** @returns {{ step: keyof typeof ENGLISH, canBuy?: boolean, left?: number, hasLink?: boolean }} */
  function outlook() {
    const [sale, state] = [follower?.sale, follower?.state()];
    // With no news the button stays the shop's own.
    if (!follower || !sale) return { step: "unknown", canBuy: true };
    if (state === "closed" && sale.after_close === "ordinary") return { step: "open", canBuy: true };
    if (state === "closed" || state === "paused") return { step: state };
    if (state === "upcoming") {
      return { step: state, left: follower.until(sale.opens), hasLink: sale.admission === "queue" };
    }
    if (state !== "open" || (item && sale.state === "open" && sale.items[item.toLowerCase()]?.available === false)) {
      if (sale.next_wave) return { step: "wave", left: follower.until(sale.next_wave) };
      return state === "sold_out" ? { step: state } : { step: "none", hasLink: sale.admission === "queue" };
    }
    if (!sale.pass) return { step: "open", canBuy: true };
    if (sale.admission === "queue") {
      const left = follower.passEnds - follower.now();
      return left > 0 ? { step: "turn", canBuy: true, left } : { step: follower.place?.entrant ? "queue" : "join" };
    }
    // After a refusal the click goes ahead, so that the shop's page can say why, or ask for a login.
    if (follower.hasPass() || follower.refusal) return { step: "open", canBuy: true };
    return { step: sale.captcha ? "captcha" : "pass" };
  }

  function show() {
    const buttons = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector));
    // Pages without the button cost the gate nothing.
    if (buttons.length) follower ??= new Follower(name, show);
    const { step, canBuy, left, hasLink } = outlook();
    const isJoined = follower?.place?.entrant !== undefined;
    const isLink = step === "join" || step === "queue" || step === "captcha";
    const link = isLink ? words[step] : hasLink ? words[isJoined ? "queue" : "join"] : "";
    for (const button of buttons) {
      setGrey(button, !canBuy || performance.now() < coolsAt);
      const note = notes.get(button) ?? addNote(button);
      const [status, timer, anchor] = note.children;
      note.dataset.step = step;
      setText(status, isLink ? "" : words[step]);
      setText(timer, left === undefined ? "" : countdown(left, words.day));
      setText(anchor, link);
      anchor.toggleAttribute("hidden", !link);
    }
  }

  /** @param {HTMLElement} button */
  function addNote(button) {
    const [note, status, timer, anchor] = ["div", "span", "b", "a"].map((tag) => document.createElement(tag));
    note.className = "stockgate-note";
    note.style.marginTop = "0.5em";
    status.setAttribute("role", "status");
    // Unlike a status, a timer is not read out at each change.
    timer.setAttribute("role", "timer");
    timer.style.fontVariantNumeric = "tabular-nums";
    anchor.setAttribute("href", `${follower?.url}/page`);
    note.append(status, " ", timer, " ", anchor);
    button.after(note);
    notes.set(button, note);
    return note;
  }

  /**
   * Not by `disabled`, which the shop's own script may use, and which would drop the button's value from its form.
   * @param {HTMLElement} button
   * @param {boolean} isGrey
   */
  function setGrey(button, isGrey) {
    if (button.hasAttribute("data-stockgate-grey") === isGrey) return;
    button.toggleAttribute("data-stockgate-grey", isGrey);
    button.setAttribute("aria-disabled", String(isGrey));
    for (const [property, value] of Object.entries(GREY)) button.style.setProperty(property, isGrey ? value : "");
  }

  /** @param {MouseEvent} event */
  function onClick(event) {
    // A click that the shop's script makes is part of the visitor's own.
    if (!event.isTrusted || !(event.target instanceof Element) || !event.target.closest(selector)) return;
    if (outlook().canBuy && performance.now() >= coolsAt) {
      coolsAt = performance.now() + Number(cooldown) * 1000;
    } else {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  }

  addEventListener("click", onClick, { capture: true });
  setInterval(show, 100);
  show();
})();
