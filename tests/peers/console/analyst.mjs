// What an analyst's answer comes with, and editing the cards that it learns.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { button, changesSentBy, counts, goTo, group, openConsole, shows } from "./support/browser.mjs";
import { faultsAtBothWidths } from "./support/faults.mjs";
import { openShop } from "./support/shop.mjs";
import { BASE, SERVER } from "./support/topology.mjs";

const SALES = readFileSync(new URL("../../../examples/ops-analyst/sales.sql", import.meta.url), "utf8");

const ANALYST = `${BASE}${SERVER}
[workers.analyst]
instructions = "You explain a product's figures."
tools = ["ask"]
depth = "ralph"

[tools.ask]
permission = "read"
sql = { url = "sqlite://sales.db", init = "sales.sql", tables = ["metrics", "notes"] }
`;

const BY_DAY = `SELECT replace(day, '/', '-') AS day, channel, value FROM metrics
WHERE metric = 'reg_uv' AND replace(day, '/', '-') >= '2026-11-16' ORDER BY 1, 2`;

const asking = (premise, query) => ({ premise, expected: "Rows.", tool: "ask", args: { query } });

/** A shop whose model tests four premises in each run, and answers with what `show` names. */
async function openAnalyst(test, show) {
  const shop = await openShop(test, ANALYST, { "sales.sql": SALES });
  const plan = [
    asking("Ads fell suddenly", BY_DAY),
    asking("A change to <b>ads</b> caused it", "SELECT day, channel, note, NULL AS owner FROM notes"),
    asking("Search fell", "SELECT sum(value) AS total FROM metrics WHERE metric = 'reg_uv' AND channel = 'search'"),
    asking("Signups fell", "SELECT value FROM metrics WHERE metric = 'signups'"),
  ];
  const verdicts = [
    { node: 2, holds: true, quote: "2026-11-23|ads\n2026-11-24|ads" },
    { node: 3, holds: true, quote: "budget ran out" },
    { node: 4, holds: false, quote: "2420" },
    { node: 5, holds: false, quote: "" },
  ];
  const answer = { text: "New users from ads fell on November 24, when the budget ran out.", show };
  shop.backend.routes.model = ({ messages }) => {
    const thought = messages.at(-1).content.includes("Node 2") ? { verdicts, answer } : { plan };
    const message = { role: "assistant", content: JSON.stringify(thought) };
    return [200, { choices: [{ message, finish_reason: "stop" }] }];
  };
  return shop;
}

async function saved(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return text(await file.createReadStream());
}

group("an analyst", () => {
  test("a run shows its chart and its evidence, and saves both files", async (t) => {
    const shop = await openAnalyst(t, { node: 2, as: "line" });
    const outcome = await shop.api("shop", "runs", { input: "Why did new users fall?", wait: true });
    const page = await openConsole(t, shop, `#/runs/${outcome.run}`);
    await shows(page.getByRole("region", { name: "Answer" }), "when the budget ran out");
    const evidence = page.locator(".evidence > li");
    await shows(evidence, "Borne out", "Ads fell suddenly", "ORDER BY 1, 2", "2026-11-24|ads|20");
    await shows(evidence, "A change to <b>ads</b> caused it", "The monthly ads budget ran out");
    await shows(evidence, "Not borne out", "Search fell");
    await shows(evidence, "Inconclusive", "Signups fell");
    const chart = page.getByRole("img", { name: "Chart 1, from ask" });
    assert.equal(await chart.evaluate((image) => image.decode().then(() => image.naturalWidth)), 720);
    assert.deepEqual(await faultsAtBothWidths(page, "analysis"), []);

    await page.getByText("Show the figures").click();
    for (const name of ["Chart 1, from ask", "ask"]) {
      const table = page.getByRole("group", { name, exact: true });
      await counts(table.locator("tbody tr"), outcome.exhibits[0].rows.length);
    }
    assert.match(await saved(page, "Save as CSV"), /day,channel,value\n2026-11-16,ads,132\n/);
    assert.equal(await saved(page, "Save the chart"), outcome.exhibits[0].svg);

    await goTo(page, "Dashboard");
    await shows(page.locator(".tiles .panel"), "Rounds per analysis", "2");
  });

  test("a conversation shows a table under each answer, with the evidence folded away", async (t) => {
    const shop = await openAnalyst(t, { node: 3, as: "table" });
    const page = await openConsole(t, shop, "#/chat");
    for (const [turn, question] of ["Why did new users fall?", "And why else?"].entries()) {
      await page.getByLabel("Write as a customer would").fill(question);
      await button(page, "Send").click();
      await counts(page.locator(".message.agent table"), turn + 1);
    }
    await shows(page.locator(".message.agent tr"), "2026-11-24", "ads", "The monthly ads budget ran out", "–");
    const evidence = page.locator(".evidence").last();
    assert.equal(await evidence.isVisible(), false);
    await page.getByText("Evidence").last().click();
    await evidence.waitFor();
    assert.deepEqual(await faultsAtBothWidths(page, "analysis-chat"), []);
  });

  test("a card is edited in place, keeps what is typed, and sends only what has changed", async (t) => {
    const shop = await openShop(t);
    const card = await shop.addCard("New users are signups", "verified");
    const page = await openConsole(t, shop, "#/cards");
    const sent = changesSentBy(page);
    await shows(page.locator("article"), "Shown: 0, applied: 0");
    await button(page, "Edit").click();
    await page.getByLabel("Rule").fill(" ");
    await button(page, "Save").click();
    await shows(page.locator("article"), "Fill this in.");
    assert.deepEqual(await faultsAtBothWidths(page, "card-edit"), []);
    assert.deepEqual(sent, []);

    await page.getByLabel("Rule").fill("New users are <i>reg_uv</i>");
    await page.reload();
    await shop.api("li", `cards/${card.id}/edit`, { scene: "Growth" });
    await button(page, "Save").click();
    await shows(page.locator(".lesson"), "Growth", "New users are <i>reg_uv</i>");
    const [stored] = (await shop.api("li", "cards")).items;
    assert.deepEqual([stored.scene, stored.rule, stored.status], ["Growth", "New users are <i>reg_uv</i>", "verified"]);
  });
});
