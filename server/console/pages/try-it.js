// Talking to the topology as a customer would.

import { failedWith, postOnce, randomId } from "../lib/api.js";
import { html } from "../lib/html.js";
import { kept } from "../lib/kept.js";
import { useGet } from "../lib/live.js";
import { threadLink } from "../lib/route.js";
import { Empty, entered } from "../parts/basics.js";
import { Composer } from "../parts/composer.js";
import { Transcript, useMessages } from "../parts/transcript.js";
import { t } from "../words/words.js";

const newConversation = () => `console-${randomId()}`;

/** It has its id before its first message is sent, so that sending that again goes to the same place. */
const conversation = kept("chat:conversation", "");
conversation.value ||= newConversation();
const context = kept("chat:context", /** @type {Record<string, string>} */ ({}));

/** @param {string} name */
function contextField(name) {
  /** @param {Event} event */
  const onInput = (event) => {
    context.value = { ...context.value, [name]: entered(event) };
  };
  return html`
    <label class="row" key=${name}>
      <span class="mono">${name}</span><input value=${context.value[name] ?? ""} onInput=${onInput} />
    </label>`;
}

export function TryIt() {
  /** @type {Live<TopologyInfo>} */
  const topology = useGet("topology");
  const names = topology.data?.context ?? [];

  /** @param {string} input */
  const send = (input) => {
    const given = names.map((name) => [name, context.value[name]?.trim()]).filter(([, value]) => value);
    return postOnce("runs", { input, context: Object.fromEntries(given), conversation: conversation.value }, "chat");
  };
  const restart = () => {
    conversation.value = newConversation();
  };
  return html`
    <div class="page">
      <header class="bar">
        <h1>${t("Try it")}</h1>
        <div class="row">
          ${names.map(contextField)}
          <button type="button" class="button" onClick=${restart}>${t("New conversation")}</button>
        </div>
      </header>
      <div class="talk trial">
        <${Chat} key=${conversation.value} id=${conversation.value} />
        <${Composer} place="chat" label=${t("Write as a customer would")} send=${send} sendsOnEnter
          obstacle=${topology.data ? "" : t("Loading…")} />
      </div>
    </div>`;
}

/** @param {{id: string}} props */
function Chat({ id }) {
  const messages = useMessages({ conversation: id });
  /** @type {Live<Page<Summary>>} */
  const runs = useGet("runs", { conversation: id });
  /** @type {Live<Page<Item>>} */
  const items = useGet("inbox", { conversation: id });
  if (failedWith(messages.error, 404)) {
    return html`
      <${Empty} picture="chat" title=${t("Write as a customer would")}
        hint=${t("These are real runs: tools are called, and writes are made.")} />`;
  }
  const statuses = runs.data?.items.map((run) => run.status) ?? [];
  const isWorking = statuses.includes("queued") || statuses.includes("running");
  const isInInbox = items.data?.items.some((item) => item.approver !== "customer");
  const toInbox = html`
    <p class="event"><a class="button" href=${threadLink({ conversation: id })}>${t("Open in the inbox")}</a></p>`;
  return html`
    <${Transcript} messages=${messages}>
      ${isWorking && html`<p class="event">${t("The agents are working…")}</p>`}
      ${isInInbox && toInbox}
    <//>`;
}
