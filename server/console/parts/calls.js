// Calls to tools: their arguments, their results, and what became of them.

import { html } from "../lib/html.js";
import { isFields, text } from "../lib/json.js";
import { link } from "../lib/route.js";
import { causeInWords, causesInWords } from "../words/causes.js";
import { CALL_STATUSES, rulingInWords } from "../words/names.js";
import { t } from "../words/words.js";
import { badge, Table, time } from "./basics.js";
import { icon } from "./icon.js";

/** How much of an argument a one-line description has. */
const BRIEF_CHARS = 40;

/** A result with more records than this is shown as a table. */
const MOST_LISTED = 5;

/**
 * Any JSON, laid out for reading.
 * @param {unknown} value
 * @returns {Child}
 */
export function valueView(value) {
  if (Array.isArray(value) && value.some(isFields)) {
    return html`<ul class="values">${value.map((one) => html`<li>${valueView(one)}</li>`)}</ul>`;
  }
  if (!isFields(value) || Object.keys(value).length === 0) return html`<span class="lines">${text(value)}</span>`;
  return html`
    <dl class="fields">
      ${Object.entries(value).map(([name, field]) => html`<div><dt>${name}</dt><dd>${valueView(field)}</dd></div>`)}
    </dl>`;
}

/** Rows of a tool's result. @param {{label: string, columns: string[], rows: unknown[][]}} props */
export function Rows({ label, columns, rows }) {
  const cells = rows.map((row) => row.map((cell) => (cell === null || cell === undefined ? "–" : text(cell))));
  return html`<${Table} label=${label} columns=${columns} rows=${cells} isRepeated />`;
}

/** Whether a value is many records with nothing nested in them. @param {unknown} value @returns {value is Fields[]} */
function isLongTable(value) {
  /** @param {unknown} record */
  const isFlat = (record) =>
    isFields(record) && Object.values(record).every((cell) => !isFields(cell) && !Array.isArray(cell));
  return Array.isArray(value) && value.length > MOST_LISTED && value.every(isFlat);
}

/** The arguments that a model or a person chose, in one line. @param {{args: unknown, bound?: string[]}} call */
export function briefArguments({ args, bound = [] }) {
  if (!isFields(args)) return text(args);
  const parts = [];
  for (const [name, value] of Object.entries(args)) {
    if (bound.includes(name)) continue;
    const letters = [...text(value)];
    parts.push(`${name} ${letters.slice(0, BRIEF_CHARS).join("")}${letters.length > BRIEF_CHARS ? "…" : ""}`);
  }
  return parts.join(", ");
}

/** Every argument in full. One that a person changed shows what the model had proposed. @param {{call: Call}} props */
export function Arguments({ call }) {
  if (!isFields(call.args)) return html`<p class="lines">${text(call.args)}</p>`;
  const args = call.args;
  const proposed = call.proposed_args;
  const names = [...new Set([...Object.keys(args), ...Object.keys(proposed ?? {})])];
  if (names.length === 0) return null;

  /** @param {string} name */
  const row = (name) => {
    const isBound = call.bound.includes(name);
    const wasChanged = proposed && !isBound && text(proposed[name]) !== text(args[name]);
    return html`
      <div>
        <dt>${name}</dt>
        <dd>
          ${wasChanged && html`<del>${text(proposed[name])}</del> → <ins>${valueView(args[name])}</ins>`}
          ${!wasChanged && valueView(args[name])}
          ${isBound && html`<small class="bound">${icon("lock")}${t("set by the system")}</small>`}
        </dd>
      </div>`;
  };
  return html`<dl class="fields arguments">${names.map(row)}</dl>`;
}

/** @type {Record<string, import("../words/words.js").Sentence>} */
const FATES = {
  under_way: "{call} is being sent.",
  held: "{call} has not been sent, and still waits for a yes.",
  joined: "{call} repeats an earlier call, and was not sent again.",
  succeeded: "{call} went through.",
  turned_down: "{call} did not go through: the other system turned it down.",
  failed: "{call} did not go through: the other system is not working.",
  doubtful: "{call} reported an error, but may have gone through. Check it in the other system.",
  unknown: "{call} was sent, but nobody knows whether it went through.",
  refused: "{call} was not sent, because a rule refused it.",
  not_sent: "{call} was not sent.",
};

/** What became of a call, in a sentence that names it. @param {Call} call */
export function fateInWords(call) {
  const args = briefArguments(call);
  const name = args ? `${call.tool} (${args})` : call.tool;
  return t(FATES[call.status] ?? "{call} is being sent.", { call: name });
}

/** What a call's tool, or the gate in its place, answered. @param {{call: Call}} props */
export function Result({ call }) {
  // What a model is told of a draft that was not sent only repeats the decision.
  if (call.result === null || call.status === "not_sent") return null;
  const isError = call.status !== "succeeded" && typeof call.result === "string";
  return html`<div class="result">${isError ? causeInWords(text(call.result)) : valueView(call.result)}</div>`;
}

/** The same where there is room for a table. @param {{call: Call}} props */
function WideResult({ call }) {
  if (!isLongTable(call.result)) return html`<${Result} call=${call} />`;
  const columns = [...new Set(call.result.flatMap(Object.keys))];
  const rows = call.result.map((record) => columns.map((name) => record[name]));
  return html`<${Rows} label=${call.tool} columns=${columns} rows=${rows} />`;
}

/** @param {{why: string}} props */
export function Causes({ why }) {
  return html`<ul class="causes">${causesInWords(why).map((cause) => html`<li>${cause}</li>`)}</ul>`;
}

/** @param {{ruling: Ruling}} props */
export function Decided({ ruling }) {
  return html`<p><b>${rulingInWords(ruling)}</b> ${ruling.reason && html`<q>${ruling.reason}</q>`}</p>`;
}

/** @param {Call} call */
function originOf({ fact, by_stage, worker }) {
  if (fact) return t("Looked up for the rules, as {fact}", { fact });
  if (by_stage) return t("Called by a stage, with no model");
  return t("Proposed by {worker}", { worker });
}

/**
 * A call's whole story: what was proposed, why it waited, who decided, and what came back.
 * @param {{call: Call}} props
 */
export function CallStory({ call }) {
  /** @param {Hold} hold */
  const wait = (hold) => html`
    <div class="hold">
      <h4>${t("Why it waited")}</h4>
      <${Causes} why=${hold.why} />
      ${hold.ruling && html`<${Decided} ruling=${hold.ruling} />`}
      ${!hold.ruling && html`<a href=${link(`inbox/${hold.item}`)}>${t("Open in the inbox")}</a>`}
    </div>`;
  return html`
    <article class="call" aria-label=${call.tool}>
      <div class="row"><h3 class="mono">${call.tool}</h3>${badge(CALL_STATUSES, call.status)}
        <small class="push">${originOf(call)}${call.at && html` · ${time(call.at)}`}</small>
      </div>
      <${Arguments} call=${call} />
      ${call.holds.map(wait)}
      <${WideResult} call=${call} />
    </article>`;
}
