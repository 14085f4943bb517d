// Makes the widget fit the page: light or dark as that is, on the side where its lines end, and in the shop's colour.

import { isDarkColour, palette } from "../lib/colour.js";
import { make } from "../lib/dom.js";
import { scriptTag } from "../lib/tag.js";

const USUAL_COLOUR = "#2f5bd7";

/**
 * Red, green, blue and opacity. A page may write a colour in any space, so the browser is made to convert it.
 * @param {string} colour
 * @param {HTMLElement} parent
 */
function measureColour(colour, parent) {
  const probe = parent.appendChild(make("span"));
  probe.style.color = `color-mix(in srgb, ${colour}, ${colour})`;
  const numbers = getComputedStyle(probe).color.match(/-?[\d.]+(e-?\d+)?/g) ?? [];
  probe.remove();
  const [red = 0, green = 0, blue = 0, opacity = 1] = numbers.map(Number);
  return { rgb: [red, green, blue], opacity };
}

/** @param {HTMLElement} root */
function isPageDark(root) {
  for (const part of [document.body, document.documentElement]) {
    const ground = measureColour(getComputedStyle(part).backgroundColor, root);
    if (ground.opacity > 0.5) return isDarkColour(ground.rgb);
  }
  // The ground is a picture or the browser's own, and the text has been chosen to stand out from it.
  return !isDarkColour(measureColour(getComputedStyle(document.body).color, root).rgb);
}

/** @param {HTMLElement} root @param {Settings} settings */
export function applyTheme(root, settings) {
  const { theme, side } = scriptTag.dataset;
  const isDark = theme ? theme === "dark" : isPageDark(root);
  const isLeft = side ? side === "left" : getComputedStyle(document.body).direction === "rtl";
  root.classList.toggle("dark", isDark);
  root.classList.toggle("left", isLeft);
  for (const [name, value] of Object.entries(palette(settings.colour ?? USUAL_COLOUR, isDark))) {
    root.style.setProperty(name, value);
  }
}

/** Calls back whenever the page may have changed its colours, direction or language. @param {() => void} onChange */
export function watchPage(onChange) {
  const observer = new MutationObserver(onChange);
  for (const part of [document.documentElement, document.body, scriptTag]) observer.observe(part, { attributes: true });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", onChange);
  // A page that fades into its other theme has the new colours only at the end.
  document.addEventListener("transitionend", ({ target }) => {
    if (target === document.body || target === document.documentElement) onChange();
  });
}
