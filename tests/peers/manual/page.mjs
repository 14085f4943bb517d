// Reads a page of the manual as the steps that its reader takes.
//
// A block means what the sentence before it tells the reader, so the page has no markers that only this file sees.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const DOCS = new URL("../../../docs/", import.meta.url);
const BLOCK = /^```(\w+)\n(.*?)^```$/gms;

/**
 * Each step has the `prose` since the step before it, and one of these kinds:
 *
 * | `kind` | The page has | Fields |
 * |---|---|---|
 * | `save` | "Save this as `FILE`:" | `file`, `text` |
 * | `append` | "Add this to the end of `FILE`:" | `file`, `text` |
 * | `change` | "… in `FILE`:" and a diff | `file`, `text` |
 * | `type` | A shell block, and perhaps a text block right after it | `text`, `shown` |
 */
export function stepsOf(name, rewrite) {
  const page = rewrite(readFileSync(new URL(name, DOCS), "utf8"));
  const steps = [];
  let position = 0;
  for (const match of page.matchAll(BLOCK)) {
    const [whole, language, text] = match;
    const prose = page.slice(position, match.index).replace(/\s+/g, " ").trim();
    position = match.index + whole.length;

    if (language === "text" && prose === "" && steps.at(-1)?.kind === "type") {
      steps.at(-1).shown = text;
      continue;
    }
    const place = `docs/${name}:${page.slice(0, match.index).split("\n").length}`;
    steps.push({ place, prose, text, ...meaning(language, prose, place) });
  }
  return steps;
}

function meaning(language, prose, place) {
  if (language === "sh") return { kind: "type", shown: "" };
  const sentence = prose.split(/(?<=[.:?]) (?=[A-Z])/).at(-1);
  const [, saved] = /\bsave .*?\bas `([^`]+)`/i.exec(sentence) ?? [];
  if (saved) return { kind: "save", file: saved };
  const [, extended] = /to the end of `([^`]+)`:$/.exec(sentence) ?? [];
  if (extended) return { kind: "append", file: extended };
  const [, changed] = /`([^`]+)`:$/.exec(sentence) ?? [];
  if (changed && language === "diff") return { kind: "change", file: changed };
  assert.fail(`${place}: the sentence before this block does not say what to do with it`);
}

/** A file's text after a diff, whose old lines must stand in exactly one place. */
export function patched(original, diff) {
  const lines = diff.trimEnd().split("\n");
  const without = (mark) => lines.filter((line) => !line.startsWith(mark)).map((line) => `${line.slice(1)}\n`);
  const parts = `\n${original}`.split(`\n${without("+").join("")}`);
  assert.equal(parts.length, 2, `the diff fits ${parts.length - 1} places`);
  return parts.join(`\n${without("-").join("")}`).slice(1);
}

/** The first of the shown lines that the output lacks, if it does not have them all in their order. `…` is any text. */
export function firstMissing(shown, output) {
  const printed = output.split("\n");
  let next = 0;
  for (const line of shown) {
    const literals = line
      .split("…")
      .map((part) => part.replace(/[^\p{L}\p{N} ]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`));
    const pattern = new RegExp(`^${literals.join(".*")}\\s*$`, "u");
    const found = printed.findIndex((one, index) => index >= next && pattern.test(one));
    if (found < 0) return line;
    next = found + 1;
  }
}
