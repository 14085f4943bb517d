// The form in which a person rewrites a card.

import { useState } from "preact/hooks";
import { path, post } from "../lib/api.js";
import { focusOnArrival } from "../lib/focus.js";
import { html } from "../lib/html.js";
import { kept } from "../lib/kept.js";
import { useRequest } from "../lib/request.js";
import { Action } from "../parts/action.js";
import { entered, Problem } from "../parts/basics.js";
import { t } from "../words/words.js";

/** @typedef {"title" | "scene" | "rule" | "counterexample"} Part */

/** @type {[Part, import("../words/words.js").Sentence][]} */
const PARTS = [
  ["title", "Title"],
  ["scene", "Scene"],
  ["rule", "Rule"],
  ["counterexample", "Not when"],
];

/** What has been typed over a card's parts. It is null while the card is not being edited. @param {Card} card */
export function editsOf(card) {
  return kept(`card-edits:${card.id}`, /** @type {Partial<Record<Part, string>> | null} */ (null));
}

/** @param {{card: Card}} props */
export function CardForm({ card }) {
  const edits = editsOf(card);
  const saving = useRequest(`card-edit:${card.id}`);
  const [wasSubmitted, setSubmitted] = useState(false);
  const close = () => {
    edits.value = null;
  };

  /** Only what was changed is sent, so a colleague's change to another part stays. @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    setSubmitted(true);
    const typed = PARTS.map(([part]) => ({ part, text: (edits.value?.[part] ?? card[part]).trim() }));
    const changed = typed.filter(({ part, text }) => text !== card[part]);
    if (changed.some(({ text }) => text === "")) return;
    const body = Object.fromEntries(changed.map(({ part, text }) => [part, text]));
    if (changed.length === 0 || (await saving.send(() => post(path`cards/${card.id}/edit`, body)))) close();
  };

  const fields = PARTS.map(([part, label], index) => {
    const id = `card-${card.id}-${part}`;
    const isMissing = wasSubmitted && edits.value?.[part]?.trim() === "";
    /** @param {Event} event */
    const onInput = (event) => {
      edits.value = { ...edits.value, [part]: entered(event) };
    };
    return html`
      <div class="field">
        <label for=${id}>${t(label)}</label>
        <textarea id=${id} rows="2" ref=${index === 0 ? focusOnArrival : undefined} onInput=${onInput}
          value=${edits.value?.[part] ?? card[part]} aria-invalid=${isMissing} aria-describedby="${id}-missing" />
        ${isMissing && html`<p class="problem" role="alert" id="${id}-missing">${t("Fill this in.")}</p>`}
      </div>`;
  });
  return html`
    <form class="stack" onSubmit=${submit}>
      ${fields}
      <div class="row">
        <${Action} look="primary" isBusy=${saving.isUnderWay.value}>${t("Save")}<//>
        <button type="button" class="button" onClick=${close}>${t("Go back")}</button>
      </div>
      <${Problem} error=${saving.error.value} />
    </form>`;
}
