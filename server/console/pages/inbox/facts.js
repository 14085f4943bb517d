// The facts beside a conversation: what the workers looked up, and what else has been done for this customer.

import { path } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useGet } from "../../lib/live.js";
import { link } from "../../lib/route.js";
import { badge, chips, loaded, time } from "../../parts/basics.js";
import { briefArguments, Result } from "../../parts/calls.js";
import { CALL_STATUSES } from "../../words/names.js";
import { t } from "../../words/words.js";

/** How many of the latest look-ups are unfolded at first. */
const UNFOLDED = 2;

/** @param {Call} call */
const keyOf = (call) => `${call.run} ${call.task} ${call.call}`;

/** @param {Call} call @param {number} index */
function lookUp(call, index) {
  return html`
    <details key=${keyOf(call)} open=${index < UNFOLDED}>
      <summary>
        <b class="mono">${call.tool}</b> <span class="dim">${briefArguments(call)}</span>
        ${call.status !== "succeeded" && badge(CALL_STATUSES, call.status)}
      </summary>
      <${Result} call=${call} />
    </details>`;
}

/** @param {Call} call */
function write(call) {
  return html`
    <li key=${keyOf(call)}>
      <div class="row spread">
        <a class="mono" href=${link(`runs/${call.run}`)}>${call.tool}</a>${badge(CALL_STATUSES, call.status)}
      </div>
      <small>${briefArguments(call)}${call.at && html` · ${time(call.at)}`}</small>
    </li>`;
}

/**
 * `items` are the inbox items that have a card above, whose calls are not listed again.
 * @param {{run: string, items: string[]}} props
 */
export function Facts({ run, items }) {
  /** @type {Live<RunFacts>} */
  const live = useGet(path`runs/${run}/facts`);
  const writes = live.data?.writes.filter((call) => !call.holds.some((hold) => items.includes(hold.item))) ?? [];
  const none = html`<p class="dim">${t("None")}</p>`;
  /** @param {RunFacts} facts */
  const draw = ({ context, looked_up: reads }) => html`
    <section aria-label=${t("This customer's other writes")}>
      <h3>${t("This customer's other writes")}</h3>
      ${writes.length > 0 ? html`<ul class="stack">${writes.map(write)}</ul>` : none}
    </section>
    <section aria-label=${t("What was looked up")}>
      <h3>${t("What was looked up")}</h3>
      ${reads.length > 0 ? reads.map(lookUp) : none}
    </section>
    ${Object.keys(context).length > 0 && html`<section><h3>${t("Context")}</h3><div class="row">${chips(context)}</div></section>`}`;
  return html`<div class="facts">${loaded(live, draw)}</div>`;
}
