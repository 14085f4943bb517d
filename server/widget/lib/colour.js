// Derives readable colours from the one that a shop has chosen. Contrast is measured as in WCAG 2.

/** Text needs 4.5. The rest is room for rounding. */
const READABLE = 4.6;
/** From this contrast with white on, a colour is only made a little darker, and keeps white text. */
const NEARLY_READABLE = 3;
const WHITE = [1, 1, 1];
const BLACK = [0, 0, 0];
/** The grounds with the least contrast that coloured text stands on. They are `--sunken` in the style sheet. */
const LIGHT_GROUND = fromHex("#f2f3f5");
const DARK_GROUND = fromHex("#2b2e35");

/** @param {string} hex @returns {Rgb} */
function fromHex(hex) {
  return [1, 3, 5].map((start) => Number.parseInt(hex.slice(start, start + 2), 16) / 255);
}

/** @param {Rgb} colour */
function toCss(colour) {
  return `rgb(${colour.map((part) => Math.round(part * 255)).join(" ")})`;
}

/** @param {Rgb} colour */
function luminance(colour) {
  const [red, green, blue] = colour.map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/** @param {Rgb} one @param {Rgb} other */
function contrast(one, other) {
  const ratio = (luminance(one) + 0.05) / (luminance(other) + 0.05);
  return Math.max(ratio, 1 / ratio);
}

/** @param {Rgb} colour */
export function isDarkColour(colour) {
  return contrast(colour, WHITE) > contrast(colour, BLACK);
}

/** The colour, made just so much lighter or darker that it can be read on the ground. @param {Rgb} colour @param {Rgb} ground */
function readableOn(colour, ground) {
  const goal = isDarkColour(ground) ? 1 : 0;
  let moved = colour;
  while (contrast(moved, ground) < READABLE) moved = moved.map((part) => part + (goal - part) * 0.03);
  return moved;
}

/** The style sheet's variables for a shop's colour. @param {string} hex @param {boolean} isDark */
export function palette(hex, isDark) {
  const chosen = fromHex(hex);
  const hasWhiteText = contrast(chosen, WHITE) >= NEARLY_READABLE;
  return {
    "--brand": toCss(hasWhiteText ? readableOn(chosen, WHITE) : chosen),
    "--on-brand": toCss(hasWhiteText ? WHITE : BLACK),
    "--accent": toCss(readableOn(chosen, isDark ? DARK_GROUND : LIGHT_GROUND)),
  };
}
