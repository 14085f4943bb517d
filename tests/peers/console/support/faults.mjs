// Checks a screen of the console with axe. With `REACH_SCREENSHOTS` naming a folder, it is also saved there.

import { join } from "node:path";
import axe from "axe-core";
import { PHONE } from "./browser.mjs";

/** What is wrong with the page as it stands, in light and in dark. */
export async function faultsOf(page, name) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  await page.locator(".loading").first().waitFor({ state: "detached" });
  const faults = [];
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    for (const fault of await page.evaluate(findFaults)) faults.push(`${name}, ${colorScheme}: ${fault}`);
    const folder = process.env.REACH_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`) });
  }
  return faults;
}

/** What is wrong with the page at a desktop's width and at a phone's. */
export async function faultsAtBothWidths(page, name) {
  const desktop = page.viewportSize();
  const faults = await faultsOf(page, `${name}-desktop`);
  await page.setViewportSize(PHONE);
  faults.push(...(await faultsOf(page, `${name}-phone`)));
  await page.setViewportSize(desktop);
  return faults;
}

/** This runs in the page. */
async function findFaults() {
  const { violations } = await window.axe.run({
    resultTypes: ["violations"],
    rules: { "target-size": { enabled: true } },
  });
  const faults = violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
  for (const part of document.querySelectorAll("html, .scroller, .panes, .side")) {
    if (part.scrollWidth > part.clientWidth) faults.push(`${part.className} is wider than the screen`);
  }
  if (/undefined|NaN|\[object/.test(document.body.textContent)) faults.push("a value is shown that is none");
  return faults;
}
