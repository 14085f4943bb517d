// What several pages show in the same way.

import { get } from "./api.js";
import { fill, h, toast } from "./dom.js";
import { locale, t } from "./words.js";

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["done", "verified", "read", "accepted"],
  wait: ["waiting", "needs_input", "candidate", "approval", "unknown_outcome", "held"],
  bad: ["failed", "incomplete", "escalated", "escalation", "rejected", "refused", "tainted"],
  busy: ["running", "queued", "write"],
};

/** @param {string} name */
export const tone = (name) => Object.keys(TONES).find((kind) => TONES[kind].includes(name)) ?? "plain";
/** @param {string} name */
export const badge = (name) => h("span", { class: `badge ${tone(name)}` }, t(name));
/** @param {unknown} value */
export const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
/** @param {number | null} value */
export const number = (value) => value?.toLocaleString(locale, { maximumFractionDigits: value < 10 ? 4 : 0 }) ?? "–";
/** @param {number | null} rate */
export const percent = (rate) => rate?.toLocaleString(locale, { style: "percent", maximumFractionDigits: 1 }) ?? "–";
/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
/** @param {Usage} usage */
export const tokens = (usage) => `${number(usage.input_tokens + usage.output_tokens)} ${t("tokens")}`;

/** @param {string} at */
export function moment(at) {
  const shown = new Date(at).toLocaleString(locale, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
  });
  return h("time", { datetime: at, title: new Date(at).toLocaleString(locale) }, shown);
}

/** @param {Fields} context */
export const chips = (context) =>
  Object.entries(context).map(([key, value]) => h("code", { class: "chip" }, `${key}=${text(value)}`));

/** @param {Fields} fields */
export const fieldList = (fields) =>
  h(
    "dl",
    { class: "fields" },
    Object.entries(fields).map(([name, value]) => [h("dt", {}, name), h("dd", {}, text(value))]),
  );

/** @param {CallSummary} call */
export const callLine = (call) =>
  h(
    "details",
    { class: "call" },
    h(
      "summary",
      {},
      h(
        "b",
        { class: call.ok ? "good" : call.ok === null ? "wait" : "bad" },
        call.ok ? "✓" : call.ok === null ? "…" : "✗",
      ),
      ` ${call.tool} `,
      h("span", { class: "dim" }, text(call.args)),
    ),
    h("pre", {}, call.excerpt ?? t("No result yet.")),
  );

/** @param {string} title @param {Child[]} children */
export const panel = (title, ...children) => h("section", { class: "panel" }, h("h2", {}, t(title)), children);
/** @param {string} title @param {Child[]} children */
export const heading = (title, ...children) => h("header", { class: "heading" }, h("h1", {}, title), children);
/** @param {string} title @param {string} hint */
export const empty = (title, hint) => h("div", { class: "empty" }, h("strong", {}, t(title)), h("p", {}, t(hint)));
/** @param {string} label @param {HTMLElement} control */
export const labelled = (label, control) => h("label", {}, h("span", {}, t(label)), control);

/** Runs an action with its controls off, and shows why if it fails.
 * @param {HTMLButtonElement | HTMLFieldSetElement} control @param {() => unknown} action */
async function busy(control, action) {
  const focused = document.activeElement;
  control.disabled = true;
  try {
    await action();
  } catch (error) {
    toast(error);
  }
  control.disabled = false;
  if (focused instanceof HTMLElement && document.activeElement === document.body) focused.focus();
}

/** @param {string} label @param {() => unknown} action */
export function button(label, action, kind = "") {
  /** @type {HTMLButtonElement} */
  const control = h("button", { type: "button", class: kind, onclick: () => busy(control, action) }, t(label));
  return control;
}

/** @param {Child} fields @param {string} label @param {() => unknown} action */
export function form(fields, label, action, kind = "primary") {
  const all = h("fieldset", {}, fields, h("button", { class: kind }, t(label)));
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    busy(all, action);
  };
  return h("form", { onsubmit }, all);
}

/** @param {string} label @param {[string, string][]} options @param {() => unknown} onchange */
export const choice = (label, options, onchange) =>
  h(
    "select",
    { "aria-label": t(label), onchange },
    options.map(([value, name]) => h("option", { value }, t(name))),
  );

/** @param {string[]} columns @param {Child} rows */
export const table = (columns, rows) =>
  h(
    "div",
    { class: "scroll", tabindex: 0 },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          columns.map((name) => h("th", { scope: "col" }, t(name))),
        ),
      ),
      h("tbody", {}, rows),
    ),
  );

/** A list that grows a page at a time.
 * @template T @param {HTMLElement} place @param {string} path @param {Record<string, string>} query @param {(items: T[]) => Child} draw */
export async function paged(place, path, query, draw) {
  const asked = JSON.stringify(query);
  place.dataset.query = asked;
  /** @param {T[]} known @param {string | null} cursor */
  const load = async (known, cursor) => {
    /** @type {Page<T>} */
    const page = await get(path, { ...query, cursor });
    const items = [...known, ...page.items];
    // A later search may have overtaken this one.
    if (place.dataset.query === asked)
      fill(place, draw(items), page.next && button("Show more", () => load(items, page.next), "more"));
  };
  await load([], null);
}
