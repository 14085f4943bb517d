// Caps, two approvers and the switch, and the pages that show what goes wrong.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { button, counts, goTo, group, openConsole, shows, threadOf } from "./support/browser.mjs";
import { faultsAtBothWidths, faultsOf } from "./support/faults.mjs";
import { openShop } from "./support/shop.mjs";
import { TOPOLOGY } from "./support/topology.mjs";

const CAPPED = TOPOLOGY.replace(
  'expires_after = "7d"',
  `approvals = "args.amount > 1000 ? 2 : 1"
caps = [
  { name = "customer_day", sum = "args.amount", most = 120.5, within = "24h", per = "context.customer_id" },
  { name = "shop_hour", most = 50, within = "1h", then = "deny" },
]`,
);

group("controls", () => {
  test("a draft says which cap holds it and how much is used, and the topology has the caps in words", async (t) => {
    const shop = await openShop(t, CAPPED);
    await shop.say("c-1", "Refund A-1 for 90");
    await shop.say("c-1", "Refund A-2 for 50");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await shows(page.locator(".causes"), "It would pass the cap customer_day.");
    await shows(page.locator(".caps li"), "customer_day", "Over the cap", "90 of 120.5 used", "adds 50");
    await shows(page.locator(".caps li:not(.bad)"), "shop_hour", "1 of 50 used");
    assert.deepEqual(await faultsAtBothWidths(page, "caps"), []);

    await goTo(page, "Topology");
    const rules = page.getByRole("article", { name: "refund_order" }).locator("li");
    await shows(rules, "args.amount adds up to at most 120.5", "Each context.customer_id", "waits for an operator");
    await shows(rules, "at most 50 calls", "is refused");
    await shows(rules, "different operators: args.amount > 1000 ? 2 : 1");
  });

  test("of two approvers, the first is named and cannot also be the second", async (t) => {
    const shop = await openShop(t, CAPPED);
    await shop.say("c-1", "Refund A-1 for 2000");
    const ann = await openConsole(t, shop, threadOf("c-1"));
    await shows(ann.locator(".causes"), "2 different operators must approve it.");
    await button(ann, "Approve").click();
    await shows(ann.locator(".item"), "1 of 2 approvals: ann", "A colleague must approve it too.");
    await counts(button(ann, "Approve"), 0);
    assert.deepEqual(await faultsOf(ann, "first-approval"), []);
    assert.deepEqual(shop.backend.bodies("refund_order"), []);

    const li = await openConsole(t, shop, threadOf("c-1"), { as: "li" });
    await shows(li.locator(".item"), "1 of 2 approvals: ann");
    await button(li, "Approve").click();
    await shows(li.locator(".item"), "went through");
    assert.equal(shop.backend.bodies("refund_order").length, 1);
  });

  test("the switch holds writes, shows on every colleague's page, and sends nothing when it is released", async (t) => {
    const shop = await openShop(t);
    const ann = await openConsole(t, shop, "#/topology");
    await button(ann, "Hold all writes…").click();
    await ann.getByLabel("Reason, which your colleagues see").fill("The prices are wrong");
    assert.deepEqual(await faultsOf(ann, "hold"), []);
    await button(ann, "Hold").click();
    await shows(ann.locator(".switch"), "ann has held every write since", "The prices are wrong");

    await shop.say("c-1", "Refund A-1 for 5");
    const li = await openConsole(t, shop, threadOf("c-1"), { as: "li", locale: "zh-CN" });
    await shows(li.locator(".item"), "暂停了所有写操作 (The prices are wrong)", "这一次调用仍会发出");
    assert.deepEqual(await faultsAtBothWidths(li, "switch"), []);
    await button(li, "恢复").click();
    await counts(ann.locator(".switch"), 0);
    assert.deepEqual(shop.backend.bodies("refund_order"), []);

    await button(ann.getByRole("article", { name: "cancel_order" }), "Hold…").click();
    await button(ann, "Hold").click();
    await shows(ann.locator(".switch"), "every call of cancel_order");
    assert.equal((await shop.say("c-2", "Refund A-2 for 5")).status, "done");
  });

  test("the dashboard counts conversations, and leads to the failed questions and their eval cases", async (t) => {
    const shop = await openShop(t);
    const rate = (outcome, body) => shop.api("shop", `runs/${outcome.run}/feedback`, body);
    await rate(await shop.say("c-1", "Where is A-1?"), { rating: "up" });
    const failed = await shop.say("c-2", "Do you sell gift cards?");
    await rate(failed, { rating: "down", comment: "That is <b>no</b> answer" });
    await shop.say("c-3", "I want a person");
    await shop.say("c-4", "I want a person now");

    const page = await openConsole(t, shop, "#/dashboard");
    await shows(page.locator(".tiles .panel"), "Settled without a person", "50%", "2 needed a person");
    await shows(page.locator(".tiles .panel"), "Satisfaction", "50%", "1 up, 1 down");
    await shows(page.locator(".reasons li"), "The customer asks for a person.", "2");
    assert.deepEqual(await faultsAtBothWidths(page, "conversations"), []);
    await page.getByRole("link", { name: "See the questions" }).click();
    await shows(page.locator(".questions summary"), "2", "I want a person", "Handed over");
    await counts(page.locator(".questions"), 1);

    await page.getByLabel("Cause").selectOption("");
    await page.getByText("Do you sell gift cards?").click();
    await shows(page.locator(".questions li"), "You said:", "That is <b>no</b> answer", "Thumb down");
    assert.deepEqual(await faultsAtBothWidths(page, "unanswered"), []);
    const [file] = await Promise.all([page.waitForEvent("download"), button(page, "Save as an eval case").click()]);
    assert.equal(file.suggestedFilename(), `${failed.run}.jsonl`);
    assert.equal(JSON.parse(await text(await file.createReadStream())).input, "Do you sell gift cards?");
    await page.getByRole("link", { name: "Open the conversation" }).click();
    await shows(page.locator(".message.agent"), "Thumb down", "That is <b>no</b> answer");
  });
});
