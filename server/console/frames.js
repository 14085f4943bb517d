// Stepping through a run's frames, and comparing two of them.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { button, callLine, choice, panel, text, tokens } from "./parts.js";
import { t } from "./words.js";

/** Beyond this many pairs of lines, what differs is shown as replaced whole. */
const MOST_PAIRS = 4_000_000;

/** The lines of two texts, each marked as kept, removed or added. @param {string[]} a @param {string[]} b */
function difference(a, b) {
  const fits = a.length * b.length <= MOST_PAIRS;
  const common = Array.from({ length: fits ? a.length + 1 : 0 }, () => new Uint32Array(b.length + 1));
  for (let i = common.length - 2; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  }
  const lines = [];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) {
      lines.push(h("span", {}, `  ${a[i++]}`));
      j++;
    } else if (j === b.length || (i < a.length && (!fits || common[i + 1][j] >= common[i][j + 1])))
      lines.push(h("del", {}, `− ${a[i++]}`));
    else lines.push(h("ins", {}, `+ ${b[j++]}`));
  }
  return h("pre", { class: "difference", tabindex: 0 }, lines);
}

/** @type {Record<string, (frame: Frame) => string>} */
const PARTS = {
  "What the model saw": (frame) => frame.prompt,
  Plan: (frame) =>
    frame.plan
      .filter(({ status }) => status !== "skipped")
      .map((task) => `${task.name}#${task.id} ${t(task.status)} ${task.text ?? ""}`)
      .join("\n"),
  Reflection: (frame) => (frame.reflection ? JSON.stringify(frame.reflection, null, 2) : ""),
};

/** @param {string} title @param {Child} content */
const part = (title, content) =>
  content !== "" && [h("h3", {}, t(title)), typeof content === "string" ? h("pre", { tabindex: 0 }, content) : content];

/** @param {Frame} frame */
const single = (frame) => [
  Object.entries(PARTS).map(([title, of]) => part(title, of(frame))),
  part("What it thought", frame.reasoning),
  part("What it said", [frame.text, ...frame.notes].join("\n").trim()),
  frame.calls.length > 0 &&
    part(
      "Calls",
      frame.calls.map((call) => callLine({ ...call, excerpt: text(call.result) })),
    ),
  h("p", { class: "dim" }, tokens(frame.usage)),
];

/** @param {Frame} a @param {Frame} b */
const compared = (a, b) =>
  Object.entries(PARTS).map(([title, of]) =>
    part(title, of(a) + of(b) && difference(of(a).split("\n"), of(b).split("\n"))),
  );

/** @param {string} run */
export async function frames(run) {
  /** @type {Page<Frame>} */
  const { items } = await get(`runs/${run}/frames`);
  if (items.length === 0) return null;
  /** @type {[string, string][]} */
  const names = items.map((frame, index) => [
    String(index),
    `${frame.frame} · ${frame.worker}${frame.iteration ? ` · ${t("iteration")} ${frame.iteration}` : ""}`,
  ]);
  const content = h("div");
  const draw = () => {
    const frame = items[Number(shown.value)];
    fill(content, other.value ? compared(items[Number(other.value)], frame) : single(frame));
  };
  const [shown, other] = [
    choice("Frame", names, draw),
    choice("Compare with…", [["", "Compare with…"], ...names], draw),
  ];
  /** @param {number} by */
  const step = (by) => () => {
    shown.selectedIndex = Math.min(Math.max(shown.selectedIndex + by, 0), items.length - 1);
    draw();
  };
  draw();
  return panel(
    "Frames",
    h("div", { class: "row" }, button("Previous", step(-1)), shown, button("Next", step(1)), other),
    content,
  );
}
