// Keeps the history current: reads it, follows the stream, and starts again whenever that breaks.
//
// A browser has only six connections to a server, and a shop has many more visitors than conversations. So a stream
// is kept only by a visible tab, and only while the chat is open or has messages.

import { tellPage } from "../lib/tag.js";
import { backoff, pause } from "../lib/waiting.js";
import { askForEvents, askForJson, Failure } from "./requests.js";
import { anonymousToken } from "./visitor.js";

/** Trouble that is over sooner, such as a token that the page renews, is not shown. */
const GRACE_MS = 3000;
/** A stream that has lasted this long was sound, so the next attempt need not wait. */
const STEADY_MS = 5000;
/** A page whose new token is refused too is asked no more often than this. */
const ASK_PAGE_MS = 5000;

/**
 * @typedef {object} Listener
 * @property {() => boolean} wantsStream
 * @property {(page: ItemPage) => void} onHistory
 * @property {(item: Item) => void} onItem
 * @property {() => void} onOpen
 * @property {() => void} onChange
 */

export class Connection {
  /** Whether the stream is open. */
  isUp = false;
  /** @type {Progress} */
  progress = { working: false };
  /** @type {AbortController | null} */
  #following = null;
  /** @type {"lost" | "expired" | null} */
  #trouble = null;
  #isGraceOver = false;
  #graceTimer = 0;
  #askedPageAt = 0;

  /** @param {import("./visitor.js").Visitor} visitor @param {Listener} listener */
  constructor(visitor, listener) {
    this.visitor = visitor;
    this.listener = listener;
  }

  /** What is wrong, once it has lasted long enough to tell the visitor. */
  get trouble() {
    return this.#isGraceOver ? this.#trouble : null;
  }

  stop() {
    this.#following?.abort();
    this.#following = null;
    this.isUp = false;
  }

  /** Starts unless it is at work already. */
  start() {
    if (this.#following || document.hidden || !this.visitor.token) return;
    this.#following = new AbortController();
    this.#follow(this.#following.signal);
  }

  restart() {
    this.stop();
    this.start();
  }

  /** @param {AbortSignal} stop */
  async #follow(stop) {
    for (let failures = 0; !stop.aborted; failures++) {
      const token = this.visitor.token;
      const began = Date.now();
      let status = 0;
      try {
        await this.#read(stop);
      } catch (error) {
        status = Failure.of(error).status;
      }
      if (stop.aborted) return;
      if (this.isUp && Date.now() - began > STEADY_MS) failures = 0;
      this.isUp = false;
      this.progress = { working: false };
      if (status === 401) this.onRefused(token);
      else this.#report("lost");
      this.listener.onChange();
      await pause(backoff(failures), stop);
    }
  }

  /** The history is read each time, since messages may have been erased while the stream was down. @param {AbortSignal} stop */
  async #read(stop) {
    const asking = { headers: this.visitor.headers, stop };
    /** @type {ItemPage} */
    const page = await askForJson("messages", asking);
    stop.throwIfAborted();
    this.#askedPageAt = 0;
    this.progress = { working: false };
    this.listener.onHistory(page);
    if (!this.listener.wantsStream()) {
      this.#clearTrouble();
      this.stop();
      return;
    }

    const onOpen = () => {
      this.isUp = true;
      this.#clearTrouble();
      this.listener.onOpen();
    };
    /** @param {string} name @param {unknown} data */
    const onEvent = (name, data) => {
      if (name === "message") this.listener.onItem(/** @type {Item} */ (data));
      if (name === "progress") this.progress = /** @type {Progress} */ (data);
      this.listener.onChange();
    };
    const last = page.items.at(-1);
    const path = last ? `stream?after=${encodeURIComponent(last.id)}` : "stream";
    await askForEvents(path, asking, onOpen, onEvent);
  }

  /**
   * Deals with a token that the server no longer takes. Only the page can renew a customer's. An anonymous visitor
   * starts afresh, and gets a new one with their next message.
   * @param {string | null} token
   */
  onRefused(token) {
    if (token !== this.visitor.token) return;
    if (!this.visitor.signedToken) {
      anonymousToken.set(null);
      this.stop();
      this.#clearTrouble();
      this.listener.onHistory({ items: [], more: false });
      return;
    }
    this.#report("expired");
    if (Date.now() - this.#askedPageAt < ASK_PAGE_MS) return;
    this.#askedPageAt = Date.now();
    tellPage("expired");
  }

  /** @param {"lost" | "expired"} trouble */
  #report(trouble) {
    const endGrace = () => {
      this.#isGraceOver = true;
      this.listener.onChange();
    };
    if (!this.#trouble) this.#graceTimer = setTimeout(endGrace, GRACE_MS);
    this.#trouble = trouble;
  }

  #clearTrouble() {
    clearTimeout(this.#graceTimer);
    this.#trouble = null;
    this.#isGraceOver = false;
    this.listener.onChange();
  }
}
