// The figures of `reach stats`, over time.

import { get } from "./api.js";
import { fill, h, svg, toast } from "./dom.js";
import { choice, duration, empty, heading, number, panel, percent, table, tone } from "./parts.js";
import { t } from "./words.js";

/** @typedef {{name: string, tone: string, of: (figures: Figures) => number | null}} Series */

const HOUR = 3_600_000;
const [WIDTH, HEIGHT, LEFT, BOTTOM, TOP] = [440, 170, 52, 22, 10];

/** Every period of the range, named as the server names them, so that quiet ones leave a gap.
 * @param {number} hours @param {Stats} stats */
function periods(hours, stats) {
  const local = (/** @type {number} */ ago) =>
    new Date(Date.now() - ago * HOUR + stats.utc_offset_minutes * 60_000).toISOString();
  const all = Array.from({ length: hours }, (_, ago) => local(ago).slice(0, hours > 24 ? 10 : 13));
  return [...new Set([...all, ...Object.keys(stats.periods)])].sort();
}

/** @param {string} title @param {[string, Figures | undefined][]} points @param {Series[]} series
 * @param {(value: number) => string} format @param {"bars" | "lines"} shape */
function chart(title, points, series, format, shape) {
  const values = points.map(([, figures]) => series.map(({ of }) => (figures ? of(figures) : null)));
  const sum = (/** @type {(number | null)[]} */ some) =>
    some.reduce((/** @type {number} */ total, value) => total + (value ?? 0), 0);
  const highest = Math.max(...(shape === "bars" ? values.map(sum) : values.flat().map((value) => value ?? 0))) || 1;
  const unit = 10 ** Math.floor(Math.log10(highest));
  const top =
    format === percent
      ? Math.min(1, Math.ceil(highest / unit / 2) * unit * 2)
      : Math.ceil(highest / unit / 2) * unit * 2;
  const step = (WIDTH - LEFT) / points.length;
  const x = (/** @type {number} */ index) => LEFT + (index + 0.5) * step;
  const y = (/** @type {number} */ value) => HEIGHT - BOTTOM - (value / top) * (HEIGHT - BOTTOM - TOP);
  const label = (/** @type {string} */ name) => (name.length > 10 ? `${name.slice(11)}:00` : name.slice(5));

  const grid = [0, top / 2, top].map((value) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const ticks = points.map(
    ([name], index) =>
      index % Math.ceil(points.length / 5) === 0 &&
      svg("text", { x: x(index), y: HEIGHT - 5, "text-anchor": "middle" }, label(name)),
  );
  const marks = series.map(({ name, tone: colour }, row) => {
    const known = values.flatMap((all, index) =>
      all[row] === null ? [] : [{ index, value: all[row], below: sum(all.slice(0, row)) }],
    );
    const shapes = known.map(({ index, value, below }) => {
      const hint = svg("title", {}, `${label(points[index][0])} ${t(name)}: ${format(value)}`);
      if (shape === "lines") return svg("circle", { cx: x(index), cy: y(value), r: 3 }, hint);
      return svg(
        "rect",
        { x: x(index) - step * 0.35, width: step * 0.7, y: y(below + value), height: y(0) - y(value) },
        hint,
      );
    });
    const line =
      shape === "lines" &&
      svg("polyline", { points: known.map(({ index, value }) => `${x(index)},${y(value)}`).join(" ") });
    return svg("g", { class: colour }, line, shapes);
  });
  const legend =
    series.length > 1 &&
    h(
      "p",
      { class: "row legend" },
      series.map((one) => h("span", {}, h("i", { class: one.tone }), t(one.name))),
    );
  return panel(
    title,
    svg(
      "svg",
      { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": t(title) },
      grid,
      ticks,
      marks,
    ),
    legend,
  );
}

/** @param {Stats} stats @param {number} hours */
function charts(stats, hours) {
  /** @type {[string, Figures | undefined][]} */
  const points = periods(hours, stats).map((name) => [name, stats.periods[name]]);
  /** @param {string} name @param {string} colour @param {Series["of"]} of */
  const one = (name, colour, of) => ({ name, tone: colour, of });
  const groups = [
    ["good", "Answered"],
    ["wait", "Waiting or asking"],
    ["bad", "Escalated or failed"],
    ["plain", "Other"],
  ];
  const byStatus = groups.map(([colour, name]) =>
    one(name, colour, ({ statuses }) =>
      Object.entries(statuses).reduce((total, [status, count]) => total + (tone(status) === colour ? count : 0), 0),
    ),
  );
  const rates = [
    one("Bad arguments", "wait", ({ calls }) => calls.argument_error_rate),
    one("Denied", "plain", ({ calls }) => calls.denial_rate),
    one("Failed", "bad", ({ calls }) => calls.failure_rate),
    one("Retried", "busy", ({ calls }) => calls.retry_rate),
  ];
  return [
    chart("Runs", points, byStatus, number, "bars"),
    chart("Success rate", points, [one("Success rate", "good", (own) => own.success_rate)], percent, "lines"),
    chart(
      "Duration",
      points,
      [
        one("Median", "busy", (own) => own.duration.p50_ms),
        one("95th percentile", "wait", (own) => own.duration.p95_ms),
      ],
      duration,
      "lines",
    ),
    chart("Tool calls", points, rates, percent, "lines"),
    chart("Needed a person", points, [one("Needed a person", "wait", (own) => own.interventions)], number, "bars"),
    chart("Tokens per task", points, [one("Tokens per task", "busy", (own) => own.tokens_per_task)], number, "lines"),
    stats.total.cost_per_task !== null &&
      chart("Cost per task", points, [one("Cost per task", "busy", (own) => own.cost_per_task)], number, "lines"),
  ];
}

/** @param {Stats} stats @param {number} hours */
function figures(stats, hours) {
  const { total } = stats;
  const tiles = [
    ["Runs", number(total.count)],
    ["Success rate", percent(total.success_rate)],
    ["Median duration", duration(total.duration.p50_ms)],
    ["Needed a person", number(total.interventions)],
    ["Tokens per task", number(total.tokens_per_task)],
    ["Cost", number(total.usage.cost ?? null)],
  ];
  const row = (/** @type {Child[]} */ cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    );
  const times = (/** @type {{duration: Durations}} */ own) => [
    duration(own.duration.p50_ms),
    duration(own.duration.p95_ms),
  ];
  const workers = Object.entries(stats.workers).map(([name, own]) =>
    row([
      h("b", {}, name),
      number(own.count),
      percent(own.success_rate),
      ...times(own),
      number(own.interventions),
      number(own.tokens_per_task),
      own.slowest_tool ?? "–",
    ]),
  );
  const tools = Object.entries(stats.tools).map(([name, own]) =>
    row([
      h("b", {}, name),
      number(own.count),
      ...times(own),
      percent(own.argument_error_rate),
      percent(own.denial_rate),
      percent(own.failure_rate),
      percent(own.retry_rate),
      number(own.interventions),
    ]),
  );
  return [
    h(
      "dl",
      { class: "tiles" },
      tiles.map(([name, value]) => h("div", { class: "panel" }, h("dt", {}, t(name)), h("dd", {}, value))),
    ),
    h("div", { class: "charts" }, charts(stats, hours)),
    table(
      [
        "Worker",
        "Tasks",
        "Success rate",
        "Median",
        "95th percentile",
        "Needed a person",
        "Tokens per task",
        "Slowest tool",
      ],
      workers,
    ),
    tools.length > 0 &&
      table(
        [
          "Tool",
          "Calls",
          "Median",
          "95th percentile",
          "Bad arguments",
          "Denied",
          "Failed",
          "Retried",
          "Needed a person",
        ],
        tools,
      ),
  ];
}

/** @type {View} */
export async function dashboard() {
  const content = h("div");
  const range = choice(
    "Period",
    [
      ["168", "Last 7 days"],
      ["24", "Last 24 hours"],
      ["720", "Last 30 days"],
      ["2160", "Last 90 days"],
    ],
    () => load().catch(toast),
  );
  const load = async () => {
    const hours = Number(range.value);
    /** @type {Stats} */
    const stats = await get("stats", {
      since: new Date(Date.now() - (hours - 1) * HOUR).toISOString(),
      period: hours > 24 ? "day" : "hour",
    });
    fill(
      content,
      stats.total.count
        ? figures(stats, hours)
        : empty("No runs in this period", "Figures appear once a run has ended."),
    );
  };
  await load();
  return [heading(t("Dashboard"), range), content];
}
