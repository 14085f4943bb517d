// The list of the keyboard's shortcuts.

import { useState } from "preact/hooks";
import { html } from "../lib/html.js";
import { areShortcutsOn } from "../lib/shortcuts.js";
import { IconButton } from "../parts/basics.js";
import { Dialog } from "../parts/dialog.js";
import { t } from "../words/words.js";

/** @type {[string, import("../words/words.js").Sentence][]} */
const SHORTCUTS = [
  ["J", "Next conversation"],
  ["K", "Previous conversation"],
  ["A", "Go to Approve; Enter then approves"],
  ["E", "Edit the draft"],
  ["X", "Reject the draft"],
  ["T", "Go to Take over or Hand back"],
  ["R", "Write a reply"],
  ["/", "Search"],
  ["Esc", "Leave a field"],
];

export function ShortcutsButton() {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  const toggle = () => {
    areShortcutsOn.value = !areShortcutsOn.value;
  };
  const list = html`
    <${Dialog} title=${t("Keyboard shortcuts")} onClose=${close}>
      <dl class="fields">
        ${SHORTCUTS.map(([key, words]) => html`<div><dt><kbd>${key}</kbd></dt><dd>${t(words)}</dd></div>`)}
      </dl>
      <div class="row spread">
        <label class="row">
          <input type="checkbox" checked=${areShortcutsOn.value} onChange=${toggle} />${t("Use these keys")}
        </label>
        <button type="button" class="button" onClick=${close}>${t("Close")}</button>
      </div>
    <//>`;
  return html`
    <span class="for-keyboards">
      <${IconButton} label=${t("Keyboard shortcuts")} picture="keyboard" press="?" onClick=${() => setOpen(true)} />
    </span>
    ${isOpen && list}`;
}
