// The form in which an approver changes a draft's arguments. Bound arguments have no field, as no edit can reach them.

import { useState } from "preact/hooks";
import { focusOnArrival } from "../../lib/focus.js";
import { html } from "../../lib/html.js";
import { text } from "../../lib/json.js";
import { kept } from "../../lib/kept.js";
import { Action } from "../../parts/action.js";
import { entered, Problem } from "../../parts/basics.js";
import { causeInWords } from "../../words/causes.js";
import { t } from "../../words/words.js";
import { fieldsOf, initialText, isAbout, read, refusalOf } from "./fields.js";

/** @typedef {import("./fields.js").Field} Field */

/**
 * @param {object} props
 * @param {string} props.id
 * @param {Call} props.call
 * @param {Schema | null} props.schema
 * @param {unknown} props.error
 * @param {boolean} props.isBusy
 * @param {Child} props.cancel
 * @param {(args: Fields) => void} props.onApprove
 */
export function EditForm({ id, call, schema, error, isBusy, cancel, onApprove }) {
  const fields = fieldsOf(call, schema);
  const edits = kept(`edits:${id}`, /** @type {Record<string, string>} */ ({}));
  const [wasSubmitted, setSubmitted] = useState(false);
  /** @param {Field} field */
  const typedIn = (field) => (Object.hasOwn(edits.value, field.name) ? edits.value[field.name] : initialText(field));
  const readings = fields.map((field) => ({ field, ...read(field, typedIn(field)) }));

  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    setSubmitted(true);
    if (readings.some(({ problem }) => problem)) return;
    onApprove(Object.fromEntries(readings.map(({ field, value }) => [field.name, value])));
  };

  const refusal = refusalOf(error);
  const refused = refusal && html`${t("This change is not allowed.")} <small>${causeInWords(refusal)}</small>`;
  const blamed = fields.find((field) => isAbout(refusal, field));
  const inputs = readings.map(({ field, problem }, index) => {
    /** @param {Event} event */
    const onInput = (event) => {
      edits.value = { ...edits.value, [field.name]: entered(event) };
    };
    const shown = (wasSubmitted && problem) || (field === blamed && refused);
    return html`
      <${Input} key=${field.name} id="${id}-${index}" field=${field} typed=${typedIn(field)} problem=${shown}
        isFirst=${index === 0} onInput=${onInput} />`;
  });
  return html`
    <form class="stack" onSubmit=${submit}>
      ${inputs}
      <div class="row"><${Action} look="primary" isBusy=${isBusy}>${t("Approve with changes")}<//>${cancel}</div>
      ${refused && !blamed && html`<p class="problem" role="alert">${refused}</p>`}
      ${!refused && html`<${Problem} error=${error} />`}
    </form>`;
}

/**
 * Enter in a field would submit the form, and so pay, while the operator may only mean to end the line.
 * @param {KeyboardEvent} event
 */
function ignoreEnter(event) {
  if (event.key === "Enter" && !event.isComposing) event.preventDefault();
}

/**
 * @param {object} props
 * @param {string} props.id
 * @param {Field} props.field
 * @param {string} props.typed
 * @param {Child} props.problem
 * @param {boolean} props.isFirst
 * @param {(event: Event) => void} props.onInput
 */
function Input({ id, field, typed, problem, isFirst, onInput }) {
  const shared = {
    id,
    onInput,
    value: typed,
    ref: isFirst ? focusOnArrival : undefined,
    "aria-invalid": Boolean(problem),
    "aria-describedby": `${id}-problem`,
  };
  let input = html`<textarea rows="4" ...${shared} />`;
  if (field.kind === "choice") {
    const options = field.choices.map((choice) => html`<option value=${text(choice)}>${text(choice)}</option>`);
    input = html`<select ...${shared}>${!field.isRequired && html`<option value="">–</option>`}${options}</select>`;
  } else if (field.kind === "text" || field.kind === "number") {
    const mode = field.kind === "number" ? "decimal" : "text";
    input = html`<input inputmode=${mode} autocomplete="off" onKeyDown=${ignoreEnter} ...${shared} />`;
  }
  return html`
    <div class="field">
      <label for=${id}>${field.name}</label>${input}
      ${problem && html`<p class="problem" role="alert" id="${id}-problem">${problem}</p>`}
    </div>`;
}
