// Keeps what is on the screen current.
//
// The server says when its store has changed, and whatever is shown is then read again. No component changes its
// copy of the data, so no copy can go stale.

import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { failedWith, get, open, queryString } from "./api.js";
import { kept } from "./kept.js";

/** The least time between two readings of one thing, so that a busy store is not asked without pause. */
const REST_MS = 400;
const RETRY_MS = 2000;
/** The server sends something every 15 s, so a longer silence means that the connection is dead. */
const SILENCE_MS = 40_000;
/** A browser has only six connections to a server. A tab in the background keeps none, and looks this often. */
const BACKGROUND_MS = 5000;

const revision = signal(0);

/** Whether word of changes is getting through. */
export const isConnected = signal(true);

/** Has everything on the screen read again. */
export function refresh() {
  revision.value = revision.peek() + 1;
}

/**
 * Waits this long, or until the signal says to stop.
 * @param {number} ms
 * @param {AbortSignal} stop
 * @returns {Promise<void>}
 */
function pause(ms, stop) {
  const over = AbortSignal.any([stop, AbortSignal.timeout(ms)]);
  if (over.aborted) return Promise.resolve();
  return new Promise((resolve) => over.addEventListener("abort", () => resolve()));
}

/** Follows the server's changes until the signal says to stop. @param {AbortSignal} stop */
export async function followChanges(stop) {
  while (!stop.aborted) {
    const shownOrHidden = new AbortController();
    const interrupt = () => shownOrHidden.abort();
    document.addEventListener("visibilitychange", interrupt);
    const interrupted = AbortSignal.any([stop, shownOrHidden.signal]);
    try {
      await readChanges(interrupted);
    } catch {
      if (!interrupted.aborted) isConnected.value = false;
    }
    await pause(document.hidden ? BACKGROUND_MS : RETRY_MS, interrupted);
    document.removeEventListener("visibilitychange", interrupt);
  }
}

/** @param {AbortSignal} stop */
async function readChanges(stop) {
  const connection = new AbortController();
  let silence = setTimeout(() => connection.abort(), SILENCE_MS);
  try {
    const response = await open("changes", { signal: AbortSignal.any([stop, connection.signal]) });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    do {
      const chunk = await reader?.read();
      if (chunk?.value === undefined) return;
      clearTimeout(silence);
      silence = setTimeout(() => connection.abort(), SILENCE_MS);
      isConnected.value = true;
      const isOnlyKeepAlive = chunk.value.trim() === ":";
      if (!isOnlyKeepAlive) refresh();
    } while (!document.hidden);
  } finally {
    clearTimeout(silence);
    connection.abort();
  }
}

/**
 * What `read` gives, now and after each change. `name` must say all that `read` depends on.
 *
 * When the name changes, the old data stays until the new has come, so that a list does not blink at each letter of
 * a search. A component that shows one record therefore has that record's id as its `key`.
 * @template T @param {string} name @param {() => Promise<T>} read @returns {Live<T>}
 */
export function useLive(name, read, restMs = REST_MS) {
  const [state, setState] = useState(/** @type {{name?: string, data?: T, error?: unknown}} */ ({}));
  useEffect(() => {
    const left = new AbortController();
    let isDue = false;
    let isReading = false;

    async function readOnce() {
      try {
        const data = await read();
        if (!left.signal.aborted) setState({ name, data });
      } catch (error) {
        if (left.signal.aborted) return;
        const isGone = failedWith(error, 404);
        setState((old) => ({ name, error, data: old.name === name && !isGone ? old.data : undefined }));
        if (isGone) return;
        isDue = true;
        await pause(RETRY_MS, left.signal);
      }
    }

    const unsubscribe = revision.subscribe(async () => {
      isDue = true;
      if (isReading) return;
      isReading = true;
      while (isDue && !left.signal.aborted) {
        isDue = false;
        await readOnce();
        await pause(restMs, left.signal);
      }
      isReading = false;
    });
    return () => {
      left.abort();
      unsubscribe();
    };
  }, [name]);
  return { data: state.data, error: state.error, isLoading: state.name !== name };
}

/**
 * One route of the API, kept current.
 * @template T
 * @param {string} path
 * @param {Query} [query]
 * @returns {Live<T>}
 */
export function useGet(path, query = {}) {
  return useLive(path + queryString(query), () => get(path, query));
}

/**
 * A list that comes in pages, kept current. All the pages that were asked for are read again, from the first.
 * @template T @param {string} path @param {Query} [query] @returns {Live<Page<T>> & {showMore: () => void}}
 */
export function useList(path, query = {}) {
  const name = path + queryString(query);
  const pages = kept(`pages:${name}`, 1);
  const wanted = pages.value;
  const live = useLive(`${name} ${wanted}`, async () => {
    /** @type {Page<T>} */
    const list = await get(path, query);
    for (let have = 1; have < wanted && list.next; have++) {
      /** @type {Page<T>} */
      const page = await get(path, { ...query, cursor: list.next });
      list.items.push(...page.items);
      list.next = page.next;
    }
    return list;
  });
  const showMore = () => {
    pages.value = wanted + 1;
  };
  return { ...live, showMore };
}
