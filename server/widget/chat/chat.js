// One visitor's chat: its history, its connection and its outbox, joined. It knows nothing of the screen.

import { Connection } from "./connection.js";
import { ChatHistory } from "./history.js";
import { Outbox } from "./outbox.js";
import { askForJson, askForPhoto } from "./requests.js";

export class Chat {
  /** Whether the history has been read, or there can be none. */
  isLoaded;
  #isWatched = false;
  /** The questions that have been answered here, which the server may not have closed yet. @type {Set<string>} */
  #answered = new Set();

  /** @param {import("./visitor.js").Visitor} visitor @param {Settings} settings @param {() => void} onChange */
  constructor(visitor, settings, onChange) {
    this.visitor = visitor;
    this.settings = settings;
    this.onChange = onChange;
    this.history = new ChatHistory(visitor.name);
    this.isLoaded = !visitor.token;
    /** @type {Connection} */
    this.connection = new Connection(visitor, {
      wantsStream: () => this.#isWatched || this.history.items.length > 0 || this.outbox.queue.length > 0,
      onHistory: (page) => this.#takeHistory(page),
      onItem: (item) => this.#take(item),
      onOpen: () => this.outbox.sendNow(),
      onChange,
    });
    /** @type {Outbox} */
    this.outbox = new Outbox(visitor, this.connection, {
      onSent: (item) => {
        this.#take(item);
        this.connection.start();
      },
      onChange,
    });
  }

  get canWrite() {
    return this.settings.anonymous || Boolean(this.visitor.signedToken);
  }

  /** Connects anew, because the token, the network or the tab's visibility has changed. */
  resume() {
    this.connection.restart();
    this.outbox.sendNow();
  }

  close() {
    this.connection.stop();
    this.outbox.close();
  }

  /** From now on, follows the conversation even while it is empty. */
  watch() {
    this.#isWatched = true;
    this.connection.start();
  }

  /** @param {ItemPage} page */
  #takeHistory(page) {
    this.history.setLatest(page);
    this.isLoaded = true;
    for (const item of page.items) this.outbox.remove(item.client_id);
    this.onChange();
  }

  /** @param {Item} item */
  #take(item) {
    this.history.add(item);
    this.outbox.remove(item.client_id);
  }

  async loadEarlier() {
    const path = `messages?before=${encodeURIComponent(this.history.items[0].id)}`;
    this.history.addEarlier(await askForJson(path, { headers: this.visitor.headers }));
    this.onChange();
  }

  /** @param {string} id */
  loadPhoto(id) {
    return askForPhoto(id, { headers: this.visitor.headers });
  }

  /** The thumb shows only once the server has it. @param {Item} item @param {Rating} rating */
  async rate(item, rating) {
    try {
      await askForJson(`messages/${item.id}/feedback`, { headers: this.visitor.headers, body: { rating } });
      // A run has one rating, also if it has given several answers.
      for (const other of this.history.items) {
        if (other.run === item.run) other.rating = rating;
      }
      this.onChange();
    } catch {
      // The connection finds out what is wrong, and says so.
      this.resume();
    }
  }

  /** Whether a message asks for a yes or a no that it has not had. @param {Item} item */
  awaitsChoice(item) {
    const isOnItsWay = this.outbox.queue.some(({ choice }) => choice?.message === item.id);
    return Boolean(item.confirm?.open) && !isOnItsWay && !this.#answered.has(item.id);
  }

  /** @param {Item} item @param {"yes" | "no"} value */
  choose(item, value) {
    if (!item.confirm || !this.awaitsChoice(item)) return;
    this.#answered.add(item.id);
    this.outbox.add({ text: item.confirm[value], photos: [], choice: { message: item.id, value } });
  }

  /** Puts a message that was not sent back where it came from. @param {Outgoing} message */
  takeBack(message) {
    const { outbox } = this;
    if (message.choice) {
      this.#answered.delete(message.choice.message);
    } else {
      outbox.setDraft([message.text, outbox.draft].filter(Boolean).join("\n"));
      outbox.draftPhotos = [...message.photos, ...outbox.draftPhotos];
    }
    outbox.remove(message.id);
  }
}
