// The key lives in this tab's storage and travels in a header, so another site's page cannot use it.

export const session = {
  get key() {
    return sessionStorage.getItem("reach-key") ?? "";
  },
  set key(key) {
    sessionStorage.setItem("reach-key", key);
  },
};

/** Keeps every digit of a 64-bit id, which an approver reads and may send back.
 * @template T @param {string} text @returns {T} */
export const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source && JSON.rawJSON
      ? JSON.rawJSON(context.source)
      : value,
  );

/** @param {string} path @param {RequestInit} init @param {Record<string, string>} headers */
async function send(path, init, headers = {}) {
  const response = await fetch(`v1/${path}`, {
    ...init,
    headers: { ...headers, authorization: `Bearer ${session.key}` },
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `HTTP ${response.status}`);
}

/** @template T @param {Response} response @returns {Promise<T>} */
const bodyOf = async (response) => parse(await response.text());

/** @template T @param {string} path @param {Record<string, string | null | undefined>} query @returns {Promise<T>} */
export async function get(path, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return bodyOf(await send(`${path}?${new URLSearchParams(given)}`, {}));
}

/** @template T @param {string} path @param {Fields} body @returns {Promise<T>} */
export const post = async (path, body = {}, method = "POST") =>
  bodyOf(await send(path, { method, body: JSON.stringify(body) }, { "content-type": "application/json" }));

/** A run's events after number `after`, in the batches that they arrive in, until it ends or waits.
 * @param {string} run @param {number} after @param {AbortSignal} signal @returns {AsyncGenerator<JournalEvent[]>} */
export async function* follow(run, after, signal) {
  const response = await send(`runs/${encodeURIComponent(run)}/events`, { signal }, { "last-event-id": String(after) });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value !== undefined; read = await reader?.read()) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop() ?? "";
    const numbered = blocks.filter((block) => block.startsWith("id:"));
    yield numbered.map((block) => parse(block.slice(block.indexOf("data:") + 5)));
  }
}
