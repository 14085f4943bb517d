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
  openConsole,
  ready,
  replyBox,
  shows,
  threadOf,
} from "./support/browser.mjs";
import { openShop } from "./support/shop.mjs";

/** Scrolls an element as a wheel would, and waits until the page has heard of it. */
function scroll(locator, top) {
  return locator.evaluate((element, top) => {
    element.scrollTop = top;
    return new Promise((resolve) => element.addEventListener("scroll", () => resolve(), { once: true }));
  }, top);
}

function isScrolledTo(page, selector, top) {
  return page.waitForFunction(
    ([selector, top]) => document.querySelector(selector)?.scrollTop === top,
    [selector, top],
  );
}

group("the operator keeps their place", () => {
  test("Back and a reload keep the search, the filter, the pages and the scroll position of Runs", async (t) => {
    const shop = await openShop(t);
    await Promise.all(Array.from({ length: 60 }, (_, index) => shop.say(`c-${index}`, `Kettle ${index}`)));
    await shop.say("c-99", "Teapot");
    const page = await openConsole(t, shop, "#/runs");
    await page.getByLabel("Status").selectOption("done");
    await page.getByLabel("Search").fill("kettle");
    await page.waitForURL(/status=done&search=kettle/);
    await counts(page.locator(".runs li", { hasText: "Teapot" }), 0);
    await button(page, "Show more").click();
    await counts(page.locator(".runs li"), 60);
    await scroll(page.locator(".content"), 1700);

    const isAsItWas = async () => {
      await counts(page.locator(".runs li"), 60);
      await isScrolledTo(page, ".content", 1700);
      assert.equal(await page.getByLabel("Search").inputValue(), "kettle");
      assert.equal(await page.getByLabel("Status").inputValue(), "done");
    };
    await page.locator(".runs a").nth(48).click();
    await shows(page.locator(".standing"), "Answered");
    await page.goBack();
    await isAsItWas();
    await page.reload();
    await isAsItWas();
  });

  test("choosing a conversation, Back and a reload keep the list's position and each half-written reply", async (t) => {
    const shop = await openShop(t);
    for (let index = 0; index < 16; index++) await shop.say(`c-${index}`, "I want a person");
    const page = await openConsole(t, shop, "#/inbox?view=waiting");
    await counts(page.locator(".line"), 16);
    await scroll(page.locator(".threads .scroller"), 600);
    await line(page, "c-8").click();
    await replyBox(page).fill("Dear eight");
    await line(page, "c-9").click();
    await shows(page.locator(".thread h2"), "c-9");
    assert.equal(await replyBox(page).inputValue(), "");
    await shows(line(page, "c-8"), "Half written");

    const isAsItWas = async () => {
      await shows(page.locator(".thread h2"), "c-8");
      await shows(page.locator(".views [aria-current]"), "Unclaimed");
      await isScrolledTo(page, ".threads .scroller", 600);
      assert.equal(await replyBox(page).inputValue(), "Dear eight");
    };
    await page.goBack();
    await isAsItWas();
    await page.reload();
    await isAsItWas();
    await goTo(page, "Runs");
    await page.goBack();
    await isAsItWas();
  });

  test("the keyboard reaches the next item and its actions directly, and keeps its focus", async (t) => {
    const shop = await openShop(t);
    for (const index of [1, 2, 3]) await shop.say(`c-${index}`, `Refund A-${index} for 400`);
    const page = await openConsole(t, shop);
    const { keyboard } = page;
    await counts(page.locator(".line"), 3);
    await keyboard.press("j");
    await hasFocus(line(page, "c-1"));
    await keyboard.press("j");
    await hasFocus(line(page, "c-2"));

    await ready(button(page, "Approve"));
    await keyboard.press("a");
    await shop.say("c-4", "I want a person");
    await counts(page.locator(".line"), 4);
    await hasFocus(button(page, "Approve"));
    assert.deepEqual(shop.backend.bodies("refund_order"), []);
    await keyboard.press("Enter");
    await shows(page.locator(".item"), "A-2", "went through");
    await hasFocus(page.locator(".item"));
    await counts(line(page, "c-2"), 0);

    await keyboard.press("j");
    await hasFocus(line(page, "c-3"));
    await ready(button(page, "Approve"));
    await keyboard.press("x");
    await hasFocus(page.getByLabel("Reason, which the agent is told"));
    await keyboard.type("Just too late, a week");
    await keyboard.press("Tab");
    await ready(button(page, "Reject the draft"));
    await keyboard.press("Enter");
    await shows(page.locator(".item"), "Rejected by ann", "Just too late, a week");

    await keyboard.press("r");
    await keyboard.type("Sorry, jk");
    assert.equal(await replyBox(page).inputValue(), "Sorry, jk");
    await keyboard.press("Escape");
    await keyboard.press("k");
    await hasFocus(line(page, "c-1"));
  });

  test("the shortcuts are listed, and can be turned off", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await button(page, "Edit").waitFor();
    await page.keyboard.press("?");
    await page.getByLabel("Use these keys").uncheck();
    await page.keyboard.press("Escape");
    await counts(page.getByRole("dialog"), 0);
    await page.keyboard.press("e");
    assert.equal(await page.locator(".item form").count(), 0);
  });

  test("the Enter that chooses a word in an input method sends nothing", async (t) => {
    const shop = await openShop(t);
    const page = await openConsole(t, shop, "#/chat");
    await page.getByLabel("customer_id").fill("c-1");
    const sent = changesSentBy(page);
    const box = page.getByLabel("Write as a customer would");
    await box.fill("nihao");
    await box.dispatchEvent("keydown", { key: "Enter", isComposing: true });
    await box.fill("你好");
    await box.press("Enter");
    await shows(page.getByRole("log"), "You said: 你好");
    assert.deepEqual(sent, ["/v1/runs"]);
  });
});
