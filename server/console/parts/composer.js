// The box in which a message is written. What is typed stays until the server has said that it has it.

import { useId } from "preact/hooks";
import { html } from "../lib/html.js";
import { kept } from "../lib/kept.js";
import { request } from "../lib/request.js";
import { t } from "../words/words.js";
import { entered, Problem } from "./basics.js";

/** What has been typed for a place, and the request that sends it. @param {string} place */
export function messageTo(place) {
  return { draft: kept(`draft:${place}`, ""), sending: request(`send:${place}`) };
}

/**
 * `place` names where the message goes, and each place has a draft of its own. While there is an `obstacle`, that is
 * shown and nothing can be sent.
 * @param {object} props
 * @param {string} props.place
 * @param {string} props.label
 * @param {(text: string) => Promise<unknown>} props.send
 * @param {string} [props.obstacle]
 * @param {boolean} [props.sendsOnEnter]
 */
export function Composer({ place, label, send, obstacle, sendsOnEnter = false }) {
  const problemId = useId();
  const { draft, sending } = messageTo(place);
  const canSend = !obstacle && draft.value.trim() !== "" && !sending.isUnderWay.value;

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (!canSend) return;
    const typed = draft.value;
    const wasSent = await sending.send(() => send(typed.trim()));
    // Whatever was typed in the meantime is the start of the next message.
    if (wasSent && draft.value.startsWith(typed)) draft.value = draft.value.slice(typed.length).trimStart();
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    // An input method, as for Chinese, uses Enter to choose a word.
    if (event.key !== "Enter" || event.isComposing || event.shiftKey) return;
    if (sendsOnEnter || event.ctrlKey || event.metaKey) submit(event);
  }

  /** @param {Event} event */
  function onInput(event) {
    draft.value = entered(event);
  }

  const hint = sendsOnEnter ? t("Enter sends") : t("Ctrl+Enter or ⌘+Enter sends");
  return html`
    <form class="composer" onSubmit=${submit}>
      <textarea rows="2" data-reach="r" aria-label=${label} placeholder=${label} aria-describedby=${problemId}
        value=${draft.value} onInput=${onInput} onKeyDown=${onKeyDown} />
      <${Problem} id=${problemId} error=${sending.error.value} />
      <div class="row spread">
        ${obstacle ? html`<small>${obstacle}</small>` : html`<small class="for-keyboards">${hint}</small>`}
        <button class="button primary push ${canSend ? "" : "idle"}" aria-disabled=${!canSend}
          aria-busy=${sending.isUnderWay.value}>
          ${t("Send")}
        </button>
      </div>
    </form>`;
}
