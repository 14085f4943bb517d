// The one browser of all tests, and what they do in it again and again.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, describe } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { KEYS } from "./topology.mjs";

const SOURCES = new URL("../../../../server/console/", import.meta.url);
/** Only a test that fails waits this long. */
const PATIENCE_MS = 60_000;

export const DESKTOP = { width: 1366, height: 800 };
export const PHONE = { width: 375, height: 740 };

const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"]).toString().trim(),
  // Chromium would otherwise start processes for each window's address bar, which cost more than the test does.
  args: [
    "--disable-gpu",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess",
  ],
});
after(() => browser.close());

/** A group of tests. They mostly wait, so several run at once. */
export function group(name, tests) {
  describe(name, { concurrency: 3 }, tests);
}

/** A tab of a new browser profile. The test fails if a script does, or if the page asks another site for anything. */
export async function openTab(test, shop, options = {}) {
  const ownAddresses = [shop.url, `blob:${shop.url}`, shop.site?.url ?? shop.url];
  const context = await browser.newContext({ locale: "en", viewport: DESKTOP, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on(
    "console",
    (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()),
  );
  context.on("request", (request) => {
    if (!ownAddresses.some((own) => request.url().startsWith(own))) faults.push(request.url());
  });
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  // With this, a change to a page can be tried without building the binary again.
  if (process.env.REACH_CONSOLE_FROM_DISK) {
    await context.route(new RegExp(`^${shop.url}/(console/.*)?$`), (route) => {
      const name = new URL(route.request().url()).pathname.replace(/^\/(console\/)?/, "") || "index.html";
      return route.fulfill({ path: fileURLToPath(new URL(name, SOURCES)) });
    });
  }
  return context.newPage();
}

export async function signIn(page, key) {
  await page.locator("input[type=password]").fill(key);
  await page.keyboard.press("Enter");
}

/** The console at an address, with an operator signed in. */
export async function openConsole(test, shop, address = "#/inbox", { as = "ann", ...options } = {}) {
  const page = await openTab(test, shop, options);
  await page.goto(`${shop.url}/${address}`);
  await signIn(page, KEYS[as]);
  await page.locator(".frame").waitFor();
  return page;
}

/** The address of a customer's conversation in the inbox. */
export const threadOf = (customer) => `#/inbox?conversation=shop%3A${customer}`;

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const line = (page, customer) =>
  page.locator(".line").filter({ has: page.getByText(customer, { exact: true }) });
export const replyBox = (page) => page.getByLabel("Reply to the customer");

export function goTo(page, name) {
  return page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();
}

/** Waits until one element of the locator has all these texts. */
export async function shows(locator, ...texts) {
  let matching = locator;
  for (const text of texts) matching = matching.filter({ hasText: text });
  try {
    await matching.first().waitFor();
  } catch {
    assert.fail(
      `${locator} should show ${texts.join(" and ")}, but has ${JSON.stringify(await locator.allInnerTexts())}`,
    );
  }
}

/** Waits until the locator has exactly this many elements. */
export async function counts(locator, count) {
  if (count > 0) await locator.nth(count - 1).waitFor({ state: "attached" });
  await locator.nth(count).waitFor({ state: "detached" });
}

export function hasFocus(locator) {
  return locator.and(locator.page().locator(":focus")).waitFor();
}

/** Waits until a button that decides something has stood long enough to take a click, and returns its middle. */
export async function ready(locator) {
  await locator.and(locator.page().locator("[aria-disabled=false]")).waitFor();
  const { x, y, width, height } = await locator.boundingBox();
  return [x + width / 2, y + height / 2];
}

/** A list that grows by the path of each request with which the page changes something. */
export function changesSentBy(page) {
  const paths = [];
  page.on("request", (request) => request.method() !== "GET" && paths.push(new URL(request.url()).pathname));
  return paths;
}

/** Lets the next request to this address reach the server, and loses its response. */
export function loseResponse(page, address) {
  const lose = async (route) => {
    await route.fetch();
    await route.abort();
  };
  return page.route(address, lose, { times: 1 });
}
