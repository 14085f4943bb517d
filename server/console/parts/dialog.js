// Windows that lie over the page until they are closed.

import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../lib/html.js";
import { t } from "../words/words.js";
import { Action } from "./action.js";

/** @param {{title: string, onClose: () => void, children: Child}} props */
export function Dialog({ title, onClose, children }) {
  const id = useId();
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it gives the focus back to what opened it.
    return () => element?.close();
  }, []);
  return html`
    <dialog ref=${dialog} aria-labelledby=${id} onClose=${onClose}>
      <h2 id=${id}>${title}</h2>
      ${children}
    </dialog>`;
}

/**
 * Asks before something is done.
 * @param {{title: string, yes: string, onYes: () => void, onClose: () => void, children: Child}} props
 */
export function Confirm({ title, yes, onYes, onClose, children }) {
  const agree = () => {
    onClose();
    onYes();
  };
  return html`
    <${Dialog} title=${title} onClose=${onClose}>
      <p class="lines">${children}</p>
      <div class="row end">
        <button type="button" class="button" onClick=${onClose}>${t("Go back")}</button>
        <${Action} look="danger" meaning=${title} onAct=${agree}>${yes}<//>
      </div>
    <//>`;
}
