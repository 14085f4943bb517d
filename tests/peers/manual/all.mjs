// Follows the tutorials, the how-to guides and the checklist, as they are written. `.ci/tutorials` runs this.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { describe, test } from "node:test";
import { askThrough, playBothSides, sceneIn } from "./browsing.mjs";
import { freePort, newReader } from "./reader.mjs";

const GUIDES = readdirSync(new URL("../../../docs/how-to", import.meta.url)).filter((name) => name !== "README.md");

/** The refunds that the reader's shop has paid, in their order. */
const paid = (reader) => reader.terminal.screen.match(/(?<=\[shop\] paid )[\d.]+/g) ?? [];

/** What a guide promises beyond the lines that it shows. */
const PROMISES = {
  "hand-over.md": async (reader) => {
    await reader.until(() => reader.posted.length > 0);
    assert.match(reader.posted[0], /asked for a person/);
  },
  "languages.md": serveInChinese,
  "lost-reply.md": (reader) => assert.deepEqual(paid(reader), ["39.5", "20"]),
  "change-a-rule.md": async (reader) => {
    const policy = 'curl -s -H "Authorization: Bearer $ANN_KEY"';
    await reader.terminal.type(`${policy} ${reader.address(7400)}/v1/topology`, "…The refund is over 30.…");
  },
  "verify-a-visitor.md": (reader) => {
    const guesses = ["a", "b", "c", "ada"].map((name) => `> It is ${name}@example.org\nThat does not match the order.`);
    return reader.terminal.type("reach chat", `> Where is order A-1001?\n${guesses.join("\n")}`);
  },
};

/** The tutorial's scene in the browser, for a shop whose own texts are Chinese. */
async function serveInChinese(reader, t) {
  const { terminal } = reader;
  await terminal.type("kill %1; wait; rm -r .reach help/*");
  writeFileSync(reader.path("help/退货.md"), "# 退货政策\n\n收货后 30 天内都可以免费退货。\n");
  reader.edit("shop.py", (text) => text.replace("armchair", "扶手椅"));
  reader.edit("storefront.py", (text) => text.replace('lang="en"', 'lang="zh"'));
  reader.edit("agents.toml", (text) =>
    text
      .replace(/\[server\].*?\n\]\n/s, "")
      .replace("Larch & Linen", "松麻家居")
      .replace("The refund is over 100.", "退款超过 100 元。"),
  );
  await startServers(reader);
  await playBothSides(t, reader, {
    site: reader.address(9001),
    locale: "zh",
    question: "多少天内可以退货？",
    wish: "椅子腿断了，A-1004 请退款",
    yes: "是",
    approve: "批准",
    refunded: "退款已经办好了。",
  });
}

async function startServers({ terminal, ports }) {
  await terminal.type("python3 shop.py &", "[shop] open …");
  await terminal.type("python3 storefront.py &", "[site] open …");
  await terminal.type(`reach serve --listen 127.0.0.1:${ports[7400]} &`, "…http://127.0.0.1:…");
}

/** Serves the restored store behind the page's proxy, and looks for the metrics that its alerts read. */
async function goLive(t, reader) {
  const { terminal } = reader;
  const proxy = `http://127.0.0.1:${await freePort()}`;
  reader.edit(
    "Caddyfile",
    (text) => `{\n\tadmin off\n\tdefault_bind 127.0.0.1\n}\n${text.replace("reach.example.com", proxy)}`,
  );
  reader.edit("storefront.py", (text) => text.replace(reader.address(7400), proxy));
  await terminal.type("reach audit", "… applied   refund_order …A-1004…");
  await terminal.type("reach release");
  await startServers(reader);
  await terminal.type("caddy run &", "…serving initial configuration…");
  await askThrough(t, reader.address(9001), proxy);

  const metrics = await terminal.type(`curl -sf -H "Authorization: Bearer $ANN_KEY" ${proxy}/metrics`);
  const watched = readFileSync(reader.path("alerts.yml"), "utf8").match(/reach_\w+/g);
  for (const name of watched) assert.match(metrics, new RegExp(`^${name}[ {]`, "m"));
  await terminal.type("kill $(jobs -p); wait");
}

describe("the manual", { concurrency: 2 }, () => {
  test("the desk's tutorial", async (t) => {
    const learner = await newReader(t);
    await learner.follow("tutorial/desk.md", {
      "Now play both sides": (prose) => playBothSides(t, learner, sceneIn(prose)),
    });
    assert.deepEqual(paid(learner), ["39.5", "249", "180"]);
    const withoutKeys = "env -i REACH_PROVIDER=deepseek $(command -v reach) eval cases.jsonl --playback recording.json";
    await learner.terminal.type(withoutKeys, "Completion 100.0% (3 of 3)");

    // The guides' files name the tutorial's ports, so they take turns.
    for (const guide of GUIDES) {
      await t.test(guide, async (t) => {
        const reader = await newReader(t, learner);
        await reader.follow("how-to/README.md");
        await reader.follow(`how-to/${guide}`);
        await PROMISES[guide]?.(reader, t);
      });
    }
    await t.test("production.md", async (t) => {
      await learner.follow("production.md");
      await goLive(t, learner);
    });
  });

  test("the analyst's tutorial", async (t) => {
    const reader = await newReader(t);
    const twoRunsHaveEnded = () => reader.terminal.waitFor("…has ended…\n…has ended…");
    await reader.follow("tutorial/analyst.md", { "When two runs have ended": twoRunsHaveEnded });
  });
});
