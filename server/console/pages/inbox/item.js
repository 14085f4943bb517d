// One inbox item: what it asks while it is open, and what became of it afterwards.

import { useEffect, useState } from "preact/hooks";
import { failedWith, path } from "../../lib/api.js";
import { focusOnArrival } from "../../lib/focus.js";
import { html } from "../../lib/html.js";
import { kept } from "../../lib/kept.js";
import { useGet } from "../../lib/live.js";
import { link } from "../../lib/route.js";
import { operator } from "../../lib/sign-in.js";
import { Action } from "../../parts/action.js";
import { badge, entered, loaded, Problem, time } from "../../parts/basics.js";
import { Arguments, Causes, Decided, fateInWords, Result } from "../../parts/calls.js";
import { Photos } from "../../parts/photos.js";
import { causeInWords, needsCustomersOwnYes } from "../../words/causes.js";
import { CALL_STATUSES, ITEM_KINDS, kindOf, REASONS, rulingInWords, toneOf, wordsFor } from "../../words/names.js";
import { rich, t } from "../../words/words.js";
import { decide, decision, hasResult, itemsOnScreen, markSeen } from "./decisions.js";
import { EditForm } from "./edit.js";
import { approvalsInWords, Caps } from "./limits.js";
import { isUndelivered, UndeliveredCard } from "./undelivered.js";

/** @param {{id: string}} props */
export function ItemCard({ id }) {
  /** @type {Live<ItemRecord>} */
  const live = useGet(path`inbox/${id}`);
  useEffect(() => {
    itemsOnScreen.value = [...itemsOnScreen.peek(), id];
    return () => {
      itemsOnScreen.value = itemsOnScreen.peek().filter((other) => other !== id);
    };
  }, [id]);

  const isResultShown = live.data !== undefined && hasResult(live.data);
  useEffect(() => {
    if (isResultShown) markSeen(id);
  }, [isResultShown]);

  if (isUndelivered(id) && failedWith(live.error, 404)) return null;
  return loaded(live, (record) => {
    const { item, call } = record;
    if (item.undelivered) return html`<${UndeliveredCard} item=${item} message=${item.undelivered} />`;
    // The answer to an escalation is in the transcript, which says all that there is to say.
    if (!call) return record.open && html`<${Escalation} record=${record} />`;
    return html`
      <article class="item" tabindex="-1" aria-label=${call.tool}>
        <div class="row spread">
          <h3 class="mono">${call.tool}</h3>
          ${record.open && badge(ITEM_KINDS, kindOf(item))}
        </div>
        <${Arguments} call=${call} />
        ${record.open && html`<${Photos} photos=${item.photos} />`}
        <div role="status">${!record.open && html`<${Closed} record=${record} call=${call} />`}</div>
        ${record.open && html`<${Open} record=${record} call=${call} />`}
      </article>`;
  });
}

/** @param {{record: ItemRecord}} props */
function Escalation({ record }) {
  const { item, reason } = record;
  return html`
    <article class="item" tabindex="-1" aria-label=${wordsFor(ITEM_KINDS, "escalation")}>
      <div class="row spread">
        <h3>${wordsFor(REASONS, reason ?? "handed_over")}</h3>${badge(ITEM_KINDS, "escalation")}
      </div>
      ${item.why && reason !== "taken_over" && html`<p class="notice plain lines">${causeInWords(item.why)}</p>`}
      <small class="row">
        <span>${rich("Waiting since {time}", { time: time(item.opened_at) })}</span>
        <a href=${link(`runs/${item.run}`)}>${t("View run")}</a>
      </small>
    </article>`;
}

/** @param {{record: ItemRecord, call: Call}} props */
function Closed({ record, call }) {
  const { item, ruling } = record;
  const error = decision(item.id).error.value;
  const hasExpired = item.expires_at !== null && record.status !== "cancelled";
  const withoutRuling = hasExpired ? t("Expired before anyone decided") : t("Its run was cancelled");
  // Until the run has noticed, the call of an item that has lapsed still counts as held.
  const fate = !ruling && call.status === "held" ? { ...call, status: "not_sent" } : call;
  return html`
    ${failedWith(error, 409) && html`<${Problem} error=${error} />`}
    <div class="notice ${toneOf(CALL_STATUSES, fate.status)}">
      <p class="fate">${fateInWords(fate)}</p>
      ${fate.status !== "succeeded" && html`<${Result} call=${fate} />`}
    </div>
    <div class="row spread">
      ${ruling ? html`<${Decided} ruling=${ruling} />` : html`<b>${withoutRuling}</b>`}
      <a href=${link(`runs/${item.run}`)}>${t("View run")}</a>
    </div>`;
}

