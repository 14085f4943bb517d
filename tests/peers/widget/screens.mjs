// How the widget looks: under axe, on a phone, on dark pages, in any colour, and whatever the page's styles are.
// With `REACH_SCREENSHOTS` naming a folder, each screen is also saved there.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import { button, counts, DESKTOP, group, hasFocus, PHONE, shows } from "../console/support/browser.mjs";
import {
  exchange,
  field,
  launcher,
  log,
  openBrowser,
  openChat,
  openSite,
  photoFile,
  pick,
  replyAsStaff,
  withChannel,
  write,
} from "./support/site.mjs";

const DEVICES = {
  desktop: { viewport: DESKTOP, reducedMotion: "reduce" },
  phone: { viewport: PHONE, reducedMotion: "reduce", isMobile: true, hasTouch: true },
};

/** What is wrong with the page as it stands. */
async function faultsOf(page, name, options = {}) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const folder = process.env.REACH_SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `widget-${name}.png`) });
  const check = async (options) => {
    const rules = { "target-size": { enabled: true } };
    const { violations } = await window.axe.run({ resultTypes: ["violations"], preload: false, rules, ...options });
    const faults = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
    const widget = document.querySelector("reach-chat").shadowRoot;
    for (const part of [document.documentElement, ...widget.querySelectorAll(".panel, .scroller")]) {
      if (part.scrollWidth > part.clientWidth) faults.push(`${part.className} is wider than the screen`);
    }
    if (/undefined|NaN|\[object/.test(widget.textContent)) faults.push("a value is shown that is none");
    return faults;
  };
  return (await page.evaluate(check, options)).map((fault) => `${name}: ${fault}`);
}

const isDark = (page) => page.locator(".widget").evaluate((widget) => getComputedStyle(widget).colorScheme === "dark");

async function paintPage(page, background, color) {
  await page.evaluate((style) => Object.assign(document.body.style, style), { background, color });
}

