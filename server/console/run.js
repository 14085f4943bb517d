// One run: its task tree and its timeline, live.

import { follow, get, post } from "./api.js";
import { conversation, turn } from "./conversation.js";
import { fill, h, onChange, poll, toast } from "./dom.js";
import { frames } from "./frames.js";
import { badge, button, callLine, chips, duration, heading, moment, number, panel, text, tokens } from "./parts.js";
import { t } from "./words.js";

/** @param {Task[]} tasks @param {number | null} parent @returns {Child} */
function tree(tasks, parent) {
  const own = tasks.filter((task) => task.parent === parent && task.status !== "skipped");
  /** @param {Task} task */
  const branch = ({ id, name, status, text: asked, calls, hypothesis }) => {
    const verdict = typeof hypothesis?.accepted === "boolean" && badge(hypothesis.accepted ? "accepted" : "rejected");
    return h(
      "li",
      {},
      h("div", { class: "row" }, h("b", {}, name), badge(status), verdict),
      asked && h("p", { class: "dim" }, asked),
      calls.map(callLine),
      tree(tasks, id),
    );
  };
  return own.length > 0 && h("ul", { class: "tree" }, own.map(branch));
}

/** What an event was about, or nothing if it is too small to show. @param {JournalEvent} event @param {Task | undefined} task */
function describe({ type, data }, task) {
  const tool = task?.calls[(data?.call ?? 0) - 1]?.tool ?? "";
  const verdict = Object.keys(data?.verdict ?? {})[0];
  if (type === "model_replied" && data?.reply) return tokens(data.reply.usage);
  if (type === "call_checked") return `${tool} ${t(verdict)}`;
  if (type === "call_finished") return `${tool} ${data?.result?.failure ? "✗" : "✓"}`;
  if (type === "task_finished") return t(data?.status ?? "");
  if (type === "item_decided") return `${t(data?.ruling?.decision ?? "")} · ${data?.ruling?.by}`;
  return data?.error ?? data?.finding;
}

/** Time that the run spent waiting is left out. @param {JournalEvent[]} events @param {Task[]} tasks */
function timeline(events, tasks) {
  let [clock, before] = [0, Date.parse(events[0]?.at)];
  const rows = events.flatMap((event) => {
    clock += event.type === "run_started" ? 0 : Date.parse(event.at) - before;
    before = Date.parse(event.at);
    const task = tasks.find(({ id }) => id === event.task);
    const said = describe(event, task);
    return said ? [{ event, task, said, end: clock, length: Math.min(event.data?.duration_ms ?? 0, clock) }] : [];
  });
  const total = Math.max(1, ...rows.map(({ end }) => end));
  const lines = rows.map(({ event, task, said, end, length }) => {
    const bar = h("i", { class: event.phase ?? "person" });
    Object.assign(bar.style, { left: `${((end - length) / total) * 99}%`, width: `${(length / total) * 99}%` });
    const time = event.data?.duration_ms === undefined ? "" : duration(length);
    return h(
      "li",
      {},
      h(
        "span",
        { class: "clip", title: said },
        h("b", {}, task?.name),
        ` ${t(event.phase ?? "A person")} `,
        h("span", { class: "dim" }, said),
      ),
      h("span", { class: "track" }, bar),
      h("small", {}, time),
    );
  });
  return h("ol", { class: "timeline" }, lines);
}

/** @param {Run} run @param {() => Promise<void>} refresh */
function overview(run, refresh) {
  /** @param {string} action */
  const act = (action) => () => post(`runs/${run.run}/${action}`).then(refresh);
  const isOpen = ["queued", "running", "waiting", "escalated"].includes(run.status);
  const buttons = [
    run.pending.map((item) => h("a", { class: "button primary", href: `#/inbox/${item.id}` }, t("Open in the inbox"))),
    run.reason === "model_failed" && button("Try again", act("resume")),
    isOpen && button("Cancel the run", () => confirm(t("Cancel this run?")) && act("cancel")()),
  ];
  const cost = run.usage.cost !== undefined && h("span", {}, `${t("Cost")} ${number(run.usage.cost)}`);
  return [
    heading(run.request.input || t("Run"), h("div", { class: "row" }, buttons)),
    h(
      "p",
      { class: "row dim", id: "standing" },
      badge(run.status),
      run.reason && h("code", {}, run.reason),
      moment(run.request.at),
      h("span", {}, tokens(run.usage)),
      cost,
      chips(run.request.context),
      h("code", {}, run.run),
    ),
    run.error && h("p", { class: "notice bad" }, run.error),
    run.actions.length > 0 &&
      h(
        "div",
        { class: "notice good" },
        h("b", {}, t("Writes made")),
        run.actions.map(({ tool, args }) => h("p", { class: "mono" }, `${tool} ${text(args)}`)),
      ),
  ];
}

/** @type {View} */
export async function run(id, signal) {
  const [top, branches, times, talk, film] = [h("div"), h("div"), h("div"), h("div"), h("div")];
  /** @type {JournalEvent[]} */
  const events = [];
  /** @type {(data: [Run, Page<Task>, number]) => void} */
  const draw = onChange(([state, { items }]) => {
    fill(top, overview(state, catchUp));
    fill(branches, tree(items, null));
    fill(times, timeline(events, items));
    if (!state.request.conversation) fill(talk, h("div", { class: "turns" }, turn(state)));
  });
  const refresh = async () => {
    /** @type {[Run, Page<Task>]} */
    const [state, tasks] = await Promise.all([get(`runs/${id}`), get(`runs/${id}/tasks`)]);
    draw([state, tasks, events.length]);
    return state;
  };
  let isFollowing = false;
  const catchUp = async () => {
    if (isFollowing) return;
    isFollowing = true;
    try {
      const known = events.length;
      for await (const batch of follow(id, events.at(-1)?.seq ?? 0, signal)) {
        events.push(...batch);
        if (batch.length > 0) await refresh();
      }
      if (events.length > known) fill(film, await frames(id));
    } finally {
      isFollowing = false;
    }
  };
  const { request } = await refresh();
  if (request.conversation) fill(talk, await conversation(request.conversation, signal));
  catchUp().catch(toast);
  poll(signal, catchUp);
  return [
    top,
    h("div", { class: "columns" }, panel("Tasks", branches), panel("Conversation", talk)),
    panel("Timeline", times),
    film,
  ];
}
