// What the visitor sees, and what the server gets, when the way between them fails.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, counts, group, shows } from "../console/support/browser.mjs";
import { KEYS } from "../console/support/topology.mjs";
import { exchange, field, inputsOf, log, openChat, openSite, replyAsStaff, sent, write } from "./support/site.mjs";

/** Has `handle` take the next messages that the page sends. */
function onNextMessages(page, count, handle) {
  let left = count;
  const isHandled = (route) => route.request().method() === "POST" && left-- > 0;
  return page.route("**/messages", (route) => (isHandled(route) ? handle(route) : route.fallback()));
}

function refuse(status, headers = {}) {
  const open = { "access-control-allow-origin": "*", "access-control-expose-headers": "retry-after" };
  return (route) => route.fulfill({ status, headers: { ...open, ...headers } });
}

group("the connection", () => {
  test("while the server is away the visitor is told, and what they write arrives later, once and in order", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    await exchange(page, "Before");
    await shop.stop();
    await shows(page.getByRole("status"), "No connection.");
    for (const text of ["One", "Two", "Three"]) await write(page, text);
    await shows(page.locator(".unsent"), "One", "Waiting to be sent…");

    await shop.start(new URL(shop.url).host);
    await counts(sent(page), 4);
    await page.getByText("No connection.").waitFor({ state: "detached" });
    await page.locator(".message:last-child.from-agent").waitFor();
    await page.locator(".progress").waitFor({ state: "hidden" });
    assert.deepEqual(await page.locator(".from-customer .bubble").allInnerTexts(), ["Before", "One", "Two", "Three"]);
    await page.reload();
    await counts(sent(page), 4);
  });

  test("a reply that came while the visitor was offline is there when they are back", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    await exchange(page, "Hello");
    await page.context().setOffline(true);
    await shows(page.getByRole("status"), "No connection.");
    await replyAsStaff(shop, "While you were away");
    await page.context().setOffline(false);
    await shows(page.locator(".from-staff"), "While you were away");
    await counts(page.locator(".message"), 4);
  });

  test("an ok that was written offline confirms no question that came meanwhile, and one written after it does", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    const answerAsUsual = shop.backend.routes.model;
    const model = shop.backend.hold("model");
    await write(page, "Cancel A-1");
    await model.arrived;
    await page.context().setOffline(true);
    await write(page, "ok");
    await shows(page.locator(".unsent"), "ok");
    shop.backend.routes.model = answerAsUsual;
    model.release(answerAsUsual(shop.backend.bodies("model")[0]));
    const [{ run }] = (await shop.api("ann", "runs")).items;
    const headers = { authorization: `Bearer ${KEYS.ann}` };
    await (await fetch(`${shop.url}/v1/runs/${run}/events`, { headers })).text();

    await page.context().setOffline(false);
    await counts(page.locator(".from-agent"), 3);
    assert.deepEqual(shop.backend.bodies("cancel_order"), []);
    await write(page, "Cancel A-2");
    await shows(log(page), "Shall I cancel A-2?");
    await write(page, "ok");
    await shows(log(page), "I have cancelled A-2.");
  });

  test("a message whose answer is lost is sent again and said once, and one that never left outlasts a reload", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    // Without the stream, only sending again can tell the widget that the message has arrived.
    await page.route(/\/(stream|messages)/, (route) => route.abort());
    const ids = [];
    await onNextMessages(page, 2, async (route) => {
      const response = await route.fetch();
      const isFirst = ids.push(route.request().postDataJSON().id) === 1;
      await (isFirst ? route.abort() : route.fulfill({ response }));
    });
    await page.reload();
    await write(page, "Only once");
    await counts(sent(page), 1);
    assert.deepEqual(ids, [ids[0], ids[0]]);

    await write(page, "After the reload");
    await shows(page.locator(".unsent"), "After the reload");
    await page.goto("about:blank");
    await page.unrouteAll();
    await page.goto(shop.site.url);
    await shows(log(page), /You said: [\s\S]*(Only once|After the reload)/);
    await counts(sent(page), 2);
    await page.locator(".message:last-child.from-agent").waitFor();
    assert.deepEqual(await inputsOf(shop), ["Only once", "After the reload"]);
  });

  test("a short wait that the server asks for is kept, and a refusal says why and holds nothing up", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    await onNextMessages(page, 1, refuse(429, { "retry-after": "1" }));
    await exchange(page, "A little later");

    await onNextMessages(page, 1, refuse(429, { "retry-after": "3600" }));
    await write(page, "Much later");
    await shows(page.locator(".unsent"), "We cannot take messages just now.");
    await button(page, "Try again").click();
    await shows(log(page), "You said: Much later");

    await onNextMessages(page, 4, refuse(500));
    await write(page, "This one fails");
    await exchange(page, "This one does not");
    await shows(page.locator(".unsent"), "This one fails", "Not sent.");
    await button(page, "Edit").click();
    assert.equal(await field(page).inputValue(), "This one fails");
    await counts(page.locator(".unsent"), 0);
  });

  test("a text over the limit stays in the box, which says how long it may be", async (t) => {
    const shop = await openSite(t);
    const { limits } = await (await fetch(`${shop.url}/channels/site/settings`)).json();
    const page = await openChat(t, shop);
    await write(page, "😀".repeat(limits.text + 1));
    await shows(page.getByRole("alert"), `up to ${limits.text.toLocaleString("en")} characters`);
    await counts(page.locator(".from-customer"), 0);
    await write(page, "😀".repeat(limits.text));
    await counts(sent(page), 1);
  });
});
