// What an operator is told when a request fails. The server's own messages are for programmers, and in English.

import { Failure } from "../lib/api.js";
import { t } from "./words.js";

/** @type {Record<string, import("./words.js").Sentence>} */
const BY_REASON = {
  already_decided: "It had already been decided, so your decision changed nothing.",
  busy: "The run is under way. Try again once it has ended or waits.",
  link_used: "This link has been used already. Ask whoever runs the server for a new one.",
  taken_over: "A colleague has this conversation, so nothing was changed.",
};

/** @type {Record<number, import("./words.js").Sentence>} */
const BY_STATUS = {
  0: "The server did not answer.",
  401: "This key is not valid. Check it, or ask for a new one.",
  403: "This key is for a program. The console needs an operator's key.",
  404: "This does not exist, or has been deleted.",
  409: "Someone else changed this first, so nothing was changed.",
  413: "This is too long.",
  429: "The server is too busy. Try again in a moment.",
};

/** @param {unknown} error */
export function errorInWords(error) {
  if (!(error instanceof Failure)) return t("Something went wrong in the console. Reload the page.");
  const known = BY_REASON[error.reason ?? ""] ?? BY_STATUS[error.status];
  if (known) return t(known);
  return error.status >= 500
    ? t("The server has a problem. Try again in a moment.")
    : t("The server did not accept this.");
}

/** The server's message, where the words above do not say what to put right. @param {unknown} error */
export function errorDetail(error) {
  return error instanceof Failure && [400, 422].includes(error.status) ? error.message : "";
}

/** Whether a request may have been carried out although it failed. @param {unknown} error */
export function mayHaveArrived(error) {
  return error instanceof Failure && (error.status === 0 || error.status >= 500);
}
