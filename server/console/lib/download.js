// Saves a file from the API. A link cannot send the operator's key, so the file is fetched first.

import { open } from "./api.js";

/** How long the browser has to begin saving, before the file's memory is freed. */
const SAVING_MS = 60_000;

/** @param {string} path @param {string} name */
export async function download(path, name) {
  const response = await open(path, {});
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}
