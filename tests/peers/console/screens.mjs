// Every screen under axe, in light and dark, at a phone's width and a desktop's.
// With `REACH_SCREENSHOTS` naming a folder, each is also saved there.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, DESKTOP, group, openTab, PHONE, shows, signIn, threadOf } from "./support/browser.mjs";
import { faultsOf } from "./support/faults.mjs";
import { openShop } from "./support/shop.mjs";
import { KEYS, PIPELINE } from "./support/topology.mjs";

/** A shop in the middle of a day's work, so that no screen is empty. */
async function busyShop(test) {
  const shop = await openShop(test, PIPELINE);
  await shop.say("c-1042", "Please refund A-1017 for 18, the filters were the wrong size.", "last-week");
  await shop.say("c-1042", "Where is my order A-1033?");
  await shop.say("c-1042", "It has come, but it leaks all over the counter. Please refund A-1033 for 649.");
  await shop.say("c-2210", "This is the third time that I write. I want a person.");
  await shop.say("c-3187", "咖啡机漏水了，请 refund A-2051 for 320");
  await shop.say("c-0764", "Can I talk to a person about an invoice?");
  await shop.api("li", "conversations/shop:c-0764/take-over", {});
  await shop.api("li", "conversations/shop:c-0764/reply", { text: "Of course. Which invoice is it?" });
  await shop.say("c-5521", "Cancel A-3300, please.");
  const edited = await shop.say("c-4408", "The lid is cracked. Refund A-1200 for 400.");
  await shop.decide(edited, "approve", { args: { order_id: "A-1200", amount: 150 } });
  shop.backend.routes.refund_order = () => [500, { error: "The payment service timed out." }];
  await shop.say("c-6930", "One cup was missing, so refund A-1410 for 12.");
  await shop.addCard("Ask for a photo before refunding a damaged item");
  await shop.addCard("Give the tracking link with every delivery date", "verified");
  return { shop, edited };
}

group("screens", () => {
  for (const [width, viewport] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
    test(`every screen passes axe at ${width} width, in light and dark`, async (t) => {
      const { shop, edited } = await busyShop(t);
      const page = await openTab(t, shop, { viewport });
      const faults = [];

      /** Checks the screen once it shows this text. */
      const check = async (name, text) => {
        await shows(page.locator("body"), text);
        faults.push(...(await faultsOf(page, `${name}-${width}`)));
      };
      const visit = async (name, address, text) => {
        await page.goto(`${shop.url}/${address}`);
        await check(name, text);
      };

      await page.goto(shop.url);
      await signIn(page, "not-a-key-at-all");
      await check("sign-in", "This key is not valid.");
      await signIn(page, KEYS.ann);
      await check("inbox", "c-6930");
      await visit("draft", threadOf("c-1042"), "Espresso machine");
      await button(page, "Edit").click();
      await page.getByLabel("amount").fill("half");
      await button(page, "Approve with changes").click();
      await check("edit", "Write a number");
      await button(page, "Go back").click();
      await button(page, "Reject").click();
      await check("reject", "Reason, which the agent is told");
      await visit("unknown-outcome", threadOf("c-6930"), "It happened");
      await visit("escalation", threadOf("c-2210"), "The customer asks for a person.");
      await visit("colleague", threadOf("c-0764"), "Take it over to reply.");
      await button(page, "Take over…").click();
      await check("dialog", "Take over from li?");
      await page.keyboard.press("Escape");
      await visit("decided", `#/inbox/${edited.pending[0].id}`, "went through");
      await visit("run", `#/runs/${edited.run}`, "What it proposed");
      await visit("dashboard", "#/dashboard", "Slowest tool");
      await visit("topology", "#/topology", "Pays money back.");
      await visit("cards", "#/cards", "Share with all workers");
      await visit("memories", "#/memories", "Delete…");
      await visit("try-it", "#/chat", "These are real runs");
      await page.getByLabel("customer_id").fill("c-1");
      await page.getByLabel("Write as a customer would").fill("Refund A-7 for 400");
      await page.keyboard.press("Enter");
      await check("chat", "Open in the inbox");

      await page.goto(`${shop.url}/${threadOf("c-3187")}`);
      const refund = shop.backend.hold("refund_order");
      await button(page, "Approve").click();
      await page.goto(`${shop.url}/#/runs`);
      await page.locator(".runs").waitFor();
      refund.release([422, {}]);
      await check("runs", "did not go through");
      await button(page, "Close").click();
      await button(page, "中文").click();
      await visit("chinese", threadOf("c-5521"), "等待客户确认");
      assert.deepEqual(faults, []);
    });
  }
});
