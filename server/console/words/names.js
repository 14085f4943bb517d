// The API's short names, each with its words and its colour. A name that is added later shows as it is.

import { t } from "./words.js";

/** @typedef {Record<string, [import("./words.js").Sentence, Tone]>} Names */

/** Where a run stands. @type {Names} */
export const STATUSES = {
  queued: ["Queued", "busy"],
  running: ["Running", "busy"],
  waiting: ["Waiting", "wait"],
  escalated: ["Escalated", "bad"],
  needs_input: ["Asked the customer", "wait"],
  done: ["Answered", "good"],
  incomplete: ["Incomplete", "bad"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
  erased: ["Erased", "plain"],
};

/** Where a task stands. Not every task ends in an answer. @type {Names} */
export const TASK_STATUSES = {
  ...STATUSES,
  done: ["Finished", "good"],
  skipped: ["Skipped", "plain"],
  aborted: ["Dropped", "plain"],
};

/** Why a run or a task ended as it did. @type {Names} */
export const REASONS = {
  blocked: ["An earlier task did not succeed", "bad"],
  call_failed: ["A call failed", "bad"],
  cancelled: ["It was cancelled", "plain"],
  confirmation: ["The customer was asked again to confirm", "wait"],
  deadline: ["It ran out of time", "bad"],
  declined: ["The request was declined", "plain"],
  handed_over: ["It was handed to a person", "wait"],
  loop: ["The agent kept repeating itself", "bad"],
  max_iterations: ["It ran out of rounds", "bad"],
  max_run_tokens: ["It ran out of tokens", "bad"],
  max_steps: ["It ran out of steps", "bad"],
  max_tasks: ["It needed too many tasks", "bad"],
  model_failed: ["The model failed", "bad"],
  oscillation: ["The plan kept going back and forth", "bad"],
  panicked: ["The worker crashed", "bad"],
  quiet: ["Nothing new", "plain"],
  replaced: ["A later draft took its place", "plain"],
  resolved: ["A person answered", "good"],
  rule_failed: ["A rule could not be evaluated", "bad"],
  store_failed: ["The store failed", "bad"],
  superseded: ["A newer message took its place", "plain"],
  taken_over: ["A person has the conversation", "wait"],
  template_failed: ["A template could not be filled in", "bad"],
  tool_failed: ["A tool is not working", "bad"],
  unknown_worker: ["Its worker is no longer in the topology", "bad"],
  unverified: ["The answer could not be verified", "bad"],
  with_a_person: ["The customer is waiting for a person", "wait"],
};

/** What an inbox item asks for. @type {Names} */
export const ITEM_KINDS = {
  approval: ["Needs approval", "wait"],
  confirmation: ["Awaits the customer", "plain"],
  unknown_outcome: ["Outcome unknown", "bad"],
  escalation: ["Needs a reply", "busy"],
  undelivered: ["Not delivered", "bad"],
};

/** The ways by which customers write. @type {Names} */
export const CHANNEL_KINDS = {
  web: ["Website", "plain"],
  chatwoot: ["Chatwoot", "plain"],
  telegram: ["Telegram", "plain"],
  wecom: ["WeCom", "plain"],
};

/** @type {Names} */
export const CALL_STATUSES = {
  under_way: ["Under way", "busy"],
  held: ["Waiting", "wait"],
  joined: ["Repeat, not sent", "plain"],
  succeeded: ["Succeeded", "good"],
  turned_down: ["Turned down", "bad"],
  failed: ["Failed", "bad"],
  doubtful: ["In doubt", "bad"],
  unknown: ["Outcome unknown", "bad"],
  refused: ["Refused by a rule", "bad"],
  not_sent: ["Not sent", "plain"],
};

/** Why a question counts as unanswered. @type {Names} */
export const SHORTFALLS = {
  thumbs_down: ["Thumb down", "bad"],
  no_article: ["No article", "wait"],
  declined: ["Declined", "plain"],
  handed_over: ["Handed over", "busy"],
  failed: ["Failed", "bad"],
};

/** What a customer thought of an answer. @type {Names} */
export const RATINGS = {
  up: ["Thumb up", "good"],
  down: ["Thumb down", "bad"],
};

/** What became of an analyst's premise. Evidence without a premise is only `quoted`. @type {Names} */
export const STANDINGS = {
  accepted: ["Borne out", "good"],
  rejected: ["Not borne out", "bad"],
  inconclusive: ["Inconclusive", "wait"],
  open: ["Still open", "plain"],
  quoted: ["Quoted by the answer", "busy"],
};

/** What the gate made of a call. @type {Names} */
export const VERDICTS = {
  allowed: ["Allowed", "plain"],
  held: ["Held for a person", "wait"],
  refused: ["Refused by a rule", "bad"],
  joined: ["Repeat, not sent", "plain"],
  delegated: ["Given to a worker", "plain"],
};

/** @type {Names} */
export const PERMISSIONS = {
  read: ["Reads", "good"],
  write: ["Writes", "wait"],
  approval: ["Needs approval", "bad"],
};

/** @type {Names} */
export const SPLITS = {
  direct: ["One worker", "plain"],
  pipeline: ["Pipeline", "plain"],
  planned: ["Planned by a model", "plain"],
};

/** @type {Names} */
export const CARD_STATUSES = {
  candidate: ["Candidate", "wait"],
  verified: ["Verified", "good"],
  retired: ["Retired", "plain"],
};

/** @param {Names} names @param {string} name */
export function wordsFor(names, name) {
  return Object.hasOwn(names, name) ? t(names[name][0]) : name;
}

/** @param {Names} names @param {string} name @returns {Tone} */
export function toneOf(names, name) {
  return Object.hasOwn(names, name) ? names[name][1] : "plain";
}

/** An item's key in `ITEM_KINDS`. A draft that the customer must confirm is no work for the team. @param {Item} item */
export function kindOf(item) {
  return item.kind === "approval" && item.approver === "customer" ? "confirmation" : item.kind;
}

/** A decision, and who made it. @param {{decision: string, by: string, edited?: boolean}} ruling */
export function rulingInWords({ decision, by, edited }) {
  const isCustomer = by === "customer" || by.startsWith("customer of ");
  switch (decision) {
    case "approved":
      if (isCustomer) return t("Confirmed by the customer");
      return edited ? t("Approved with changes by {by}", { by }) : t("Approved by {by}", { by });
    case "rejected":
      return isCustomer ? t("Declined by the customer") : t("Rejected by {by}", { by });
    case "expired":
      return t("Expired before anyone decided");
    case "withdrawn":
      return t("Withdrawn by the customer");
    case "replaced":
      return t("Withdrawn for a later draft");
    case "happened":
      return t("{by} found that it had happened", { by });
    case "not_happened":
      return t("{by} found that it had not happened", { by });
    case "answered":
      return t("Answered by {by}", { by });
    default:
      return t("Decided by {by}", { by });
  }
}
