// One conversation in the inbox: what was said, what there is to decide, and the facts to decide it by.

import { useRef } from "preact/hooks";
import { get, path, post, postOnce } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLive } from "../../lib/live.js";
import { link, route, threadLink } from "../../lib/route.js";
import { operator } from "../../lib/sign-in.js";
import { channelBadge, Empty, loaded } from "../../parts/basics.js";
import { Composer } from "../../parts/composer.js";
import { icon } from "../../parts/icon.js";
import { Transcript, useMessages } from "../../parts/transcript.js";
import { t } from "../../words/words.js";
import { Facts } from "./facts.js";
import { Holder } from "./holder.js";
import { ItemCard } from "./item.js";
import { avatar } from "./list.js";

/** @param {ThreadName} thread @returns {Promise<Item[]>} */
async function openItems({ conversation, run }) {
  if (conversation) {
    /** @type {Page<Item>} */
    const page = await get("inbox", { conversation, limit: "500" });
    return page.items;
  }
  /** @type {Run} */
  const outcome = await get(path`runs/${run ?? ""}`);
  return outcome.pending;
}

/**
 * The ids of the items to show. One that has been shown stays, so that it can say what became of it.
 * @param {Item[]} open
 */
function useShownItems(open) {
  const shown = useRef(/** @type {Set<string>} */ (new Set()));
  const named = route.value.query.item;
  if (named) shown.current.add(named);
  for (const item of open) shown.current.add(item.id);
  return [...shown.current];
}

/**
 * `back` and `next` are the addresses of the list and of the next conversation.
 * `listed` are the items on its line of the list.
 * @param {{thread: ThreadName, listed?: Item[], back: string, next?: string}} props
 */
export function ThreadView({ thread, listed = [], back, next }) {
  const { conversation } = thread;
  const messages = useMessages(thread);
  const items = useLive(threadLink(thread), () => openItems(thread));
  // A run outside any conversation does not list the notifications of it that failed.
  const undelivered = conversation ? [] : listed.filter((item) => item.undelivered);
  const open = [...(items.data ?? []), ...undelivered];
  const shown = useShownItems(open);
  const factsOf = open.at(-1)?.run ?? messages.data?.items[0]?.run;

  const customer = messages.data?.items.find((message) => message.from === "customer")?.author;
  const name = messages.data ? (customer ?? t("Visitor")) : t("Conversation");
  const holder = messages.data?.taken_over_by ?? null;
  const escalation = open.find((item) => item.kind === "escalation");

  const settled = html`
    <div class="settled">
      <${Empty} title=${t("Nothing to decide here")} />
      ${next && html`<a class="button" href=${next}>${t("Next conversation")}</a>`}
    </div>`;
  const drawItems = () => html`
    ${shown.map((id) => html`<${ItemCard} key=${id} id=${id} />`)}
    ${open.length === 0 && settled}`;
  const theirRuns = html` · <a href=${link("runs", { search: customer })}>${t("All their runs")}</a>`;
  const whoAnswers = html`<${Holder} conversation=${conversation} holder=${holder} needsReply=${Boolean(escalation)} />`;
  return html`
    <section class="thread" aria-label=${t("Conversation")} tabindex="-1">
      <header class="bar">
        <a class="button quiet back" href=${back} aria-label=${t("Back to the list")}>${icon("back")}</a>
        ${avatar(customer)}
        <div class="who">
          <h2 class="clip">${name}</h2>
          <small class="clip">${channelBadge(messages.data?.channel) ?? conversation ?? thread.run}${customer && theirRuns}</small>
        </div>
        ${conversation && messages.data && whoAnswers}
      </header>
      <div class="panes">
        <div class="side" tabindex="0" role="group" aria-label=${t("Decisions and facts")}>
          <div class="items">${loaded(items, drawItems)}</div>
          ${factsOf && html`<${Facts} run=${factsOf} items=${shown} />`}
        </div>
        <div class="talk">
          <${Transcript} messages=${messages} />
          ${messages.data && html`<${Reply} thread=${thread} holder=${holder} escalation=${escalation} />`}
        </div>
      </div>
    </section>`;
}

/** @param {{thread: ThreadName, holder: string | null, escalation?: Item}} props */
function Reply({ thread, holder, escalation }) {
  const { conversation } = thread;
  const place = threadLink(thread);
  let obstacle;
  if (holder && holder !== operator.value) {
    obstacle = t("{name} has this conversation. Take it over to reply.", { name: holder });
  } else if (!conversation && !escalation) {
    obstacle = t("This request is not part of a conversation, so there is nowhere to reply.");
  }
  /** @param {string} text */
  const send = (text) => {
    if (conversation) return postOnce(path`conversations/${conversation}/reply`, { text }, place);
    // An item is decided only once, so this needs no key.
    return post(path`inbox/${escalation?.id ?? ""}/resolve`, { answer: text });
  };
  return html`<${Composer} place=${place} label=${t("Reply to the customer")} send=${send} obstacle=${obstacle} />`;
}
