// Reviewing what workers remember.

import { useState } from "preact/hooks";
import { open, path } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useList } from "../lib/live.js";
import { useRequest } from "../lib/request.js";
import { link, route } from "../lib/route.js";
import { chips, Empty, loaded, Problem, ShowMore, time } from "../parts/basics.js";
import { Confirm } from "../parts/dialog.js";
import { Page, Search } from "../parts/page.js";
import { t } from "../words/words.js";

/** @param {{memory: Memory}} props */
function MemoryView({ memory }) {
  const [isAsking, setAsking] = useState(false);
  const deleting = useRequest(`memory:${memory.id}`);
  const remove = () => deleting.send(() => open(path`memories/${memory.id}`, { method: "DELETE" }));
  const question = html`
    <${Confirm} title=${t("Delete this memory?")} yes=${t("Delete")} onYes=${remove} onClose=${() => setAsking(false)}>
      ${memory.text}
    <//>`;
  return html`
    <article class="panel">
      <div class="row">
        <b>${memory.worker}</b>${chips(memory.context)}
        ${memory.tainted && html`<span class="badge wait">${t("Holds an outsider's words")}</span>`}
        <small>${time(memory.created_at)}</small>
        <small><a href=${link(`runs/${memory.run}`)}>${t("View run")}</a></small>
        <button type="button" class="button push" aria-busy=${deleting.isUnderWay.value}
          onClick=${() => setAsking(true)}>
          ${t("Delete…")}
        </button>
      </div>
      <p class="lines">${memory.text}</p>
      <${Problem} error=${deleting.error.value} />
      ${isAsking && question}
    </article>`;
}

export function Memories() {
  const { search = "" } = route.value.query;
  /** @type {ReturnType<typeof useList<Memory>>} */
  const list = useList("memories", { search: search.trim() });
  /** @param {Page<Memory>} page */
  const draw = ({ items }) => {
    if (items.length > 0) {
      return html`
        ${items.map((memory) => html`<${MemoryView} key=${memory.id} memory=${memory} />`)}
        <${ShowMore} list=${list} />`;
    }
    if (search) return html`<${Empty} title=${t("No memory matches")} hint=${t("Try other words.")} />`;
    return html`
      <${Empty} picture="memory" title=${t("No memories")}
        hint=${t("Workers with a memory keep a summary of each task here.")} />`;
  };
  return html`<${Page} title=${t("Memories")} tools=${html`<${Search} />`}>${loaded(list, draw)}<//>`;
}
