// The support team's side of a channel, in the console.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, counts, group, line, openConsole, replyBox, shows } from "../console/support/browser.mjs";
import { faultsOf } from "../console/support/faults.mjs";
import { openShop } from "../console/support/shop.mjs";
import { TOPOLOGY } from "../console/support/topology.mjs";
import { log, openChat, openSite, photoFile, pick, write } from "./support/site.mjs";

const TELEGRAM = `${TOPOLOGY}
[channels.phone]
kind = "telegram"
url = "$BACKEND/telegram"
token = "7:the-token-of-the-bot"
context = { customer_id = "sender.id" }
settle = "1ms"
`;

const NOTIFYING = `${TOPOLOGY}
[notify.shop]
url = "$BACKEND/hook"
secret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"
events = ["outcome"]
`;

group("the team", () => {
  test("an approver sees the channel and the photos, and their decision and reply reach the customer", async (t) => {
    const shop = await openSite(t);
    const customer = await openChat(t, shop);
    await pick(customer, await photoFile(customer));
    await button(customer, "Send").click();
    await counts(customer.locator(".from-agent"), 2);
    await write(customer, "Refund A-1 for 400");

    const page = await openConsole(t, shop);
    await shows(line(page, "c-1"), "Needs approval", "Website · site");
    await line(page, "c-1").click();
    await shows(page.locator(".thread .who"), "Website · site");
    for (const place of [page.getByRole("log"), page.locator(".item")]) {
      const photo = place.getByRole("img", { name: "Photo 1" }).and(page.locator("img"));
      assert.equal(await photo.evaluate((image) => image.decode().then(() => image.naturalWidth)), 320);
    }
    assert.deepEqual(await faultsOf(page, "photos"), []);
    await button(page.locator(".item"), "Photo 1").click();
    await button(page.getByRole("dialog", { name: "Photo 1" }), "Close").click();

    await button(page, "Approve").click();
    await shows(log(customer), "I have refunded A-1.");
    await replyBox(page).fill("Sorry about the lamp.");
    await button(page, "Send").click();
    await shows(customer.locator(".from-staff"), "Sorry about the lamp.", "ann");
    await button(page, "中文").click();
    await shows(page.locator(".thread .who"), "网站 · site");
  });

  test("an answer that a service refused is in the inbox with its cause, and can be sent again", async (t) => {
    const shop = await openShop(t, TELEGRAM);
    const message = { message_id: 1, from: { id: 42 }, chat: { id: 42, type: "private" }, text: "Hello" };
    const updates = [{ update_id: 1, message }];
    const arrived = [];
    let isBlocked = true;
    shop.backend.routes.telegram = ({ timeout, text }) => {
      if (timeout) return [200, { ok: true, result: updates.splice(0) }];
      if (text && isBlocked) return [403, { ok: false, description: "Forbidden: bot was blocked by the user" }];
      if (text) arrived.push(text);
      return [200, { ok: true, result: true }];
    };

    const page = await openConsole(t, shop);
    await shows(line(page, "42"), "Not delivered", "Telegram · phone");
    await line(page, "42").click();
    await shows(page.locator(".item"), "The customer did not get this", "You said: Hello", "blocked by the user");
    assert.deepEqual(await faultsOf(page, "undelivered"), []);
    isBlocked = false;
    await button(page, "Send it again").click();
    await shows(page.locator(".side"), "Nothing to decide here");
    await counts(page.locator(".item, [role=alert]"), 0);
    await shop.backend.until(() => arrived.length > 0);
    assert.deepEqual(arrived, ["You said: Hello"]);
  });

  test("a notification that failed for a run outside any conversation can be dismissed", async (t) => {
    const shop = await openShop(t, NOTIFYING);
    shop.backend.routes.hook = () => [410, {}];
    await shop.api("shop", "runs", { input: "Hello", wait: true });
    const page = await openConsole(t, shop, "#/inbox", { locale: "zh-CN" });
    await page.locator(".line").click();
    await shows(page.locator(".item"), "一条通知未送达", "notify.shop", "410");
    await button(page, "忽略").click();
    await counts(page.locator(".line, .item, [role=alert]"), 0);
    assert.equal(shop.backend.texts("hook").length, 1);
  });
});
