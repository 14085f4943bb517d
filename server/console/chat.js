// Talking to the topology as a customer would.

import { get, post } from "./api.js";
import { turn } from "./conversation.js";
import { fill, h, onChange, poll } from "./dom.js";
import { button, empty, form, heading } from "./parts.js";
import { t } from "./words.js";

/** @type {{conversation?: string, context: Record<string, string>}} */
const kept = JSON.parse(sessionStorage.getItem("reach-chat") ?? '{"context": {}}');
const keep = () => sessionStorage.setItem("reach-chat", JSON.stringify(kept));

/** @type {View} */
export async function chat(_, signal) {
  /** @type {Topology} */
  const { context } = await get("topology");
  const turns = h("div", { class: "turns tall", "aria-live": "polite", tabindex: 0 });
  const draw = onChange((/** @type {Run[]} */ runs) => {
    const waits = (/** @type {Run} */ run) =>
      run.pending.map((item) => h("a", { class: "button", href: `#/inbox/${item.id}` }, t("Open in the inbox")));
    fill(
      turns,
      runs.length
        ? runs.toReversed().map((run) => [turn(run), waits(run)])
        : empty("Write as a customer would", "These are real runs: tools are called, and writes are made."),
    );
    requestAnimationFrame(() => turns.scrollTo(0, turns.scrollHeight));
  });
  const refresh = async () => {
    /** @type {Conversation | undefined} */
    const talk = kept.conversation ? await get(`conversations/${kept.conversation}`).catch(() => undefined) : undefined;
    if (talk || !kept.conversation) draw(talk?.items ?? []);
    if (talk?.items.some(({ answer }) => answer === null) && !signal.aborted) soon();
  };
  let timer = 0;
  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, 400);
  };
  const facts = context.map((key) => ({ key, input: h("input", { value: kept.context[key] ?? "", class: "mono" }) }));
  const message = h("input", {
    required: true,
    autofocus: true,
    "aria-label": t("Message"),
    placeholder: t("Message"),
  });
  const send = form(message, "Send", async () => {
    const conversation =
      kept.conversation ?? `console-${Date.now().toString(36)}-${Math.random().toString(36).slice(2)}`;
    kept.context = Object.fromEntries(
      facts.filter(({ input }) => input.value).map(({ key, input }) => [key, input.value]),
    );
    await post("runs", { input: message.value, context: kept.context, conversation });
    [kept.conversation, message.value] = [conversation, ""];
    keep();
    await refresh();
  });
  send.classList.add("inline");
  const restart = button("New conversation", () => {
    kept.conversation = undefined;
    keep();
    return refresh();
  });
  draw([]);
  await refresh();
  poll(signal, refresh);
  const fields = h(
    "div",
    { class: "row" },
    facts.map(({ key, input }) => h("label", {}, h("span", {}, key), input)),
  );
  return [heading(t("Try it"), restart), h("section", { class: "panel narrow" }, fields, turns, send)];
}
