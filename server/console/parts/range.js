// The stretch of time that a page of figures is about, which is `range` in the address.

import { html } from "../lib/html.js";
import { route, setQuery } from "../lib/route.js";
import { t } from "../words/words.js";
import { Choice } from "./basics.js";

/** @typedef {{name: string, title: import("../words/words.js").Sentence, period: "hour" | "day", count: number}} Range */

/** @type {Range[]} */
const RANGES = [
  { name: "24h", title: "Last 24 hours", period: "hour", count: 24 },
  { name: "7d", title: "Last 7 days", period: "day", count: 7 },
  { name: "30d", title: "Last 30 days", period: "day", count: 30 },
  { name: "90d", title: "Last 90 days", period: "day", count: 90 },
];
const USUAL_RANGE = RANGES[1];

export function chosenRange() {
  return RANGES.find(({ name }) => name === route.value.query.range) ?? USUAL_RANGE;
}

/** The start of each period of a range, oldest first. @param {Range} range */
export function startsOf({ period, count }) {
  const starts = [];
  for (let ago = count - 1; ago >= 0; ago--) {
    const start = new Date();
    if (period === "day") start.setHours(-24 * ago, 0, 0, 0);
    else start.setHours(start.getHours() - ago, 0, 0, 0);
    starts.push(start);
  }
  return starts;
}

export function RangeFilter() {
  return html`
    <${Choice} label=${t("Period")} value=${chosenRange().name} options=${RANGES.map(({ name, title }) => [name, t(title)])}
      onChoose=${(/** @type {string} */ name) => setQuery({ range: name })} />`;
}
