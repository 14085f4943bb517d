// The place in the console, which is all in the address: `#/PAGE/ID?FILTERS`.
//
// Going somewhere is following a link. Changing a filter replaces the address, so Back leaves the page.

import { computed, signal } from "@preact/signals";
import { queryString } from "./api.js";

const hash = signal(location.hash);
addEventListener("hashchange", () => {
  hash.value = location.hash;
});

/** @type {import("@preact/signals").ReadonlySignal<Route>} */
export const route = computed(() => {
  const [, page = "", id = "", search = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash.value) ?? [];
  return { page: page || "inbox", id, query: Object.fromEntries(new URLSearchParams(search)), address: hash.value };
});

/**
 * The address of a page, such as `link("runs", {status: "failed"})`.
 * @param {string} place
 * @param {Query} [query]
 */
export function link(place, query = {}) {
  return `#/${place}${queryString(query)}`;
}

/** @param {string} address */
export function replace(address) {
  history.replaceState(null, "", address);
  hash.value = location.hash;
}

/** Changes some filters of the present page. @param {Query} changes */
export function setQuery(changes) {
  const { page, id, query } = route.peek();
  replace(link(id ? `${page}/${id}` : page, { ...query, ...changes }));
}

/**
 * The address of a conversation in the inbox, or of a run outside any.
 * @param {ThreadName} thread
 * @param {Query} [query]
 */
export function threadLink({ conversation, run }, query = {}) {
  return link("inbox", conversation ? { ...query, conversation } : { ...query, run });
}
