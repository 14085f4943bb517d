// The stand-in for the reader's model. It knows the pages' requests by their words.
//
// It calls only the tools that it is offered, and takes its facts from their results. So a page whose topology is wrong
// gets another answer than the one that it shows.

import { round } from "./rounds.mjs";

const ORDER = /A-\d{4}/;
const EMAIL = /\[email-\w+\]/;

/** The reply to a Chat Completions request. */
export function completion({ messages, tools = [] }) {
  const reply = replyTo(messages, tools);
  const message = { role: "assistant", content: reply };
  if (Array.isArray(reply)) {
    message.content = "";
    message.tool_calls = reply.map(([name, args], index) => ({
      id: `call-${messages.length}-${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
  }
  return { choices: [{ message, finish_reason: "stop" }], usage: { prompt_tokens: 1000, completion_tokens: 100 } };
}

function replyTo(messages, tools) {
  const instructions = messages[0].content;
  if (instructions.includes("You work in rounds")) return JSON.stringify(round(messages.at(-1).content));
  if (instructions.startsWith("You play a customer")) return playCustomer(instructions, messages);
  return step(taskOf(messages, tools));
}

/** A simulated customer, who asks for a refund and confirms it. */
function playCustomer(description, messages) {
  if (!messages.some(({ role }) => role === "assistant")) return `Please refund ${ORDER.exec(description)[0]}.`;
  return messages.at(-1).content.startsWith("Please confirm") ? "yes" : "###STOP###";
}

/** What a prompt says of the task at hand. */
function taskOf(messages, tools) {
  const opening = Math.max(
    messages.findLastIndex(({ content }) => content?.startsWith("Today is")),
    0,
  );
  const text = messages[opening].content;
  const [, request = ""] = /^Task: (.*)$/m.exec(text) ?? /^Customer: (.*)$/m.exec(text) ?? [];
  const names = new Map(messages.flatMap((one) => one.tool_calls ?? []).map((call) => [call.id, call.function.name]));
  const results = {};
  for (const { role, tool_call_id: id, content } of messages.slice(opening)) {
    if (role === "tool") results[names.get(id)] = resultOf(content);
  }
  const said = messages.filter(({ role }) => role === "user").map(({ content }) => content);
  return { request, results, said, has: (name) => tools.some((tool) => tool.function.name === name) };
}

function resultOf(content) {
  if (content.startsWith("Not run. ")) return { refusal: content.slice("Not run. ".length) };
  const [, attributes, text] = /<result(.*?)>(.*)<\/result>/s.exec(content) ?? [];
  if (text === undefined || attributes.includes('status="error"')) return { failed: true };
  return { text, value: /^[[{]/.test(text) ? JSON.parse(text) : text };
}

const call = (name, args = {}) => [[name, args]];

/** A text, or a list of calls. */
function step(task) {
  const { request, has } = task;
  if (has("ping")) return call("ping");
  if (has("desk")) return coordinate(task);
  if (has("ask_warehouse")) return countSignups(task);
  if (/a person/.test(request)) return call("reach_hand_over", { reason: "They asked for a person." });
  if (/points/.test(request)) return tellPoints(task);
  if (/refund|退款/i.test(request)) return refund(task);
  if (/return|退货/.test(request)) return quoteArticle(task);
  if (EMAIL.test(request)) return verify(task);
  if (ORDER.test(request)) return track(task, ORDER.exec(request)[0]);
  return "Hello.";
}

function track({ results: { get_order: order }, has }, id) {
  if (!order) return call("get_order", { order_id: id });
  if (order.refusal && has("verify")) return call("reach_ask", { question: "Which email address did you order with?" });
  return order.value ? `Your ${order.value.item} has been ${order.value.status}.` : "I cannot find that order.";
}

function refund({ request, results: { get_order: order, refund_order: refunded } }) {
  const [id] = ORDER.exec(request);
  if (!order) return call("get_order", { order_id: id });
  if (!order.value) return "I cannot find that order.";
  const [, part] = /refund (\d+) of/.exec(request) ?? [];
  if (!refunded) return call("refund_order", { order_id: id, amount: Number(part ?? order.value.total) });
  if (refunded.refusal) return call("reach_decline", { reason: refunded.refusal });
  if (refunded.failed) return "The refund did not go through.";
  return /退款/.test(request) ? "退款已经办好了。" : `Your ${order.value.item} has been refunded.`;
}

function quoteArticle({ request, results: { search_help: found } }) {
  if (!found) return call("search_help", { query: request });
  return found.value?.[0]?.text.split("\n").at(-1) ?? "I do not know.";
}

function tellPoints({ results: { my_points: rows } }) {
  return rows ? `You have ${rows.value?.[0]?.balance} points.` : call("my_points");
}

function verify(task) {
  const [id] = ORDER.exec(task.said.join());
  const { verify: verified } = task.results;
  if (!verified) return call("verify", { order_id: id, email: EMAIL.exec(task.request)[0] });
  return verified.value ? track(task, id) : "That does not match the order.";
}

function coordinate({ request, results: { desk, help } }) {
  if (desk && help) return `${desk.text} ${help.text}`;
  return request.split(/(?<=\?) /).map((task) => [ORDER.test(task) ? "desk" : "help", { task }]);
}

function countSignups({ results: { ask_warehouse: rows } }) {
  const query = "SELECT sum(people) AS total FROM signups WHERE channel = 'search' AND day < '2026-11-23'";
  if (!rows) return call("ask_warehouse", { query });
  return `${rows.value?.[0].total} people signed up through search last week.`;
}
