// Photos, from picking one to seeing it again.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, counts, group, hasFocus, shows } from "../console/support/browser.mjs";
import { field, openChat, openSite, photoFile, pick, sent, write } from "./support/site.mjs";

const previews = (page) => page.locator(".previews canvas");

/** Pastes or drops a file, as the browser would report it. */
function handOver(page, how, { name, mimeType, buffer }) {
  const dispatch = (target, [how, name, type, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], name, { type }));
    const init = { clipboardData: data, dataTransfer: data, bubbles: true, cancelable: true };
    target.dispatchEvent(how === "paste" ? new ClipboardEvent(how, init) : new DragEvent(how, init));
  };
  return field(page).evaluate(dispatch, [how, name, mimeType, [...buffer]]);
}

group("photos", () => {
  test("photos are picked, pasted, dropped and removed, and are there after a reload", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    const photo = await photoFile(page);
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Add photos").click()]);
    await chooser.setFiles(photo);
    await handOver(page, "paste", photo);
    await handOver(page, "drop", photo);
    await counts(previews(page), 3);
    await button(page, "Remove photo 2").click();
    await write(page, "It is dented");
    await counts(sent(page).locator("canvas"), 2);
    await counts(previews(page), 0);

    await page.reload();
    await counts(sent(page).locator("canvas"), 2);
    await button(page, "Enlarge photo 2").click();
    const enlarged = page.getByRole("dialog", { name: "Photo" }).getByRole("img");
    const corner = (canvas) => [canvas.width, ...canvas.getContext("2d").getImageData(0, 0, 1, 1).data];
    assert.deepEqual(await enlarged.evaluate(corner), [320, 0xd9, 0x69, 0x4a, 255]);
    await page.keyboard.press("Escape");
    await hasFocus(button(page, "Enlarge photo 2"));
  });

  test("what is no photo, too large or one too many is left out, with the reason", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    const photo = await photoFile(page);
    const refused = [
      [{ name: "bill.pdf", mimeType: "application/pdf", buffer: Buffer.from("%PDF") }, "Only photos can be sent"],
      [{ ...photo, buffer: Buffer.alloc(11_000_000) }, "A photo can be up to 10"],
      [{ ...photo, buffer: Buffer.from("only named like one") }, "Only photos can be sent"],
    ];
    for (const [file, reason] of refused) {
      await pick(page, file);
      await shows(page.getByRole("alert"), reason);
      await counts(previews(page), 0);
    }
    await pick(page, Array(6).fill(photo));
    await shows(page.getByRole("alert"), "up to 5 photos");
    await counts(previews(page), 5);
    await button(page, "Send").click();
    await counts(sent(page).locator("canvas"), 5);
  });

  test("a heavy photo is made lighter before it is sent", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    const photo = await photoFile(page, { width: 3200, height: 1800, hasNoise: true });
    await pick(page, photo);
    await button(page, "Send").click();
    await counts(sent(page), 1);

    const headers = { authorization: `Bearer ${shop.site.token}` };
    const { items } = await (await fetch(`${shop.url}/channels/site/messages`, { headers })).json();
    const stored = await (await fetch(`${shop.url}/channels/site/photos/${items[0].photos[0].id}`, { headers })).blob();
    assert.equal(stored.type, "image/jpeg");
    assert(stored.size < photo.buffer.length / 2, `${stored.size} of ${photo.buffer.length}`);
  });

  test("photos beyond the day's limit are refused in words of their own", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    const photo = await photoFile(page);
    const body = new FormData();
    for (let count = 0; count < 5; count++) body.append("photo", new Blob([photo.buffer]));
    const request = { method: "POST", headers: { authorization: `Bearer ${shop.site.token}` }, body };
    for (let count = 0; count < 10; count++) await fetch(`${shop.url}/channels/site/messages`, request);
    await pick(page, photo);
    await counts(previews(page), 1);
    await write(page, "One more");
    await shows(page.locator(".unsent"), "One more", "We cannot take more photos today.");
  });

  test("a message that has lost its photos in a reload is not sent without them", async (t) => {
    const shop = await openSite(t);
    const page = await openChat(t, shop);
    await page.route("**/messages", (route) =>
      route.request().method() === "POST" ? route.abort() : route.fallback(),
    );
    await pick(page, await photoFile(page));
    await counts(previews(page), 1);
    await write(page, "See the photo");
    await page.reload();
    await shows(page.locator(".unsent"), "See the photo", "Please add the photos again.");
    await counts(button(page, "Try again"), 0);
  });
});
