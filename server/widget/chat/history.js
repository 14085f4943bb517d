// The messages that the server has, as far as they have been read from it, and which of them the visitor has seen.

import { Kept } from "../lib/storage.js";

/** For each visitor, the `seq` of the last message that was on the screen in any tab. @type {Kept<Record<string, number>>} */
export const lastSeen = new Kept("localStorage", "seen");

export class ChatHistory {
  /** They are in order, the oldest first. @type {Item[]} */
  items = [];
  hasEarlier = false;

  /** @param {string} owner The visitor's name. */
  constructor(owner) {
    this.owner = owner;
  }

  /** Takes a new message, or a new state of a known one. @param {Item} item */
  add(item) {
    this.items = [...this.items.filter(({ id }) => id !== item.id), item].sort((one, other) => one.seq - other.seq);
  }

  /**
   * Takes the latest messages in place of those that are known, since some may have been erased. Earlier ones stay
   * only if no gap lies between.
   * @param {ItemPage} page
   */
  setLatest({ items, more }) {
    const overlap = more ? this.items.findIndex(({ id }) => id === items[0]?.id) : -1;
    if (overlap < 0) this.hasEarlier = more;
    this.items = [...this.items.slice(0, Math.max(overlap, 0)), ...items];
  }

  /** @param {ItemPage} page */
  addEarlier({ items, more }) {
    for (const item of items) this.add(item);
    this.hasEarlier = more;
  }

  get lastReply() {
    return this.items.findLast(({ from }) => from !== "customer");
  }

  /** The replies that the visitor has not seen. Whoever writes has seen all before, also on another device. */
  get unread() {
    const seen = lastSeen.get()?.[this.owner] ?? -1;
    return this.items.slice(this.items.findLastIndex(({ seq, from }) => seq <= seen || from === "customer") + 1);
  }

  markSeen() {
    const last = this.unread.at(-1);
    if (last) lastSeen.set({ ...lastSeen.get(), [this.owner]: last.seq });
  }
}
