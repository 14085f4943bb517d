import assert from "node:assert/strict";
import { test } from "node:test";
import { button, counts, goTo, group, line, openConsole, replyBox, shows, threadOf } from "./support/browser.mjs";
import { openShop } from "./support/shop.mjs";
import { PIPELINE, TOPOLOGY } from "./support/topology.mjs";

const view = (page, name) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name });

group("a team's work", () => {
  test("a conversation stays in the inbox while a person has it, under whose it is and with its wait", async (t) => {
    const shop = await openShop(t);
    for (const customer of ["c-1", "c-2", "c-3"]) await shop.say(customer, "I want a person");
    await shop.say("c-4", "Cancel A-4");
    await shop.api("li", "conversations/shop:c-2/take-over", {});
    const page = await openConsole(t, shop, threadOf("c-1"));
    await button(page, "Take over").click();
    await shows(page.locator(".holder"), "You have this conversation");
    await replyBox(page).fill("How can I help?");
    await button(page, "Send").click();
    await shows(line(page, "c-1"), "How can I help?", "You");

    const views = { Mine: "c-1", "Others'": "c-2", Unclaimed: "c-3", "On hold": "c-4" };
    for (const [name, customer] of Object.entries(views)) {
      await view(page, `1 ${name}`).click();
      await shows(page.locator(".threads ul"), new RegExp(`^${customer}`));
      await counts(page.locator(".line"), 1);
    }
    await view(page, "3 All").click();
    await button(page, "Hand back").click();
    await counts(page.locator(".line"), 2);

    const [item] = (await shop.api("ann", "inbox?conversation=shop:c-3")).items;
    await page.clock.setFixedTime(Date.parse(item.opened_at) + 20 * 60_000);
    await page.reload();
    await shows(line(page, "c-3").locator(".waited.long"), "20 min");
  });

  test("a second operator takes a conversation over only knowingly, and the first keeps their words", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "I want a person");
    const ann = await openConsole(t, shop, threadOf("c-1"));
    const li = await openConsole(t, shop, threadOf("c-1"), { as: "li" });
    await replyBox(ann).fill("Half a");

    // Both press the button, and Ann's request arrives first.
    const annIsQuicker = (route) =>
      shop.api("ann", "conversations/shop:c-1/take-over", {}).then(() => route.continue());
    await li.route("**/take-over", annIsQuicker, { times: 1 });
    await button(li, "Take over").click();
    await shows(li.locator(".holder"), "ann has this conversation", "nothing was changed");
    await replyBox(li).fill("Hello");
    assert(await button(li, "Send").isDisabled());

    await button(li, "Take over…").click();
    await button(li.getByRole("dialog", { name: "Take over from ann?" }), "Take over").click();
    await shows(li.locator(".holder"), "You have this conversation");
    await shows(ann.locator(".composer"), "li has this conversation.");
    assert.equal(await replyBox(ann).inputValue(), "Half a");
  });

  test("approving in a conversation that was taken over opens one escalation, and garbles no answer", async (t) => {
    // The take-over cuts the refund's own task short, and also the stage that follows it.
    const stages = `
      [[coordinator.pipeline]]
      worker = "desk"
      [[coordinator.pipeline]]
      name = "follow_up"
      worker = "desk"
      after = ["desk"]`;
    const shop = await openShop(t, TOPOLOGY + stages);
    const waiting = await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await button(page, "Take over").click();
    await shows(page.locator(".holder"), "You have this conversation");
    await Promise.all([page.waitForResponse("**/approve"), button(page, "Approve").click()]);
    await shows(page.locator(".item"), "went through");
    await shows(page.locator(".message.agent .bubble"), /^Done: refund order \(order_id: A-1, amount: 400\)$/);
    assert.equal((await shop.api("ann", "inbox")).items.length, 1);

    await replyBox(page).fill("Your money is on its way.");
    await button(page, "Send").click();
    await shows(page.locator(".message.staff .bubble"), /^Your money is on its way\.$/);
    await shows(page.locator(".side"), "Nothing to decide here");
    assert.deepEqual((await shop.api("ann", `runs/${waiting.run}`)).pending, []);
    assert.equal(shop.backend.bodies("refund_order").length, 1);
  });

  test("a customer who waits for a person is one item, however often they write", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "I want a person");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await shows(page.locator(".item"), "The customer asks for a person.");
    await shop.say("c-1", "Hello?");
    await shop.say("c-1", "Anyone?");
    await shows(page.getByRole("log"), "Hello?", "Anyone?");
    await shows(line(page, "c-1"), "Anyone?");
    assert.doesNotMatch(await page.getByRole("log").innerText(), /You said/);
    await counts(page.locator(".item"), 1);
  });

  test("an escalation outside any conversation is answered in the same way", async (t) => {
    const shop = await openShop(t);
    const { run } = await shop.say("c-1", "I want a person", null);
    const page = await openConsole(t, shop);
    await line(page, "c-1").click();
    await shows(page.locator(".item"), "Needs a reply");
    await replyBox(page).fill("I will call you.");
    await button(page, "Send").click();
    await shows(page.locator(".message.staff"), "I will call you.", "ann");
    assert.equal((await shop.api("shop", `runs/${run}`)).answer, "I will call you.");
  });

  test("an approver sees what was looked up, and this customer's earlier writes alone", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Refund A-7 for 30", "last-week");
    await shop.say("c-10", "Refund A-8 for 50");
    await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await shows(page.getByRole("region", { name: "What was looked up" }), "A-1", "Espresso machine", "649");
    const writes = page.getByRole("region", { name: "This customer's other writes" }).getByRole("listitem");
    await shows(writes, "A-7", "amount 30", "Succeeded");
    await counts(writes, 1);
  });

  test("new work shows in the tab's title, also while the tab is in the background", async (t) => {
    const shop = await openShop(t);
    const page = await openConsole(t, shop, "#/cards");
    const hasTitle = (title) => page.waitForFunction((title) => document.title === title, title);
    await hasTitle("Cards · Agent-Reach");
    await shop.say("c-1", "Refund A-1 for 400");
    await hasTitle("(1) Cards · Agent-Reach");

    // A headless browser has no background. There the tab gives its connection up, since a browser has only six.
    const givenUp = page.waitForEvent("requestfailed", (request) => request.url().endsWith("/changes"));
    await page.evaluate(() => {
      Object.defineProperty(document, "hidden", { value: true });
      document.dispatchEvent(new Event("visibilitychange"));
    });
    await givenUp;
    await shop.say("c-2", "I want a person");
    await hasTitle("(2) Cards · Agent-Reach");
  });

  test("the same text finds the same on Runs and on Memories", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "A refund, please");
    await shop.say("c-1", "Robe d'ÉTÉ", "second");
    await shop.say("c-10", "My refund is late, A-7 for 30");
    await shop.say("c-2", "我要退款");
    const searches = {
      customer: [],
      amount: [],
      "c-1": ["Robe d'ÉTÉ", "A refund, please"],
      "c-1 refund": ["A refund, please"],
      été: ["Robe d'ÉTÉ"],
      退款: ["我要退款"],
      "customer_id=c-10": ["My refund is late"],
    };
    const page = await openConsole(t, shop);
    for (const [name, results] of Object.entries({ Runs: ".runs li", Memories: "article" })) {
      await goTo(page, name);
      await counts(page.locator(results), 4);
      for (const [search, found] of Object.entries(searches)) {
        const answered = page.waitForResponse(
          (response) => new URL(response.url()).searchParams.get("search") === search,
        );
        await page.getByLabel("Search").fill(search);
        await answered;
        await counts(page.locator(results), found.length);
        for (const [index, text] of found.entries()) await shows(page.locator(results).nth(index), text);
      }
    }
  });

  test("Topology says each tool's rules, who confirms, and what each stage does", async (t) => {
    const shop = await openShop(t, PIPELINE.replace("[workers.desk]", "[workers.desk]\ngrounded_answer = true"));
    const page = await openConsole(t, shop, "#/topology");
    await shows(page.getByRole("region", { name: "Worker desk" }), "Every number, date, id and link in its answer");
    await shows(
      page.getByRole("article", { name: "refund_order" }),
      "The system sets customer_id to context.customer_id.",
      "A call is refused when args.order_id == 'A-0'",
      "That order is in dispute.",
      "An operator must approve when args.amount > 100",
      "expires after 7 days",
    );
    await shows(page.getByRole("article", { name: "cancel_order" }), "The customer must confirm every call.");
    await shows(
      page.getByRole("region", { name: "Pipeline" }),
      "desk calls get_order with no model.",
      "Hands the conversation to a person: The customer speaks of a lawyer.",
      "Only when request.contains('lawyer')",
    );
  });
});
