// Puts the runtime's own sentences, such as why a call was held, into an operator's words and language.
//
// The journal keeps them as English text, also for runs of earlier releases, so they are known by their wording.
// What the topology, a model or another system wrote is shown as it is.

import { html } from "../lib/html.js";
import { rich } from "./words.js";

/** @type {[RegExp, import("./words.js").Sentence][]} */
const KNOWN = [
  [/^`(?<tool>.+)` always needs approval$/s, "{tool} always needs approval."],
  [/^the customer must confirm it \(`.+` holds\)$/s, "The customer must confirm it."],
  [/^the customer must confirm it \((?<words>.+)\)$/s, "The customer must confirm it: {words}"],
  [/^`(?<rule>.+)` holds$/s, "The rule {rule} applies."],
  [/^it would pass the cap `(?<name>\S+)`: .+$/s, "It would pass the cap {name}."],
  [
    /^`\S+` is not allowed now, because this call would pass its cap `(?<name>\S+)`\.$/s,
    "It would pass the cap {name}.",
  ],
  [/^(?<words>\d+) different people must approve it$/, "{words} different operators must approve it."],
  [
    /^(?<name>.+?) holds every write of `(?<tool>\S+)`(?<words>( \(.+\))?)$/s,
    "{name} has held every call of {tool}{words}.",
  ],
  [/^(?<name>.+?) holds every write(?<words>( \(.+\))?)$/s, "{name} has held every write{words}."],
  [/^the tool has changed since this call was approved$/, "The tool has changed since this call was approved."],
  [/^the facts have changed since it was approved$/, "The facts have changed since this call was approved."],
  [/^`(?<name>\S+)` would now be (?<value>.+)$/s, "{name} would now be {value}."],
  [/^`(?<tool>\S+)` with (?<args>.+) was made already in another turn$/s, "{tool} with {args} has been made already."],
  [
    /^`(?<tool>\S+)` with (?<args>.+) may have taken effect already$/s,
    "{tool} with {args} may have taken effect already.",
  ],
  [/^`(?<tool>\S+)` with (?<args>.+) was rejected$/s, "{tool} with {args} was rejected earlier."],
  [/^`(?<tool>\S+)` with (?<args>.+) expired without an approval$/s, "{tool} with {args} expired earlier."],
  [
    /^`(?<tool>\S+)` with (?<args>.+) (was not confirmed|has not been approved)$/s,
    "Nobody has agreed to {tool} with {args}.",
  ],
  [
    /^`(?<tool>\S+)` with (?<args>.+) is what a person made of a draft$/s,
    "A person changed an earlier draft to {tool} with {args}.",
  ],
  [
    /^`(?<name>\S+)` is (?<value>.+), which comes from neither .+$/s,
    "{name} is {value}, which no trusted source gave.",
  ],
  [
    /^`(?<name>\S+)` is (?<value>.+), which neither the customer .+$/s,
    "{name} is {value}, which no trusted source gave.",
  ],
  [
    /^the conversation holds untrusted text, and the link (?<link>\S+) .+$/s,
    "The link {link} comes from an outsider's text.",
  ],
  [/^the conversation holds untrusted text, .+$/s, "An outsider's text in the conversation may have asked for this."],
  [/^The policy forbids this call to `\S+`: `(?<rule>.+)`\.$/s, "The rule {rule} forbids this."],
  [
    /^This call needs the customer's own yes, .+$/s,
    "The customer has confirmed this call, so an edit can only lower an amount.",
  ],
  [
    /^`(?<worker>\S+)` stated a value that has no source.*$/s,
    "The answer of {worker} had a value without a source, so it was not sent.",
  ],
  [/^the call was sent, but its run was interrupted .+$/s, "The server was interrupted before the reply came."],
  [/^HTTP (?<status>\d+): (?<body>.*)$/s, "The other system answered {status}: {body}"],
  [/^(?<name>.+) has taken this conversation over$/s, "{name} has this conversation"],
];

/** The gate puts this before a reason that it carries over from an earlier hold. */
const CARRIED_OVER = /^when it was drafted, /;

/** @param {string} sentence */
function translate(sentence) {
  for (const [pattern, words] of KNOWN) {
    const match = pattern.exec(sentence.replace(CARRIED_OVER, ""));
    if (!match) continue;
    /** @type {Record<string, Child>} */
    const values = {};
    for (const [name, value] of Object.entries(match.groups ?? {})) {
      values[name] = name === "words" ? value : html`<code>${value}</code>`;
    }
    return rich(words, values);
  }
  return null;
}

/**
 * One sentence of the runtime.
 * @param {string} sentence
 * @returns {Child}
 */
export function causeInWords(sentence) {
  return translate(sentence) ?? sentence;
}

/**
 * The reasons for a hold, which the gate joins with semicolons.
 * @param {string} why
 * @returns {Child[]}
 */
export function causesInWords(why) {
  /** @type {Child[]} */
  const causes = [];
  for (const part of why.split("; ")) {
    const translated = translate(part);
    const last = causes.at(-1);
    // A semicolon between two unknown parts may be their author's own.
    if (!translated && typeof last === "string") causes[causes.length - 1] = `${last}; ${part}`;
    else causes.push(translated ?? part);
  }
  return causes;
}

/** Whether `confirm_when` holds a draft, so that no operator can agree in the customer's place. @param {Item} item */
export function needsCustomersOwnYes({ approver, why }) {
  return approver === "customer" && why.startsWith("the customer must confirm it");
}
