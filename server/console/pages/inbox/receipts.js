// Tells the result of a decision whose item the operator has left. It takes neither the screen nor the focus.

import { useEffect } from "preact/hooks";
import { failedWith, path } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useGet } from "../../lib/live.js";
import { link } from "../../lib/route.js";
import { IconButton } from "../../parts/basics.js";
import { fateInWords } from "../../parts/calls.js";
import { errorInWords } from "../../words/errors.js";
import { CALL_STATUSES, toneOf } from "../../words/names.js";
import { t } from "../../words/words.js";
import { decision, hasResult, itemsOnScreen, markSeen, unseenResults } from "./decisions.js";

/** How long good news stays. Bad news stays until it is closed. */
const GOOD_NEWS_MS = 10_000;

export function Receipts() {
  const left = unseenResults.value.filter((id) => !itemsOnScreen.value.includes(id));
  return html`
    <aside class="receipts" aria-label=${t("Results of your decisions")} aria-live="polite">
      ${left.map((id) => html`<${Receipt} key=${id} id=${id} />`)}
    </aside>`;
}

/** @param {{id: string}} props */
function Receipt({ id }) {
  /** @type {Live<ItemRecord>} */
  const { data: record } = useGet(path`inbox/${id}`);
  const call = record && hasResult(record) ? record.call : null;
  const failure = decision(id).error.value;
  // Once the item is closed, it no longer matters that the server's answer was lost.
  const error = record?.open === false && !failedWith(failure, 409) ? null : failure;
  const tone = error || !call ? "bad" : toneOf(CALL_STATUSES, call.status);
  useEffect(() => {
    if (tone === "bad") return;
    const timer = setTimeout(() => markSeen(id), GOOD_NEWS_MS);
    return () => clearTimeout(timer);
  }, [tone]);

  if (!call && !error) return null;
  return html`
    <div class="receipt ${tone}">
      <div>
        ${record && html`<b>${record.customer ?? t("Visitor")}</b>`}
        ${Boolean(error) && html`<p>${record?.open && t("Your decision was not recorded.")} ${errorInWords(error)}</p>`}
        ${call && html`<p>${fateInWords(call)}</p>`}
        <a href=${link(`inbox/${id}`)}>${t("Open in the inbox")}</a>
      </div>
      <${IconButton} label=${t("Close")} picture="close" onClick=${() => markSeen(id)} />
    </div>`;
}
