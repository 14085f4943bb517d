// The list of runs, and under `#/runs/ID` one of them.

import { html } from "../../lib/html.js";
import { useList } from "../../lib/live.js";
import { link, route } from "../../lib/route.js";
import { badge, chips, Empty, loaded, ShowMore, time } from "../../parts/basics.js";
import { Page, Search, StatusFilter } from "../../parts/page.js";
import { STATUSES } from "../../words/names.js";
import { t } from "../../words/words.js";
import { RunPage, titleOf } from "./run.js";

export function Runs() {
  const { id } = route.value;
  return id ? html`<${RunPage} id=${id} />` : html`<${RunList} />`;
}

/** @param {Summary} run */
function line(run) {
  return html`
    <li key=${run.run}>
      <a href=${link(`runs/${run.run}`)}>
        <span class="clip request">${titleOf(run)}</span>
        <span>${badge(STATUSES, run.status)}</span>
        <span class="clip">${chips(run.context)}</span>
        <small class="clip client">${run.client}</small>
        <small class="when">${time(run.at)}</small>
      </a>
    </li>`;
}

function RunList() {
  const { search = "", status } = route.value.query;
  /** @type {ReturnType<typeof useList<Summary>>} */
  const list = useList("runs", { search: search.trim(), status });

  /** @param {Page<Summary>} page */
  const draw = ({ items }) => {
    if (items.length > 0) {
      return html`
      <ul class="panel runs" aria-busy=${list.isLoading}>${items.map(line)}</ul>
      <${ShowMore} list=${list} />`;
    }
    if (search || status)
      return html`<${Empty} title=${t("No run matches")} hint=${t("Try other words, or any status.")} />`;
    return html`<${Empty} picture="list" title=${t("No runs yet")} hint=${t("Send a first request under Try it.")} />`;
  };
  const tools = html`<${Search} /><${StatusFilter} names=${STATUSES} />`;
  return html`<${Page} title=${t("Runs")} tools=${tools}>${loaded(list, draw)}<//>`;
}
