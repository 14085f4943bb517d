// State that outlasts a page: a half-written reply, a scroll position, a preference.
//
// Each name has one signal, so whatever shows it is current even if it was set after its page was left.

import { signal } from "@preact/signals";

const PREFIX = "reach:";

/** @type {Map<string, import("@preact/signals").Signal>} */
const signals = new Map();

/**
 * The signal of this name. It lasts as long as the tab, or with `localStorage` for good.
 * @template T @param {string} name @param {T} initial @returns {import("@preact/signals").Signal<T>}
 */
export function kept(name, initial, storage = sessionStorage) {
  const known = signals.get(name);
  if (known) return known;

  const stored = storage.getItem(PREFIX + name);
  const state = signal(stored === null ? initial : JSON.parse(stored));
  state.subscribe((value) => {
    if (value === initial) storage.removeItem(PREFIX + name);
    else storage.setItem(PREFIX + name, JSON.stringify(value));
  });
  signals.set(name, state);
  return state;
}
