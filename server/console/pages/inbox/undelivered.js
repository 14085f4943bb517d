// A message that could not be delivered. It is no part of a run's journal, so once it is dealt with it is gone.

import { path, post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useRequest } from "../../lib/request.js";
import { Action } from "../../parts/action.js";
import { badge, Problem, time } from "../../parts/basics.js";
import { causeInWords } from "../../words/causes.js";
import { ITEM_KINDS } from "../../words/names.js";
import { t } from "../../words/words.js";

/** Whether an item's id is that of such a message. @param {string} id */
export function isUndelivered(id) {
  return id.startsWith("delivery-");
}

/** @param {{item: Item, message: Undelivered}} props */
export function UndeliveredCard({ item, message }) {
  const deciding = useRequest(`delivery:${item.id}`);
  /** @param {"approve" | "reject"} how */
  const decide = (how) => () => deciding.send(() => post(path`inbox/${item.id}/${how}`));
  const isBusy = deciding.isUnderWay.value;
  const isForTheCustomer = message.to.startsWith("channels.");
  const title = isForTheCustomer ? t("The customer did not get this") : t("A notification did not arrive");
  return html`
    <article class="item" tabindex="-1" aria-label=${title}>
      <div class="row spread"><h3>${title}</h3>${badge(ITEM_KINDS, "undelivered")}</div>
      ${message.text && html`<p class="notice plain lines" dir="auto">${message.text}</p>`}
      <div class="notice bad"><h4>${t("Why it failed")}</h4><p class="lines">${causeInWords(item.why)}</p></div>
      <small><code>${message.to}</code> · ${time(item.opened_at)}</small>
      <div class="row">
        <${Action} look="primary" isBusy=${isBusy} onAct=${decide("approve")}>${t("Send it again")}<//>
        <${Action} isBusy=${isBusy} onAct=${decide("reject")}>${t("Dismiss")}<//>
      </div>
      <${Problem} error=${deciding.error.value} />
    </article>`;
}
