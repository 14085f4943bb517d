// Who answers in a conversation, and passing it on.

import { useState } from "preact/hooks";
import { path, post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useRequest } from "../../lib/request.js";
import { operator } from "../../lib/sign-in.js";
import { Action } from "../../parts/action.js";
import { Problem } from "../../parts/basics.js";
import { Confirm } from "../../parts/dialog.js";
import { t } from "../../words/words.js";

/** @param {{conversation: string, holder: string | null, needsReply: boolean}} props */
export function Holder({ conversation, holder, needsReply }) {
  // The question names a colleague. If a third has the conversation by the time of the yes, the server refuses.
  const [askedAbout, setAskedAbout] = useState("");
  const passing = useRequest(`holder:${conversation}`);
  /** @param {string} action @param {Fields} [body] */
  const pass = (action, body) => passing.send(() => post(path`conversations/${conversation}/${action}`, body));

  let state = { tone: "good", words: t("Agents answer") };
  /** @type {{words: string, act: () => unknown}} */
  let button = { words: t("Take over"), act: () => pass("take-over") };
  if (holder === operator.value) {
    state = { tone: "busy", words: t("You have this conversation") };
    button = { words: t("Hand back"), act: () => pass("hand-back") };
  } else if (holder) {
    state = { tone: "wait", words: t("{name} has this conversation", { name: holder }) };
    button = { words: t("Take over…"), act: () => setAskedAbout(holder) };
  } else if (needsReply) {
    state = { tone: "wait", words: t("Waiting for a person") };
  }

  const question = html`
    <${Confirm} title=${t("Take over from {name}?", { name: askedAbout })} yes=${t("Take over")}
      onYes=${() => pass("take-over", { from: askedAbout })} onClose=${() => setAskedAbout("")}>
      ${t("{name} may be writing to the customer now, and will no longer be able to reply.", { name: askedAbout })}
    <//>`;
  return html`
    <div class="holder row">
      <span class="state ${state.tone}" role="status">${state.words}</span>
      <${Action} reach="t" meaning=${holder ?? ""} isBusy=${passing.isUnderWay.value} onAct=${button.act}>
        ${button.words}
      <//>
      <${Problem} error=${passing.error.value} />
      ${askedAbout && question}
    </div>`;
}
