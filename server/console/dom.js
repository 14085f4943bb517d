// Builds the page. Text only ever becomes text nodes, so no customer's or tool's markup can take effect.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/** @param {Child[]} children @returns {(Node | string)[]} */
function nodes(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodes(child);
    if (child === null || child === undefined || child === false) return [];
    return [child instanceof Node ? child : String(child)];
  });
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children @returns {E} */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {Element} element @param {Child[]} children */
export const fill = (element, ...children) => element.replaceChildren(...nodes(children));

/** Tells a person how something that they did went. @param {unknown} what */
export function toast(what) {
  const failed = what instanceof Error;
  if (failed && what.name === "AbortError") return;
  const note = h("p", { class: failed ? "toast bad" : "toast" }, failed ? what.message : String(what));
  document.getElementById("toasts")?.append(note);
  setTimeout(() => note.remove(), failed ? 9000 : 4000);
}

/** Repeats a refresh while the page is shown. @param {AbortSignal} signal @param {() => Promise<unknown>} refresh */
export function poll(signal, refresh) {
  const timer = setInterval(() => document.hidden || signal.aborted || refresh().catch(() => {}), 3000);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/** Draws only when its data has changed, which keeps focus and selection. @template T @param {(data: T) => void} draw */
export function onChange(draw) {
  let drawn = "";
  return (/** @type {T} */ data) => {
    if (JSON.stringify(data) !== drawn) draw(data);
    drawn = JSON.stringify(data);
  };
}
