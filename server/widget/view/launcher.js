// The round button in the page's corner, with the count of unread replies and the start of the newest.

import { button, fill, icon, iconButton, make, setText } from "../lib/dom.js";
import { drawMarkdown } from "../lib/markdown.js";
import { authorOf, say } from "../words/words.js";
import { avatar } from "./message.js";

const MOST_COUNTED = 9;

/** A message on one line, without its markup. @param {Item} item */
export function gistOf(item) {
  const lines = drawMarkdown(item.text).flatMap((block) => [...block.children]);
  return lines.map((line) => line.textContent?.trim()).join(" ");
}

export class Launcher {
  #count = make("span", { class: "count", "aria-hidden": "true" });
  #teaser = make("div", { class: "teaser" });

  /** @param {() => void} onPress */
  constructor(onPress) {
    this.onPress = onPress;
    this.button = button("launcher", onPress, icon("chat"), icon("down"), this.#count);
    this.button.setAttribute("aria-controls", "panel");
    this.element = make("div", {}, this.#teaser, this.button);
  }

  /** Shows a reply that has come while the chat is closed. @param {Item} item */
  tease(item) {
    const dismiss = () => {
      this.button.focus();
      fill(this.#teaser);
    };
    const words = [make("b", {}, authorOf(item)), make("span", { dir: "auto" }, gistOf(item))];
    const reply = button("reply", this.onPress, avatar(item), ...words);
    fill(this.#teaser, reply, iconButton("remove", "close", say("close"), dismiss));
  }

  /** @param {boolean} isOpen @param {number} unread */
  draw(isOpen, unread) {
    const count = isOpen ? 0 : unread;
    const action = say(isOpen ? "minimise" : "open");
    this.button.setAttribute("aria-expanded", String(isOpen));
    this.button.setAttribute("aria-label", count > 0 ? `${action}. ${say("unread", { count })}` : action);
    this.#count.hidden = count === 0;
    setText(this.#count, count > MOST_COUNTED ? `${MOST_COUNTED}+` : String(count));
    if (count === 0) fill(this.#teaser);
  }
}
