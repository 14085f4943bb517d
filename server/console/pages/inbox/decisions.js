// Sends decisions, and remembers those whose result the operator has yet to see.

import { signal } from "@preact/signals";
import { path, post } from "../../lib/api.js";
import { kept } from "../../lib/kept.js";
import { request } from "../../lib/request.js";
import { setQuery } from "../../lib/route.js";

/** The items that were decided in this tab, until their result has been on the screen. */
export const unseenResults = kept("unseen-results", /** @type {string[]} */ ([]));

/** The items whose cards are on the screen. */
export const itemsOnScreen = signal(/** @type {string[]} */ ([]));

/** @param {string} item */
export function markSeen(item) {
  unseenResults.value = unseenResults.peek().filter((other) => other !== item);
}

/** The request that decides an item. @param {string} item */
export function decision(item) {
  return request(`decide:${item}`);
}

/**
 * Says whether the server took the decision.
 * @param {string} item
 * @param {"approve" | "reject" | "resolve"} how
 * @param {Fields} [body]
 */
export function decide(item, how, body) {
  // With the item in the address, a reload still shows what became of it.
  setQuery({ item });
  unseenResults.value = [...new Set([...unseenResults.peek(), item])];
  return decision(item).send(() => post(path`inbox/${item}/${how}`, body));
}

/** Whether an item is closed, and its call has come to rest. @param {ItemRecord} record */
export function hasResult(record) {
  return !record.open && record.call?.status !== "under_way";
}
