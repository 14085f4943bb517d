// One message in the transcript. The same row shows it on its way and once the server has it, so nothing flickers.

import { button, fill, icon, iconButton, make } from "../lib/dom.js";
import { drawMarkdown, safeLink } from "../lib/markdown.js";
import { authorOf, say, timeOf } from "../words/words.js";
import { thumbnail } from "./photos.js";

/**
 * What a row needs from the rest of the widget.
 * @typedef {object} Surroundings
 * @property {import("../chat/chat.js").Chat} chat
 * @property {(text: string) => void} announce Has a screen reader say something.
 * @property {() => void} keepFocus Takes the focus from a button that is about to go.
 */

/** The faults that sending again cannot cure. @type {Word[]} */
const LASTING_FAULTS = ["tooLarge", "notAPhoto", "noMorePhotos", "photosLost"];

/** The agent's sign, or the initial of a member of staff. @param {Pick<Item, "from" | "name">} item */
export function avatar({ from, name }) {
  const initial = [...(name ?? "")][0]?.toUpperCase();
  const picture = from === "agent" ? icon("agent") : (initial ?? icon("person"));
  return make("span", { class: `avatar of-${from}`, "aria-hidden": "true" }, picture);
}

/** @param {NonNullable<Item["sources"]>} sources */
function sourceList(sources) {
  /** @param {{title: string, url?: string}} source */
  const entry = ({ title, url }) => {
    const name = make("bdi", {}, title);
    return make("li", {}, icon("article"), safeLink(url, name) ?? name);
  };
  return make("div", { class: "sources" }, make("p", {}, say("sources")), make("ul", {}, ...sources.map(entry)));
}

/** @param {Rating} rating @param {(rating: Rating) => unknown} rate */
function thumbButton(rating, rate) {
  const label = say(rating === "up" ? "helpful" : "unhelpful");
  const thumb = iconButton(`thumb ${rating}`, "thumb", label, () => rate(rating));
  thumb.value = rating;
  return thumb;
}

export class MessageRow {
  #day = make("p", { class: "day" });
  #bubble = make("div", { class: "bubble" });
  #choices = make("div", { class: "choices" });
  #note = make("p", { class: "note" });
  /** For each part, what it was last drawn from. @type {Map<HTMLElement, string>} */
  #drawnFrom = new Map();

  /**
   * @param {Pick<Item, "from" | "name">} author
   * @param {(() => Promise<Blob>)[]} photos
   * @param {Surroundings} surroundings
   */
  constructor(author, photos, surroundings) {
    this.surroundings = surroundings;
    const thumbnails = photos.map((load, index) => thumbnail(load, index + 1));
    this.element = make(
      "li",
      { class: `message from-${author.from}` },
      this.#day,
      make("span", { class: "unseen" }, `${authorOf(author)}: `),
      author.from !== "customer" && avatar(author),
      thumbnails.length > 0 && make("div", { class: "photos" }, ...thumbnails),
      this.#bubble,
      this.#choices,
      this.#note,
    );
  }

  /**
   * Draws a part anew only if what it shows has changed, so that it keeps the focus and the selection.
   * @param {HTMLElement} part
   * @param {unknown[]} facts
   * @param {() => Child[]} draw
   */
  #update(part, facts, draw) {
    const drawnFrom = JSON.stringify(facts);
    if (this.#drawnFrom.get(part) === drawnFrom) return;
    this.#drawnFrom.set(part, drawnFrom);
    if (part.matches(":focus-within")) this.surroundings.keepFocus();
    fill(part, ...draw());
  }

  /** The first message of a day has that day above it. @param {string} day */
  showDay(day) {
    this.#update(this.#day, [day], () => [day]);
  }

  /** A customer's own words are shown as they typed them. @param {Pick<Item, "from" | "text" | "sources">} item */
  showText({ from, text, sources = [] }) {
    this.#update(this.#bubble, [text, sources], () => {
      if (from === "customer") return [text && make("p", { dir: "auto" }, text)];
      return [...drawMarkdown(text), sources.length > 0 && sourceList(sources)];
    });
  }

  /** Only the last of several messages in a row says who wrote them, and when. @param {Item} item @param {boolean} endsGroup */
  showStored(item, endsGroup) {
    const { chat } = this.surroundings;
    this.element.classList.remove("unsent");
    this.element.classList.toggle("continued", !endsGroup);
    this.showText(item);

    const confirm = chat.awaitsChoice(item) && item.confirm;
    /** @param {"yes" | "no"} value @returns {(event: MouseEvent) => void} */
    const choose = (value) => (event) => {
      // The second click of a double click was not meant for a question that has just come into its place.
      if (event.detail <= 1) chat.choose(item, value);
    };
    this.#update(this.#choices, [confirm], () =>
      confirm ? [button("pill solid", choose("yes"), confirm.yes), button("pill", choose("no"), confirm.no)] : [],
    );
    this.#update(this.#note, [endsGroup, item.at], () => {
      if (!endsGroup) return [];
      const author = item.from !== "customer" && make("span", { "aria-hidden": "true" }, `${authorOf(item)} · `);
      const time = make("time", { datetime: item.at }, timeOf(item.at));
      if (item.from !== "agent" || !item.run || item.confirm) return [author, time];
      /** @param {Rating} rating */
      const rate = (rating) => chat.rate(item, rating);
      return [author, time, thumbButton("up", rate), thumbButton("down", rate)];
    });
    for (const thumb of this.#note.querySelectorAll("button")) {
      thumb.setAttribute("aria-pressed", String(thumb.value === item.rating));
    }
  }

  /** @param {Outgoing} message */
  showOutgoing(message) {
    const { chat, announce } = this.surroundings;
    const { fault, isDelayed } = message;
    this.element.classList.toggle("unsent", Boolean(fault || isDelayed));
    this.showText({ from: "customer", text: message.text });
    this.#update(this.#note, ["outgoing", fault, isDelayed], () => {
      if (!fault) return [say(isDelayed ? "delayed" : "sending")];
      announce(say(fault));
      return [
        make("span", { class: "problem" }, say(fault)),
        !LASTING_FAULTS.includes(fault) && button("link", () => chat.outbox.retry(message), say("retry")),
        button("link", () => chat.takeBack(message), say("edit")),
      ];
    });
  }
}
