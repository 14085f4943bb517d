// The dashboard's figures for whole conversations: how many needed nobody, what customers thought, and what went wrong.

import { duration, number, percent } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { link } from "../../lib/route.js";
import { Panel, Tiles } from "../../parts/basics.js";
import { causeInWords } from "../../words/causes.js";
import { REASONS, wordsFor } from "../../words/names.js";
import { t } from "../../words/words.js";

/** @param {{title: string, reasons: CountedReason[], address: string}} props */
function Reasons({ title, reasons, address }) {
  /** @param {CountedReason} reason */
  const line = ({ cause, text, count }) => html`
    <li class="busy">
      <div class="row spread"><span>${text ? causeInWords(text) : wordsFor(REASONS, cause)}</span><b>${number(count)}</b></div>
      <span class="track"><i style=${{ width: `${(count / reasons[0].count) * 100}%` }} /></span>
    </li>`;
  const list = html`
    <ol class="reasons stack">${reasons.map(line)}</ol>
    <a href=${address}>${t("See the questions")}</a>`;
  return html`<${Panel} title=${title}>${reasons.length > 0 ? list : html`<p class="dim">${t("None")}</p>`}<//>`;
}

/** @param {{figures: ConversationFigures, range: string}} props */
export function Conversations({ figures, range }) {
  if (figures.count === 0) return null;
  const { first_reply: firstReply, thumbs_up: up, thumbs_down: down } = figures;
  const tiles = [
    [t("Conversations"), number(figures.count)],
    [
      t("Settled without a person"),
      percent(figures.settled_alone_rate),
      t("{count} needed a person", { count: number(figures.needed_a_person) }),
    ],
    [
      t("Satisfaction"),
      percent(figures.satisfaction),
      t("{up} up, {down} down", { up: number(up), down: number(down) }),
    ],
    [
      t("A person's first reply, median"),
      duration(firstReply.count > 0 ? firstReply.p50_ms : null),
      t("{count} still waiting", { count: number(figures.awaiting_first_reply) }),
    ],
  ];
  /** @param {string} cause */
  const questions = (cause) => link("unanswered", { range, cause });
  return html`
    <${Tiles} tiles=${tiles} />
    <div class="columns">
      <${Reasons} title=${t("Why it was handed over")} reasons=${figures.hand_overs} address=${questions("handed_over")} />
      <${Reasons} title=${t("Why it was declined")} reasons=${figures.declines} address=${questions("declined")} />
    </div>`;
}
