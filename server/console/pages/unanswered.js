// The questions that the desk failed, with similar ones together and the commonest first.

import { get, path } from "../lib/api.js";
import { download } from "../lib/download.js";
import { html } from "../lib/html.js";
import { kept } from "../lib/kept.js";
import { useLive } from "../lib/live.js";
import { useRequest } from "../lib/request.js";
import { link, route, setQuery, threadLink } from "../lib/route.js";
import { badge, Choice, Empty, loaded, Problem, time } from "../parts/basics.js";
import { icon } from "../parts/icon.js";
import { Page } from "../parts/page.js";
import { chosenRange, RangeFilter, startsOf } from "../parts/range.js";
import { SHORTFALLS, wordsFor } from "../words/names.js";
import { t } from "../words/words.js";

/** Grouping is costly, and the groups change little from one run to the next. */
const REST_MS = 5000;

/** @param {{question: UnansweredQuestion}} props */
function Question({ question }) {
  const { run, conversation, at, input, answer, causes, comment } = question;
  const saving = useRequest(`case:${run}`);
  const save = () => saving.send(() => download(path`unanswered/${run}/case`, `${run}.jsonl`));
  return html`
    <li class="call">
      <p class="lines" dir="auto"><b>${input}</b></p>
      ${answer && html`<p class="dim lines" dir="auto">${answer}</p>`}
      ${comment && html`<p class="notice bad lines" dir="auto"><q>${comment}</q></p>`}
      <div class="row">
        ${causes.map((cause) => badge(SHORTFALLS, cause))}<small>${time(at)}</small>
        <a class="button push" href=${conversation ? threadLink(question) : link(`runs/${run}`)}>
          ${conversation ? t("Open the conversation") : t("View run")}
        </a>
        <button type="button" class="button" aria-busy=${saving.isUnderWay.value} onClick=${save}>
          ${t("Save as an eval case")}
        </button>
      </div>
      <${Problem} error=${saving.error.value} />
    </li>`;
}

/** @param {{group: QuestionGroup}} props */
function Group({ group: { question, count, questions } }) {
  const isOpen = kept(`unanswered-group:${question}`, false);
  /** @param {Event} event */
  const onToggle = (event) => {
    isOpen.value = /** @type {HTMLDetailsElement} */ (event.currentTarget).open;
  };
  const causes = [...new Set(questions.flatMap((one) => one.causes))];
  return html`
    <details class="panel questions" open=${isOpen.value} onToggle=${onToggle}>
      <summary class="row">
        <span class="count">${count}</span><b class="clip" dir="auto">${question}</b>
        ${causes.map((cause) => badge(SHORTFALLS, cause))}${icon(isOpen.value ? "up" : "down")}
      </summary>
      ${isOpen.value && html`<ul class="stack">${questions.map((one) => html`<${Question} key=${one.run} question=${one} />`)}</ul>`}
    </details>`;
}

export function Unanswered() {
  const range = chosenRange();
  const cause = route.value.query.cause ?? "";
  /** @type {() => Promise<Page<QuestionGroup>>} */
  const read = () => get("unanswered", { since: startsOf(range)[0].toISOString(), cause });
  const live = useLive(`${range.name} ${cause}`, read, REST_MS);

  /** @param {Page<QuestionGroup>} page */
  const draw = ({ items }) => {
    if (items.length > 0) return items.map((group) => html`<${Group} key=${group.question} group=${group} />`);
    return html`
      <${Empty} picture="check" title=${t("No unanswered questions in this period")}
        hint=${t("A question appears here if it got a thumb down, found no article, failed, or was declined or handed over.")} />`;
  };
  const causes = [["", t("Any cause")], ...Object.keys(SHORTFALLS).map((name) => [name, wordsFor(SHORTFALLS, name)])];
  const tools = html`
    <${Choice} label=${t("Cause")} value=${cause} options=${causes}
      onChoose=${(/** @type {string} */ name) => setQuery({ cause: name })} />
    <${RangeFilter} />`;
  return html`<${Page} title=${t("Unanswered")} tools=${tools}>${loaded(live, draw)}<//>`;
}
