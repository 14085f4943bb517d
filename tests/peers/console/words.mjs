import assert from "node:assert/strict";
import { test } from "node:test";
import {
  button,
  counts,
  goTo,
  group,
  line,
  openConsole,
  openTab,
  replyBox,
  shows,
  signIn,
  threadOf,
} from "./support/browser.mjs";
import { openShop } from "./support/shop.mjs";
import { BASE, DESK, KEYS, TOPOLOGY } from "./support/topology.mjs";

/** Waits until a field is marked as wrong, and is described by this text. */
async function hasProblem(field, text) {
  await field.and(field.page().locator("[aria-invalid=true]")).waitFor();
  await shows(field.page().locator(`[id="${await field.getAttribute("aria-describedby")}"]`), text);
}

group("words", () => {
  test("a wrong key is told beside its field, in an operator's words", async (t) => {
    const shop = await openShop(t);
    const page = await openTab(t, shop);
    await page.goto(shop.url);
    const keys = {
      "not-a-key-at-all": "This key is not valid.",
      [KEYS.shop]: "This key is for a program.",
      密钥: "This key is not valid.",
    };
    for (const [key, words] of Object.entries(keys)) {
      await signIn(page, key);
      await hasProblem(page.getByLabel("Operator key"), words);
      assert.doesNotMatch(await page.getByRole("main").innerText(), /Bearer/);
    }
    await button(page, "中文").click();
    await hasProblem(page.getByLabel("操作员密钥"), "密钥无效");
  });

  test("a key that was replaced leads to the sign-in page, and the new one back to the half-written reply", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "I want a person");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await replyBox(page).fill("Half a");
    await shop.reload(TOPOLOGY.replace(KEYS.ann, "the-new-key-of-ann"));
    await shows(page.getByRole("alert"), "Your key no longer works.");
    await signIn(page, "the-new-key-of-ann");
    assert.equal(await replyBox(page).inputValue(), "Half a");

    await button(page, "Sign out").click();
    await signIn(page, KEYS.li);
    assert.equal(await replyBox(page).inputValue(), "");
  });

  test("the link of a server without keys signs in once", async (t) => {
    const shop = await openShop(t, BASE + DESK);
    const first = await openTab(t, shop);
    await first.goto(shop.link);
    await shows(first.getByRole("main"), "Nothing waits here");
    assert.doesNotMatch(first.url(), /code/);
    const second = await openTab(t, shop);
    await second.goto(shop.link);
    await shows(second.getByRole("alert"), "This link has been used already.");
  });

  test("what is wrong with an edit stands beside its field, and the draft stays", async (t) => {
    const shop = await openShop(t);
    await shop.say("c-1", "Refund A-1 for 400");
    const page = await openConsole(t, shop, threadOf("c-1"));
    await button(page, "Edit").click();
    const tryEdit = async (order, amount) => {
      await page.getByLabel("order_id").fill(order);
      await page.getByLabel("amount").fill(amount);
      await button(page, "Approve with changes").click();
    };
    await tryEdit("", "1,500");
    await hasProblem(page.getByLabel("order_id"), "Fill this in.");
    await hasProblem(page.getByLabel("amount"), "Write a number");
    await tryEdit("A-1", "0");
    await hasProblem(page.getByLabel("amount"), "The least is 1.");
    await tryEdit("B-1", "150");
    await hasProblem(page.getByLabel("order_id"), "This change is not allowed.");
    await tryEdit("A-0", "150");
    await shows(page.locator(".item .problem"), "That order is in dispute.");
    assert.deepEqual(shop.backend.bodies("refund_order"), []);
    await tryEdit("A-1", "150");
    await shows(page.locator(".item"), "went through");
  });

  test("in Chinese, reasons, verdicts and the server's errors are Chinese too", async (t) => {
    const shop = await openShop(t);
    await shop.decide(await shop.say("c-1", "Refund A-1 for 400"), "reject");
    const again = await shop.say("c-1", "Refund A-1 for 300");
    await shop.say("c-2", "Cancel A-2");
    await shop.say("c-3", "I want a person");
    const page = await openConsole(t, shop, threadOf("c-1"), { locale: "zh-CN" });
    await shows(page.locator(".item .causes"), "触发了规则 args.amount > 100。", "此前被拒绝过");
    await shows(page.getByRole("log"), "li 已拒绝");
    await page.route("**/approve", (route) => shop.decide(again, "approve").then(() => route.continue()));
    await button(page, "批准").click();
    await shows(page.locator(".item"), "您的操作未生效", "已成功执行", "li 已批准");

    await page.locator(".item").getByRole("link", { name: "查看运行" }).click();
    await shows(page.locator(".timeline"), "暂缓，等待确认", "已放行", "成功");
    const names = /refund_order|get_order|desk|\bli\b/g;
    assert.doesNotMatch((await page.locator(".timeline").innerText()).replace(names, ""), /[a-z]{2}/i);
    await page.goto(`${shop.url}/${threadOf("c-2")}`);
    await shows(page.locator(".item .causes"), /^需要客户确认。$/);
    await line(page, "c-3").click();
    await shows(page.locator(".item"), "已转交人工");
    await page.goto(`${shop.url}/#/runs/nothing`);
    await shows(page.getByRole("alert"), "内容不存在");
    assert.equal(await page.locator("html").getAttribute("lang"), "zh-CN");
  });

  test("an erased run says that it was erased, also on a page that is open", async (t) => {
    const shop = await openShop(t);
    const waiting = await shop.say("c-1", "Refund A-1 for 400");
    await shop.decide(waiting, "approve");
    const page = await openConsole(t, shop, `#/runs/${waiting.run}`);
    const main = page.getByRole("main");
    await shows(main, "I have refunded A-1.");
    await shop.reach("forget", "customer_id=c-1");
    await shows(main, "This run was erased");
    assert.doesNotMatch(await main.innerText(), /undefined|null|NaN|A-1|c-1/);
    await goTo(page, "Runs");
    await shows(page.locator(".runs li"), "An erased run");
    for (const address of [threadOf("c-1"), `#/inbox/${waiting.pending[0].id}`]) {
      await page.goto(`${shop.url}/${address}`);
      await shows(page.getByRole("alert"), "This does not exist, or has been deleted.");
    }
  });

  test("what customers, tools and models write stays text, in a page and in an address", async (t) => {
    const markup = "<img src=x onerror=\"document.title='hit'\"><b id=injected>";
    const shop = await openShop(t);
    shop.backend.routes.get_order = () => [200, { [markup]: markup }];
    await shop.say(markup, markup, "a/b?c#d&e=%41 中");
    await shop.say(markup, "Refund A-1 for 400", "a/b?c#d&e=%41 中");
    const page = await openConsole(t, shop);
    await page.locator(".line").click();
    await shows(page.locator(".message.agent"), `You said: ${markup}`);
    await shows(page.locator(".facts .result"), markup);
    await counts(page.locator("#injected, main img"), 0);
    await page.getByRole("link", { name: "All their runs" }).click();
    await counts(page.locator(".runs li"), 2);
    await counts(page.locator("#injected, main img"), 0);
  });
});
