// Shows photos. They are painted on a canvas, since a page's policy may forbid an image whose address is `blob:`.

import { button, fill, icon, iconButton, make } from "../lib/dom.js";
import { FULL_PIXELS, paintImage } from "../lib/images.js";
import { say } from "../words/words.js";

/** A photo at its full size would take tens of megabytes of memory. */
const THUMBNAIL_PIXELS = 160_000;

/** @param {Blob} photo */
export async function paintPhoto(photo, mostPixels = THUMBNAIL_PIXELS) {
  const canvas = await paintImage(photo, mostPixels);
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", say("photo"));
  return canvas;
}

/** Lays a photo over the page, until a click or Escape. @param {Blob} photo @param {HTMLElement} opener */
async function enlarge(photo, opener) {
  const canvas = await paintPhoto(photo, FULL_PIXELS);
  const close = () => viewer.close();
  const attributes = { class: "viewer", "aria-label": say("photo"), click: close, close: () => viewer.remove() };
  /** @type {HTMLDialogElement} */
  const viewer = make("dialog", attributes, canvas, iconButton("tool", "close", say("close"), close));
  opener.closest(".widget")?.append(viewer);
  if (viewer.isConnected) viewer.showModal();
}

/**
 * A message's photo, as a button that enlarges it. It is loaded once it comes into view.
 * @param {() => Promise<Blob>} load
 * @param {number} number
 */
export function thumbnail(load, number) {
  /** @type {Blob | undefined} */
  let photo;
  /** @type {HTMLButtonElement} */
  const element = button("thumbnail", () => (photo ? enlarge(photo, element) : show()), icon("photo"));
  const label = say("viewPhoto", { number });
  element.setAttribute("aria-label", label);

  async function show() {
    try {
      const loaded = await load();
      fill(element, await paintPhoto(loaded));
      photo = loaded;
      element.setAttribute("aria-label", label);
    } catch {
      fill(element, icon("photo"), say("retry"));
      element.setAttribute("aria-label", say("photoFailed"));
    }
  }

  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    show();
  });
  observer.observe(element);
  return element;
}
