// The topology of the tests' shop, and the model that works in it.

export const KEYS = { shop: "the-key-of-the-shop", ann: "the-key-of-ann-at-the-desk", li: "the-key-of-li-at-the-desk" };

/** `$BACKEND` stands for the address of the shop's systems and its model. */
export const BASE = `
[models.default]
provider = "openai"
base_url = "$BACKEND/model"
model = "test"

[limits]
backoff = "1ms"
retries = 1
`;

export const SERVER = `
[server]
keys = [
  { name = "shop", key = "${KEYS.shop}", role = "client" },
  { name = "ann", key = "${KEYS.ann}", role = "operator" },
  { name = "li", key = "${KEYS.li}", role = "operator" },
]
`;

export const DESK = `
[workers.desk]
description = "Looks orders up, refunds and cancels them."
instructions = "You are the desk of a shop."
tools = ["get_order", "refund_order", "cancel_order"]
memory = { scope = "customer_id" }

[tools.get_order]
description = "One of the customer's orders."
permission = "read"
parameters = { type = "object", properties = { order_id = { type = "string" } }, required = ["order_id"] }
http = { method = "POST", url = "$BACKEND/get_order" }

[tools.refund_order]
description = "Pays money back."
permission = "write"
bind = { customer_id = "context.customer_id" }
deny_when = [{ rule = "args.order_id == 'A-0'", message = "That order is in dispute." }]
approve_when = "args.amount > 100"
expires_after = "7d"
timeout = "5m"
http = { method = "POST", url = "$BACKEND/refund_order" }
parameters.type = "object"
parameters.required = ["order_id", "amount"]
parameters.properties.order_id = { type = "string", pattern = "^A-" }
parameters.properties.amount = { type = "number", minimum = 1 }
parameters.properties.note = { type = "string" }

[tools.cancel_order]
permission = "write"
confirm_when = "true"
approve_when = [{ rule = "args.order_id == 'A-900'", message = "It has left the warehouse." }]
confirm = "Shall I cancel {{ args.order_id }}?"
parameters = { type = "object", properties = { order_id = { type = "string" } }, required = ["order_id"] }
http = { method = "POST", url = "$BACKEND/cancel_order" }
`;

export const TOPOLOGY = BASE + SERVER + DESK;

/** The same shop with a help article, whose file is in `ARTICLES`. */
export const HELP = `${TOPOLOGY.replace('tools = ["', 'tools = ["search_help", "')}
[tools.search_help]
permission = "read"
knowledge = { paths = ["help"] }
`;

export const ARTICLES = {
  "help/returns.md": `---
title: Return policy
url: https://shop.example.com/returns
---
Our return policy: you may return an item within 30 days.`,
};

/** The same shop with stages: one calls a tool with no model, one hands over, and one is the desk's. */
export const PIPELINE = `${TOPOLOGY}
[[coordinator.pipeline]]
name = "latest"
worker = "desk"
call = "get_order"
args = { order_id = "'A-1'" }

[[coordinator.pipeline]]
name = "person"
after = ["latest"]
when = "request.contains('lawyer')"
hand_over = "The customer speaks of a lawyer."

[[coordinator.pipeline]]
worker = "desk"
after = ["latest", "person"]
`;

/** The model's replies to a request, one for each step. A call is a tool's name and its arguments as text. */
function script(request) {
  const [, order, amount] = /\b(A-\d+)(?: for (\d+))?/.exec(request) ?? [];
  const lookUp = ["get_order", `{"order_id": "${order}"}`];
  if (/refund/i.test(request) && amount) {
    return [lookUp, ["refund_order", `{"order_id": "${order}", "amount": ${amount}}`], `I have refunded ${order}.`];
  }
  if (/cancel/i.test(request)) return [["cancel_order", `{"order_id": "${order}"}`], `I have cancelled ${order}.`];
  if (/a person/.test(request)) return [["reach_hand_over", '{"reason": "The customer asks for a person."}']];
  if (/return policy/.test(request))
    return [["search_help", '{"query": "return policy"}'], "You may return an item within 30 days."];
  if (order) return [lookUp, `${order} has been delivered.`];
  return [`You said: ${request}`];
}

/** Answers the body of a Chat Completions request. */
export function completion({ messages }) {
  const opening = messages.findLastIndex(({ content }) => content?.startsWith("Today is"));
  const step = messages.slice(opening).filter(({ role }) => role === "assistant").length;
  // A memory, which stands before the customer's message, has such a line too.
  const [, request] = /^Customer: (.*)$/m.exec(messages[opening].content.replace(/<result.*?<\/result>/gs, "")) ?? [];
  const replies = script(request ?? messages[opening].content.trim().split("\n").at(-1));
  const reply = replies[Math.min(step, replies.length - 1)];

  const message = { role: "assistant", content: reply };
  if (Array.isArray(reply)) {
    message.content = "";
    message.tool_calls = [{ id: `call-${step}`, type: "function", function: { name: reply[0], arguments: reply[1] } }];
  }
  return { choices: [{ message, finish_reason: "stop" }], usage: { prompt_tokens: 1000, completion_tokens: 100 } };
}
