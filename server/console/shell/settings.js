// The choices that belong to a browser: its language, and light or dark.

import { html } from "../lib/html.js";
import { kept } from "../lib/kept.js";
import { IconButton } from "../parts/basics.js";
import { language, t } from "../words/words.js";

/** It is empty while the system's own setting holds. */
const theme = kept("theme", "", localStorage);
theme.subscribe((chosen) => {
  document.documentElement.style.colorScheme = chosen;
});

function switchTheme() {
  const isDark = theme.value ? theme.value === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  theme.value = isDark ? "light" : "dark";
}

export function Settings() {
  const other = language.value === "en" ? { tag: "zh-CN", name: "中文" } : { tag: "en", name: "English" };
  const switchLanguage = () => {
    language.value = other.tag;
  };
  return html`
    <button type="button" class="button quiet" lang=${other.tag} onClick=${switchLanguage}>${other.name}</button>
    <${IconButton} label=${t("Light or dark")} picture="moon" onClick=${switchTheme} />`;
}
