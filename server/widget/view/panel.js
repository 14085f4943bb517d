// The chat's window. It floats beside the page, which stays usable. On a small screen it covers the page.

import { fill, iconButton, make, setText } from "../lib/dom.js";
import { authorOf, say, shopSays } from "../words/words.js";
import { Announcer } from "./announcer.js";
import { Composer } from "./composer.js";
import { avatar } from "./message.js";
import { Transcript } from "./transcript.js";

/** The style sheet has the same condition. */
export const smallScreen = matchMedia("(max-width: 480px), (max-height: 480px)");
const touchScreen = matchMedia("(pointer: coarse)");

export class Panel {
  /** While the panel covers the page, a screen reader hears nothing from outside it. So it has its own. */
  announcer = new Announcer();
  #avatar = make("span");
  #speaker = make("p", { dir: "auto" });
  #trouble = make("p", { class: "trouble", role: "status" });

  /** @param {import("../chat/chat.js").Chat} chat @param {() => void} onClose */
  constructor(chat, onClose) {
    this.chat = chat;
    this.composer = new Composer(chat);
    this.transcript = new Transcript({
      chat,
      announce: (text) => this.announcer.say(text),
      keepFocus: () => this.focus(),
    });
    const title = make("h2", { id: "title", dir: "auto" }, shopSays(chat.settings.title, "title"));
    const close = iconButton("tool", "close", say("close"), onClose);
    this.element = make(
      "dialog",
      { class: "panel", id: "panel", "aria-labelledby": "title" },
      make("div", { class: "head" }, this.#avatar, make("div", { class: "names" }, title, this.#speaker), close),
      this.#trouble,
      this.transcript.element,
      chat.canWrite ? this.composer.element : make("p", { class: "locked" }, say("signIn")),
      this.announcer.element,
    );

    this.element.addEventListener("keydown", (event) => {
      // An input method uses Escape to drop what is being composed.
      if (event.key !== "Escape" || event.isComposing) return;
      event.preventDefault();
      onClose();
    });
    // This is a phone's gesture for going back.
    this.element.addEventListener("cancel", (event) => event.target === this.element && onClose());
    this.element.addEventListener("dragover", (event) => this.#acceptFiles(event));
    this.element.addEventListener("drop", (event) => {
      if (this.#acceptFiles(event)) this.composer.addPhotos([...(event.dataTransfer?.files ?? [])]);
    });
  }

  /** Keeps the browser from leaving the page for a file that is dropped. @param {DragEvent} event */
  #acceptFiles(event) {
    const hasFiles = event.dataTransfer?.types.includes("Files");
    if (hasFiles) event.preventDefault();
    return hasFiles;
  }

  get isOpen() {
    return this.element.open;
  }

  /** Opens it in the way that fits the screen, also if it is open in the other. */
  open() {
    if (this.isOpen && this.element.matches(":modal") === smallScreen.matches) return;
    this.close();
    if (smallScreen.matches) this.element.showModal();
    // Unlike `show`, this leaves the focus where it is.
    else this.element.open = true;
    this.transcript.follow();
    this.fitViewport();
  }

  close() {
    this.element.close();
  }

  /** On a touch screen, the field would bring up a keyboard over what there is to read. */
  focus() {
    const wantsField = this.chat.canWrite && !touchScreen.matches;
    (wantsField ? this.composer.field : this.transcript.scroller).focus({ preventScroll: true });
  }

  /** A phone's keyboard covers the page and does not shrink it, so the panel follows what is left to see. */
  fitViewport() {
    if (!visualViewport) return;
    const isZoomed = visualViewport.scale > 1.01;
    this.element.style.setProperty("--visible-top", isZoomed ? "0px" : `${visualViewport.offsetTop}px`);
    this.element.style.setProperty("--visible-height", isZoomed ? "100%" : `${visualViewport.height}px`);
  }

  draw() {
    const { history, connection } = this.chat;
    const speaker = history.lastReply ?? { from: "agent" };
    fill(this.#avatar, avatar(speaker));
    setText(this.#speaker, authorOf(speaker));
    setText(this.#trouble, connection.trouble ? say(connection.trouble) : "");
    this.composer.draw();
    this.transcript.draw();
  }
}
