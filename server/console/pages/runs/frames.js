// Stepping through a run's frames, and comparing two of them.

import { useRef } from "preact/hooks";
import { get, path } from "../../lib/api.js";
import { tokens } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { text } from "../../lib/json.js";
import { kept } from "../../lib/kept.js";
import { useLive } from "../../lib/live.js";
import { Choice, loaded, Panel } from "../../parts/basics.js";
import { TASK_STATUSES, wordsFor } from "../../words/names.js";
import { t } from "../../words/words.js";
import { difference } from "./difference.js";

/** @param {Task} task */
const taskLine = (task) => `${task.name}#${task.id} ${wordsFor(TASK_STATUSES, task.status)} ${task.text ?? ""}`;

/** @param {Frame["calls"][number]} call */
const callLine = (call) => `${call.tool} ${text(call.proposed_args ?? call.args)}`;

/** @type {[import("../../words/words.js").Sentence, (frame: Frame) => string][]} */
const PARTS = [
  ["What the model saw", (frame) => frame.prompt],
  ["What it thought", (frame) => frame.reasoning],
  ["What it said", (frame) => [frame.text, ...frame.notes].join("\n").trim()],
  ["What it proposed", (frame) => frame.calls.map(callLine).join("\n")],
  [
    "Plan",
    (frame) =>
      frame.plan
        .filter(({ status }) => status !== "skipped")
        .map(taskLine)
        .join("\n"),
  ],
  ["Reflection", (frame) => (frame.reflection ? JSON.stringify(frame.reflection, null, 2) : "")],
];

/** @param {string} before @param {string} after */
function compared(before, after) {
  return difference(before, after).map(({ change, line }) => {
    if (change === "removed") return html`<del>− ${line}</del>`;
    if (change === "added") return html`<ins>+ ${line}</ins>`;
    return html`<span>  ${line}</span>`;
  });
}

/** `version` grows with the run's journal. @param {{run: string, version: number}} props */
export function Frames({ run, version }) {
  // A replay is costly, so it is made again only when this run has gone on.
  const last = useRef(/** @type {{version: number, frames: Frame[]} | null} */ (null));
  const live = useLive(`${run} ${version}`, async () => {
    if (last.current?.version !== version) {
      /** @type {Page<Frame>} */
      const page = await get(path`runs/${run}/frames`);
      last.current = { version, frames: page.items };
    }
    return last.current.frames;
  });
  if (live.data?.length === 0) return null;
  return html`
    <${Panel} title=${t("Frames")}>${loaded(live, (frames) => html`<${Player} run=${run} frames=${frames} />`)}<//>`;
}

/** @param {{run: string, frames: Frame[]}} props */
function Player({ run, frames }) {
  const shown = kept(`frame:${run}`, 0);
  const comparedWith = kept(`compared:${run}`, "");
  const frame = frames[shown.value] ?? frames[0];
  const other = comparedWith.value ? frames[Number(comparedWith.value)] : undefined;

  const names = frames.map((one, index) => {
    const round = one.iteration ? ` · ${t("round {number}", { number: one.iteration })}` : "";
    return [String(index), `${one.frame} · ${one.worker}${round}`];
  });
  /** @param {number} index */
  const show = (index) => {
    shown.value = Math.min(Math.max(index, 0), frames.length - 1);
  };
  /** @param {string} index */
  const compare = (index) => {
    comparedWith.value = index;
  };
  const parts = PARTS.map(([title, of]) => {
    if (!of(frame) && !(other && of(other))) return null;
    return html`<h3>${t(title)}</h3><pre tabindex="0">${other ? compared(of(other), of(frame)) : of(frame)}</pre>`;
  });
  return html`
    <div class="row">
      <button type="button" class="button" onClick=${() => show(shown.value - 1)}>${t("Previous")}</button>
      <${Choice} label=${t("Frame")} value=${String(shown.value)} options=${names}
        onChoose=${(/** @type {string} */ index) => show(Number(index))} />
      <button type="button" class="button" onClick=${() => show(shown.value + 1)}>${t("Next")}</button>
      <${Choice} label=${t("Compare with…")} value=${comparedWith.value} options=${[["", t("Compare with…")], ...names]}
        onChoose=${compare} />
      <small class="push">${tokens(frame.usage)}</small>
    </div>
    <div class="frames">${parts}</div>`;
}
