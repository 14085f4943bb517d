// What the tutorial has its reader do in a browser, as the customer and as the operator.

import assert from "node:assert/strict";
import { join } from "node:path";
import { button, openTab, ready, shows } from "../console/support/browser.mjs";

/** With `REACH_SCREENSHOTS`, this saves the pictures of the tutorial and the README. */
async function photograph(subject, name) {
  const folder = process.env.REACH_SCREENSHOTS;
  if (folder) await subject.screenshot({ path: join(folder, `${name}.png`), animations: "disabled", caret: "hide" });
}

async function write(page, text) {
  const field = page.locator(".composer textarea");
  await field.fill(text);
  await field.press("Enter");
}

/** What the tutorial's `prose` has the customer write, and both of them click. */
export function sceneIn(prose) {
  const [question, wish] = [...prose.matchAll(/Write "(.*?)"/g)].map((match) => match[1]);
  const [yes, approve] = [...prose.matchAll(/click \*\*(.*?)\*\*/g)].map((match) => match[1]);
  const [, site] = /open <(.*?)>/.exec(prose);
  return { site, locale: "en", question, wish, yes, approve, refunded: "Your armchair has been refunded." };
}

/** The customer asks about returns and for a refund of 180, and the operator approves that. */
export async function playBothSides(test, reader, scene) {
  const addresses = { url: reader.address(7400), site: { url: scene.site } };
  const open = (width, height) =>
    openTab(test, addresses, { locale: scene.locale, viewport: { width, height }, deviceScaleFactor: 1.5 });
  const suffix = scene.locale === "en" ? "" : `.${scene.locale}`;

  const customer = await open(900, 800);
  const answers = customer.locator(".from-agent");
  await customer.goto(scene.site);
  await customer.locator(".launcher").click();
  await write(customer, scene.question);
  await shows(answers, "30");
  await write(customer, scene.wish);
  await shows(answers, "180.00", "A-1004");
  await photograph(customer.getByRole("dialog"), `customer${suffix}`);
  await button(customer, scene.yes).click();

  const operator = await open(1240, 688);
  await operator.goto(reader.terminal.latest(/http:\S+#code=\S+/g));
  await operator.locator(".line").click();
  const middle = await ready(button(operator, scene.approve));
  await photograph(operator, `operator${suffix}`);
  assert.doesNotMatch(reader.terminal.screen, /paid 180/);
  await operator.mouse.click(...middle);
  await shows(answers, scene.refunded);
  await Promise.all([customer.close(), operator.close()]);
}

/** A signed-in customer asks one question, on a page whose chat comes from `desk`. */
export async function askThrough(test, site, desk) {
  const page = await openTab(test, { url: desk, site: { url: site } });
  await page.goto(site);
  await page.locator(".launcher").click();
  await write(page, "Where is order A-1001?");
  await shows(page.locator(".from-agent"), "Your kettle has been shipped.");
  await page.close();
}
