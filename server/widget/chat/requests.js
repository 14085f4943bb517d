// Requests to the web channel. They carry no cookies: the visitor's token travels in a header.

import { channelAddress } from "../lib/tag.js";

/** The server says something on a stream every 25 s, so a longer silence means that the connection is dead. */
const STREAM_SILENCE_MS = 60_000;
const ANSWER_MS = 20_000;
/** Photos on a slow line take longer. */
const PHOTOS_MS = 300_000;

/** A request that did not succeed. */
export class Failure extends Error {
  /** @param {number} status It is 0 if no answer came. @param {{message?: string, reason?: string}} [cause] */
  constructor(status, cause, retryAfterMs = 0) {
    super(cause?.message);
    this.status = status;
    this.reason = cause?.reason;
    this.retryAfterMs = retryAfterMs;
  }

  /** An error that is no refusal by the server means that no whole answer came. @param {unknown} error */
  static of(error) {
    return error instanceof Failure ? error : new Failure(0, { message: String(error) });
  }
}

/**
 * @typedef {object} Asking
 * @property {Record<string, string>} [headers]
 * @property {object} [body] With one, the request is a POST. It is sent as JSON, unless it is a form.
 * @property {AbortSignal} [stop]
 */

/**
 * Sends a request, and has `read` take the response. It fails after `patienceMs` in which `read` reports no progress.
 * @template T
 * @param {string} path
 * @param {Asking} asking
 * @param {number} patienceMs
 * @param {(response: Response, onProgress: () => void) => Promise<T>} read
 */
async function exchange(path, { headers = {}, body, stop }, patienceMs, read) {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  let timer = setTimeout(hangUp, patienceMs);
  const onProgress = () => {
    clearTimeout(timer);
    timer = setTimeout(hangUp, patienceMs);
  };
  /** @type {RequestInit} */
  const init = { headers, credentials: "omit", signal: connection.signal, method: body ? "POST" : "GET" };
  if (body instanceof FormData) {
    init.body = body;
  } else if (body) {
    init.body = JSON.stringify(body);
    init.headers = { ...headers, "content-type": "application/json" };
  }

  stop?.addEventListener("abort", hangUp);
  try {
    stop?.throwIfAborted();
    const response = await fetch(new URL(path, channelAddress), init);
    if (response.ok) return await read(response, onProgress);
    // A proxy's error page is not JSON.
    const refusal = await response.json().catch(() => null);
    throw new Failure(response.status, refusal?.error, Number(response.headers.get("retry-after")) * 1000 || 0);
  } finally {
    clearTimeout(timer);
    stop?.removeEventListener("abort", hangUp);
    hangUp();
  }
}

/** @template T @param {string} path @param {Asking} [asking] @returns {Promise<T>} */
export function askForJson(path, asking = {}) {
  const patienceMs = asking.body instanceof FormData ? PHOTOS_MS : ANSWER_MS;
  return exchange(path, asking, patienceMs, (response) => response.json());
}

/** @param {string} id @param {Asking} asking */
export function askForPhoto(id, asking) {
  return exchange(`photos/${encodeURIComponent(id)}`, asking, PHOTOS_MS, (response) => response.blob());
}

/**
 * Reads server-sent events until the server ends them. `EventSource` would do, but it cannot send a header.
 * @param {string} path
 * @param {Asking} asking
 * @param {() => void} onOpen
 * @param {(name: string, data: unknown) => void} onEvent
 */
export function askForEvents(path, asking, onOpen, onEvent) {
  return exchange(path, asking, STREAM_SILENCE_MS, async (response, onProgress) => {
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    onOpen();
    let unfinished = "";
    for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
      onProgress();
      const events = (unfinished + chunk.value).split("\n\n");
      unfinished = events.pop() ?? "";
      for (const event of events) {
        // The server writes each event's JSON on one line.
        const data = /(?:^|\n)data: ?([^\n]*)/.exec(event)?.[1];
        const name = /(?:^|\n)event: ?([^\n]*)/.exec(event)?.[1];
        if (data) onEvent(name ?? "message", JSON.parse(data));
      }
    }
  });
}