/** @param {{record: ItemRecord, call: Call}} props */
function Open({ record, call }) {
  const { item } = record;
  const isDraft = item.kind === "approval";
  const approvals = approvalsInWords(item);
  const agreed = item.agreed_by
    .filter((by) => !item.approvers.includes(by))
    .map((by) => rulingInWords({ decision: "approved", by }));
  const asked = needsCustomersOwnYes(item)
    ? t("Only the customer's own yes can let it go on.")
    : t("The customer has been asked. If you approve, you answer for them.");
  return html`
    <div class="notice wait">
      <h4>${t("Why it waits")}</h4>
      ${!isDraft && html`<p>${t("It was sent, and no clear reply came. Look it up in the other system before you decide.")}</p>`}
      <${Causes} why=${item.why} />
      ${item.switch && html`<p>${t("Approving sends this one call all the same.")}</p>`}
    </div>
    <${Caps} caps=${item.caps} />
    <ul class="terms">
      ${agreed.map((words) => html`<li>${words}</li>`)}
      ${item.approver === "customer" && html`<li>${asked}</li>`}
      ${approvals && html`<li>${approvals}</li>`}
      ${item.expires_at && html`<li>${rich("Expires {time}", { time: time(item.expires_at) })}</li>`}
    </ul>
    ${isDraft ? html`<${DraftActions} record=${record} call=${call} />` : html`<${Findings} id=${item.id} />`}`;
}

/** A decision, which counts as under way until the item has been read again and shows as closed. @param {string} id */
function useDecision(id) {
  const [wasTaken, setTaken] = useState(false);
  const { isUnderWay, error } = decision(id);
  /** @param {"approve" | "reject" | "resolve"} how @param {Fields} [body] */
  const send = async (how, body) => setTaken(await decide(id, how, body));
  return { send, error, isBusy: isUnderWay.value || wasTaken };
}

/** @param {{id: string}} props */
function Findings({ id }) {
  const { send, error, isBusy } = useDecision(id);
  return html`
    <div class="row">
      <${Action} look="primary" reach="a" isBusy=${isBusy} onAct=${() => send("resolve", { as: "happened" })}>
        ${t("It happened")}
      <//>
      <${Action} isBusy=${isBusy} onAct=${() => send("resolve", { as: "not-happened" })}>
        ${t("It did not: send it again")}
      <//>
    </div>
    <${Problem} error=${error.value} />`;
}

/** @param {{record: ItemRecord, call: Call}} props */
function DraftActions({ record, call }) {
  const { id } = record.item;
  const { send, error, isBusy } = useDecision(id);
  const form = kept(`form:${id}`, "");
  /** @param {string} name */
  const show = (name) => () => {
    if (isBusy) return;
    error.value = null;
    form.value = name;
  };
  const cancel = html`<button type="button" class="button" onClick=${show("")}>${t("Go back")}</button>`;

  // While a form is open there is no Approve, so nobody approves the original with their changes on the screen.
  if (form.value === "edit") {
    return html`
      <${EditForm} id=${id} call=${call} schema=${record.parameters} error=${error.value} isBusy=${isBusy}
        cancel=${cancel} onApprove=${(/** @type {Fields} */ args) => send("approve", { args })} />`;
  }
  if (form.value === "reject") {
    return html`
      <${RejectForm} id=${id} error=${error.value} isBusy=${isBusy} cancel=${cancel}
        onReject=${(/** @type {string} */ reason) => send("reject", { reason })} />`;
  }
  const approve = html`
    <${Action} look="primary" reach="a" isBusy=${isBusy} onAct=${() => send("approve")}>${t("Approve")}<//>`;
  const hasApproved = record.item.approvers.includes(operator.value ?? "");
  const approval = html`
    ${hasApproved ? html`<b class="whole-line">${t("You have approved it. A colleague must approve it too.")}</b>` : approve}
    <button type="button" class="button" data-press="e" aria-disabled=${isBusy} onClick=${show("edit")}>
      ${t("Edit")}
    </button>`;
  return html`
    <div class="row">
      ${!needsCustomersOwnYes(record.item) && approval}
      <button type="button" class="button" data-press="x" aria-disabled=${isBusy} onClick=${show("reject")}>
        ${t("Reject")}
      </button>
    </div>
    <${Problem} error=${error.value} />`;
}

/** @param {{id: string, error: unknown, isBusy: boolean, cancel: Child, onReject: (reason: string) => void}} props */
function RejectForm({ id, error, isBusy, cancel, onReject }) {
  const reason = kept(`reason:${id}`, "");
  const [isMissing, setMissing] = useState(false);
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    const given = reason.value.trim();
    setMissing(given === "");
    if (given) onReject(given);
  };
  /** @param {Event} event */
  const onInput = (event) => {
    reason.value = entered(event);
  };
  return html`
    <form class="stack" onSubmit=${submit}>
      <label class="field">
        <span>${t("Reason, which the agent is told")}</span>
        <textarea rows="2" ref=${focusOnArrival} value=${reason.value} onInput=${onInput}
          aria-invalid=${isMissing} aria-describedby="${id}-missing" />
      </label>
      ${isMissing && html`<p class="problem" role="alert" id="${id}-missing">${t("Fill this in.")}</p>`}
      <div class="row"><${Action} look="danger" isBusy=${isBusy}>${t("Reject the draft")}<//>${cancel}</div>
      <${Problem} error=${error} />
    </form>`;
}
