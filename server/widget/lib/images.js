// Decodes and shrinks images.

import { make } from "./dom.js";

/** Enough to read a label or see a scratch. It is an area, so that a long screenshot stays legible too. */
export const FULL_PIXELS = 4_000_000;
/** A larger file is slow to send from a phone, and some models refuse it. */
const LIGHT_BYTES = 1_000_000;
const JPEG_QUALITY = 0.86;

/** A canvas with the image on it, upright and on white. It fails if the file is no image. @param {Blob} file @param {number} mostPixels */
export async function paintImage(file, mostPixels) {
  const image = await createImageBitmap(file);
  const scale = Math.min(1, Math.sqrt(mostPixels / (image.width * image.height)));
  const canvas = make("canvas");
  canvas.width = Math.ceil(image.width * scale);
  canvas.height = Math.ceil(image.height * scale);
  const context = canvas.getContext("2d");
  if (context) {
    context.fillStyle = "#fff";
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.imageSmoothingQuality = "high";
    context.drawImage(image, 0, 0, canvas.width, canvas.height);
  }
  image.close();
  return canvas;
}

/** A heavy image as a lighter JPEG, and any other as it is. It fails if the file is no image. @param {Blob} file */
export async function shrinkImage(file) {
  const canvas = await paintImage(file, FULL_PIXELS);
  if (file.size <= LIGHT_BYTES) return file;
  /** @type {Blob | null} */
  const shrunk = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
  return shrunk && shrunk.size < file.size ? shrunk : file;
}
