// Builds elements and updates them in place. Strings only ever become text nodes, never markup.

/**
 * @typedef {Element | string | false | null | undefined} Child
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes
 */

const SVG_TAGS = new Set(["svg", "path", "rect"]);
const HANDLERS = ["onclick", "onsubmit", "onkeydown", "onblur", "onpointermove", "onpointerleave"];

/**
 * @param {string} selector A tag and its classes, such as `td.number`.
 * @param {Attributes} attributes `data-key` tells an element from its siblings across updates.
 * @param {Child[]} children
 * @returns {Element}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{style?: string, subject?: string}} options `subject` tells a screen reader which row it acts on.
 */
export function button(label, onclick, { style = "", subject } = {}) {
  return h(`button.${style}`, { type: "button", onclick, "aria-label": subject && `${label}: ${subject}` }, label);
}

/**
 * @param {string} style
 * @param {Element[]} headings
 * @param {Element[]} rows
 */
export function table(style, headings, rows) {
  return h(`table.${style}`, {}, h("thead", {}, h("tr", {}, ...headings)), h("tbody", {}, ...rows));
}

/**
 * A bar of coloured shares.
 * @param {[colour: string, amount: number][]} parts
 * @param {number} whole
 */
export function bar(parts, whole) {
  let start = 0;
  const shares = parts.map(([colour, amount]) => {
    const [x, width] = [start, (100 * amount) / (whole || 1)];
    start += width;
    return h(`rect.${colour}`, { x: `${x}%`, width: `${width}%`, height: "100%" });
  });
  return h("svg.bar", { "aria-hidden": "true" }, ...shares);
}

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new Error(`the page has no #${id}`);
}

/**
 * Makes an element's children look like these. What is already there is kept, and with it the keyboard's focus,
 * the selected text and a click that is half done.
 * @param {string} id
 * @param {Child[]} children
 */
export function show(id, ...children) {
  const focused = document.activeElement;
  patchChildren(find(id, Element), h("div", {}, ...children));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/**
 * @param {Node} parent
 * @param {Node} model
 */
function patchChildren(parent, model) {
  const spare = [...parent.childNodes];
  const wanted = [...model.childNodes].map((node) => {
    const index = spare.findIndex((old) => old.nodeName === node.nodeName && keyOf(old) === keyOf(node));
    return index < 0 ? node : patch(spare.splice(index, 1)[0], node);
  });
  spare.forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/**
 * @param {Node} node
 * @param {Node} model
 */
function patch(node, model) {
  if (node instanceof Element && model instanceof Element) {
    for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of model.attributes)
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    for (const name of HANDLERS) Reflect.set(node, name, Reflect.get(model, name));
    patchChildren(node, model);
  } else if (node.nodeValue !== model.nodeValue) {
    node.nodeValue = model.nodeValue;
  }
  return node;
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}
