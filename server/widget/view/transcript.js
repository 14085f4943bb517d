// The list of messages. It stays at its end as they come, unless the visitor has scrolled up to read.

import { arrange, button, icon, make, setText } from "../lib/dom.js";
import { dayOf, say, shopSays } from "../words/words.js";
import { avatar, MessageRow } from "./message.js";

/** One author's messages that are this close together form a group. */
const GROUP_MS = 5 * 60_000;
/** A visitor who has scrolled up by less than this still follows the conversation. */
const NEAR_END_PIXELS = 48;

/** @param {Item} item @param {Item | undefined} next */
function endsGroup(item, next) {
  if (!next || next.from !== item.from || next.name !== item.name) return true;
  return Date.parse(next.at) - Date.parse(item.at) > GROUP_MS;
}

export class Transcript {
  /** Each row, by its message's id. The visitor's own go by the id that they were sent with. @type {Map<string, MessageRow>} */
  #rows = new Map();
  #isFollowing = true;
  #list = make("ol");
  #earlier = button("link earlier", () => this.#showEarlier(), say("earlier"));
  #loading = make("p", { class: "day" }, say("loading"));
  #progressText = make("span", { dir: "auto" });
  #progress = make(
    "div",
    { class: "progress" },
    avatar({ from: "agent" }),
    make("span", { class: "dots" }, make("i"), make("i"), make("i")),
    this.#progressText,
  );
  #jump = button("pill jump", () => this.#jumpToEnd(), icon("down"), say("newMessages"));
  /** New replies are announced one by one. If the log did that, it would also read out a whole history. */
  scroller = make(
    "div",
    { class: "scroller", role: "log", "aria-live": "off", "aria-label": say("messages"), tabindex: "0" },
    make("div", { class: "thread" }, this.#earlier, this.#loading, this.#list, this.#progress),
  );
  element = make("div", { class: "transcript" }, this.scroller, this.#jump);

  /** @param {import("./message.js").Surroundings} surroundings */
  constructor(surroundings) {
    this.surroundings = surroundings;
    this.chat = surroundings.chat;
    this.greeting = new MessageRow({ from: "agent" }, [], surroundings);
    this.greeting.showText({ from: "agent", text: shopSays(this.chat.settings.greeting, "greeting") });

    let lastTop = 0;
    this.scroller.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.scroller;
      const wasFollowing = this.#isFollowing;
      if (scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS) this.#isFollowing = true;
      else if (scrollTop < lastTop) this.#isFollowing = false;
      lastTop = scrollTop;
      if (this.#isFollowing && !wasFollowing) this.chat.onChange();
    });
    // The room shrinks when a phone's keyboard comes up, or the draft grows by a line.
    new ResizeObserver(() => this.#isFollowing && this.#scrollToEnd()).observe(this.scroller);
  }

  /** Goes to the end at the next drawing, and stays there. */
  follow() {
    this.#isFollowing = true;
  }

  #jumpToEnd() {
    this.scroller.focus();
    this.follow();
    this.chat.onChange();
  }

  /** Of a reply that is taller than the window, the start is shown. */
  #scrollToEnd() {
    const last = /** @type {HTMLElement | null} */ (this.#list.lastElementChild);
    const isReplyLast = last && !last.matches(".from-customer") && this.#progress.hidden;
    const top = isReplyLast ? last.offsetTop - NEAR_END_PIXELS / 4 : this.scroller.scrollHeight;
    if (top > this.scroller.scrollTop) this.scroller.scrollTop = top;
  }

  async #showEarlier() {
    const first = /** @type {Element} */ (this.#list.firstElementChild);
    const placeBefore = first.getBoundingClientRect().bottom;
    this.#isFollowing = false;
    this.scroller.focus();
    try {
      await this.chat.loadEarlier();
    } catch {
      // The connection finds out what is wrong and says so, and the button stays for another try.
      this.chat.resume();
    }
    this.draw();
    this.scroller.scrollTop += first.getBoundingClientRect().bottom - placeBefore;
  }

  draw() {
    const { history, connection, isLoaded } = this.chat;
    const rows = this.#drawRows();
    arrange(this.#list, isLoaded && !history.hasEarlier ? [this.greeting.element, ...rows] : rows);
    this.#earlier.hidden = !history.hasEarlier;
    this.#loading.hidden = isLoaded;
    this.#progress.hidden = !connection.progress.working;
    setText(this.#progressText, connection.progress.text ?? say("working"));

    if (this.#isFollowing) {
      this.#scrollToEnd();
      if (!document.hidden) history.markSeen();
    }
    this.#jump.hidden = history.unread.length === 0;
  }

  #drawRows() {
    const { history, outbox } = this.chat;
    /** @type {Map<string, MessageRow>} */
    const rows = new Map();
    /** @param {string} key @param {Pick<Item, "from" | "name">} author @param {(() => Promise<Blob>)[]} photos */
    const rowFor = (key, author, photos) => {
      const row = this.#rows.get(key) ?? new MessageRow(author, photos, this.surroundings);
      rows.set(key, row);
      return row;
    };

    let lastDate = "";
    history.items.forEach((item, index) => {
      const photos = (item.photos ?? []).map(({ id }) => this.chat.loadPhoto.bind(this.chat, id));
      const row = rowFor(item.client_id ? `sent ${item.client_id}` : item.id, item, photos);
      const date = new Date(item.at).toDateString();
      // A conversation that began today needs no date.
      const startsDay = date !== lastDate && (index > 0 || date !== new Date().toDateString());
      row.showDay(startsDay ? dayOf(item.at) : "");
      row.showStored(item, endsGroup(item, history.items[index + 1]));
      lastDate = date;
    });
    for (const message of outbox.queue) {
      const photos = message.photos.map((photo) => async () => photo);
      const key = `sent ${message.id}`;
      if (!this.#rows.has(key)) this.follow();
      rowFor(key, { from: "customer" }, photos).showOutgoing(message);
    }
    this.#rows = rows;
    return Array.from(rows.values(), (row) => row.element);
  }
}
