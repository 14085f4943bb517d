// A conversation as it usually goes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, counts, group, hasFocus, shows } from "../console/support/browser.mjs";
import {
  exchange,
  field,
  inputsOf,
  launcher,
  log,
  openBrowser,
  openChat,
  openSite,
  replyAsStaff,
  secondTab,
  write,
} from "./support/site.mjs";

group("talking", () => {
  test("a question shows its progress, and the answer its sources, also after a reload and in a second tab", async (t) => {
    const shop = await openSite(t, 'title = "Lamps & more"\ngreeting = "Welcome to **our** shop."');
    const page = await openChat(t, shop);
    await shows(page.getByRole("dialog", { name: "Lamps & more" }), "Welcome to our shop.");

    const lookUp = shop.backend.hold("get_order");
    await write(page, "Where is A-7?");
    await shows(page.locator(".progress"), "Looking up your order…");
    lookUp.release([200, { id: "A-7" }]);
    await shows(page.locator(".from-agent"), "A-7 has been delivered.", "AI assistant");
    await page.locator(".progress").waitFor({ state: "hidden" });
    await write(page, "What is your return policy?");
    const source = log(page).getByRole("link", { name: "Return policy" });
    assert.equal(await source.getAttribute("href"), "https://shop.example.com/returns");

    await field(page).fill("Half a");
    await page.getByRole("link", { name: "Next page" }).click();
    await shows(log(page), "Where is A-7?", "A-7 has been delivered.", "Return policy");
    assert.equal(await field(page).inputValue(), "Half a");
    await counts(page.locator("reach-chat:focus"), 0);

    const second = await secondTab(page);
    await launcher(second).click();
    await exchange(second, "From the second tab");
    await shows(log(second), "Where is A-7?");
    await shows(log(page), "You said: From the second tab");
    await counts(page.locator(".from-customer"), 3);
  });

  test("a confirmation is a pair of buttons, which act once and then go in every tab", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    await write(page, "Cancel A-1");
    await button(page, "No").click();
    await hasFocus(field(page));
    await counts(page.locator(".choices button"), 0);
    await counts(page.locator(".from-agent"), 3);
    assert.deepEqual(shop.backend.bodies("cancel_order"), []);

    await write(page, "Cancel A-2");
    const second = await secondTab(page);
    await launcher(second).click();
    await button(second, "Yes").waitFor();
    await button(page, "Yes").dblclick();
    await shows(log(second), "I have cancelled A-2.");
    await counts(second.locator(".choices button"), 0);
    await counts(page.locator(".from-customer", { hasText: "Yes" }), 1);
    assert.deepEqual(shop.backend.bodies("cancel_order"), [{ order_id: "A-2" }]);
  });

  test("a thumb on an answer reaches the shop, can be changed, and is there after a reload", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    await exchange(page, "Hello");
    const pressed = (name) => page.getByRole("button", { name, exact: true, pressed: true });
    await button(page, "Helpful").click();
    await hasFocus(pressed("Helpful"));
    await button(page, "Not helpful").click();
    await pressed("Not helpful").waitFor();
    const { thumbs_up, thumbs_down } = await shop.api("ann", "stats/conversations");
    assert.deepEqual([thumbs_up, thumbs_down], [0, 1]);
    await page.reload();
    await pressed("Not helpful").waitFor();
    await counts(pressed("Helpful"), 0);
  });

  test("replies are counted while the chat is closed, through a reload, until they are read in any tab", async (t) => {
    const shop = await openSite(t);
    shop.site.script = 'addEventListener("reach:unread", (event) => { document.title = "Unread " + event.detail; });';
    const page = await openChat(t, shop);
    await exchange(page, "Hello");
    await launcher(page).click();
    await replyAsStaff(shop, "This is **Ann**.");
    await shows(page.locator(".teaser"), "ann · Support team", "This is Ann.");
    await replyAsStaff(shop, "Are you there?");
    await button(page, "Open the chat. Unread replies: 2").waitFor();
    await page.reload();
    await shows(page.locator(".count"), "2");
    assert.equal(await page.title(), "Unread 2");

    const second = await secondTab(page);
    await launcher(second).click();
    await shows(second.locator(".from-staff"), "Are you there?", "ann · Support team");
    await shows(second.locator(".head"), "ann · Support team");
    await button(page, "Open the chat").waitFor();
  });

  test("a visitor who scrolls back stays there, and can go back to the first message", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    await exchange(page, "The very first");
    for (let number = 1; number <= 101; number++) await replyAsStaff(shop, `Reply ${number}.`);
    await shows(log(page), "Reply 101.");
    await page.reload();
    await counts(page.locator(".message"), 100);
    const isInView = (text) =>
      page.locator(".bubble", { hasText: text }).evaluate((bubble) => {
        const [own, window] = [bubble, bubble.closest(".scroller")].map((part) => part.getBoundingClientRect());
        return own.top >= window.top && own.bottom <= window.bottom;
      });
    assert(await isInView("Reply 101."));

    await button(page, "Show earlier messages").click();
    await shows(log(page), "The very first");
    assert(await isInView("Reply 2."));
    await replyAsStaff(shop, "One more.");
    await button(page, "New messages").waitFor();
    assert(await isInView("Reply 2."));
    await button(page, "New messages").click();
    await counts(button(page, "New messages"), 0);
    assert(await isInView("One more."));
  });

  test("the keyboard alone is enough, the page's shortcuts stay out, and a screen reader hears what is new", async (t) => {
    const shop = await openSite(t);
    shop.site.script = 'addEventListener("keydown", (event) => event.key === "/" && event.preventDefault());';
    const page = await openBrowser(t, shop);
    await page.goto(shop.site.url);
    await launcher(page).waitFor();
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await hasFocus(field(page));
    await page.keyboard.type("Cancel A-3 and/or");
    await page.keyboard.press("Shift+Enter");
    assert.equal(await field(page).inputValue(), "Cancel A-3 and/or\n");
    await page.keyboard.press("Enter");
    const heard = page.locator(".panel [aria-live=polite]");
    await shows(heard, "AI assistant: Shall I cancel A-3?", "Yes / No");
    for (const key of ["Shift+Tab", "Shift+Tab"]) await page.keyboard.press(key);
    await hasFocus(button(page, "Yes"));
    await page.keyboard.press("Enter");
    await shows(heard, "I have cancelled A-3.");
    await page.keyboard.press("Escape");
    await hasFocus(button(page, "Open the chat"));

    // A history is no news.
    await page.reload();
    await launcher(page).click();
    await shows(log(page), "I have cancelled A-3.");
    assert.equal(await heard.textContent(), "");
  });

  test("Enter and Escape belong to an input method while it composes", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Input.imeSetComposition", { text: "nihao", selectionStart: 5, selectionEnd: 5 });
    await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter" });
    await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Escape" });
    await devtools.send("Input.insertText", { text: "你好" });
    // This is how Safari reports the Enter that has just ended a composition.
    await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
    assert.equal(await field(page).inputValue(), "你好");
    await page.keyboard.press("Enter");
    await shows(log(page), "You said: 你好");
    assert.deepEqual(await inputsOf(shop), ["你好"]);
  });
});
