// What a draft must get past beside its rules: the caps on its tool, and the number of people who must approve it.

import { duration } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { text } from "../../lib/json.js";
import { t } from "../../words/words.js";

/** @param {CapUse} cap */
function capLine({ name, used, adds, most, within_seconds: seconds, over }) {
  const whole = Math.max(Number(text(used)) + Number(text(adds)), Number(text(most))) || 1;
  /** @param {unknown} sum */
  const share = (sum) => `${(Number(text(sum)) / whole) * 100}%`;
  // Sums are shown digit for digit.
  const values = { used: text(used), adds: text(adds), most: text(most), time: duration(seconds * 1000) };
  return html`
    <li class=${over ? "bad" : "busy"}>
      <div class="row spread"><code>${name}</code>${over && html`<span class="badge">${t("Over the cap")}</span>`}</div>
      <span class="track">
        <i class="plain" style=${{ width: share(used) }} /><i style=${{ left: share(used), width: share(adds) }} />
        <b style=${{ left: share(most) }} />
      </span>
      <small>${t("{used} of {most} used in {time}. This call adds {adds}.", values)}</small>
    </li>`;
}

/** @param {{caps: CapUse[]}} props */
export function Caps({ caps }) {
  return caps.length > 0 && html`<ul class="caps stack" aria-label=${t("Caps")}>${caps.map(capLine)}</ul>`;
}

/** How many operators must approve a draft in all, with those who have. @param {Item} item */
function approvalsNeeded({ approvers, approver, then }) {
  return approvers.length + [approver, ...then].filter((who) => who === "operator").length;
}

/** Who has approved a draft so far, or who comes after the customer. @param {Item} item */
export function approvalsInWords(item) {
  const needed = approvalsNeeded(item);
  const { approvers } = item;
  if (approvers.length > 0) {
    return t("{count} of {needed} approvals: {names}", {
      count: approvers.length,
      needed,
      names: approvers.join(", "),
    });
  }
  const isCustomerFirst = item.approver === "customer" && needed > 0;
  return isCustomerFirst && t("After the customer's yes, an operator must approve it too.");
}
