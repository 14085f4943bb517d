// The list of runs.

import { h, toast } from "./dom.js";
import { badge, chips, choice, empty, heading, moment, paged, table } from "./parts.js";
import { t } from "./words.js";

const STATUSES = [
  "running",
  "queued",
  "waiting",
  "escalated",
  "needs_input",
  "done",
  "incomplete",
  "failed",
  "cancelled",
];

/** @param {Summary} run */
const row = (run) =>
  h(
    "tr",
    {},
    h(
      "td",
      { class: "wide" },
      h(
        "a",
        { href: `#/runs/${run.run}`, class: "clip" },
        run.input || t(run.input === null ? "erased" : "A person's reply"),
      ),
    ),
    h("td", {}, badge(run.status)),
    h("td", {}, chips(run.context)),
    h("td", { class: "dim" }, run.client),
    h("td", { class: "dim" }, moment(run.at)),
  );

/** @type {View} */
export async function runs() {
  const list = h("div");
  let timer = 0;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => load().catch(toast), 250);
  };
  const search = h("input", {
    type: "search",
    "aria-label": t("Search"),
    placeholder: t("Search, or customer_id=c-1"),
    oninput,
  });
  const status = choice(
    "Status",
    [["", "Any status"], ...STATUSES.map((name) => /** @type {[string, string]} */ ([name, name]))],
    oninput,
  );
  const load = () => {
    const words = search.value.trim();
    const query = { status: status.value, [/^\w+=/.test(words) ? "context" : "search"]: words };
    const none =
      words || status.value
        ? empty("No run matches", "Try other words, or any status.")
        : empty("No runs yet", "Send a first request under Try it.");
    return paged(list, "runs", query, (/** @type {Summary[]} */ items) =>
      items.length ? table(["Request", "Status", "Context", "From", "Time"], items.map(row)) : none,
    );
  };
  await load();
  return [heading(t("Runs"), h("div", { class: "row" }, search, status)), list];
}