group("screens", () => {
  for (const [device, options] of Object.entries(DEVICES)) {
    test(`every state passes axe on a ${device}, on a light page and a dark one`, async (t) => {
      const shop = await openSite(t);
      shop.site.styles = "a { color: inherit; }";
      const page = await openChat(t, shop, options);
      const faults = [];
      const check = async (name) => {
        await paintPage(page, "oklch(0.2 0.02 260)", "white");
        assert(await isDark(page));
        faults.push(...(await faultsOf(page, `${name}-${device}-dark`)));
        await paintPage(page, "", "");
        assert(!(await isDark(page)));
        faults.push(...(await faultsOf(page, `${name}-${device}-light`)));
      };

      await write(page, `What is your return policy? ${"x".repeat(60)}`);
      await shows(page.locator(".from-agent"), "Return policy");
      await pick(page, await photoFile(page));
      await counts(page.locator(".previews canvas"), 1);
      await write(page, "Cancel A-1");
      await button(page, "Yes").waitFor();
      await check("answers");
      await button(page, "Enlarge photo 1").click();
      await page.locator(".viewer").waitFor();
      await check("photo");
      await page.keyboard.press("Escape");

      await button(page, "Close").click();
      await replyAsStaff(shop, "Hello, this is Ann.\n- `A-1` is *late*");
      await shows(page.locator(".teaser"), "this is Ann");
      await check("closed");
      await page.locator(".reply").click();
      await shop.stop();
      await write(page, "Are you there?");
      await pick(page, Array(6).fill(await photoFile(page)));
      await shows(page.getByRole("dialog"), "No connection.", "up to 5 photos");
      await check("trouble");
      assert.deepEqual(faults, []);
    });
  }

  test("text can be read whatever the shop's colour is", async (t) => {
    const shop = await openSite(t);
    shop.site.styles = "a { color: inherit; }";
    const page = await openChat(t, shop, DEVICES.desktop);
    await write(page, "What is your return policy?");
    await shows(page.locator(".from-agent"), "Return policy");
    const faults = [];
    for (const colour of ["#ffffff", "#000000", "#777777", "#ffd400", "#ff0000", "#0000ff", "#00b894"]) {
      await shop.reload(withChannel(shop.site.url, `colour = "${colour}"`));
      await page.reload();
      await shows(page.locator(".from-agent"), "Return policy");
      for (const ground of ["white", "black"]) {
        await paintPage(page, ground, "#767676");
        faults.push(...(await faultsOf(page, `${colour.slice(1)}-${ground}`, { runOnly: ["color-contrast"] })));
      }
    }
    const ground = await launcher(page).evaluate((button) => getComputedStyle(button).backgroundColor);
    assert.equal(ground, "rgb(0, 184, 148)");
    assert.deepEqual(faults, []);
  });

  test("the page's styles change nothing, and its options do", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop, DEVICES.desktop);
    await exchange(page, "Hello");
    const looks = () =>
      page.locator("reach-chat, .panel, .bubble p, textarea, .launcher").evaluateAll((parts) =>
        parts.map((part) => {
          const { color, font, letterSpacing, textTransform, opacity, width, height } = getComputedStyle(part);
          return { color, font, letterSpacing, textTransform, opacity, width, height };
        }),
      );
    const underUnkindStyles = await looks();
    shop.site.styles = "";
    await page.reload();
    await shows(log(page), "You said: Hello");
    assert.deepEqual(await looks(), underUnkindStyles);

    shop.site.styles = ":root { --reach-bottom: 100px; --reach-side: 50px; }";
    shop.site.tag = 'data-theme="dark" data-side="left"';
    await page.reload();
    await page.mouse.move(0, 0);
    assert.deepEqual(await launcher(page).boundingBox(), { x: 50, y: DESKTOP.height - 156, width: 56, height: 56 });
    assert(await isDark(page));
    await page.evaluate(() => window.ReachChat.close());
    await button(page, "Open the chat").waitFor();
  });

  test("on a phone the chat covers the page, leaves the keyboard down, and is closed on the next page", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop, DEVICES.phone);
    assert.deepEqual(await page.getByRole("dialog").boundingBox(), { x: 0, y: 0, ...PHONE });
    await counts(page.locator("dialog:modal"), 1);
    await hasFocus(log(page));
    assert.equal(await field(page).evaluate((own) => getComputedStyle(own).fontSize), "16px");
    await field(page).fill("Hello");
    await button(page, "Send").tap();
    await shows(log(page), "You said: Hello");
    await hasFocus(field(page));

    await page.setViewportSize({ width: 1024, height: 768 });
    await counts(page.locator("dialog:modal"), 0);
    await shows(log(page), "You said: Hello");
    await page.setViewportSize(PHONE);
    await page.reload();
    await button(page, "Open the chat").waitFor();
  });

  test("the demonstration shop passes axe, in English and Chinese", async (t) => {
    const keys = 'title = "Larch & Linen"\ncolour = "#2f5d50"\ndemo = [{ name = "Ada", claims = { sub = "c-1" } }]';
    const shop = await openSite(t, keys);
    const page = await openBrowser(t, shop, { ...DEVICES.desktop, viewport: { width: 1366, height: 820 } });
    await page.goto(shop.demo);
    await launcher(page).click();
    await write(page, "What is your return policy?");
    await shows(page.locator(".from-agent"), "Return policy");
    await write(page, "Please cancel my order A-1004.");
    await button(page, "Yes").waitFor();
    // The manual's picture is this one.
    const faults = await faultsOf(page, "demo");

    const phone = await openBrowser(t, shop, { ...DEVICES.phone, locale: "zh-CN" });
    await phone.goto(shop.demo);
    await launcher(phone).waitFor();
    faults.push(...(await faultsOf(phone, "demo-phone-chinese")));
    assert.deepEqual(faults, []);
  });
});
