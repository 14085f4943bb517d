// The coordinator, its workers and their tools, as a tree from left to right.

import { html } from "../../lib/html.js";
import { badge } from "../../parts/basics.js";
import { PERMISSIONS, SPLITS, wordsFor } from "../../words/names.js";
import { t } from "../../words/words.js";

/** @param {ToolInfo} tool */
function leaf(tool) {
  return html`
    <li><div class="node row"><b class="mono">${tool.name}</b>${badge(PERMISSIONS, tool.permission)}</div></li>`;
}

/** @param {WorkerInfo} worker */
function branch({ name, model, tools }) {
  return html`
    <li>
      <div class="node"><b>${name}</b><small>${t("Model")}: ${model}</small></div>
      ${tools.length > 0 && html`<ul>${tools.map(leaf)}</ul>`}
    </li>`;
}

/** @param {{topology: TopologyInfo}} props */
export function Graph({ topology }) {
  return html`
    <div class="panel graph" role="region" aria-label=${t("Who holds which tool")} tabindex="0">
      <div class="node"><b>${t("Coordinator")}</b><small>${wordsFor(SPLITS, topology.split)}</small></div>
      <ul>${topology.workers.map(branch)}</ul>
    </div>`;
}
