// Says in sentences what a stage does, and what the rules of a worker or a tool mean.

import { duration } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { text } from "../../lib/json.js";
import { rich, t } from "../../words/words.js";

/** @param {string | null} source */
const code = (source) => html`<code>${source}</code>`;

/** @param {StageInfo} stage @returns {Child} */
export function stageInWords({ worker, call, ask, hand_over: reason }) {
  if (call) return rich("{worker} calls {tool} with no model.", { worker: html`<b>${worker}</b>`, tool: code(call) });
  if (worker) return rich("{worker} works on it with its model.", { worker: html`<b>${worker}</b>` });
  if (reason !== null) return rich("Hands the conversation to a person: {words}", { words: html`<q>${reason}</q>` });
  return rich("Asks the customer: {words}", { words: html`<q>${ask}</q>` });
}

/**
 * When a stage runs.
 * @param {StageInfo} stage
 * @returns {Child[]}
 */
export function conditionsInWords({ after, when, for_each: list }) {
  const conditions = [];
  if (after.length > 0) conditions.push(t("After {stages}.", { stages: after.join(", ") }));
  if (when) conditions.push(rich("Only when {rule}", { rule: code(when) }));
  if (list) conditions.push(rich("Once for each of {rule}", { rule: code(list) }));
  return conditions;
}

/** Who must agree before a call is sent. @param {ToolInfo} tool */
export function permissionInWords({ permission, approver, rules }) {
  if (permission === "approval") {
    return approver === "customer"
      ? t("The customer must confirm every call.")
      : t("An operator must approve every call.");
  }
  if (permission === "read") return t("It changes nothing.");
  const mayHold = rules.some(({ key }) => ["approve_when", "confirm_when", "caps"].includes(key));
  return mayHold ? t("It makes changes.") : t("It makes changes without asking anyone, unless a call is in doubt.");
}

/** @param {RuleInfo} cap @param {Record<string, Child>} values @returns {Child[]} */
function capInWords({ rule, most, per, denies }, values) {
  const limit = rule
    ? "The cap {name}: {rule} adds up to at most {most} within {time}."
    : "The cap {name}: at most {most} calls within {time}.";
  return [
    rich(limit, { ...values, most: text(most) }),
    per && [" ", rich("Each {rule} has a count of its own.", { rule: code(per) })],
    " ",
    denies ? t("A call beyond it is refused.") : t("A call beyond it waits for an operator."),
  ];
}

/**
 * `approver` is who a tool's `approve_when` asks.
 * @param {RuleInfo} info
 * @param {string} [approver]
 * @returns {Child}
 */
export function ruleInWords(info, approver) {
  const { key, name, rule, seconds } = info;
  const values = { name: code(name), rule: code(rule), time: duration((seconds ?? 0) * 1000) };
  const isForTheCustomer = key === "confirm_when" || approver === "customer";
  switch (key) {
    case "facts":
      return rich("{name} is looked up with {rule} before these rules, and again after each approval.", values);
    case "choices":
      return rich("{name} must be one of {rule}", values);
    case "bind":
      return rich("The system sets {name} to {rule}. Neither a model nor an approver can change it.", values);
    case "deny_when":
      return rich("A call is refused when {rule}", values);
    case "confirm_when":
    case "approve_when":
      if (rule === "true")
        return isForTheCustomer
          ? t("The customer must confirm every call.")
          : t("An operator must approve every call.");
      return rich(
        isForTheCustomer ? "The customer must confirm when {rule}" : "An operator must approve when {rule}",
        values,
      );
    case "approvals":
      return rich("A call that is held needs this many different operators: {rule}", values);
    case "caps":
      return capInWords(info, values);
    case "grounded":
      return rich("{name} must come from the customer or from a trusted result.", values);
    case "once":
      return rich("At most one call within {time} for each {rule}", values);
    case "expires_after":
      return rich("A draft that nobody decides expires after {time}.", values);
    case "ok_when":
      return rich("A reply counts as a success only when {rule}", values);
    case "untrusted":
      return name
        ? rich("{name} in its result is written by outsiders, and is not trusted.", values)
        : t("Its result is written by outsiders, and is not trusted.");
    case "sets":
      return rich("Its result sets {name} for the rest of the conversation.", values);
    case "done_when":
      return rich("Its task is done once {rule}", values);
    case "grounded_answer":
      return t(
        "Every number, date, id and link in its answer must come from the request, its instructions or a trusted result.",
      );
    default:
      return html`${code(key)} ${name} ${rule && code(rule)}`;
  }
}
