// What the visitor has written and the server does not have yet: the draft, and the messages on their way.
//
// They leave one at a time, so they arrive in order. Each has an id, by which the server knows one that it has had
// before, so it is always safe to send again. The texts outlast a reload of the tab, but the photos do not.

import { Kept } from "../lib/storage.js";
import { backoff, pause } from "../lib/waiting.js";
import { askForJson, Failure } from "./requests.js";
import { ANONYMOUS } from "./visitor.js";

/** After this many failures on a sound connection, the fault is the message's, and it must not hold up the next. */
const MOST_ATTEMPTS = 4;
/** If the server asks for a longer wait, the visitor is told to come back later. */
const LONGEST_DELAY_MS = 60_000;

/** @type {Record<number, Word>} */
const FAULT_BY_STATUS = { 403: "signIn", 413: "tooLarge", 415: "notAPhoto", 429: "busy" };

/** @type {Kept<{owner: string, draft: string, queue: Outgoing[]}>} */
export const unsent = new Kept("sessionStorage", "unsent");

/** `crypto.randomUUID` would do, but a page that is served over plain HTTP does not have it. */
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Why a message that is no longer tried was not sent. @param {Failure} failure @returns {Word} */
function faultOf({ status, reason }) {
  if (status === 429 && reason === "photos") return "noMorePhotos";
  return FAULT_BY_STATUS[status] ?? "notSent";
}

/** @param {Outgoing} message */
function bodyOf({ id, text, photos, seen, choice }) {
  if (choice) return { id, choice };
  if (photos.length === 0) return { id, text, seen };
  const form = new FormData();
  form.append("id", id);
  form.append("text", text);
  for (const photo of photos) form.append("photo", photo, "photo");
  return form;
}

export class Outbox {
  draft = "";
  /** @type {Blob[]} */
  draftPhotos = [];
  /** @type {Outgoing[]} */
  queue = [];
  #isSending = false;
  #closed = new AbortController();
  #delay = new AbortController();

  /**
   * @param {import("./visitor.js").Visitor} visitor
   * @param {import("./connection.js").Connection} connection
   * @param {{onSent: (item: Item) => void, onChange: () => void}} listener
   */
  constructor(visitor, connection, listener) {
    this.visitor = visitor;
    this.connection = connection;
    this.listener = listener;
    // Signing in keeps the draft. What another customer left in this tab is dropped.
    const left = unsent.get();
    if (left?.owner === visitor.name) this.queue = left.queue;
    if (left?.owner === visitor.name || left?.owner === ANONYMOUS) this.draft = left.draft;
    this.#save();
  }

  close() {
    this.#closed.abort();
    this.#delay.abort();
  }

  /** @param {string} text */
  setDraft(text) {
    this.draft = text;
    this.#save();
  }

  /** @param {Pick<Outgoing, "text" | "photos" | "seen" | "choice">} content */
  add(content) {
    this.queue.push({ ...content, id: randomId(), at: new Date().toISOString() });
    this.#changed();
    this.sendNow();
  }

  /** @param {Outgoing} message */
  retry(message) {
    message.fault = undefined;
    this.#changed();
    this.sendNow();
  }

  /** Takes a message off the queue, because the server has it or the visitor wants it back. @param {string} [id] */
  remove(id) {
    if (!this.queue.some((message) => message.id === id)) return;
    this.queue = this.queue.filter((message) => message.id !== id);
    this.#changed();
  }

  /** Sends all that waits, and cuts short a wait between attempts. */
  async sendNow() {
    this.#delay.abort();
    if (this.#isSending) return;
    this.#isSending = true;
    for (let next = this.#next(); next; next = this.#next()) await this.#deliver(next);
    this.#isSending = false;
  }

  #next() {
    return this.#closed.signal.aborted ? undefined : this.queue.find((message) => !message.fault);
  }

  /** Tries until the server has the message, or it has a fault. @param {Outgoing} message */
  async #deliver(message) {
    let attemptsLeft = MOST_ATTEMPTS;
    for (let failures = 0; this.#next() === message; failures++) {
      const failure = await this.#attempt(message);
      if (!failure) return;
      const { status, retryAfterMs } = failure;
      const mayPass = [0, 401, 408].includes(status) || status >= 500;
      const isShortWait = status === 429 && retryAfterMs <= LONGEST_DELAY_MS;
      if (mayPass && this.connection.isUp) attemptsLeft--;
      // The stream may be dead too, and would take a minute to notice.
      if (status === 0 && failures === 0) this.connection.restart();

      message.isDelayed = (mayPass && attemptsLeft > 0) || isShortWait;
      if (!message.isDelayed) message.fault = faultOf(failure);
      this.#changed();
      if (message.fault) return;
      this.#delay = new AbortController();
      await pause(Math.max(retryAfterMs, backoff(failures)), this.#delay.signal);
    }
  }

  /** Sends a message once, and returns why that failed, if it did. @param {Outgoing} message */
  async #attempt(message) {
    const stop = this.#closed.signal;
    let token = null;
    try {
      await this.visitor.register();
      token = this.visitor.token;
      /** @type {Item} */
      const item = await askForJson("messages", { headers: this.visitor.headers, stop, body: bodyOf(message) });
      if (stop.aborted) return null;
      this.listener.onSent(item);
      this.remove(message.id);
      return null;
    } catch (error) {
      if (stop.aborted) return null;
      const failure = Failure.of(error);
      if (failure.status === 401) this.connection.onRefused(token);
      return failure;
    }
  }

  #changed() {
    this.#save();
    this.listener.onChange();
  }

  #save() {
    /** A message is never sent without its photos. @type {(message: Outgoing) => Outgoing} */
    const afterReload = (message) =>
      message.photos.length > 0 ? { ...message, photos: [], fault: "photosLost" } : message;
    const isEmpty = this.draft === "" && this.queue.length === 0;
    unsent.set(isEmpty ? null : { owner: this.visitor.name, draft: this.draft, queue: this.queue.map(afterReload) });
  }
}
