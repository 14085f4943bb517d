// Who may do what, as a graph.

import { get } from "./api.js";
import { h, svg } from "./dom.js";
import { badge, heading, table, tone } from "./parts.js";
import { t } from "./words.js";

const [BOX, ROW] = [52, 68];
/** The left edge and width of each column. */
const [COORDINATOR, WORKER, TOOL] = [
  [0, 150],
  [220, 280],
  [590, 370],
];

/** @param {string} text @param {number} width */
function clipped(text, width) {
  let used = 0;
  const kept = [...text].filter((letter) => {
    used += letter > "\u2e7f" ? 12.5 : 6.4;
    return used < width - 30;
  });
  return kept.join("") + (kept.length < [...text].length ? "…" : "");
}

/** @param {number[]} column @param {number} y @param {string} name @param {string} detail @param {string} colour */
const box = ([x, width], y, name, detail, colour) =>
  svg(
    "g",
    { class: colour },
    svg("title", {}, `${name}\n${detail}`),
    svg("rect", { x: x + 1, y: y - BOX / 2, width, height: BOX, rx: 9 }),
    svg("text", { x: x + 14, y: y - 4, class: "name" }, clipped(name, width * 0.8)),
    svg("text", { x: x + 14, y: y + 14 }, clipped(detail, width)),
  );

/** @param {number[]} from @param {number} top @param {number[]} to @param {number} end @param {string} colour */
function edge([left, width], top, [right], end, colour) {
  const middle = (left + width + right) / 2;
  return svg("path", {
    class: colour,
    d: `M${left + width + 1},${top} C${middle},${top} ${middle},${end} ${right + 1},${end}`,
  });
}

/** @param {Topology} topology */
function graph({ workers, split }) {
  const height = workers.reduce((rows, { tools }) => rows + Math.max(1, tools.length), 0) * ROW;
  let top = 0;
  const parts = workers.map(({ name, description, model, tools }) => {
    const [first, y] = [top + ROW / 2, top + (Math.max(1, tools.length) * ROW) / 2];
    top += Math.max(1, tools.length) * ROW;
    const held = tools.map((tool, index) => {
      const [at, colour] = [first + index * ROW, tone(tool.permission)];
      return [
        edge(WORKER, y, TOOL, at, colour),
        box(TOOL, at, tool.name, [t(tool.permission), tool.backend, ...tool.guards].join(" · "), colour),
      ];
    });
    return [
      edge(COORDINATOR, height / 2, WORKER, y, "plain"),
      box(WORKER, y, name, description || model, "plain"),
      held,
    ];
  });
  return svg(
    "svg",
    { class: "graph", viewBox: `0 0 964 ${height}`, role: "group", "aria-label": t("Topology") },
    parts,
    box(COORDINATOR, height / 2, t("Coordinator"), t(split), "plain"),
  );
}

/** @type {View} */
export async function topology() {
  /** @type {Topology} */
  const shape = await get("topology");
  const legend = [
    ["read", "runs freely"],
    ["write", "runs, and is audited"],
    ["approval", "waits for a person"],
  ];
  const stages = shape.stages.map(({ name, worker, after, when }) =>
    h(
      "tr",
      {},
      h("td", {}, h("b", {}, name)),
      h("td", {}, worker ?? t("Asks the customer")),
      h("td", {}, after.join(", ")),
      h("td", { class: "wide" }, h("code", { class: "clip", title: when }, when)),
    ),
  );
  return [
    heading(
      t("Topology"),
      h(
        "p",
        { class: "row dim" },
        legend.map(([name, meaning]) => h("span", {}, badge(name), ` ${t(meaning)}`)),
      ),
    ),
    h("div", { class: "panel scroll", tabindex: 0 }, graph(shape)),
    stages.length > 0 && table(["Stage", "Worker", "After", "Only when"], stages),
  ];
}
