// One run: how it stands, each call's story, its tasks, and what was said.

import { useState } from "preact/hooks";
import { get, path, post } from "../../lib/api.js";
import { number, tokens } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLive } from "../../lib/live.js";
import { useRequest } from "../../lib/request.js";
import { threadLink } from "../../lib/route.js";
import { Action } from "../../parts/action.js";
import { badge, chips, Empty, loaded, Panel, Problem, time } from "../../parts/basics.js";
import { CallStory, fateInWords } from "../../parts/calls.js";
import { Confirm } from "../../parts/dialog.js";
import { Findings } from "../../parts/findings.js";
import { Page } from "../../parts/page.js";
import { Sources, Transcript, useMessages } from "../../parts/transcript.js";
import { causeInWords } from "../../words/causes.js";
import { CALL_STATUSES, REASONS, STANDINGS, STATUSES, TASK_STATUSES, toneOf, wordsFor } from "../../words/names.js";
import { rich, t } from "../../words/words.js";
import { Frames } from "./frames.js";
import { Timeline } from "./timeline.js";

/** @typedef {{run: Run, tasks: Task[], calls: Call[], events: JournalEvent[]}} Whole */

/** @param {Summary} run */
export function titleOf({ input }) {
  if (input === null) return t("An erased run");
  return input || t("A person's reply");
}

/** @param {string} id @returns {Promise<Whole>} */
async function readWhole(id) {
  /** @type {Run} */
  const run = await get(path`runs/${id}`);
  if (run.status === "erased") return { run, tasks: [], calls: [], events: [] };
  /** @type {[Page<Task>, Page<Call>, Page<JournalEvent>]} */
  const [tasks, calls, events] = await Promise.all([
    get(path`runs/${id}/tasks`),
    get(path`runs/${id}/calls`),
    get(path`runs/${id}/trace`),
  ]);
  return { run, tasks: tasks.items, calls: calls.items, events: events.items };
}

/** @param {{id: string}} props */
export function RunPage({ id }) {
  const live = useLive(id, () => readWhole(id));
  const run = live.data?.run;
  return html`
    <${Page} title=${run ? titleOf(run.request) : t("Run")} tools=${run && html`<${Tools} run=${run} />`}>
      ${loaded(live, (whole) => html`<${Standing} run=${whole.run} /><${Details} whole=${whole} />`)}
    <//>`;
}

/** @param {{run: Run}} props */
function Tools({ run }) {
  const [isAsking, setAsking] = useState(false);
  const acting = useRequest(`run:${run.run}`);
  /** @param {string} action */
  const act = (action) => acting.send(() => post(path`runs/${run.run}/${action}`));
  const thread = { conversation: run.request.conversation, run: run.run };
  const hasThread = run.pending.length > 0 || (thread.conversation && run.status !== "erased");
  const isOpen = run.pending.length > 0 || ["queued", "running", "waiting"].includes(run.status);
  const question = html`
    <${Confirm} title=${t("Cancel this run?")} yes=${t("Cancel the run")} onYes=${() => act("cancel")}
      onClose=${() => setAsking(false)}>
      ${t("Its drafts will never be sent. What it has done already stays done.")}
    <//>`;
  const toThread = html`
    <a class="button ${run.pending.length > 0 ? "primary" : ""}" href=${threadLink(thread)}>
      ${t("Open in the inbox")}
    </a>`;
  const retry = html`
    <${Action} isBusy=${acting.isUnderWay.value} onAct=${() => act("resume")}>${t("Try again")}<//>`;
  return html`
    ${hasThread && toThread}
    ${run.reason === "model_failed" && retry}
    ${isOpen && html`<button type="button" class="button" onClick=${() => setAsking(true)}>${t("Cancel the run…")}</button>`}
    <${Problem} error=${acting.error.value} />
    ${isAsking && question}`;
}

/** @param {{run: Run}} props */
function Standing({ run }) {
  const { reason, error, usage, request: asked } = run;
  const why = html`
    <div class="notice ${toneOf(REASONS, reason ?? "")}">
      ${reason && html`<b>${wordsFor(REASONS, reason)}</b>`}
      ${error && html`<p class="lines">${causeInWords(error)}</p>`}
    </div>`;
  return html`
    <p class="row dim standing">
      ${badge(STATUSES, run.status)}${time(asked.at)}
      ${run.status !== "erased" && html`<span>${tokens(usage)}</span>`}
      ${typeof usage.cost === "number" && html`<span>${t("Cost")} ${number(usage.cost)}</span>`}
      ${chips(asked.context)}<code>${run.run}</code>
    </p>
    ${(reason || error) && why}`;
}

/** @param {{whole: Whole}} props */
function Details({ whole: { run, tasks, calls, events } }) {
  if (run.status === "erased") {
    return html`
      <${Empty} title=${t("This run was erased")}
        hint=${t("Its customer asked to be forgotten, so nothing of its content is left.")} />`;
  }
  const stories = calls.map((call) => html`<${CallStory} key=${`${call.task} ${call.call}`} call=${call} />`);
  // A run that has answered may have answered that its refund was turned down, so its writes come first.
  const writes = calls.filter((call) => call.write);
  // An analyst's charts and evidence push the messages off the screen, so its answer is repeated above them.
  const answer = html`<${Panel} title=${t("Answer")}><p class="lines" dir="auto">${run.answer}</p><//>`;
  return html`
    ${writes.map((call) => html`<p class="notice fate ${toneOf(CALL_STATUSES, call.status)}">${fateInWords(call)}</p>`)}
    ${Boolean(run.evidence || run.exhibits) && run.answer && answer}
    <${Findings} outcome=${run} />
    <div class="columns">
      <${Panel} title=${t("Calls")}>${calls.length > 0 ? stories : html`<p class="dim">${t("None")}</p>`}<//>
      <div class="stack">
        <${Panel} title=${t("Messages")}><${Said} run=${run.run} /><//>
        ${Boolean(run.sources?.length) && html`<${Panel} title=${t("Sources")}><${Sources} sources=${run.sources} /><//>`}
        ${tasks.length > 0 && html`<${Panel} title=${t("Tasks")}>${tree(tasks, calls, null)}<//>`}
      </div>
    </div>
    <${Panel} title=${t("Timeline")}><${Timeline} events=${events} tasks=${tasks} calls=${calls} /><//>
    <${Frames} run=${run.run} version=${events.length} />`;
}

/** @param {{run: string}} props */
function Said({ run }) {
  return html`<${Transcript} messages=${useMessages({ run })} isOfOneRun />`;
}

/** @param {Task[]} tasks @param {Call[]} calls @param {number | null} parent @returns {Child} */
function tree(tasks, calls, parent) {
  const own = tasks.filter((task) => task.parent === parent && task.status !== "skipped");
  /** @param {Task} task */
  const branch = ({ id, name, status, text, hypothesis }) => {
    const stageCall = calls.find((call) => call.task === id && call.by_stage);
    return html`
      <li key=${id}>
        <div class="row">
          <b>${name}</b>${badge(TASK_STATUSES, status)}
          ${hypothesis && badge(STANDINGS, hypothesis.standing)}
        </div>
        ${stageCall && html`<p class="dim">${rich("Calls {tool} with no model.", { tool: html`<code>${stageCall.tool}</code>` })}</p>`}
        ${hypothesis && html`<p class="lines">${hypothesis.premise}</p>`}
        ${text && html`<p class="dim lines">${text}</p>`}
        ${tree(tasks, calls, id)}
      </li>`;
  };
  return own.length > 0 && html`<ul class="tree">${own.map(branch)}</ul>`;
}
