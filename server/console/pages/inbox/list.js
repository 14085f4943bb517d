// The list of open conversations, the longest wait first.

import { useLayoutEffect, useRef } from "preact/hooks";
import { msSince, waited } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { isFields, text } from "../../lib/json.js";
import { link, route, threadLink } from "../../lib/route.js";
import { operator } from "../../lib/sign-in.js";
import { badge, channelBadge, Empty, loaded, ShowMore, time } from "../../parts/basics.js";
import { messageTo } from "../../parts/composer.js";
import { icon } from "../../parts/icon.js";
import { Scroller } from "../../parts/scroller.js";
import { ITEM_KINDS, kindOf } from "../../words/names.js";
import { t } from "../../words/words.js";

/** A wait from this long on stands out. */
const LONG_WAIT_MS = 15 * 60_000;

/** @typedef {import("../../words/words.js").Sentence} Sentence */

/** @type {{name?: string, title: Sentence, meaning: Sentence, count: (counts: ThreadCounts) => number}[]} */
const VIEWS = [
  {
    title: "All",
    meaning: "All that is the team's",
    count: (counts) => counts.waiting + counts.mine + counts.colleagues,
  },
  { name: "waiting", title: "Unclaimed", meaning: "Waiting for a person", count: (counts) => counts.waiting },
  { name: "mine", title: "Mine", meaning: "Taken over by you", count: (counts) => counts.mine },
  { name: "colleagues", title: "Others'", meaning: "Taken over by a colleague", count: (counts) => counts.colleagues },
  { name: "customers", title: "On hold", meaning: "Waiting for the customer", count: (counts) => counts.customers },
];

/** @typedef {{previous?: string, next?: string}} Steps The addresses of the conversations around the chosen one. */

/** @param {Thread[]} threads @param {ThreadName | null} chosen @param {string | undefined} view @returns {Steps} */
export function useSteps(threads, chosen, view) {
  const index = chosen ? threads.findIndex((thread) => threadLink(thread) === threadLink(chosen)) : -1;
  // A conversation leaves the list once it is settled. The next is then the one that has moved up to its place.
  const lastIndex = useRef(0);
  if (index >= 0) lastIndex.current = index;
  if (!chosen) lastIndex.current = 0;

  const previous = threads[Math.min(lastIndex.current, threads.length) - 1];
  const next = index >= 0 ? threads[index + 1] : (threads[lastIndex.current] ?? threads[0]);
  return {
    previous: previous && threadLink(previous, { view }),
    next: next && threadLink(next, { view }),
  };
}

/**
 * A figure in a colour of the customer's own, by which the eye finds them again.
 * @param {string | null | undefined} customer
 */
export function avatar(customer) {
  let hue = 0;
  for (const letter of customer ?? "") hue = (hue * 131 + letter.charCodeAt(0) * 47) % 360;
  return html`<span class="avatar" style=${{ "--hue": hue }}>${icon("person")}</span>`;
}

/** A call in few words. What only repeats the context, such as the customer's id, is left out. @param {Item} item */
function gist({ tool, args, context }) {
  const known = Object.values(context).map(text);
  const values = isFields(args) ? Object.values(args).map(text) : [];
  return [tool, ...values.filter((value) => !known.includes(value))].join(" · ");
}

/** Reminds the operator of a reply that they left behind. @param {Thread} thread */
function unsentReply(thread) {
  const { draft, sending } = messageTo(threadLink(thread));
  if (draft.value.trim() === "" || sending.isUnderWay.value) return null;
  if (sending.error.value) return html`<span class="badge bad">${t("Reply not sent")}</span>`;
  return html`<span class="badge plain">${t("Half written")}</span>`;
}

/** @param {{thread: Thread, isChosen: boolean, view?: string}} props */
function Line({ thread, isChosen, view }) {
  const line = useRef(/** @type {HTMLElement | null} */ (null));
  const wasChosen = useRef(isChosen);
  useLayoutEffect(() => {
    if (isChosen && !wasChosen.current) line.current?.focus();
    wasChosen.current = isChosen;
  }, [isChosen]);

  const since = thread.waiting_since;
  const wait =
    since &&
    html`
    <small class="waited ${msSince(since) >= LONG_WAIT_MS ? "long" : ""}">
      ${icon("clock")}<span class="unseen">${t("Waiting")} </span>${waited(since)}
    </small>`;
  const kinds = [...new Set(thread.items.map(kindOf))];
  const draft = thread.items.find((item) => item.tool !== null);
  const holder = thread.taken_over_by === operator.value ? t("You") : thread.taken_over_by;
  return html`
    <li>
      <a ref=${line} class="line" href=${threadLink(thread, { view })} aria-current=${isChosen ? "true" : undefined}>
        ${avatar(thread.customer)}
        <span class="row spread"><b class="clip">${thread.customer ?? t("Visitor")}</b>
          ${wait || (thread.said_at && html`<small>${time(thread.said_at)}</small>`)}
        </span>
        <span class="clip preview">${thread.preview}</span>
        ${draft && html`<span class="clip gist">${gist(draft)}</span>`}
        <span class="row marks">
          ${kinds.map((kind) => badge(ITEM_KINDS, kind))}
          ${holder && html`<span class="badge plain">${icon("person")}${holder}</span>`}
          ${channelBadge(thread.channel)}
          ${!isChosen && unsentReply(thread)}
        </span>
      </a>
    </li>`;
}

/**
 * @param {object} props
 * @param {Live<Threads> & {showMore: () => void}} props.list
 * @param {ThreadName | null} props.chosen
 * @param {string} [props.view]
 * @param {Steps} props.steps
 */
export function ThreadList({ list, chosen, view, steps }) {
  const counts = list.data?.counts;
  /** @param {(typeof VIEWS)[number]} one */
  const tab = (one) => html`
    <a href=${link("inbox", { ...route.value.query, view: one.name })} title=${t(one.meaning)}
      aria-current=${one.name === view ? "true" : undefined}>
      <b>${counts ? one.count(counts) : "–"}</b> ${t(one.title)}
    </a>`;

  /** @param {Threads} threads */
  const draw = ({ items }) => {
    if (items.length === 0) {
      return html`
        <${Empty} picture="check" title=${t("Nothing waits here")} hint=${t("New work appears by itself.")} />`;
    }
    /** @param {Thread} thread */
    const line = (thread) => {
      const key = threadLink(thread);
      return html`
        <${Line} key=${key} thread=${thread} view=${view} isChosen=${chosen !== null && key === threadLink(chosen)} />`;
    };
    return html`<ul>${items.map(line)}</ul><${ShowMore} list=${list} />`;
  };

  /** @param {string | undefined} address @param {string} key @param {string} label @param {"up" | "down"} picture */
  const step = (address, key, label, picture) =>
    address
      ? html`<a class="button quiet" href=${address} data-press=${key} aria-label=${label}
        title=${label}>${icon(picture)}</a>`
      : html`<span class="button quiet idle">${icon(picture)}</span>`;
  return html`
    <section class="threads" aria-label=${t("Conversations")} tabindex="-1">
      <header class="bar">
        <p class="title" aria-hidden="true">${t("Inbox")}</p>
        <div class="row for-keyboards">
          ${step(steps.previous, "k", t("Previous conversation"), "up")}
          ${step(steps.next, "j", t("Next conversation"), "down")}
        </div>
      </header>
      <nav class="views" aria-label=${t("Views")}>${VIEWS.map(tab)}</nav>
      <${Scroller} name=${`threads:${view}`} aria-busy=${list.isLoading}>${loaded(list, draw)}<//>
    </section>`;
}
