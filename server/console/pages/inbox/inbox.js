// The inbox: the open conversations on the left, and the chosen one beside them.
//
// Only the operator chooses. After a decision the conversation stays and shows what came of it, so the next
// customer's draft is never put where a click is on its way.

import { useEffect } from "preact/hooks";
import { path } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useGet, useList } from "../../lib/live.js";
import { link, replace, route, threadLink } from "../../lib/route.js";
import { Empty, loaded } from "../../parts/basics.js";
import { Page } from "../../parts/page.js";
import { t } from "../../words/words.js";
import { ThreadList, useSteps } from "./list.js";
import { ThreadView } from "./thread.js";

export function Inbox() {
  const { id } = route.value;
  return id ? html`<${FindItem} id=${id} />` : html`<${Desk} />`;
}

/** `#/inbox/ITEM` leads to that item's conversation. @param {{id: string}} props */
function FindItem({ id }) {
  /** @type {Live<ItemRecord>} */
  const record = useGet(path`inbox/${id}`);
  const item = record.data?.item;
  useEffect(() => {
    if (item) replace(threadLink(item, { item: id }));
  }, [item]);
  return html`<${Page} title=${t("Inbox")}>${loaded(record, () => null)}<//>`;
}

function Desk() {
  const { view, conversation, run } = route.value.query;
  const chosen = conversation || run ? { conversation, run } : null;
  /** @type {ReturnType<typeof useList<Thread>>} */
  const list = useList("threads", { view });
  const steps = useSteps(list.data?.items ?? [], chosen, view);

  const back = link("inbox", { view });
  const line = chosen && list.data?.items.find((one) => threadLink(one) === threadLink(chosen));
  const thread =
    chosen &&
    html`<${ThreadView} key=${threadLink(chosen)} thread=${chosen} listed=${line?.items} back=${back} next=${steps.next} />`;
  const nothingChosen = html`
    <div class="unchosen">
      <${Empty} picture="chat" title=${t("Choose a conversation")}
        hint=${t("J opens the next one, and ? lists the other keys.")} />
    </div>`;
  // The list has the visible title, but a narrow screen hides the list while a conversation is open.
  return html`
    <h1 class="unseen">${t("Inbox")}</h1>
    <div class="inbox ${chosen ? "has-thread" : ""}">
      <${ThreadList} list=${list} chosen=${chosen} view=${view} steps=${steps} />
      ${chosen ? thread : nothingChosen}
    </div>`;
}
