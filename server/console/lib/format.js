// Numbers, lengths of time and moments in the reader's language. Every time is in the browser's zone.

import { signal } from "@preact/signals";
import { language, t } from "../words/words.js";

const CLOCK_MS = 10_000;
const NOTHING = "–";

/** The present moment. Whatever reads it is drawn again as time passes. */
const now = signal(Date.now());
setInterval(() => {
  now.value = Date.now();
}, CLOCK_MS);

export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @param {number | null | undefined} value */
export function number(value) {
  if (value === null || value === undefined) return NOTHING;
  const digits = Math.abs(value) < 1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 2 };
  return value.toLocaleString(language.value, Math.abs(value) < 100 ? digits : { maximumFractionDigits: 0 });
}

/** @param {number | null} share */
export function percent(share) {
  if (share === null) return NOTHING;
  return share.toLocaleString(language.value, { style: "percent", maximumFractionDigits: 1 });
}

/** The units of time, longest first, each with its milliseconds. */
const UNITS = Object.entries({ day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 });

/** A length of time in its largest unit. @param {number | null} ms */
export function duration(ms, maximumFractionDigits = 1) {
  if (ms === null) return NOTHING;
  const [unit, length] = UNITS.find(([, length]) => ms >= length) ?? ["millisecond", 1];
  const digits = length === 1 ? 0 : maximumFractionDigits;
  return (ms / length).toLocaleString(language.value, { style: "unit", unit, maximumFractionDigits: digits });
}

/** The milliseconds that have passed since a moment. @param {string} at */
export function msSince(at) {
  return now.value - Date.parse(at);
}

/** How long something has waited. @param {string} since */
export function waited(since) {
  const ms = msSince(since);
  return ms < 60_000 ? t("just now") : duration(ms, 0);
}

/** A moment, with as much of its date as differs from today's. @param {string} at */
export function moment(at) {
  const date = new Date(at);
  const today = new Date(now.value);
  /** @type {Intl.DateTimeFormatOptions} */
  const parts = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  if (date.toDateString() !== today.toDateString()) Object.assign(parts, { month: "short", day: "numeric" });
  if (date.getFullYear() !== today.getFullYear()) parts.year = "numeric";
  return date.toLocaleString(language.value, parts);
}

/** @param {Usage} usage */
export function tokens(usage) {
  return t("{count} tokens", { count: number(usage.input_tokens + usage.output_tokens) });
}
