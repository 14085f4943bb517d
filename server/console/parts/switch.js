// The switch that holds every write, or one tool's: the button that turns it on, and the banner while it is.

import { useState } from "preact/hooks";
import { post } from "../lib/api.js";
import { focusOnArrival } from "../lib/focus.js";
import { html } from "../lib/html.js";
import { useGet } from "../lib/live.js";
import { useRequest } from "../lib/request.js";
import { rich, t } from "../words/words.js";
import { Action } from "./action.js";
import { entered, Problem, time } from "./basics.js";
import { Dialog } from "./dialog.js";
import { icon } from "./icon.js";

/** The switches that are on, kept current. */
export function useSwitches() {
  /** @type {Live<Page<Switch>>} */
  const live = useGet("switches");
  return live.data?.items ?? [];
}

/** What a switch holds, who turned it on, and why. @param {Switch} on */
function switchInWords({ tool, by, reason, since }) {
  const values = { tool: html`<code>${tool}</code>`, by, time: time(since) };
  const words = tool
    ? rich("{by} has held every call of {tool} since {time}.", values)
    : rich("{by} has held every write since {time}.", values);
  return html`${words} ${reason && html`<q>${reason}</q>`}`;
}

/** It stands above every page, so that nobody forgets a switch. */
export function SwitchBanners() {
  return useSwitches().map((on) => html`<${Banner} key=${on.tool ?? ""} on=${on} />`);
}

/** @param {{on: Switch}} props */
function Banner({ on }) {
  const releasing = useRequest(`release:${on.tool ?? ""}`);
  const release = () => releasing.send(() => post("switches/release", { tool: on.tool ?? undefined }));
  return html`
    <div class="switch row wait" role="status">
      ${icon("pause")}
      <p>${switchInWords(on)} <small>${t("Releasing sends nothing: what was held stays in the inbox.")}</small></p>
      <${Action} isBusy=${releasing.isUnderWay.value} onAct=${release}>${t("Release")}<//>
      <${Problem} error=${releasing.error.value} />
    </div>`;
}

/** Without a `tool` it holds every write. @param {{tool?: string, switches: Switch[]}} props */
export function HoldButton({ tool, switches }) {
  const [isAsking, setAsking] = useState(false);
  const [reason, setReason] = useState("");
  const holding = useRequest(`hold:${tool ?? ""}`);
  if (switches.some((on) => on.tool === (tool ?? null))) return html`<span class="badge wait">${t("Held")}</span>`;

  const close = () => setAsking(false);
  /** @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    if (!(await holding.send(() => post("switches/hold", { tool, reason: reason.trim() || undefined })))) return;
    setReason("");
    close();
  };
  const question = html`
    <${Dialog} title=${tool ? t("Hold every call of {tool}?", { tool }) : t("Hold every write?")} onClose=${close}>
      <form class="stack" onSubmit=${submit}>
        <p>${t("From now on each waits in the inbox for a person, on every node, until you release the switch.")}</p>
        <label class="field">
          <span>${t("Reason, which your colleagues see")}</span>
          <input ref=${focusOnArrival} value=${reason} onInput=${(/** @type {Event} */ event) => setReason(entered(event))} />
        </label>
        <div class="row end">
          <button type="button" class="button" onClick=${close}>${t("Go back")}</button>
          <${Action} look="danger" isBusy=${holding.isUnderWay.value}>${t("Hold")}<//>
        </div>
        <${Problem} error=${holding.error.value} />
      </form>
    <//>`;
  return html`
    <button type="button" class="button" onClick=${() => setAsking(true)}>
      ${icon("pause")}${tool ? t("Hold…") : t("Hold all writes…")}
    </button>
    ${isAsking && question}`;
}
