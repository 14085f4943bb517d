// What waits for a person.

import { get, parse, post } from "./api.js";
import { conversation, turn } from "./conversation.js";
import { fill, h, onChange, poll, toast } from "./dom.js";
import {
  badge,
  button,
  callLine,
  chips,
  empty,
  fieldList,
  form,
  heading,
  labelled,
  moment,
  panel,
  text,
} from "./parts.js";
import { t } from "./words.js";

/** Goes on to the next item. */
function reopen() {
  history.replaceState(null, "", "#/inbox");
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** @param {Item} item @param {string} how @param {Fields} body */
async function decide(item, how, body = {}) {
  /** @type {Outcome} */
  const outcome = await post(`inbox/${item.id}/${how}`, body);
  toast(`${t("Decided. The run's status:")} ${t(outcome.status)}`);
  reopen();
}

/** An input for each argument. A text stays a text, and anything else is edited as JSON. @param {Item} item */
function editor(item) {
  const inputs = Object.entries(item.args ?? {}).map(([name, value]) => {
    const input = h("textarea", { rows: text(value).length > 60 ? 4 : 1, class: "mono" }, text(value));
    const read = () => {
      try {
        return [name, typeof value === "string" ? input.value : parse(input.value)];
      } catch {
        throw new Error(`${name}: ${t("this is not a valid value")}`);
      }
    };
    return { field: h("label", {}, h("span", {}, name), input), read };
  });
  const fields = [
    inputs.map(({ field }) => field),
    h("p", { class: "dim" }, t("Values that the system binds cannot be changed.")),
  ];
  return form(fields, "Approve with changes", () =>
    decide(item, "approve", { args: Object.fromEntries(inputs.map(({ read }) => read())) }),
  );
}

/** @param {Item} item */
function actions(item) {
  const words = h("textarea", { rows: 3, required: true });
  if (item.kind === "escalation") {
    return form(labelled("Answer for the customer", words), "Send answer", () =>
      decide(item, "resolve", { answer: words.value }),
    );
  }
  if (item.kind === "unknown_outcome") {
    const happened = button("It happened", () => decide(item, "resolve", { as: "happened" }), "primary");
    const again = button("It did not: send it again", () => decide(item, "resolve", { as: "not-happened" }));
    return [
      h("p", {}, t("This call was sent, and its reply was lost. Look it up in the other system first.")),
      h("div", { class: "row" }, happened, again),
    ];
  }
  const more = h("div");
  const approve = button("Approve", () => decide(item, "approve"), "primary");
  /** @param {HTMLElement} content */
  const open = (content) => {
    // With changes on the screen, nobody should approve the original by mistake.
    approve.hidden = true;
    fill(
      more,
      content,
      button("Back", () => [fill(more), approve.removeAttribute("hidden")], "more"),
    );
    content.querySelector("textarea")?.focus();
  };
  const rejection = form(
    labelled("Reason, which the agent is told", words),
    "Reject the call",
    () => decide(item, "reject", { reason: words.value }),
    "danger",
  );
  return [
    h(
      "div",
      { class: "row" },
      approve,
      button("Edit", () => open(editor(item))),
      button("Reject", () => open(rejection)),
    ),
    more,
  ];
}

/** @param {Item} item @param {AbortSignal} signal */
async function detail(item, signal) {
  const talk = item.conversation
    ? await conversation(item.conversation, signal)
    : h("div", { class: "turns" }, turn(await get(`runs/${item.run}`)));
  const call = item.kind !== "escalation" && item.tool;
  const decision = h(
    "section",
    { class: "panel" },
    h(
      "div",
      { class: "row spread" },
      h("h2", { class: call ? "mono title" : "title" }, call || item.worker),
      badge(item.kind),
    ),
    h("p", { class: "row dim" }, moment(item.opened_at), h("span", {}, item.worker), chips(item.context)),
    call && fieldList(item.args ?? {}),
    h(
      "div",
      { class: "notice wait" },
      h("b", {}, t("Why it waits")),
      h(
        "p",
        {},
        item.why.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part)),
      ),
    ),
    item.approver === "customer" && h("p", { class: "dim" }, t("The customer has been asked to confirm this.")),
    item.expires_at && h("p", { class: "dim" }, `${t("Expires")} `, moment(item.expires_at)),
    actions(item),
    item.tried.length > 0 && [h("h3", {}, t("What was tried")), item.tried.map(callLine)],
  );
  return [decision, panel("Conversation", talk)];
}

/** @param {string} id @returns {Promise<Item | undefined>} */
async function find(id) {
  /** @type {Run} */
  const run = await get(`runs/${id.replace(/-\d+$/, "")}`);
  return run.pending.find((item) => item.id === id);
}

/** @type {View} */
export async function inbox(id, signal) {
  let pages = 1;
  const load = async () => {
    /** @type {Page<Item>} */
    let all = await get("inbox");
    for (let page = 1; page < pages && all.next; page++) {
      /** @type {Page<Item>} */
      const more = await get("inbox", { cursor: all.next });
      all = { items: [...all.items, ...more.items], next: more.next };
    }
    return all;
  };
  const first = await load();
  const item = id ? await find(id) : first.items[0];
  if (id && !item) {
    // Another item in its place could be approved by mistake.
    return [
      heading(t("Inbox"), button("Show what waits", reopen)),
      empty("This item has been decided", "Nothing more is needed from you."),
    ];
  }
  if (!item) {
    poll(signal, async () => (await load()).items.length > 0 && reopen());
    return [
      heading(t("Inbox")),
      empty("Nothing waits for you", "Approvals, doubtful writes and escalations appear here."),
    ];
  }
  const list = h("div", { class: "items" });
  /** @param {Item} other */
  const line = (other) =>
    h(
      "a",
      { href: `#/inbox/${other.id}`, "aria-current": other.id === item.id && "true" },
      h("span", { class: "row spread" }, badge(other.kind), h("small", {}, moment(other.opened_at))),
      h("span", { class: "clip" }, other.input),
    );
  const more = async () => {
    pages++;
    draw(await load());
  };
  /** @type {(page: Page<Item>) => void} */
  const draw = onChange(({ items, next }) => fill(list, items.map(line), next && button("Show more", more, "more")));
  draw(first);
  poll(signal, async () => draw(await load()));
  return [heading(t("Inbox")), h("div", { class: "inbox" }, list, await detail(item, signal))];
}
