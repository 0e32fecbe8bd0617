// Asks before a change, and says how it went.

import { describe } from "./api.js";
import { button, find, h } from "./dom.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} text What will happen.
 * @property {string} confirm The button's label.
 * @property {boolean} [isDangerous]
 * @property {Element[]} [fields]
 * @property {(values: Record<string, string>) => Promise<string>} run Makes the change and words the result.
 */

const NOTICE_MS = 6000;

/** @param {Question} question */
export function ask({ title, text, confirm, isDangerous = false, fields = [], run }) {
  const dialog = find("dialog", HTMLDialogElement);
  const failure = h("p.error", { role: "alert" });
  const submit = h(isDangerous ? "button.danger" : "button.primary", {}, confirm);

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function onsubmit(event) {
    event.preventDefault();
    const values = Object.fromEntries([...new FormData(event.target)].map(([name, text]) => [name, `${text}`.trim()]));
    // A second click would add the stock twice.
    submit.toggleAttribute("disabled", true);
    try {
      notify(await run(values));
      if (dialog.contains(submit)) dialog.close();
    } catch (error) {
      if (dialog.open && dialog.contains(submit)) failure.textContent = describe(error);
      else notify(describe(error), "critical");
    }
    submit.toggleAttribute("disabled", false);
  }

  // Back comes first, so that it has the focus and a stray Enter confirms nothing.
  const buttons = h(
    "div.row.end",
    {},
    button("Back", () => dialog.close()),
    submit,
  );
  const heading = h("h2", { id: "dialog-title" }, title);
  dialog.replaceChildren(h("form", { onsubmit }, heading, h("p.quiet", {}, text), ...fields, failure, buttons));
  dialog.showModal();
}

/**
 * @param {string} label
 * @param {import("./dom.js").Attributes} attributes
 */
export function field(label, attributes) {
  return h("label", {}, label, h("input", { required: true, autocomplete: "off", spellcheck: "false", ...attributes }));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string>} options Labels by value.
 */
export function choice(label, name, options) {
  const list = Object.entries(options).map(([value, text]) => h("option", { value }, text));
  return h("label", {}, label, h("select", { name }, ...list));
}

/**
 * @param {string} text
 * @param {string} level
 */
function notify(text, level = "") {
  const notice = h(`p.notice.${level}`, {}, text);
  find("notices", Element).append(notice);
  setTimeout(() => notice.remove(), NOTICE_MS);
}
