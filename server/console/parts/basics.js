// The small parts that every page is made of.

import { moment } from "../lib/format.js";
import { html } from "../lib/html.js";
import { text } from "../lib/json.js";
import { errorDetail, errorInWords, mayHaveArrived } from "../words/errors.js";
import { CHANNEL_KINDS, toneOf, wordsFor } from "../words/names.js";
import { language, t } from "../words/words.js";
import { icon } from "./icon.js";

/** @param {import("../words/names.js").Names} names @param {string} name */
export function badge(names, name) {
  return html`<span class="badge ${toneOf(names, name)}">${wordsFor(names, name)}</span>`;
}

/** Where a conversation takes place. @param {ChannelName | null | undefined} channel */
export function channelBadge(channel) {
  if (!channel) return null;
  return html`<span class="badge plain">${icon("chat")}${wordsFor(CHANNEL_KINDS, channel.kind)} · ${channel.name}</span>`;
}

/** @param {string} at */
export function time(at) {
  return html`<time datetime=${at} title=${new Date(at).toLocaleString(language.value)}>${moment(at)}</time>`;
}

/** A run's context. @param {Fields} context */
export function chips(context) {
  return Object.entries(context).map(([name, value]) => html`<span class="chip">${name}=${text(value)}</span>`);
}

/** @param {{title: string, hint?: string, picture?: import("./icon.js").IconName}} props */
export function Empty({ title, hint, picture }) {
  return html`<div class="empty">${picture && icon(picture)}<b>${title}</b>${hint && html`<p>${hint}</p>`}</div>`;
}

/**
 * One that `isRepeated` may have namesakes on its page, so it is no landmark.
 * @param {{title: string, isRepeated?: boolean, children: Child}} props
 */
export function Panel({ title, isRepeated = false, children }) {
  return html`<section class="panel" aria-label=${isRepeated ? undefined : title}><h2>${title}</h2>${children}</section>`;
}

/** Each tile is a name, a figure, and perhaps a remark on it. @param {{tiles: string[][]}} props */
export function Tiles({ tiles }) {
  /** @param {string[]} tile */
  const draw = ([name, figure, remark]) => html`
    <div class="panel"><dt>${name}</dt><dd>${figure}${remark && html`<small>${remark}</small>`}</dd></div>`;
  return html`<dl class="tiles">${tiles.map(draw)}</dl>`;
}

/** @param {Child[]} cells */
function tableRow([first, ...rest]) {
  return html`<tr><th scope="row">${first}</th>${rest.map((cell) => html`<td>${cell}</td>`)}</tr>`;
}

/** `rows` has the cells of each row. @param {{label: string, columns: string[], rows: Child[][], isRepeated?: boolean}} props */
export function Table({ label, columns, rows, isRepeated = false }) {
  return html`
    <div class="panel table" role=${isRepeated ? "group" : "region"} aria-label=${label} tabindex="0">
      <table>
        <thead><tr>${columns.map((column) => html`<th scope="col">${column}</th>`)}</tr></thead>
        <tbody>
          ${rows.map(tableRow)}
        </tbody>
      </table>
    </div>`;
}

/**
 * Why a request that changes something failed. It goes beside the field or button that sent it.
 * @param {{error: unknown, id?: string}} props
 */
export function Problem({ error, id }) {
  if (!error) return null;
  const detail = errorDetail(error);
  return html`
    <p class="problem" role="alert" id=${id}>
      ${errorInWords(error)} ${mayHaveArrived(error) && t("It is safe to try again: nothing is done twice.")}
      ${detail && html`<small>${detail}</small>`}
    </p>`;
}

/**
 * Draws data once it has come, and says so if it could not be read or is no longer current.
 * @template T @param {Live<T>} live @param {(data: T) => Child} draw
 */
export function loaded({ data, error }, draw) {
  const isStale = data !== undefined;
  const failure = html`
    <p class="notice bad" role="alert">${isStale && t("This may be out of date.")} ${errorInWords(error)}</p>`;
  return html`
    ${Boolean(error) && failure}
    ${data === undefined && !error && html`<p class="loading" role="status">${t("Loading…")}</p>`}
    ${data !== undefined && draw(data)}`;
}

/** The button under a list that has more pages. @param {{list: Live<Page<unknown>> & {showMore: () => void}}} props */
export function ShowMore({ list }) {
  if (!list.data?.next) return null;
  return html`
    <button type="button" class="button more" aria-busy=${list.isLoading} onClick=${list.showMore}>
      ${t("Show more")}
    </button>`;
}

/** What an input, a text area or a list of choices holds. @param {Event} event */
export function entered(event) {
  return /** @type {HTMLInputElement} */ (event.currentTarget).value;
}

/** @param {{label: string, value: string, options: [string, string][], onChoose: (value: string) => void}} props */
export function Choice({ label, value, options, onChoose }) {
  return html`
    <select aria-label=${label} value=${value} onChange=${(/** @type {Event} */ event) => onChoose(entered(event))}>
      ${options.map(([option, words]) => html`<option value=${option}>${words}</option>`)}
    </select>`;
}

/** @param {{label: string, picture: import("./icon.js").IconName, onClick: () => void, press?: string}} props */
export function IconButton({ label, picture, onClick, press }) {
  return html`
    <button type="button" class="button quiet" aria-label=${label} title=${label} data-press=${press}
      onClick=${onClick}>
      ${icon(picture)}
    </button>`;
}
