// Reviewing the lessons that workers have learnt.

import { path, post } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useList } from "../lib/live.js";
import { useRequest } from "../lib/request.js";
import { link, route } from "../lib/route.js";
import { Action } from "../parts/action.js";
import { badge, Empty, loaded, Problem, ShowMore } from "../parts/basics.js";
import { Page, StatusFilter } from "../parts/page.js";
import { CARD_STATUSES } from "../words/names.js";
import { t } from "../words/words.js";
import { CardForm, editsOf } from "./card-form.js";

/** @param {{card: Card}} props */
function CardView({ card }) {
  const reviewing = useRequest(`card:${card.id}`);
  const edits = editsOf(card);
  if (edits.value) {
    return html`<article class="panel" tabindex="-1" aria-label=${card.title}><${CardForm} card=${card} /></article>`;
  }
  const edit = () => {
    edits.value = {};
  };
  // Each action has a button of its own, so one that takes another's place must be seen afresh.
  /** @param {string} action @param {string} words */
  const button = (action, words, look = "") => html`
    <${Action} key=${action} look=${look} isBusy=${reviewing.isUnderWay.value}
      onAct=${() => reviewing.send(() => post(path`cards/${card.id}/${action}`))}>${words}<//>`;
  const isTrusted = card.status === "verified" && !card.needs_review;
  const warning = html`
    <p class="notice wait">
      ${t("It may hold a customer's data or an outsider's words. Verifying it shows it in every customer's runs.")}
    </p>`;
  const conflicts = html`
    <p class="notice bad">${t("It conflicts with {cards}.", { cards: `#${card.conflicts.join(", #")}` })}</p>`;
  return html`
    <article class="panel" tabindex="-1" aria-label=${card.title}>
      <div class="row spread"><h2>${card.title}</h2>${badge(CARD_STATUSES, card.status)}</div>
      <dl class="lesson">
        <dt>${t("Scene")}</dt><dd>${card.scene}</dd>
        <dt>${t("Rule")}</dt><dd>${card.rule}</dd>
        <dt>${t("Not when")}</dt><dd>${card.counterexample}</dd>
      </dl>
      ${card.needs_review && warning}
      ${card.conflicts.length > 0 && conflicts}
      <small class="row">
        <span>#${card.id}</span><span>${card.shared ? t("All workers") : card.worker}</span>
        <span>${t("Shown: {shown}, applied: {applied}", { shown: card.use_count, applied: card.applied_count })}</span>
        ${card.source_run && html`<a href=${link(`runs/${card.source_run}`)}>${t("View run")}</a>`}
      </small>
      <div class="row">
        ${!isTrusted && button("verify", t("Verify"), "primary")}
        ${isTrusted && !card.shared && button("share", t("Share with all workers"))}
        <button type="button" class="button" onClick=${edit}>${t("Edit")}</button>
        ${card.status !== "retired" && button("retire", t("Retire"), "push")}
      </div>
      <${Problem} error=${reviewing.error.value} />
    </article>`;
}

export function Cards() {
  /** @type {ReturnType<typeof useList<Card>>} */
  const list = useList("cards", { status: route.value.query.status });
  /** @param {Page<Card>} page */
  const draw = ({ items }) => {
    if (items.length === 0) {
      return html`
        <${Empty} picture="cards" title=${t("No cards")}
          hint=${t("Workers that reflect leave their lessons here, for you to review.")} />`;
    }
    return html`
      <div class="tiled">${items.map((card) => html`<${CardView} key=${card.id} card=${card} />`)}</div>
      <${ShowMore} list=${list} />`;
  };
  return html`
    <${Page} title=${t("Cards")} tools=${html`<${StatusFilter} names=${CARD_STATUSES} />`}>${loaded(list, draw)}<//>`;
}
