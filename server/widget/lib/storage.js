// What the widget keeps in the browser. Where the visitor has blocked storage, a value lasts as long as the page.

import { channelAddress } from "./tag.js";

/** @template T */
export class Kept {
  /** What could not be stored. @type {T | null} */
  #inMemory = null;

  /**
   * All tabs share `localStorage`, and each has a `sessionStorage` of its own.
   * @param {"localStorage" | "sessionStorage"} area
   * @param {string} name
   */
  constructor(area, name) {
    this.area = area;
    this.key = `reach:${channelAddress}:${name}`;
  }

  /** @returns {T | null} */
  get() {
    try {
      return this.#inMemory ?? JSON.parse(window[this.area].getItem(this.key) ?? "null");
    } catch {
      return null;
    }
  }

  /** @param {T | null} value */
  set(value) {
    this.#inMemory = null;
    try {
      if (value === null) window[this.area].removeItem(this.key);
      else window[this.area].setItem(this.key, JSON.stringify(value));
    } catch {
      this.#inMemory = value;
    }
  }
}
