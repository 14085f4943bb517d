// Requests to the server. The key travels in a header, so another site's page cannot make use of it.

import { signal } from "@preact/signals";
import { parse } from "./json.js";
import { kept } from "./kept.js";

/** A request that takes longer counts as unanswered. The server waits at most 10 s for a decision's outcome. */
const TIMEOUT_MS = 30_000;

/** The operator's key. It is empty until someone signs in. */
export const key = kept("key", "");

/** Whether the server has stopped accepting the key that was in use. */
export const wasKeyRefused = signal(false);

/** A request that did not succeed. */
export class Failure extends Error {
  /** @param {number} status It is 0 if no answer came. @param {string} [reason] @param {string} [message] */
  constructor(status, reason, message) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

/**
 * Whether a request failed with this status.
 * @param {unknown} error
 * @param {number} status
 */
export function failedWith(error, status) {
  return error instanceof Failure && error.status === status;
}

/** @returns {never} */
function noAnswer() {
  throw new Failure(0);
}

/**
 * Sends a request, and returns the response if that is a success.
 * @param {string} path @param {RequestInit & {headers?: Record<string, string>}} init @param {string} [bearer]
 */
export async function open(path, init, bearer = key.peek()) {
  const headers = { ...init.headers, authorization: `Bearer ${bearer}` };
  const response = await fetch(`v1/${path}`, { signal: AbortSignal.timeout(TIMEOUT_MS), ...init, headers }).catch(
    noAnswer,
  );
  if (response.ok) return response;

  if (response.status === 401 && bearer !== "" && bearer === key.peek()) {
    wasKeyRefused.value = true;
    key.value = "";
  }
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  throw new Failure(response.status, body?.error?.reason, body?.error?.message);
}

/** @template T @param {Response} response @returns {Promise<T>} */
export async function bodyOf(response) {
  return parse(await response.text().catch(noAnswer));
}

/** The parameters that have a value, with a `?` before them if there are any. @param {Query} query */
export function queryString(query) {
  const given = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) given.set(name, value);
  }
  return given.size > 0 ? `?${given}` : "";
}

/**
 * A template tag for paths, which escapes each id.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} ids
 */
export function path(parts, ...ids) {
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

/** @template T @param {string} path @param {Query} [query] @returns {Promise<T>} */
export async function get(path, query = {}) {
  return bodyOf(await open(path + queryString(query), {}));
}

/**
 * @template T
 * @param {string} path
 * @param {Fields} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<T>}
 */
export async function post(path, body = {}, headers = {}) {
  const init = {
    method: "POST",
    body: JSON.stringify(body),
    headers: { ...headers, "content-type": "application/json" },
  };
  return bodyOf(await open(path, init));
}

/**
 * Posts a message so that, if its answer is lost, sending it again says it only once.
 * @param {string} path
 * @param {Fields} body
 * @param {string} place
 */
export async function postOnce(path, body, place) {
  const unanswered = kept(`unanswered:${place}`, /** @type {{request: string, id: string} | null} */ (null));
  const request = JSON.stringify([path, body]);
  const attempt = unanswered.value?.request === request ? unanswered.value : { request, id: randomId() };
  unanswered.value = attempt;
  await post(path, body, { "idempotency-key": attempt.id });
  unanswered.value = null;
}

/** `crypto.randomUUID` would do, but a page that is served over plain HTTP does not have it. */
export function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
