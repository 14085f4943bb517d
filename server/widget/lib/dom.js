// Makes elements. Nothing is ever parsed as markup, so text stays text and a page may require Trusted Types.

/**
 * An attribute that is a function listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Record<string, string | undefined | ((event: never) => unknown)>} attributes
 * @param {Child[]} children
 */
export function make(name, attributes = {}, ...children) {
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, /** @type {EventListener} */ (value));
    else if (value !== undefined) element.setAttribute(key, value);
  }
  fill(element, ...children);
  return element;
}

/** Replaces what an element holds. @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** Sets a text only if it differs, since a screen reader would say it again. @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Gives an element these children, and leaves alone those that are in place. They keep the focus and the selection.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Each icon is a path on a grid of 24 by 24. */
const ICON_PATHS = {
  agent:
    "M11 5c.7 4.6 2.9 6.8 7.5 7.5-4.6.7-6.8 2.9-7.5 7.5-.7-4.6-2.9-6.8-7.5-7.5C8.1 11.8 10.3 9.6 11 5zM18.5 3.5v4M16.5 5.5h4",
  article: "M6 3.5h8l4.5 4.5v12.5H6zM13.5 3.5v5h5M9.5 13h5.5M9.5 16.5h4",
  chat: "M7 3.5h10a4 4 0 0 1 4 4v6a4 4 0 0 1-4 4h-5l-4.5 3.7v-3.7H7a4 4 0 0 1-4-4v-6a4 4 0 0 1 4-4z",
  close: "M6 6l12 12M18 6 6 18",
  down: "M6 9.5l6 6 6-6",
  person: "M12 4.5a3.7 3.7 0 1 0 0 7.4 3.7 3.7 0 0 0 0-7.4zM5 19.5c1-3 3.7-4.5 7-4.5s6 1.5 7 4.5",
  photo:
    "M7 4h10a3 3 0 0 1 3 3v10a3 3 0 0 1-3 3H7a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3zM4 16l4.5-4.5L17 20M14 17l2.5-2.5L20 18M15 8.5v.1",
  send: "M12 19V5.5M6 11.5l6-6 6 6",
  thumb:
    "M8 10.5V20H4v-9.5zM8 11l4-7c1.8 0 2.5 1.2 2.2 2.8l-.6 2.7h4.6c1.3 0 2.2 1.2 1.9 2.4l-1.5 6.5c-.2.9-1 1.6-2 1.6H8",
};

/** An icon only decorates, so a screen reader skips it. @param {keyof typeof ICON_PATHS} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const path = document.createElementNS(namespace, "path");
  path.setAttribute("d", ICON_PATHS[name]);
  const picture = document.createElementNS(namespace, "svg");
  picture.setAttribute("viewBox", "0 0 24 24");
  picture.setAttribute("aria-hidden", "true");
  picture.setAttribute("class", `icon ${name}-icon`);
  picture.append(path);
  return picture;
}

/** @param {string} look @param {(event: MouseEvent) => unknown} click @param {Child[]} children */
export function button(look, click, ...children) {
  return make("button", { type: "button", class: look, click }, ...children);
}

/** @param {string} look @param {keyof typeof ICON_PATHS} picture @param {string} label @param {() => unknown} click */
export function iconButton(look, picture, label, click) {
  return make("button", { type: "button", class: look, "aria-label": label, title: label, click }, icon(picture));
}
