// The widget as a whole: its place in the page, who is chatting, and what it hears of the page and the browser.

import { Chat } from "./chat/chat.js";
import { lastSeen } from "./chat/history.js";
import { unsent } from "./chat/outbox.js";
import { anonymousToken, nameInToken, Visitor } from "./chat/visitor.js";
import baseStyle from "./style/base.css" with { type: "css" };
import frameStyle from "./style/frame.css" with { type: "css" };
import messageStyle from "./style/messages.css" with { type: "css" };
import { smallScreen } from "./view/panel.js";
import { applyTheme, watchPage } from "./view/theme.js";
import { View } from "./view/view.js";
import { chooseLanguage, language } from "./words/words.js";

/** Outside the shadow root these seem not to come from a field, so a page's shortcuts would take them. */
const TYPING_EVENTS = ["keydown", "keyup", "keypress", "paste"];

export class Widget {
  #host = document.createElement("reach-chat");
  #root = this.#host.attachShadow({ mode: "open" });
  #isDrawingDue = false;

  /** @param {Settings} settings @param {string | undefined} token */
  constructor(settings, token) {
    this.settings = settings;
    // A policy that forbids inline styles allows these, since a script that it trusts has made them.
    this.#root.adoptedStyleSheets = [baseStyle, frameStyle, messageStyle];
    document.body.append(this.#host);
    chooseLanguage(settings.language);
    this.chat = this.#startChat(token);
    this.view = this.#showChat();
    this.#listen();
  }

  /** @param {string} token */
  signIn(token) {
    const { visitor } = this.chat;
    if (token === visitor.signedToken) return;
    if (nameInToken(token) === visitor.name) {
      visitor.signedToken = token;
      this.chat.resume();
    } else {
      this.#changeVisitor(token);
    }
  }

  /** The caller has had the browser forget the visitor. */
  signOut() {
    this.#changeVisitor(undefined);
  }

  /** Nothing of one visitor's chat or screen is used for the next. @param {string | undefined} token */
  #changeVisitor(token) {
    this.chat.close();
    this.chat = this.#startChat(token);
    this.view = this.#showChat();
  }

  /** @param {string | undefined} token */
  #startChat(token) {
    const chat = new Chat(new Visitor(token), this.settings, () => this.#drawSoon());
    chat.resume();
    return chat;
  }

  #showChat() {
    const view = new View(this.chat);
    this.#root.replaceChildren(view.element);
    applyTheme(view.element, this.settings);
    view.restore();
    return view;
  }

  /** Several changes at once are drawn once. */
  #drawSoon() {
    if (this.#isDrawingDue) return;
    this.#isDrawingDue = true;
    queueMicrotask(() => {
      this.#isDrawingDue = false;
      this.view.draw();
    });
  }

  /** Comes back into a page that has replaced its body. */
  reattach() {
    if (this.#host.isConnected) return;
    document.body.append(this.#host);
    this.view = this.#showChat();
  }

  #listen() {
    for (const name of TYPING_EVENTS) this.#host.addEventListener(name, (event) => event.stopPropagation());

    const resume = () => {
      this.chat.resume();
      this.#drawSoon();
    };
    document.addEventListener("visibilitychange", resume);
    window.addEventListener("online", resume);
    window.addEventListener("offline", resume);
    window.addEventListener("storage", (event) => this.#onOtherTab(event));

    smallScreen.addEventListener("change", () => this.view.panel.isOpen && this.view.panel.open());
    for (const name of ["resize", "scroll"])
      visualViewport?.addEventListener(name, () => this.view.panel.fitViewport());
    watchPage(() => {
      const languageBefore = language;
      chooseLanguage(this.settings.language);
      if (language === languageBefore) applyTheme(this.view.element, this.settings);
      else this.view = this.#showChat();
    });
  }

  /** Another tab has read the replies, or has begun or ended the anonymous conversation. @param {StorageEvent} event */
  #onOtherTab({ key, oldValue }) {
    if (key === lastSeen.key) this.#drawSoon();
    if (key !== anonymousToken.key || this.chat.visitor.signedToken) return;
    if (oldValue === null) this.chat.resume();
    else this.#changeVisitor(undefined);
  }
}

/** Removes all that this browser holds of the visitor. */
export function forgetVisitor() {
  for (const kept of [anonymousToken, lastSeen, unsent]) kept.set(null);
}
