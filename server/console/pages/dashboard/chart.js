// One chart of figures over time, as stacked bars or as lines.

import { html } from "../../lib/html.js";
import { Panel } from "../../parts/basics.js";

/** @typedef {{name: string, tone: Tone, of: (figures: Figures) => number | null}} Series */
/** @typedef {{label: string, figures?: Figures}} Point A period without runs has no figures, and leaves a gap. */

const WIDTH = 400;
const HEIGHT = 170;
const MARGIN = { left: 56, top: 10, bottom: 22 };
const MOST_LABELS = 5;

/** @param {(number | null)[]} values */
function sum(values) {
  return values.reduce((/** @type {number} */ total, value) => total + (value ?? 0), 0);
}

/** The least round number from `highest` up whose half is round too. @param {number} highest */
function roundUp(highest) {
  const step = 2 * 10 ** Math.floor(Math.log10(highest));
  return Math.ceil(highest / step) * step;
}

/**
 * `most` is the highest that a value can be.
 * @param {object} props
 * @param {string} props.title
 * @param {Point[]} props.points
 * @param {Series[]} props.series
 * @param {(value: number) => string} props.format
 * @param {boolean} [props.hasBars]
 * @param {number} [props.most]
 */
export function Chart({ title, points, series, format, hasBars = false, most = Number.POSITIVE_INFINITY }) {
  const values = points.map(({ figures }) => series.map(({ of }) => (figures ? of(figures) : null)));
  const heights = hasBars ? values.map(sum) : values.flat().map((value) => value ?? 0);
  const top = Math.min(most, roundUp(Math.max(...heights) || 1));
  const step = (WIDTH - MARGIN.left) / points.length;
  /** @param {number} index */
  const x = (index) => MARGIN.left + (index + 0.5) * step;
  /** @param {number} value */
  const y = (value) => HEIGHT - MARGIN.bottom - (value / top) * (HEIGHT - MARGIN.bottom - MARGIN.top);

  const grid = [0, top / 2, top].map(
    (value) => html`
      <line x1=${MARGIN.left} x2=${WIDTH} y1=${y(value)} y2=${y(value)} />
      <text x=${MARGIN.left - 6} y=${y(value) + 4} text-anchor="end">${format(value)}</text>`,
  );
  const labels = points.map(({ label }, index) => {
    if (index % Math.ceil(points.length / MOST_LABELS) !== 0) return null;
    return html`<text x=${x(index)} y=${HEIGHT - 5} text-anchor="middle">${label}</text>`;
  });

  const marks = series.map(({ name, tone }, row) => {
    const shapes = [];
    const corners = [];
    for (const [index, all] of values.entries()) {
      const value = all[row];
      if (value === null || (hasBars && value === 0)) continue;
      const hint = html`<title>${points[index].label} ${name}: ${format(value)}</title>`;
      if (hasBars) {
        const upper = y(sum(all.slice(0, row + 1)));
        shapes.push(
          html`<rect x=${x(index) - step * 0.35} width=${step * 0.7} y=${upper}
            height=${y(0) - y(value)}>${hint}</rect>`,
        );
      } else {
        shapes.push(html`<circle cx=${x(index)} cy=${y(value)} r="3">${hint}</circle>`);
        corners.push(`${x(index)},${y(value)}`);
      }
    }
    return html`<g class=${tone}><polyline points=${corners.join(" ")} />${shapes}</g>`;
  });

  const legend = series.map(({ name, tone }) => html`<span class="state ${tone}">${name}</span>`);
  return html`
    <${Panel} title=${title}>
      <svg class="chart" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label=${title}>${grid}${labels}${marks}</svg>
      ${series.length > 1 && html`<p class="row">${legend}</p>`}
    <//>`;
}
