// Reviewing what workers remember.

import { post } from "./api.js";
import { h, toast } from "./dom.js";
import { badge, button, chips, empty, heading, moment, paged } from "./parts.js";
import { t } from "./words.js";

/** @param {Memory} memory */
function memoryView(memory) {
  const remove = async () => {
    if (!confirm(t("Delete this memory?"))) return;
    await post(`memories/${memory.id}`, {}, "DELETE");
    view.remove();
  };
  const about = h(
    "span",
    { class: "row dim" },
    h("b", {}, memory.worker),
    chips(memory.context),
    memory.tainted && badge("tainted"),
    moment(memory.created_at),
  );
  /** @type {HTMLElement} */
  const view = h(
    "article",
    { class: "panel" },
    h("div", { class: "row spread" }, about, button("Delete", remove)),
    h("p", { class: "lines" }, memory.text),
  );
  return view;
}

/** @type {View} */
export async function memories() {
  const list = h("div");
  const whose = h("input", {
    type: "search",
    "aria-label": t("Context"),
    placeholder: "customer_id=c-1",
    onchange: () => load().catch(toast),
  });
  const none = empty("No memories", "Workers with a memory keep a summary of each task here.");
  /** @returns {Promise<void>} */
  const load = () =>
    paged(list, "memories", { context: whose.value.trim() }, (/** @type {Memory[]} */ items) =>
      items.length ? items.map(memoryView) : none,
    );
  await load();
  return [heading(t("Memories"), whose), list];
}
