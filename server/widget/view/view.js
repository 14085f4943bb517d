// All that is on the screen for one chat, in one language: the launcher and the panel, and the news between them.

import { make } from "../lib/dom.js";
import { Kept } from "../lib/storage.js";
import { tellPage } from "../lib/tag.js";
import { authorOf, language, say, shopSays } from "../words/words.js";
import { Announcer } from "./announcer.js";
import { gistOf, Launcher } from "./launcher.js";
import { Panel, smallScreen } from "./panel.js";

/** With this, the chat stays open from one page of the shop to the next. @type {Kept<boolean>} */
const wasOpen = new Kept("sessionStorage", "open");

export class View {
  #announcer = new Announcer();
  /** The last message that is no news. It is unknown until the history has been read. @type {number | undefined} */
  #newsAfter;
  #lastProgress = "";
  #lastUnread = -1;

  /** @param {import("../chat/chat.js").Chat} chat */
  constructor(chat) {
    this.chat = chat;
    /** @type {Panel} */
    this.panel = new Panel(chat, () => this.close());
    this.launcher = new Launcher(() => (this.panel.isOpen ? this.close() : this.open()));
    const label = shopSays(chat.settings.title, "title");
    this.element = make(
      "aside",
      { class: "widget", lang: language, dir: "ltr", "aria-label": label },
      this.launcher.element,
      this.panel.element,
      this.#announcer.element,
    );
  }

  /** Opens the panel if the last page had it open, unless it would hide this page. The focus stays where it is. */
  restore() {
    if (wasOpen.get() && !smallScreen.matches) this.#show();
    this.draw();
  }

  #show() {
    wasOpen.set(true);
    this.panel.open();
    this.chat.watch();
  }

  open() {
    this.#show();
    this.draw();
    this.panel.focus();
  }

  close() {
    const hadFocus = this.panel.element.matches(":focus-within");
    wasOpen.set(null);
    this.panel.close();
    this.draw();
    if (hadFocus) this.launcher.button.focus();
  }

  draw() {
    if (this.panel.isOpen) this.panel.draw();
    this.#tellNews();
    const unread = this.chat.history.unread.length;
    this.launcher.draw(this.panel.isOpen, unread);
    if (unread === this.#lastUnread) return;
    this.#lastUnread = unread;
    tellPage("unread", unread);
  }

  #tellNews() {
    const { history, connection, isLoaded } = this.chat;
    if (!isLoaded) return;
    const { isOpen } = this.panel;
    const announcer = isOpen ? this.panel.announcer : this.#announcer;

    const newsAfter = this.#newsAfter ?? Number.POSITIVE_INFINITY;
    for (const item of history.items.filter(({ seq, from }) => seq > newsAfter && from !== "customer")) {
      const choices = item.confirm?.open ? ` ${item.confirm.yes} / ${item.confirm.no}` : "";
      announcer.say(`${authorOf(item)}: ${gistOf(item)}${choices}`);
      if (!isOpen) this.launcher.tease(item);
    }
    this.#newsAfter = history.items.at(-1)?.seq ?? -1;

    const progress = connection.progress.working ? (connection.progress.text ?? say("working")) : "";
    if (isOpen && progress && progress !== this.#lastProgress) announcer.say(progress);
    this.#lastProgress = progress;
  }
}
