// What becomes of a text: Markdown, links, scripts that run from the right, and the widget's own languages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { counts, group, shows } from "../console/support/browser.mjs";
import { exchange, field, launcher, openBrowser, openChat, openSite, replyAsStaff } from "./support/site.mjs";

const link = (address, label = address) => `<a ${address}>${label}</a>`;

/** Each text, with what it is drawn as. */
const DRAWN = [
  ["**Bold**, *slanted* and `a **b**`", "<p><strong>Bold</strong>, <em>slanted</em> and <code>a **b**</code></p>"],
  ["请在**30天**内退货", "<p>请在<strong>30天</strong>内退货</p>"],
  ["One\r\ntwo\n\n## Three", "<p>One\ntwo</p><p><strong>Three</strong></p>"],
  [
    "Do:\n- this\n* that\n\n3. then\n7) last",
    "<p>Do:</p><ul><li>this</li><li>that</li></ul><ol><li 3>then</li><li 7>last</li></ol>",
  ],
  ["```js\n- *a*\n\nb\n```\nafter", "<pre>- *a*\n\nb</pre><p>after</p>"],
  ["[Our **page**](https://a.example/x_(y))", `<p>${link("https://a.example/x_(y)", "Our <strong>page</strong>")}</p>`],
  ["(See https://a.example/p?q=1&r=2).", `<p>(See ${link("https://a.example/p?q=1&r=2")}).</p>`],
  [
    "见https://a.example/help了解，或https://a.example/帮助。",
    `<p>见${link("https://a.example/help")}了解，或${link("https://a.example/帮助")}。</p>`,
  ],
  ["**https://a.example/b**", `<p><strong>${link("https://a.example/b")}</strong></p>`],
  ["[Write](mailto:a@a.example)", `<p>${link("mailto:a@a.example", "Write")}</p>`],
  ["[https://bank.example](https://other.example)", `<p>${link("https://other.example")}</p>`],
];
/** Texts that are drawn as they are written. */
const UNCHANGED = [
  "2 * 3 * 4 and 2*3*4 and 2**3**4",
  "Card **** **** 1234, phone 138****5678 or 139****1234",
  "order_id_7 and __init__ and #12",
  "-5.00 is left\n2024. That year",
  "[Run](javascript:alert(1)) [Data](data:text/html,x) [Here](/account)",
  "![Pixel](https://other.example/p.png)",
  "| a | b |\n|---|---|",
  "&lt;b&gt; <img src=x onerror=alert(1)> <script>alert(1)</script>",
  `${"*a ".repeat(500)}${"[".repeat(500)}`,
];

/** A bubble's elements with only what a reader would notice of them, and its texts unescaped. */
function outline(bubble) {
  const draw = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    const inner = [...node.childNodes].map(draw).join("");
    if (node === bubble || node.localName === "span") return inner;
    const detail = node.getAttribute("href") ?? node.getAttribute("value");
    return `<${node.localName}${detail ? ` ${detail}` : ""}>${inner}</${node.localName}>`;
  };
  return draw(bubble);
}

group("text", () => {
  test("links and simple Markdown are drawn, and all else stays text", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    await exchange(page, "<b>x</b> # y");
    const cases = [...DRAWN, ...UNCHANGED.map((text) => [text, `<p>${text}</p>`])];
    for (const [index, [text, drawn]] of cases.entries()) {
      await replyAsStaff(shop, text);
      assert.equal(await page.locator(".from-staff .bubble").nth(index).evaluate(outline), drawn);
    }
    await counts(page.locator(".bubble :is(img, script, b)"), 0);
    await counts(page.locator('.bubble a:not([target=_blank][rel="noopener noreferrer"])'), 0);
  });

  test("each paragraph runs in its own script's direction, and on such a page the chat is on the left", async (t) => {
    const shop = await openSite(t);
    shop.site.html = 'lang="ar" dir="rtl"';
    const page = await openChat(t, shop);
    await exchange(page, "أين طلبي؟");
    await replyAsStaff(shop, "שלום\n\nHello");
    await field(page).fill("مرحبا");
    await shows(page.locator(".from-staff"), "Hello");
    const directions = await page
      .locator(".from-customer .bubble p, .from-staff .bubble p, textarea")
      .evaluateAll((parts) => parts.map((part) => getComputedStyle(part).direction));
    assert.deepEqual(directions, ["rtl", "rtl", "ltr", "rtl"]);
    assert((await launcher(page).boundingBox()).x < 100);
  });

  test("the widget speaks the page's language, or else the browser's, with the shop's wording for it", async (t) => {
    const shop = await openSite(t, 'title = { en = "Help", zh = "客服", nl = "Hulp" }');
    const page = await openChat(t, shop, { locale: "de-DE" });
    const setLanguage = (tag) => page.evaluate((tag) => document.documentElement.setAttribute("lang", tag), tag);
    const languages = [
      ["zh-Hans-CN", "请输入消息…", "客服"],
      ["es", "Escribe un mensaje…"],
      ["fr-CA", "Écrivez un message…"],
      ["pt_BR", "Escreva uma mensagem…"],
      ["it", "Scrivi un messaggio…"],
      ["ja", "メッセージを入力…"],
      ["EN", "Write a message…", "Help"],
      ["nl", "Nachricht schreiben…", "Hulp"],
    ];
    await field(page).fill("Kept");
    for (const [tag, prompt, title] of languages) {
      await setLanguage(tag);
      assert.equal(await page.getByRole("textbox", { name: prompt }).inputValue(), "Kept");
      if (title) await page.getByRole("dialog", { name: title }).waitFor();
    }

    shop.site.tag = 'data-language="zh"';
    const other = await openBrowser(t, shop);
    await other.goto(shop.site.url);
    await other.getByRole("button", { name: "打开对话" }).waitFor();
  });
});
