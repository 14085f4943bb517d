import assert from "node:assert/strict";
import { test } from "node:test";
import { button, counts, goTo, group, line, openConsole, replyBox, shows, threadOf } from "./support/browser.mjs";
import { latch, openShop } from "./support/shop.mjs";
import { ARTICLES, HELP, PIPELINE, TOPOLOGY } from "./support/topology.mjs";

const call = (page, tool) => page.getByRole("article", { name: tool });

group("what it shows is true, and current", () => {
  test("a refund that the shop refuses is told as such, with its order and a link to its run", async (t) => {
    const shop = await openShop(t);
    shop.backend.routes.refund_order = () => [422, { error: "The order is closed." }];
    await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await button(page, "Approve").click();
    await shows(page.locator(".item .notice.bad"), "A-1", "turned it down", "The order is closed.");
    await page.reload();
    await page.locator(".item").getByRole("link", { name: "View run" }).click();
    await shows(call(page, "refund_order"), "Turned down", "The order is closed.");
    await shows(page.locator(".notice.bad"), "A-1", "turned it down");
  });

  test("a refund that gets a 500 is not called done, and a person says what became of it", async (t) => {
    const shop = await openShop(t);
    shop.backend.routes.refund_order = () => [500, { error: "Oops" }];
    await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await button(page, "Approve").click();
    await shows(page.locator(".item .notice.bad"), "A-1", "nobody knows whether it went through");
    await shows(page.locator(".item"), "Outcome unknown", "The other system answered 500");
    delete shop.backend.routes.refund_order;
    await button(page, "It did not: send it again").click();
    await shows(page.locator(".item"), "A-1, amount 400) went through", "ann found that it had not happened");
    assert.equal(shop.backend.bodies("refund_order").length, 2);
  });

  test("an item loses its buttons when it is decided elsewhere, or its run is cancelled", async (t) => {
    const shop = await openShop(t);
    const first = await shop.say("c-1", "Refund A-1 for 400");
    const second = await shop.say("c-2", "Refund A-2 for 400");
    const page = await openConsole(t, shop, `#/inbox/${first.pending[0].id}`);
    await button(page, "Edit").click();
    await shop.decide(first, "reject", { reason: "It was used." });
    await shows(page.locator(".item"), "Rejected by li", "It was used.", "was not sent");
    await counts(page.locator(".item button, .item input"), 0);

    await line(page, "c-2").click();
    await button(page, "Approve").waitFor();
    await shop.api("shop", `runs/${second.run}/cancel`, {});
    await shows(page.locator(".item"), "Its run was cancelled", "was not sent");
    await counts(page.locator(".item button, .line"), 0);
  });

  test("an item loses its buttons when it expires", async (t) => {
    const shop = await openShop(t, TOPOLOGY.replace('"7d"', '"12s"'));
    await shop.say("c-1", "Hello");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await shows(page.getByRole("log"), "Hello");
    await shop.say("c-1", "Refund A-1 for 400");
    await button(page, "Approve").waitFor();
    await shows(page.locator(".item"), "Expired before anyone decided", "was not sent");
    await counts(page.locator(".item button"), 0);
  });

  test("a decision that comes second says that it changed nothing", async (t) => {
    const shop = await openShop(t);
    const waiting = await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await page.route("**/approve", (route) => shop.decide(waiting, "reject").then(() => route.continue()));
    await button(page, "Approve").click();
    await shows(page.locator(".item"), "your decision changed nothing", "Rejected by li");
  });

  test("Show more brings no deleted memory back", async (t) => {
    const shop = await openShop(t);
    await Promise.all(Array.from({ length: 53 }, (_, index) => shop.say(`c-${index}`, `Note ${index}.`)));
    const page = await openConsole(t, shop, "#/memories");
    const memories = page.locator("article .lines");
    await button(page, "Show more").waitFor();
    await shop.say("c-99", "Forget me.");
    await shows(memories.first(), "Forget me.");
    await button(page, "Delete…").first().click();
    await button(page, "Delete").click();
    await counts(memories.filter({ hasText: "Forget me." }), 0);
    await button(page, "Show more").click();
    await counts(memories, 53);
    assert.equal(await memories.filter({ hasText: "Forget me." }).count(), 0);
  });

  test("the run list follows new runs and their statuses", async (t) => {
    const shop = await openShop(t);
    const page = await openConsole(t, shop, "#/runs");
    await shows(page.getByRole("main"), "No runs yet");
    const waiting = await shop.say("c-1", "Refund A-1 for 400");
    await shows(page.locator(".runs li"), "Refund A-1", "Waiting");
    await shop.decide(waiting, "approve");
    await shows(page.locator(".runs li"), "Refund A-1", "Answered");
  });

  test("while the server is away the page says so, and afterwards it catches up", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "I want a person");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await replyBox(page).fill("Half a");
    await shop.stop();
    await shows(page.getByRole("alert"), "No connection to the server.");
    await shop.start(new URL(shop.url).host);
    await shop.say("c-2", "Refund A-2 for 400");
    await line(page, "c-2").waitFor();
    await counts(page.getByRole("alert"), 0);
    assert.equal(await replyBox(page).inputValue(), "Half a");
  });

  test("a list that cannot be read says that it may be out of date, and a slow search does not overtake a later one", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Kettle");
    const page = await openConsole(t, shop, "#/runs");
    await shows(page.locator(".runs"), "Kettle");
    await page.route("**/v1/runs", (route) => route.fulfill({ status: 503, json: {} }));
    await shop.say("c-2", "Teapot");
    await shows(page.getByRole("alert"), "This may be out of date.");
    await page.unroute("**/v1/runs");
    await shows(page.locator(".runs"), "Teapot");

    const later = latch();
    await page.route("**/runs?search=Kettle", (route) => later.opened.then(() => route.continue()));
    await Promise.all([page.waitForRequest("**/runs?search=Kettle"), page.getByLabel("Search").fill("Kettle")]);
    await page.getByLabel("Search").fill("Teapot");
    await counts(page.locator(".runs li"), 1);
    later.open();
    await (await page.waitForResponse("**/runs?search=Kettle")).finished();
    assert.deepEqual(await page.locator(".runs .request").allInnerTexts(), ["Teapot"]);
  });

  test("the dashboard counts a tool that always answers 500, and the runs that needed a person", async (t) => {
    const shop = await openShop(t);
    shop.backend.routes.refund_order = () => [500, {}];
    // This run needs a person twice, and the next one only its customer.
    await shop.decide(await shop.say("c-1", "Refund A-1 for 400"), "approve");
    await shop.say("c-2", "Cancel A-2");
    await shop.say("c-2", "Yes");
    const page = await openConsole(t, shop, "#/dashboard");
    await shows(page.locator(".tiles .panel"), /^Runs2$/);
    await shows(page.locator(".tiles .panel"), /^Needed a person1$/);
    const tools = page.getByRole("region", { name: "Tools" });
    const columns = await tools.getByRole("columnheader").allInnerTexts();
    const cells = await tools.getByRole("row", { name: "refund_order" }).locator("th, td").allInnerTexts();
    assert.equal(cells[columns.indexOf("Failed")], "100%");
  });

  test("charts and lists put a run in the same hour, which is the browser's", async (t) => {
    const shop = await openShop(t);
    const { run } = await shop.say("c-1", "Hello");
    const { request } = await shop.api("ann", `runs/${run}`);
    const hour = String((new Date(request.at).getUTCHours() + 14) % 24).padStart(2, "0");
    const page = await openConsole(t, shop, "#/runs", { timezoneId: "Pacific/Kiritimati" });
    await shows(page.locator(".runs time"), new RegExp(`${hour}:\\d\\d$`));
    await goTo(page, "Dashboard");
    await page.getByLabel("Period").selectOption("24h");
    await shows(page.getByRole("img", { name: "Runs" }).locator("rect"), `${hour}:00 Answered: 1`);
  });

  test("a run's page says why a call was held, and whose edit it was", async (t) => {
    const shop = await openShop(t);
    const waiting = await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, `#/runs/${waiting.run}`);
    const refund = call(page, "refund_order");
    await shows(refund, "Why it waited", "The rule args.amount > 100 applies.");
    await shop.decide(waiting, "approve", { args: { order_id: "A-1", amount: 150 } });
    await shows(refund, "Succeeded", "Approved with changes by li", "The rule args.amount > 100 applies.");
    assert.deepEqual(await refund.locator("del, ins").allInnerTexts(), ["400", "150"]);

    await button(page, "Next").click();
    await shows(page.locator(".frames pre"), /^refund_order .*400/);
    await page.getByLabel("Compare with…").selectOption("0");
    await shows(page.locator(".frames ins"), "Espresso machine");
  });

  test("a model's failure is the model's, and a 500 is red", async (t) => {
    const shop = await openShop(t);
    shop.backend.routes.get_order = () => [500, { error: "Oops" }];
    const broken = await shop.say("c-1", "Where is A-1?");
    const { model } = shop.backend.routes;
    shop.backend.routes.model = () => [500, { error: { message: "Overloaded" } }];
    const failed = await shop.say("c-2", "Hello");

    const page = await openConsole(t, shop, `#/runs/${broken.run}`);
    await shows(page.locator(".timeline li.bad"), "Tool", "get_order: Failed", "500");
    await counts(page.locator(".timeline li.good"), 0);
    await page.goto(`${shop.url}/#/runs/${failed.run}`);
    await shows(page.locator(".timeline li.bad"), /^Model/, "The model failed");
    assert.doesNotMatch(await page.locator(".timeline").innerText(), /A person/);
    shop.backend.routes.model = model;
    await button(page, "Try again").click();
    await shows(page.getByRole("log"), "You said: Hello");
  });

  test("a run's page tells a stage's own call and its hand-over", async (t) => {
    const shop = await openShop(t, PIPELINE);
    const { run } = await shop.say("c-1", "I will call my lawyer");
    const page = await openConsole(t, shop, `#/runs/${run}`);
    await shows(call(page, "get_order"), "Called by a stage, with no model");
    await shows(page.getByRole("region", { name: "Tasks" }), "Calls get_order with no model.");
    await shows(page.locator(".notice"), "It was handed to a person", "The customer speaks of a lawyer.");
    await button(page, "Cancel the run…").click();
    await button(page, "Cancel the run").click();
    await shows(page.locator(".standing"), "Cancelled");
  });

  test("a run's page tells of an answer that was held back for a figure without a source", async (t) => {
    const shop = await openShop(t, TOPOLOGY.replace("[workers.desk]", "[workers.desk]\ngrounded_answer = true"));
    const message = { role: "assistant", content: "It costs 4711." };
    shop.backend.routes.model = () => [200, { choices: [{ message, finish_reason: "stop" }] }];
    const { run } = await shop.say("c-1", "How much is it?");
    const page = await openConsole(t, shop, `#/runs/${run}`);
    await shows(page.locator(".notice.bad"), "The answer could not be verified", "so it was not sent");
    await shows(page.locator(".timeline li"), "The answer was sent back", "4711");
  });

  test("the transcript keeps the question, the yes and each answer, with its author and time", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Cancel A-900");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await shows(page.locator(".item"), "Awaits the customer", "an operator must approve it too");
    assert.deepEqual(await page.locator(".item button").allInnerTexts(), ["Reject"]);
    const confirmed = await shop.say("c-1", "Yes, please");
    await shows(page.locator(".item"), "Needs approval", "Confirmed by the customer", "It has left the warehouse.");
    await shop.decide(confirmed, "approve");
    await shows(page.getByRole("log"), "I have cancelled A-900.");

    const entries = await page.locator(".transcript ol > li").allTextContents();
    const expected = [
      /^Cancel A-900c-1\d\d:\d\d/,
      /Shall I cancel A-900\?.*Agent\d\d:\d\d/s,
      /^Yes, pleasec-1\d\d:\d\d.*Confirmed by the customer/,
      /Agent\d\d:\d\dWaiting/,
      /Approved by li.*\d\d:\d\d/,
      /^I have cancelled A-900\.Agent\d\d:\d\d/,
    ];
    assert.equal(entries.length, expected.length, entries.join("\n"));
    for (const [index, pattern] of expected.entries()) assert.match(entries[index], pattern);
  });

  test("a draft that a later one replaces says so, and only the later one can be decided", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Cancel A-1");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await shows(page.locator(".item"), "A-1", "Awaits the customer");
    await shop.say("c-1", "Sorry, cancel A-2 instead");
    await shows(page.locator(".item"), "A-1", "was not sent", "Withdrawn for a later draft");
    await shows(page.locator(".item"), "A-2", "Awaits the customer");
    await counts(button(page, "Reject"), 1);
  });

  test("an answer's sources show in Try it, in the inbox and on its run", async (t) => {
    const shop = await openShop(t, HELP, ARTICLES);
    const page = await openConsole(t, shop, "#/chat");
    const hasSource = async (within) => {
      const source = within.getByRole("link", { name: "Return policy" });
      assert.equal(await source.getAttribute("href"), "https://shop.example.com/returns");
    };
    await page.getByLabel("customer_id").fill("c-1");
    await page.getByLabel("Write as a customer would").fill("What is your return policy?");
    await page.keyboard.press("Enter");
    await hasSource(page.locator(".trial .bubble"));
    await page.getByRole("link", { name: "View run" }).click();
    await hasSource(page.getByRole("region", { name: "Sources" }));
    await page.getByRole("link", { name: "Open in the inbox" }).click();
    await hasSource(page.locator(".thread .bubble"));
  });

  test("turns before the last twenty can be read, and a new message pushes none out", async (t) => {
    const shop = await openShop(t);
    for (let turn = 1; turn <= 23; turn++) await shop.say("c-1", `Turn ${turn}.`);
    const page = await openConsole(t, shop, threadOf("c-1"));
    await counts(page.locator(".message"), 40);
    await shop.say("c-1", "Turn 24.");
    await counts(page.locator(".message"), 42);
    await button(page, "Show earlier messages").click();
    await counts(page.locator(".message"), 48);
    await shows(page.locator(".message").first(), "Turn 1.");
    await counts(button(page, "Show earlier messages"), 0);
  });
});
