// Reviewing the lessons that workers have learnt.

import { post } from "./api.js";
import { h, toast } from "./dom.js";
import { badge, button, choice, empty, heading, paged } from "./parts.js";
import { t } from "./words.js";

/** @param {Card} card @returns {HTMLElement} */
function cardView(card) {
  /** @param {string} action */
  const act = (action) => async () => view.replaceWith(cardView(await post(`cards/${card.id}/${action}`)));
  const isTrusted = card.status === "verified" && !card.needs_review;
  const facts = [`#${card.id}`, card.shared ? t("All workers") : card.worker, `${t("Uses")} ${card.use_count}`].join(
    " · ",
  );
  /** @type {HTMLElement} */
  const view = h(
    "article",
    { class: "panel" },
    h("div", { class: "row spread" }, h("h2", { class: "title" }, card.title), badge(card.status)),
    h(
      "dl",
      { class: "lesson" },
      [
        ["Scene", card.scene],
        ["Rule", card.rule],
        ["Not when", card.counterexample],
      ].map(([name, said]) => [h("dt", {}, t(name)), h("dd", {}, said)]),
    ),
    card.needs_review &&
      h(
        "p",
        { class: "notice wait" },
        t("It may hold a customer's data or an outsider's words. Verifying it shows it in every customer's runs."),
      ),
    card.conflicts.length > 0 &&
      h("p", { class: "notice bad" }, `${t("It conflicts with")} #${card.conflicts.join(", #")}`),
    h(
      "p",
      { class: "row dim" },
      facts,
      card.source_run && h("a", { href: `#/runs/${encodeURIComponent(card.source_run)}` }, t("View run")),
    ),
    h(
      "div",
      { class: "row" },
      !isTrusted && button("Verify", act("verify"), "primary"),
      isTrusted && !card.shared && button("Share with all workers", act("share")),
      card.status !== "retired" && button("Retire", act("retire")),
    ),
  );
  return view;
}

/** @type {View} */
export async function cards() {
  const list = h("div");
  const status = choice(
    "Status",
    [
      ["", "Any status"],
      ["candidate", "candidate"],
      ["verified", "verified"],
      ["retired", "retired"],
    ],
    () => load().catch(toast),
  );
  const none = empty("No cards", "Workers that reflect leave their lessons here, for you to review.");
  /** @returns {Promise<void>} */
  const load = () =>
    paged(list, "cards", { status: status.value }, (/** @type {Card[]} */ items) =>
      items.length ? h("div", { class: "charts" }, items.map(cardView)) : none,
    );
  await load();
  return [heading(t("Cards"), status), list];
}
