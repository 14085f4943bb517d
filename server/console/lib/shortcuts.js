// Single keys that reach an element directly.
//
// A key moves the focus to the first element with `data-reach="KEY"`, or presses the first with `data-press="KEY"`.
// Whatever decides something is only reached, so it always takes Enter as well.

import { kept } from "./kept.js";

/** They can be turned off, since speech input and screen readers send single letters too. */
export const areShortcutsOn = kept("shortcuts", true, localStorage);

export function listenForShortcuts() {
  document.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || target.closest("dialog")) return;
    if (target.matches("input, textarea, select")) {
      if (event.key === "Escape") leaveField(target);
      return;
    }
    if (!areShortcutsOn.value) return;

    const key = CSS.escape(event.key.toLowerCase());
    /** @type {HTMLElement | null} */
    const element = document.querySelector(`[data-reach="${key}"], [data-press="${key}"]`);
    if (!element) return;
    event.preventDefault();
    if (element.dataset.press) element.click();
    else element.focus();
  });
}

/** @param {HTMLElement} field */
function leaveField(field) {
  /** @type {HTMLElement | null | undefined} */
  const around = field.parentElement?.closest("[tabindex]");
  around?.focus({ preventScroll: true });
}
