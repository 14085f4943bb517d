// The figures of `reach stats` over time. Hours and days are the browser's, as they are in every list.

import { get } from "../../lib/api.js";
import { duration, number, percent, timeZone } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLive } from "../../lib/live.js";
import { Empty, loaded, Table, Tiles } from "../../parts/basics.js";
import { Page } from "../../parts/page.js";
import { chosenRange, RangeFilter, startsOf } from "../../parts/range.js";
import { STATUSES, toneOf } from "../../words/names.js";
import { language, t } from "../../words/words.js";
import { Chart } from "./chart.js";
import { Conversations } from "./conversations.js";

/** @typedef {import("../../parts/range.js").Range} Range */
/** @typedef {import("./chart.js").Point} Point */

/** Figures change little from one run to the next. */
const REST_MS = 3000;

/**
 * The name under which the server has a period, such as `2026-01-31T09`.
 * @param {Date} start
 * @param {Range["period"]} period
 */
function periodName(start, period) {
  const local = new Date(start.getTime() - start.getTimezoneOffset() * 60_000).toISOString();
  return local.slice(0, period === "day" ? "2026-01-31".length : "2026-01-31T09".length);
}

/** @param {Range} range @param {Stats} stats @returns {Point[]} */
function pointsOf(range, stats) {
  /** @type {Intl.DateTimeFormatOptions} */
  const parts =
    range.period === "day"
      ? { month: "short", day: "numeric" }
      : { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  // When the clocks go forward, two starts fall into one hour.
  const byName = new Map(startsOf(range).map((start) => [periodName(start, range.period), start]));
  return [...byName].map(([name, start]) => ({
    label: start.toLocaleString(language.value, parts),
    figures: stats.periods[name],
  }));
}

export function Dashboard() {
  const range = chosenRange();
  const read = async () => {
    const since = startsOf(range)[0].toISOString();
    /** @type {[Stats, ConversationFigures]} */
    const [stats, conversations] = await Promise.all([
      get("stats", { since, period: range.period, timezone: timeZone }),
      get("stats/conversations", { since }),
    ]);
    return { range, stats, conversations };
  };
  const live = useLive(range.name, read, REST_MS);

  /** @param {{range: Range, stats: Stats, conversations: ConversationFigures}} data */
  const draw = ({ range, stats, conversations }) => {
    if (stats.total.count === 0) {
      return html`
        <${Empty} picture="chart" title=${t("No runs in this period")}
          hint=${t("Figures appear once a run has ended.")} />`;
    }
    return [
      html`<${Conversations} figures=${conversations} range=${range.name} />`,
      tiles(stats.total),
      charts(pointsOf(range, stats), stats.total),
      workerTable(stats),
      toolTable(stats),
    ];
  };
  const tools = html`
    <small>${t("Times are in {zone}", { zone: timeZone })}</small>
    <${RangeFilter} />`;
  return html`<${Page} title=${t("Dashboard")} tools=${tools}>${loaded(live, draw)}<//>`;
}

/**
 * Where nothing was timed, the server gives zeros.
 * @param {Durations} durations
 * @param {"p50_ms" | "p95_ms"} which
 */
function percentile(durations, which) {
  return durations.count > 0 ? durations[which] : null;
}

/** @param {Figures} total */
function tiles(total) {
  const figures = [
    [t("Runs"), number(total.count)],
    [t("Success rate"), percent(total.success_rate)],
    [t("Needed a person"), number(total.interventions)],
    [t("Median duration"), duration(percentile(total.duration, "p50_ms"))],
    [t("Tokens per task"), number(total.tokens_per_task)],
    [t("Cost"), number(total.usage.cost)],
  ];
  if (total.iterations_per_task !== null) figures.push([t("Rounds per analysis"), number(total.iterations_per_task)]);
  return html`<${Tiles} tiles=${figures} />`;
}

/** @param {string} name @param {Tone} tone @param {(figures: Figures) => number | null} of */
function series(name, tone, of) {
  return { name, tone, of };
}

/**
 * The runs whose status has this colour.
 * @param {string} name
 * @param {Tone[]} tones
 */
function byStatus(name, ...tones) {
  return series(name, tones[0], ({ statuses }) => {
    let total = 0;
    for (const [status, count] of Object.entries(statuses)) {
      if (tones.includes(toneOf(STATUSES, status))) total += count;
    }
    return total;
  });
}

/** @param {Point[]} points @param {Figures} total */
function charts(points, total) {
  const runs = [
    byStatus(t("Answered"), "good"),
    byStatus(t("Waiting or asking"), "wait"),
    byStatus(t("Escalated or failed"), "bad"),
    byStatus(t("Other"), "plain", "busy"),
  ];
  const durations = [
    series(t("Median"), "busy", (own) => percentile(own.duration, "p50_ms")),
    series(t("95th percentile"), "wait", (own) => percentile(own.duration, "p95_ms")),
  ];
  const rates = [
    series(t("Bad arguments"), "wait", ({ calls }) => calls.argument_error_rate),
    series(t("Denied"), "plain", ({ calls }) => calls.denial_rate),
    series(t("Retried"), "busy", ({ calls }) => calls.retry_rate),
    series(t("Failed"), "bad", ({ calls }) => calls.failure_rate),
  ];
  const successes = series(t("Success rate"), "good", (own) => own.success_rate);
  const people = series(t("Needed a person"), "wait", (own) => own.interventions);
  const tokens = series(t("Tokens per task"), "busy", (own) => own.tokens_per_task);
  const cost = series(t("Cost per task"), "busy", (own) => own.cost_per_task);
  return html`
    <div class="tiled">
      <${Chart} title=${t("Runs")} points=${points} series=${runs} format=${number} hasBars />
      <${Chart} title=${successes.name} points=${points} series=${[successes]} format=${percent} most=${1} />
      <${Chart} title=${people.name} points=${points} series=${[people]} format=${number} hasBars />
      <${Chart} title=${t("Duration")} points=${points} series=${durations} format=${duration} />
      <${Chart} title=${t("Tool calls")} points=${points} series=${rates} format=${percent} most=${1} />
      <${Chart} title=${tokens.name} points=${points} series=${[tokens]} format=${number} />
      ${total.cost_per_task !== null && html`<${Chart} title=${cost.name} points=${points} series=${[cost]} format=${number} />`}
    </div>`;
}

/** @param {Stats} stats */
function workerTable({ workers }) {
  const columns = [
    t("Worker"),
    t("Tasks"),
    t("Success rate"),
    t("Median"),
    t("95th percentile"),
    t("Needed a person"),
    t("Tokens per task"),
    t("Slowest tool"),
  ];
  const rows = Object.entries(workers).map(([name, own]) => [
    name,
    number(own.count),
    percent(own.success_rate),
    duration(percentile(own.duration, "p50_ms")),
    duration(percentile(own.duration, "p95_ms")),
    number(own.interventions),
    number(own.tokens_per_task),
    own.slowest_tool ?? "–",
  ]);
  return rows.length > 0 && html`<${Table} label=${t("Workers")} columns=${columns} rows=${rows} />`;
}

/** @param {Stats} stats */
function toolTable({ tools }) {
  const columns = [
    t("Tool"),
    t("Calls"),
    t("Median"),
    t("95th percentile"),
    t("Bad arguments"),
    t("Denied"),
    t("Failed"),
    t("Retried"),
    t("Needed a person"),
  ];
  const rows = Object.entries(tools).map(([name, own]) => [
    name,
    number(own.count),
    duration(percentile(own.duration, "p50_ms")),
    duration(percentile(own.duration, "p95_ms")),
    percent(own.argument_error_rate),
    percent(own.denial_rate),
    percent(own.failure_rate),
    percent(own.retry_rate),
    number(own.interventions),
  ]);
  return rows.length > 0 && html`<${Table} label=${t("Tools")} columns=${columns} rows=${rows} />`;
}
