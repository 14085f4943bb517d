// Who is chatting: anonymous visitors, tokens that expire, signing in and out, and the demonstration shop.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, counts, group, shows } from "../console/support/browser.mjs";
import {
  chatToken,
  exchange,
  field,
  launcher,
  log,
  openBrowser,
  openChat,
  openSite,
  secondTab,
  write,
} from "./support/site.mjs";

const DEMO = `anonymous = true
demo = [{ name = "Ada", claims = { sub = "c-1" } }, { name = "李雷 \\"<b>$TOKEN", claims = { sub = "c-2" } }]`;

/** Further back than any allowance for clocks that differ. */
const LONG_AGO = -3600;

const storedBy = (page) => page.evaluate(() => JSON.stringify({ ...localStorage, ...sessionStorage }));

group("visitors", () => {
  test("an anonymous visitor leaves no trace until they write, and then has one conversation in all tabs", async (t) => {
    const shop = await openSite(t, "anonymous = true");
    shop.site.token = "";
    const page = await openBrowser(t, shop);
    const asked = [];
    page.on("request", (request) => asked.push(new URL(request.url()).pathname));
    await page.goto(shop.site.url);
    await launcher(page).waitFor();
    assert.equal(await storedBy(page), "{}");
    assert.deepEqual(
      asked.filter((path) => path.startsWith("/channels")),
      ["/channels/site/settings"],
    );

    const second = await secondTab(page);
    await launcher(second).click();
    await launcher(page).click();
    await exchange(page, "Who am I?");
    await shows(log(second), "You said: Who am I?");
    await page.reload();
    await shows(log(page), "You said: Who am I?");
    const stranger = await openChat(t, shop);
    await exchange(stranger, "Someone else");
    await counts(stranger.locator(".from-customer"), 1);

    await page.evaluate(() => window.ReachChat.signOut());
    await counts(second.locator(".from-customer"), 0);
  });

  test("an anonymous token that the server refuses is replaced, and blocked storage does no harm", async (t) => {
    const shop = await openSite(t, "anonymous = true");
    shop.site.token = "";
    const page = await openChat(t, shop);
    await page.evaluate((key) => localStorage.setItem(key, '"stale"'), `reach:${shop.url}/channels/site/:visitor`);
    await exchange(page, "Afresh");

    shop.site.script = `for (const name of ["localStorage", "sessionStorage"]) {
      Object.defineProperty(window, name, { get() { throw new Error("blocked"); } });
    }`;
    await exchange(await openChat(t, shop), "Without storage");
  });

  test("where visitors must sign in the chat says so, and each sees only their own", async (t) => {
    const shop = await openSite(t);
    shop.site.token = "";
    const page = await openChat(t, shop);
    await shows(page.getByRole("dialog"), "Sign in to chat with us.");
    const signIn = (customer) => page.evaluate((token) => window.ReachChat.signIn(token), chatToken(customer));
    await signIn("c-1");
    await exchange(page, "A secret");
    await field(page).fill("Another secret");

    await signIn("c-2");
    await shows(log(page), "How can we help?");
    assert.doesNotMatch((await log(page).innerText()) + (await field(page).inputValue()), /secret/);
    await signIn("c-1");
    await shows(log(page), "You said: A secret");
    await field(page).fill("A third secret");
    await page.evaluate(() => window.ReachChat.signOut());
    await shows(page.getByRole("dialog"), "Sign in to chat with us.");
    await counts(page.locator(".from-customer"), 0);
    assert.doesNotMatch(await storedBy(page), /secret|c-1/);
  });

  test("an expired token is renewed by the page as the manual says, and the visitor notices nothing", async (t) => {
    const shop = await openSite(t);
    shop.site.token = chatToken("c-1", LONG_AGO);
    shop.site.freshToken = chatToken("c-1");
    shop.site.renewTokensAsTheManualSays();
    const page = await openChat(t, shop);
    await exchange(page, "Still me");
    assert.equal(await page.getByRole("status").textContent(), "");
  });

  test("without a new token the visitor is told, and their message waits for one", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    await exchange(page, "In time");
    await page.evaluate((token) => window.ReachChat.signIn(token), chatToken("c-1", LONG_AGO));
    await write(page, "Too late");
    await shows(page.getByRole("status"), "Your sign-in has expired.");
    await shows(log(page), "You said: In time", "Waiting to be sent…");
    await page.reload();
    await shows(log(page), "You said: Too late");
  });

  test("a page that swaps its body keeps one widget, for the customer that the new tag names", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop, { bypassCSP: true });
    await exchange(page, "As the first");
    const swapBody = (token) => {
      const { src } = document.querySelector("script[data-channel]");
      const tag = Object.assign(document.createElement("script"), { src });
      Object.assign(tag.dataset, { channel: "site", token });
      document.body = document.createElement("body");
      document.body.append(tag);
    };
    await page.evaluate(swapBody, chatToken("c-1"));
    await shows(log(page), "You said: As the first");
    await page.evaluate(swapBody, "");
    await shows(page.getByRole("dialog"), "Sign in to chat with us.");
    await counts(launcher(page), 1);
  });

  test("the demonstration shop signs in the sample customer that is picked", async (t) => {
    const shop = await openSite(t, DEMO);
    const page = await openBrowser(t, shop);
    await page.goto(shop.demo);
    await button(page, "Where is my order?").click();
    await field(page).press("Enter");
    await shows(log(page), "You said: Where is my order?");

    for (const [name, text] of [
      ['李雷 "<b>$TOKEN', "As the second"],
      ["Guest, not signed in", "As a guest"],
    ]) {
      await page.getByLabel("Shop as").selectOption({ label: name });
      await shows(page.locator(".account"), name);
      await exchange(page, text);
      await counts(page.locator(".from-customer"), 1);
    }
    const { items } = await shop.api("ann", "runs");
    assert.deepEqual(
      items.map(({ context }) => context.customer_id),
      [undefined, "c-2", "c-1"],
    );
    await button(page, "中文").click();
    await shows(page.getByRole("main"), "试着问一问");
    await shows(page.getByRole("dialog"), "在线客服");
  });
});
