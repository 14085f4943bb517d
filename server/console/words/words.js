// The console's language. Code holds the English, and `chinese.js` has each sentence under its English.
//
// A sentence that is missing there is a type error, so no screen can be half translated.

import { kept } from "../lib/kept.js";
import { CHINESE } from "./chinese.js";

/** @typedef {keyof typeof CHINESE} Sentence */

export const language = kept("language", navigator.language.startsWith("zh") ? "zh-CN" : "en", localStorage);
language.subscribe((tag) => {
  document.documentElement.lang = tag;
});

/**
 * A sentence in parts, with each `{name}` replaced by a value, which may be an element.
 * @template T
 * @param {Sentence} sentence
 * @param {Record<string, T>} values
 * @returns {(string | T)[]}
 */
export function rich(sentence, values) {
  const translated = language.value === "en" ? sentence : CHINESE[sentence];
  // Splitting at a group puts the names at the odd places.
  return translated.split(/\{(\w+)\}/).map((part, index) => (index % 2 === 1 ? values[part] : part));
}

/**
 * A sentence in the reader's language.
 * @param {Sentence} sentence
 * @param {Record<string, string | number>} [values]
 */
export function t(sentence, values = {}) {
  return rich(sentence, values).join("");
}
