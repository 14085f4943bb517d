// Who may do what: the stages, the workers, and each tool's rules in words.

import { html } from "../../lib/html.js";
import { useGet } from "../../lib/live.js";
import { badge, loaded, Panel } from "../../parts/basics.js";
import { Page } from "../../parts/page.js";
import { HoldButton, useSwitches } from "../../parts/switch.js";
import { PERMISSIONS } from "../../words/names.js";
import { t } from "../../words/words.js";
import { Graph } from "./graph.js";
import { conditionsInWords, permissionInWords, ruleInWords, stageInWords } from "./rules.js";

/** @param {RuleInfo[]} rules @param {string} [approver] */
function ruleLines(rules, approver) {
  return rules.map(
    (rule) => html`<li>${ruleInWords(rule, approver)}${rule.message && html`<q class="dim">${rule.message}</q>`}</li>`,
  );
}

/** @param {StageInfo} stage */
function stageView(stage) {
  return html`
    <li>
      <b class="mono">${stage.name}</b>
      <div>
        <p>${stageInWords(stage)}</p>${conditionsInWords(stage).map((words) => html`<p class="dim">${words}</p>`)}
      </div>
    </li>`;
}

/** @param {ToolInfo} tool @param {Switch[]} switches */
function toolView(tool, switches) {
  return html`
    <article class="call" aria-label=${tool.name}>
      <div class="row">
        <h3 class="mono">${tool.name}</h3>${badge(PERMISSIONS, tool.permission)}
        <small class="push">${tool.backend}</small>
        ${tool.permission !== "read" && html`<${HoldButton} tool=${tool.name} switches=${switches} />`}
      </div>
      ${tool.description && html`<p class="dim">${tool.description}</p>`}
      <ul class="terms"><li>${permissionInWords(tool)}</li>${ruleLines(tool.rules, tool.approver)}</ul>
    </article>`;
}

/** @param {WorkerInfo} worker @param {Switch[]} switches */
function workerView({ name, description, rules, tools }, switches) {
  return html`
    <${Panel} title=${t("Worker {name}", { name })}>
      ${description && html`<p class="dim">${description}</p>`}
      ${rules.length > 0 && html`<ul class="terms">${ruleLines(rules)}</ul>`}
      ${tools.length > 0 ? tools.map((tool) => toolView(tool, switches)) : html`<p class="dim">${t("It holds no tools.")}</p>`}
    <//>`;
}

export function Topology() {
  /** @type {Live<TopologyInfo>} */
  const live = useGet("topology");
  const switches = useSwitches();
  /** @param {TopologyInfo} topology */
  const draw = (topology) => html`
    <${Graph} topology=${topology} />
    ${topology.stages.length > 0 && html`<${Panel} title=${t("Pipeline")}><ol class="stages">${topology.stages.map(stageView)}</ol><//>`}
    ${topology.workers.map((worker) => workerView(worker, switches))}`;
  const holdAll = html`<${HoldButton} switches=${switches} />`;
  return html`<${Page} title=${t("Topology")} tools=${holdAll}>${loaded(live, draw)}<//>`;
}
