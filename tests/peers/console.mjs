// Works through the console as an operator would. Its arguments are the one-time link and some markup.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const [link, markup] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"]).toString().trim() });
const page = await browser.newPage({ locale: "en" });
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("request", (request) => new URL(request.url()).origin === new URL(link).origin || faults.push(request.url()));

async function open(name) {
  const tab = page.locator("nav").getByRole("link", { name });
  await tab.press("Enter");
  await page.locator(`main[data-page="${await tab.getAttribute("href")}"]`).waitFor();
}

async function showsAsText(...texts) {
  for (const text of texts) await page.locator("main", { hasText: text }).waitFor();
  assert.equal(await page.locator("#injected, main img, [role=alert], .toast.bad").count(), 0);
}

await page.goto(link);
await showsAsText("Nothing waits for you");
await open("Try it");
await page.keyboard.type(`Refund A-1. ${markup}`);
await page.keyboard.press("Enter");
await page.getByRole("link", { name: "Open in the inbox" }).click();
await showsAsText("always needs approval", `Refund A-1. ${markup}`, `A note: ${markup}`);
await showsAsText("9007199254740993");
const item = page.url();
await page.getByRole("button", { name: "Edit" }).click();
await page.getByRole("button", { name: "Approve with changes" }).press("Enter");
await showsAsText("Nothing waits for you");
await page.goto(item);
await showsAsText("This item has been decided");

await open("Runs");
await page.getByRole("link", { name: "Refund A-1." }).click();
await page.locator("#standing", { hasText: "Done" }).waitFor();
await showsAsText(`Refunded. ${markup}`, "Writes made", "Approved · operator", "What the model saw");

await page.getByRole("button", { name: "Take over" }).click();
await page.getByLabel("Reply to the customer").fill("Anything else?");
await page.getByRole("button", { name: "Send" }).click();
await page.locator(".bubble.person", { hasText: "Anything else?" }).waitFor();
await page.getByRole("button", { name: "Hand back" }).click();
await showsAsText("The agents are answering.");

for (const [name, text] of Object.entries({
  Dashboard: "100%",
  Topology: "refund",
  Cards: "No cards",
  Memories: "No memories",
})) {
  await open(name);
  await showsAsText(text);
}
await page.getByRole("button", { name: "中文" }).click();
await showsAsText("没有记忆");
assert.deepEqual(faults, []);
await browser.close();
