import assert from "node:assert/strict";
import { test } from "node:test";
import {
  button,
  changesSentBy,
  counts,
  goTo,
  group,
  hasFocus,
  line,
  loseResponse,
  openConsole,
  PHONE,
  ready,
  replyBox,
  shows,
  threadOf,
} from "./support/browser.mjs";
import { latch, openShop } from "./support/shop.mjs";

/** Clicks a button in the very moment in which it appears, or in which it is pushed somewhere else. */
function clickAtOnce(page, selector) {
  return page.evaluate((selector) => {
    const placeOf = () => document.querySelector(selector)?.getBoundingClientRect().toJSON();
    const before = JSON.stringify(placeOf());
    window.clicked = new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (JSON.stringify(placeOf()) === before) return;
        observer.disconnect();
        requestAnimationFrame(() => resolve(document.querySelector(selector).click()));
      });
      observer.observe(document.body, { childList: true, subtree: true });
    });
  }, selector);
}

group("nothing happens that the operator did not mean", () => {
  for (const [name, options] of Object.entries({ click: {}, tap: { viewport: PHONE, hasTouch: true } })) {
    test(`a double ${name} on Approve pays one refund, however slow it is`, async (t) => {
      const shop = await openShop(t);
      await shop.say("c-1", "Refund A-1 for 400");
      await shop.say("c-2", "Refund A-2 for 500");
      const page = await openConsole(t, shop, threadOf("c-1"), options);
      const sent = changesSentBy(page);
      const [x, y] = await ready(button(page, "Approve"));
      const press = () => (options.hasTouch ? page.touchscreen.tap(x, y) : page.mouse.click(x, y));
      await press();
      await press();
      await shows(page.locator(".item"), "A-1", "went through");
      await counts(page.locator(".line"), 1);
      assert.equal(await button(page, "Approve").count(), 0);
      await press();
      assert.equal(sent.length, 1);
      assert.deepEqual(shop.backend.bodies("refund_order"), [{ order_id: "A-1", amount: 400, customer_id: "c-1" }]);
    });
  }

  test("a button takes no click in the moment in which it appears", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop);
    const sent = changesSentBy(page);
    await clickAtOnce(page, "[data-reach=a]");
    await line(page, "c-1").click();
    await page.evaluate(() => window.clicked);
    await ready(button(page, "Approve"));
    assert.deepEqual(sent, []);
  });

  test("a button takes no click in the moment in which new work moves it", async (t) => {
    const shop = await openShop(t);
    await shop.addCard("Check the address");
    const page = await openConsole(t, shop, "#/cards");
    const sent = changesSentBy(page);
    await ready(button(page, "Verify"));
    await clickAtOnce(page, "[aria-label='Check the address'] .primary");
    await shop.addCard("Never promise a date");
    await page.evaluate(() => window.clicked);
    await ready(button(page, "Verify").last());
    assert.deepEqual(sent, []);
  });

  test("a double click on Verify neither shares nor retires the card", async (t) => {
    const shop = await openShop(t);
    await shop.addCard("Check the address");
    const page = await openConsole(t, shop, "#/cards");
    const sent = changesSentBy(page);
    await page.mouse.click(...(await ready(button(page, "Verify"))));
    // The second click comes as late as can be: Share stands where Verify stood, and is ready.
    await ready(button(page, "Share with all workers"));
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await button(page, "Retire").click();
    await shows(page.locator("article"), "Retired");
    assert.deepEqual(sent, ["/v1/cards/1/verify", "/v1/cards/1/retire"]);
  });

  test("a slow decision leaves the operator where they went, with what they typed, and tells its result", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Refund A-1 for 400");
    await shop.say("c-2", "I want a person");
    const refund = shop.backend.hold("refund_order");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await button(page, "Approve").click();
    await refund.arrived;
    await shows(page.locator(".item"), "A-1", "is being sent");

    await line(page, "c-2").click();
    await shows(page.locator(".thread h2"), "c-2");
    await replyBox(page).fill("Hello, I am");
    const address = page.url();
    refund.release([422, { error: "The order is closed." }]);
    await shows(page.locator(".receipt.bad"), "c-1", "A-1", "did not go through");
    assert.equal(page.url(), address);
    assert.equal(await replyBox(page).inputValue(), "Hello, I am");
    await hasFocus(replyBox(page));

    await page.locator(".receipt").getByRole("link").click();
    await shows(page.locator(".item"), "The order is closed.");
    await counts(page.locator(".receipt"), 0);
  });

  test("a decision that does not reach the server says so, also on another page, and can be made again", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, threadOf("c-1"));
    const left = latch();
    await page.route(
      "**/approve",
      (route) => left.opened.then(() => route.fulfill({ status: 502, body: "<h1>Bad Gateway</h1>" })),
      { times: 1 },
    );
    await button(page, "Approve").click();
    await goTo(page, "Runs");
    left.open();
    await shows(page.locator(".receipt.bad"), "Your decision was not recorded.");
    await page.goBack();
    await shows(page.locator(".item .problem"), "The server has a problem.");
    await button(page, "Approve").click();
    await shows(page.locator(".item"), "went through");
    assert.equal(shop.backend.bodies("refund_order").length, 1);
  });

  test("a reply whose response is lost is said once, also after a reload", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "I want a person");
    const page = await openConsole(t, shop, threadOf("c-1"));
    const send = async () => {
      await button(page, "Send").click();
      await page.waitForFunction(() => document.querySelector("textarea").value === "");
    };
    await loseResponse(page, "**/reply");
    await replyBox(page).fill("I am here.");
    await button(page, "Send").click();
    await shows(page.locator(".composer"), "The server did not answer.");
    await page.reload();
    await send();
    const said = async () =>
      (await shop.api("ann", "conversations/shop:c-1/messages")).items.filter(({ from }) => from === "staff");
    assert.equal((await said()).length, 1);

    // The same words, meant a second time, are a second message.
    await replyBox(page).fill("I am here.");
    await send();
    assert.equal((await said()).length, 2);
  });

  test("a reply that fails after the operator has gone on is marked in the list", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "I want a person");
    await shop.say("c-2", "I want a person");
    const page = await openConsole(t, shop, threadOf("c-1"));
    const left = latch();
    await page.route("**/reply", (route) => left.opened.then(() => route.abort()));
    await replyBox(page).fill("I am here.");
    await button(page, "Send").click();
    await line(page, "c-2").click();
    left.open();
    await shows(line(page, "c-1"), "Reply not sent");
    await page.goBack();
    await shows(page.locator(".composer"), "The server did not answer.");
    assert.equal(await replyBox(page).inputValue(), "I am here.");
  });

  test("what is typed while a reply is under way stays", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "I want a person");
    const page = await openConsole(t, shop, threadOf("c-1"));
    const typed = latch();
    await page.route("**/reply", (route) => typed.opened.then(() => route.continue()));
    await replyBox(page).fill("One moment.");
    await page.keyboard.press("Control+Enter");
    await page.keyboard.press("Control+Enter");
    await page.keyboard.type(" Found it");
    typed.open();
    await page.waitForFunction(() => document.querySelector("textarea").value === "Found it");
    await counts(page.locator(".message.staff"), 1);
  });

  test("a first message in Try it whose response is lost refunds once", async (t) => {
    const shop = await openShop(t);
    const page = await openConsole(t, shop, "#/chat");
    await page.getByLabel("customer_id").fill("c-1");
    await loseResponse(page, "**/v1/runs");
    await page.getByLabel("Write as a customer would").fill("Refund A-1 for 40");
    await page.keyboard.press("Enter");
    await shows(page.locator(".composer"), "The server did not answer.");
    await page.keyboard.press("Enter");
    await page.waitForFunction(() => document.querySelector("textarea").value === "");
    await shows(page.getByRole("log"), "I have refunded A-1.");
    assert.equal((await shop.api("ann", "runs")).items.length, 1);
    assert.equal(shop.backend.bodies("refund_order").length, 1);
  });

  test("the edit form sends no stray white space, and has no field for a bound argument", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await button(page, "Edit").click();
    await shows(page.locator(".arguments"), "c-1", "set by the system");
    assert.deepEqual(await page.locator(".item label").allInnerTexts(), ["order_id", "amount", "note"]);
    assert.equal(await button(page, "Approve").count(), 0);
    await ready(button(page, "Approve with changes"));
    await page.getByLabel("order_id").fill(" A-1033 ");
    await page.keyboard.press("Enter");
    await page.getByLabel("amount").fill("１５０");
    await button(page, "Approve with changes").click();
    await shows(page.locator(".item"), "went through", "Approved with changes by ann");
    assert.deepEqual(shop.backend.bodies("refund_order"), [{ order_id: "A-1033", amount: 150, customer_id: "c-1" }]);
  });

  test("a long number keeps its digits on the screen and through an edit", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Refund A-1 for 9007199254740993");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await shows(page.locator(".arguments"), "9007199254740993");
    await button(page, "Edit").click();
    await page.getByLabel("note").fill("Agreed by phone");
    await button(page, "Approve with changes").click();
    await shows(page.locator(".item"), "went through");
    assert.match(shop.backend.texts("refund_order")[0], /"amount":9007199254740993\b/);
  });
});
