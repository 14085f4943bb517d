// A run's events along its active time: who did what, how long it took, and whether it worked.

import { duration, tokens } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { causeInWords } from "../../words/causes.js";
import { CALL_STATUSES, REASONS, rulingInWords, TASK_STATUSES, toneOf, VERDICTS, wordsFor } from "../../words/names.js";
import { t } from "../../words/words.js";

/** @typedef {{actor: string, tone: Tone, words: string, detail?: string}} Step */

/**
 * What an event was about, or nothing if it is too small to show.
 * @param {JournalEvent} event
 * @param {Call[]} calls
 * @returns {Step | null}
 */
function describe({ type, task, data }, calls) {
  if (!data) return null;
  const call = calls.find((one) => one.task === task && one.call === data.call);
  if (call) return describeCall(type, data, call);

  switch (type) {
    case "model_replied":
      return { actor: t("Model"), tone: "busy", words: data.reply?.usage ? tokens(data.reply.usage) : t("Answered") };
    case "model_retried":
      return { actor: t("Model"), tone: "bad", words: t("Failed, and was asked again"), detail: data.error };
    case "context_folded":
      return { actor: t("Model"), tone: "wait", words: t("The prompt was too long, and was shortened") };
    case "step_verified":
      return data.feedback
        ? { actor: t("Check"), tone: "wait", words: t("The answer was sent back"), detail: data.feedback }
        : null;
    case "item_decided":
      return data.ruling ? describeRuling(data.ruling) : null;
    case "taken_over":
      return {
        actor: t("A person"),
        tone: "wait",
        words: data.by ? t("{name} has this conversation", { name: data.by }) : t("Agents answer"),
      };
    case "task_restarted":
      return { actor: t("Task"), tone: "bad", words: wordsFor(REASONS, "panicked"), detail: data.error };
    case "task_stalled":
    case "task_finished":
      return describeEnding(data);
    default:
      return null;
  }
}

/** @param {string} type @param {EventData} data @param {Call} call @returns {Step | null} */
function describeCall(type, data, { tool, status }) {
  switch (type) {
    case "call_checked": {
      const [verdict] = Object.keys(data.verdict ?? {});
      return { actor: t("Gate"), tone: toneOf(VERDICTS, verdict), words: `${tool}: ${wordsFor(VERDICTS, verdict)}` };
    }
    case "call_retried":
      return {
        actor: t("Tool"),
        tone: "bad",
        words: `${tool}: ${t("Failed, and was tried again")}`,
        detail: data.error,
      };
    case "call_unknown":
      return {
        actor: t("Tool"),
        tone: "bad",
        words: `${tool}: ${wordsFor(CALL_STATUSES, "unknown")}`,
        detail: data.error,
      };
    case "call_finished":
      return {
        actor: t("Tool"),
        tone: toneOf(CALL_STATUSES, status),
        words: `${tool}: ${wordsFor(CALL_STATUSES, status)}`,
      };
    default:
      return null;
  }
}

/** @param {NonNullable<EventData["ruling"]>} ruling @returns {Step} */
function describeRuling({ decision, by, args }) {
  const isByNobody = decision === "expired" || decision === "replaced";
  const words = rulingInWords({ decision, by, edited: Boolean(args) });
  return { actor: isByNobody ? t("Gate") : t("A person"), tone: "wait", words };
}

/** @param {EventData} data @returns {Step} */
function describeEnding({ status = "failed", reason, error }) {
  return {
    actor: reason === "model_failed" ? t("Model") : t("Task"),
    tone: toneOf(TASK_STATUSES, status),
    words: reason ? wordsFor(REASONS, reason) : wordsFor(TASK_STATUSES, status),
    detail: error,
  };
}

/** @param {{events: JournalEvent[], tasks: Task[], calls: Call[]}} props */
export function Timeline({ events, tasks, calls }) {
  const rows = [];
  let clock = 0;
  let before = Date.parse(events[0]?.at);
  for (const event of events) {
    // The time before a start is spent waiting, which may be days.
    if (event.type !== "run_started") clock += Date.parse(event.at) - before;
    before = Date.parse(event.at);
    const step = describe(event, calls);
    if (step) rows.push({ event, step, end: clock });
  }
  const total = Math.max(1, rows.at(-1)?.end ?? 0);

  const lines = rows.map(({ event, step, end }) => {
    const ms = event.data?.duration_ms;
    const length = Math.min(ms ?? 0, end);
    const place = { left: `${((end - length) / total) * 99}%`, width: `${(length / total) * 99}%` };
    return html`
      <li key=${event.seq} class=${step.tone}>
        <b>${step.actor}</b>
        <div>
          ${step.words} <small>${tasks.find(({ id }) => id === event.task)?.name}</small>
          ${step.detail && html`<p class="dim lines">${causeInWords(step.detail)}</p>`}
        </div>
        <span class="track"><i style=${place} /></span>
        <small>${ms !== undefined && duration(ms)}</small>
      </li>`;
  });
  return html`<ol class="timeline">${lines}</ol>`;
}
