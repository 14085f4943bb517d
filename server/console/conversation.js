// A conversation as its customer sees it, and a person's part in it.

import { get, post } from "./api.js";
import { fill, h, onChange, poll } from "./dom.js";
import { badge, button, form, labelled, moment } from "./parts.js";
import { t } from "./words.js";

/** @param {Run} run */
export function turn(run) {
  const { input, at } = run.request;
  const byPerson = run.reason === "resolved";
  const detail = h(
    "small",
    {},
    byPerson ? h("span", {}, t("A person")) : badge(run.status),
    h("a", { href: `#/runs/${run.run}` }, t("View run")),
  );
  return [
    input && h("div", { class: "bubble customer" }, h("p", {}, input), h("small", {}, moment(at))),
    run.answer !== "" &&
      h("div", { class: byPerson ? "bubble person" : "bubble" }, h("p", {}, run.answer ?? "…"), detail),
  ];
}

/** @param {string} id @param {AbortSignal} signal */
export async function conversation(id, signal) {
  const path = `conversations/${encodeURIComponent(id)}`;
  const [turns, holder] = [h("div", { class: "turns", tabindex: 0 }), h("div", { class: "row spread" })];
  const text = h("textarea", { rows: 2, required: true });
  /** @param {string} action @param {Fields} [body] */
  const act = (action, body) => post(`${path}/${action}`, body).then(refresh);
  const reply = form(labelled("Reply to the customer", text), "Send", async () => {
    await act("reply", { text: text.value });
    text.value = "";
  });
  const draw = onChange((/** @type {Conversation} */ { items, taken_over_by: person }) => {
    fill(turns, items.toReversed().map(turn));
    const said = person ? `${t("No model answers. Taken over by")} ${person}` : t("The agents are answering.");
    fill(
      holder,
      h("span", { class: "dim" }, said),
      person ? button("Hand back", () => act("hand-back")) : button("Take over", () => act("take-over")),
    );
    reply.hidden = !person;
    requestAnimationFrame(() => turns.scrollTo(0, turns.scrollHeight));
  });
  /** @returns {Promise<void>} */
  const refresh = async () => draw(await get(path, { limit: "20" }));
  await refresh();
  poll(signal, refresh);
  return [turns, holder, reply];
}
