// A part of the screen that scrolls, and is where it was left after Back or a reload.

import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../lib/html.js";
import { kept } from "../lib/kept.js";

/** What an operator does to scroll. After any of these, the old position is no longer wanted. */
const OWN_MOVES = ["wheel", "touchmove", "pointerdown", "keydown"];

/**
 * `name` says what it shows. Other properties go to its element.
 * @param {{name: string, children: Child, class?: string}} props
 */
export function Scroller({ name, children, class: classes = "", ...attributes }) {
  const outer = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => (outer.current ? keepPosition(outer.current, name) : undefined), [name]);
  return html`<div ref=${outer} class="scroller ${classes}" ...${attributes}><div>${children}</div></div>`;
}

/**
 * Restores and records an element's position until the returned function is called.
 * @param {HTMLElement} element
 * @param {string} name
 */
function keepPosition(element, name) {
  const position = kept(`scroll:${name}`, 0);
  const stop = new AbortController();
  let isRestoring = true;

  // The content comes later, and maybe in parts. So this is tried whenever it grows.
  const restore = () => {
    if (!isRestoring) return;
    element.scrollTop = position.peek();
    isRestoring = Math.abs(element.scrollTop - position.peek()) > 1;
  };
  const growth = new ResizeObserver(restore);
  growth.observe(element.children[0]);
  restore();

  const options = { passive: true, signal: stop.signal };
  const giveUp = () => {
    isRestoring = false;
  };
  const record = () => {
    // An element that is hidden, as the list is on a phone, has no position.
    if (!isRestoring && element.clientHeight > 0) position.value = element.scrollTop;
  };
  for (const move of OWN_MOVES) element.addEventListener(move, giveUp, options);
  element.addEventListener("scroll", record, options);
  return () => {
    stop.abort();
    growth.disconnect();
  };
}
