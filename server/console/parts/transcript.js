// All that was said and decided in a conversation, or in a run outside any.

import { useRef } from "preact/hooks";
import { get, path } from "../lib/api.js";
import { html } from "../lib/html.js";
import { kept } from "../lib/kept.js";
import { useLive } from "../lib/live.js";
import { link } from "../lib/route.js";
import { RATINGS, rulingInWords, STATUSES } from "../words/names.js";
import { t } from "../words/words.js";
import { badge, loaded, time } from "./basics.js";
import { Findings } from "./findings.js";
import { icon } from "./icon.js";
import { Photos } from "./photos.js";
import { Scroller } from "./scroller.js";

const PAGE = 40;

/** @typedef {Live<Messages> & {name: string, showEarlier: () => void}} LiveMessages */

/**
 * A thread's messages, newest first and kept current.
 * @param {ThreadName} thread
 * @returns {LiveMessages}
 */
export function useMessages({ conversation, run }) {
  const name = conversation ? path`conversations/${conversation}/messages` : path`runs/${run ?? ""}/messages`;
  const wanted = kept(`messages:${name}`, PAGE);
  const count = wanted.value;
  // A new message must not push the oldest one off the screen while someone reads it.
  const oldestShown = useRef("");

  const live = useLive(`${name} ${count}`, async () => {
    const limit = String(PAGE);
    /** @type {Messages} */
    const all = await get(name, { limit });
    const indexOfOldest = () => all.items.findIndex((message) => message.id === oldestShown.current);
    while (all.next && (all.items.length < count || (oldestShown.current && indexOfOldest() < 0))) {
      /** @type {Messages} */
      const page = await get(name, { limit, cursor: all.next });
      all.items.push(...page.items);
      all.next = page.next;
    }
    const items = all.items.slice(0, Math.max(count, indexOfOldest() + 1));
    oldestShown.current = items.at(-1)?.id ?? "";
    return { ...all, items, next: items.length < all.items.length ? oldestShown.current : all.next };
  });
  const showEarlier = () => {
    wanted.value = (live.data?.items.length ?? 0) + PAGE;
  };
  return { ...live, name, showEarlier };
}

/** The help articles that an answer rests on. @param {{sources?: Source[]}} props */
export function Sources({ sources = [] }) {
  if (sources.length === 0) return null;
  /** @param {Source} source */
  const article = ({ source, title, url }) => {
    // An article's author chose the address, so only one of the web becomes a link.
    if (!url || !/^https?:\/\//i.test(url)) return html`<span title=${source}>${title || source}</span>`;
    return html`<a href=${url} title=${source} target="_blank" rel="noreferrer">${title || source}</a>`;
  };
  return html`
    <ul class="sources" aria-label=${t("Sources")}>
      ${sources.map((one) => html`<li>${icon("book")}${article(one)}</li>`)}
    </ul>`;
}

/** @param {Message} message */
function authorOf({ from, author }) {
  if (from === "agent") return t("Agent");
  return author ?? (from === "customer" ? t("Visitor") : t("A person"));
}

/** @param {{message: Message, isOfOneRun: boolean}} props */
function Entry({ message, isOfOneRun }) {
  const { ruling, outcome, feedback } = message;
  const decision = ruling && html`${message.tool && html`<code>${message.tool}</code> `}${rulingInWords(ruling)}`;
  const runLink = html`<a href=${link(`runs/${message.run}`)}>${t("View run")}</a>`;
  if (message.text === null) {
    return html`
      <li class="event">${decision} ${ruling?.reason && html`<q>${ruling.reason}</q>`} · ${time(message.at)}</li>`;
  }
  const bubble = html`
    <div class="bubble"><p class="lines" dir="auto">${message.text}</p><${Sources} sources=${outcome?.sources} /></div>`;
  const isUnusual = outcome && message.from === "agent" && outcome.status !== "done";
  return html`
    <li class="message ${message.from}">
      <${Photos} photos=${message.photos} />
      ${(message.text !== "" || message.photos.length === 0) && bubble}
      ${message.from === "agent" && !isOfOneRun && html`<${Findings} outcome=${outcome} isFolded />`}
      <small class="row">
        <b>${authorOf(message)}</b>${time(message.at)}
        ${decision && html`<span>${decision}</span>`}
        ${feedback && badge(RATINGS, feedback.rating)}${feedback?.comment && html`<q dir="auto">${feedback.comment}</q>`}
        ${isUnusual && badge(STATUSES, outcome.status)}
        ${message.from === "agent" && !isOfOneRun && runLink}
      </small>
    </li>`;
}

/**
 * Its children stand under the last message.
 * @param {{messages: LiveMessages, isOfOneRun?: boolean, children?: Child}} props
 */
export function Transcript({ messages, isOfOneRun = false, children }) {
  const earlier = html`
    <button type="button" class="button more" aria-busy=${messages.isLoading} onClick=${messages.showEarlier}>
      ${t("Show earlier messages")}
    </button>`;
  /** @param {Message} message */
  const entry = (message) => html`<${Entry} key=${message.id} message=${message} isOfOneRun=${isOfOneRun} />`;
  /** @param {Messages} data */
  const draw = ({ items, next }) => html`
    ${next && earlier}
    <ol>${items.toReversed().map(entry)}</ol>`;
  return html`
    <${Scroller} name=${messages.name} class="transcript" role="log" aria-label=${t("Messages")} tabindex="0">
      ${loaded(messages, draw)}${children}
    <//>`;
}
