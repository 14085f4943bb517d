// A request that changes something, and how it is going.
//
// Its state belongs to its name and not to a component. So an operator may leave while it is under way: nothing
// pulls them back, and they find it as it stands when they return.

import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { refresh } from "./live.js";

export class Request {
  isUnderWay = signal(false);
  /** Why the latest attempt failed, if it did. */
  error = signal(/** @type {unknown} */ (null));

  /**
   * Does the work unless it is under way already, and says whether it succeeded.
   * @param {() => Promise<unknown>} work
   */
  async send(work) {
    if (this.isUnderWay.value) return false;
    this.isUnderWay.value = true;
    this.error.value = null;
    try {
      await work();
      return true;
    } catch (error) {
      this.error.value = error;
      return false;
    } finally {
      this.isUnderWay.value = false;
      refresh();
    }
  }
}

/** @type {Map<string, Request>} */
const requests = new Map();

/** The one request of this name, such as `card:7`. @param {string} name */
export function request(name) {
  const known = requests.get(name) ?? new Request();
  requests.set(name, known);
  return known;
}

/**
 * The same for a component that shows the request's error. An error that it has shown goes away with it.
 * @param {string} name
 */
export function useRequest(name) {
  const own = request(name);
  useEffect(() => {
    return () => {
      own.error.value = null;
    };
  }, [own]);
  return own;
}
