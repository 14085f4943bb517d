// Has a screen reader say what is new, without moving the focus.

import { make } from "../lib/dom.js";

/** After this long it has been said, and would only be in the way of someone who reads through the page. */
const LINGER_MS = 10_000;

export class Announcer {
  element = make("div", { class: "unseen announcer", "aria-live": "polite" });

  /** @param {string} text */
  say(text) {
    const line = this.element.appendChild(make("p", {}, text));
    setTimeout(() => line.remove(), LINGER_MS);
  }
}
