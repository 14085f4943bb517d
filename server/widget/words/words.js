// The widget's language, and its own texts, dates and times in that language.

import { scriptTag } from "../lib/tag.js";
import { CHINESE } from "./chinese.js";
import { ENGLISH } from "./english.js";
import { FRENCH } from "./french.js";
import { GERMAN } from "./german.js";
import { ITALIAN } from "./italian.js";
import { JAPANESE } from "./japanese.js";
import { PORTUGUESE } from "./portuguese.js";
import { SPANISH } from "./spanish.js";

const DAY_MS = 86_400_000;

/** @type {Record<string, Words>} */
const LANGUAGES = {
  de: GERMAN,
  en: ENGLISH,
  es: SPANISH,
  fr: FRENCH,
  it: ITALIAN,
  ja: JAPANESE,
  pt: PORTUGUESE,
  zh: CHINESE,
};

/** The languages that the visitor may want, the likeliest first. @type {string[]} */
let wantedLanguages = [];
/** The first of those that the widget speaks. */
export let language = "en";
/** The same with the visitor's region if it is known, which decides how a time is written. */
let locale = "en";

/** @param {string} tag */
function primaryOf(tag) {
  return tag.toLowerCase().split(/[-_]/)[0];
}

/** Follows the script tag, or else the page, the browser or the shop. @param {string} shopsLanguage */
export function chooseLanguage(shopsLanguage) {
  const tags = [scriptTag.dataset.language, document.documentElement.lang, ...navigator.languages, shopsLanguage];
  wantedLanguages = tags.map((tag) => primaryOf(tag ?? "")).filter(Boolean);
  language = wantedLanguages.find((tag) => Object.hasOwn(LANGUAGES, tag)) ?? "en";
  locale = navigator.languages.find((tag) => /^\w+-[A-Z]{2}$/.test(tag) && primaryOf(tag) === language) ?? language;
}

/** One of the widget's texts, with each `{name}` filled in. @param {Word} word @param {Record<string, number>} [values] */
export function say(word, values = {}) {
  return LANGUAGES[language][word].replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(locale));
}

/** The shop's own wording if it has one, or else the widget's. @param {Wording | undefined} wording @param {Word} word */
export function shopSays(wording, word) {
  if (typeof wording === "string") return wording;
  const entries = Object.entries(wording ?? {});
  for (const wanted of wantedLanguages) {
    const entry = entries.find(([tag]) => primaryOf(tag) === wanted);
    if (entry) return entry[1];
  }
  return entries[0]?.[1] ?? say(word);
}

/** Who wrote a message. @param {Pick<Item, "from" | "name">} item */
export function authorOf({ from, name }) {
  if (from === "customer") return say("you");
  if (from === "agent") return say("agent");
  return name ? `${name} · ${say("staff")}` : say("staff");
}

/** @param {string} at */
export function timeOf(at) {
  return new Date(at).toLocaleTimeString(locale, { hour: "numeric", minute: "2-digit" });
}

/** "Today", "yesterday" or a date. @param {string} at */
export function dayOf(at) {
  const date = new Date(at);
  const today = new Date();
  const daysAgo = Math.round((today.setHours(0, 0, 0, 0) - new Date(at).setHours(0, 0, 0, 0)) / DAY_MS);
  if (daysAgo === 0 || daysAgo === 1) {
    return new Intl.RelativeTimeFormat(locale, { numeric: "auto" }).format(-daysAgo, "day");
  }
  const year = date.getFullYear() === today.getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString(locale, { day: "numeric", month: "long", year });
}
