// What an analyst's answer comes with: its tables and charts, and the evidence that it rests on.

import { useEffect, useMemo } from "preact/hooks";
import { path } from "../lib/api.js";
import { download } from "../lib/download.js";
import { html } from "../lib/html.js";
import { useRequest } from "../lib/request.js";
import { link } from "../lib/route.js";
import { STANDINGS } from "../words/names.js";
import { t } from "../words/words.js";
import { badge, Panel, Problem } from "./basics.js";
import { Rows, valueView } from "./calls.js";

/**
 * In a conversation the evidence `isFolded`, so that it does not push the answers apart.
 * @param {{outcome?: Outcome | null, isFolded?: boolean}} props
 */
export function Findings({ outcome, isFolded = false }) {
  if (!outcome) return null;
  const { run, exhibits = [], evidence = [] } = outcome;
  const list = html`<ul class="evidence stack">${evidence.map(evidenceLine)}</ul>`;
  const evidenceView = isFolded
    ? html`<details class="panel"><summary>${t("Evidence")}</summary>${list}</details>`
    : html`<${Panel} title=${t("Evidence")}>${list}<//>`;
  /** @param {Exhibit} exhibit @param {number} index */
  const exhibitView = (exhibit, index) =>
    html`<${ExhibitView} key=${index} run=${run} number=${index + 1} exhibit=${exhibit} />`;
  return html`${exhibits.map(exhibitView)}${evidence.length > 0 && evidenceView}`;
}

/** A call is shown whole, since only a reader can tell that a query asks the wrong thing. @param {Evidence} evidence */
function evidenceLine({ run, premise, standing, tool, args, quote }) {
  return html`
    <li class="call">
      <p>
        ${badge(STANDINGS, standing ?? "quoted")}${" "}${premise}${" "}
        ${run && html`<a href=${link(`runs/${run}`)}>${t("From an earlier run")}</a>`}
      </p>
      ${tool && html`<div class="dim"><b class="mono">${tool}</b>${valueView(args)}</div>`}
      ${quote && html`<pre class="result lines">${quote}</pre>`}
    </li>`;
}

/** As an image, the chart can run nothing and load nothing. @param {{svg: string, label: string}} props */
function ChartImage({ svg, label }) {
  const address = useMemo(() => URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" })), [svg]);
  useEffect(() => () => URL.revokeObjectURL(address), [address]);
  return html`<img class="exhibit" src=${address} alt=${label} width="720" height="400" />`;
}

/** @param {{run: string, number: number, exhibit: Exhibit}} props */
function ExhibitView({ run, number, exhibit: { tool, columns, rows, svg } }) {
  const saving = useRequest(`exhibit:${run}:${number}`);
  /** @param {string} ending @param {string} words */
  const saveButton = (ending, words) => {
    const name = `exhibit-${number}.${ending}`;
    const save = () => saving.send(() => download(path`runs/${run}/exhibits/${name}`, name));
    return html`<button type="button" class="button" onClick=${save}>${words}</button>`;
  };
  const title = svg
    ? t("Chart {number}, from {tool}", { number, tool })
    : t("Table {number}, from {tool}", { number, tool });
  const table = html`<${Rows} label=${title} columns=${columns} rows=${rows} />`;
  const chart = html`
    <${ChartImage} svg=${svg} label=${`${title}: ${columns.join(", ")}`} />
    <details><summary>${t("Show the figures")}</summary>${table}</details>`;
  return html`
    <${Panel} title=${title} isRepeated>
      ${svg ? chart : table}
      <div class="row">${saveButton("csv", t("Save as CSV"))}${svg && saveButton("svg", t("Save the chart"))}</div>
      <${Problem} error=${saving.error.value} />
    <//>`;
}
