// The button for anything that cannot be taken back.
//
// A click must be meant for what it lands on. So the button ignores the second click of a double click, and any click
// until it has stood still long enough to be seen. That holds whatever put it under the pointer: a decision that
// made room, a colleague's change, or a new page.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "../lib/html.js";

/** As long as the slowest double click that systems allow by default. */
const TIME_TO_SEE_MS = 500;

/** For each button on the screen, what looks whether it has moved. @type {Set<() => void>} */
const watchers = new Set();
const lookForMoves = () => {
  for (const watch of watchers) watch();
};
new MutationObserver(lookForMoves).observe(document.body, {
  attributeFilter: ["class", "open"],
  characterData: true,
  childList: true,
  subtree: true,
});
document.addEventListener("visibilitychange", lookForMoves);

/** Where an element is, however the operator has scrolled, and what may hide it. @param {HTMLElement | null} element */
function placeOf(element) {
  let left = 0;
  let top = 0;
  for (let part = element; part; part = /** @type {HTMLElement | null} */ (part.offsetParent)) {
    left += part.offsetLeft;
    top += part.offsetTop;
  }
  const overlays = document.querySelectorAll(".receipt, dialog[open]").length;
  return `${left} ${top} ${overlays} ${document.visibilityState}`;
}

/**
 * `meaning` names what a click would do. It must change if the button comes to do something else in the same place.
 * With no `onAct`, it submits its form.
 * @param {object} props
 * @param {string} [props.meaning]
 * @param {() => void} [props.onAct]
 * @param {boolean} [props.isBusy]
 * @param {string} [props.look]
 * @param {string} [props.reach]
 * @param {Child} props.children
 */
export function Action({ meaning = "", onAct, isBusy = false, look = "", reach, children }) {
  const button = useRef(/** @type {HTMLButtonElement | null} */ (null));
  const [hasBeenSeen, setSeen] = useState(false);
  useLayoutEffect(() => {
    let place = "";
    let timer = 0;
    const watch = () => {
      const now = placeOf(button.current);
      if (now === place) return;
      place = now;
      setSeen(false);
      clearTimeout(timer);
      timer = setTimeout(() => setSeen(true), TIME_TO_SEE_MS);
    };
    watch();
    watchers.add(watch);
    return () => {
      watchers.delete(watch);
      clearTimeout(timer);
    };
  }, [meaning]);

  const isReady = hasBeenSeen && !isBusy;
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    if (!isReady || event.detail > 1) event.preventDefault();
    else onAct?.();
  };
  /** @param {KeyboardEvent} event */
  const ignoreHeldKey = (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  };
  // A `disabled` button would lose the keyboard's focus.
  return html`
    <button ref=${button} type=${onAct ? "button" : "submit"} class="button ${look}" data-reach=${reach}
      aria-disabled=${!isReady} aria-busy=${isBusy} onClick=${onClick} onKeyDown=${ignoreHeldKey}>${children}</button>`;
}
