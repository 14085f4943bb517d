// Draws the simple Markdown that models and staff write: paragraphs, lists, headings, code, emphasis and links.
//
// Everything else stays as it was typed, also HTML and images. In doubt a sign is no markup, so that `2 * 3 * 4`, a
// masked card's `**** 1234` and `order_id_7` reach the customer unchanged.

import { make } from "./dom.js";

const FENCE = /^\s*```[\w+-]*\s*$/;
const HEADING = /^#{1,6} +(\S.*)/;
const LIST_ITEM = /^( *)(?:[-*•]|(\d{1,3})[.)]) +(\S.*)/;

/** Chinese puts no space after an address, so letters of other scripts belong to one only at the start of a part. */
const BARE_ADDRESS = /https?:\/\/(?:[\p{sc=Latin}\d\-._~:/?#@!$&'()+,;=%]|(?<=[/=#])\p{L}+)+/u;
const INLINE = new RegExp(
  [
    /`(?<code>[^`]+)`/,
    /(?<image>!?)\[(?<label>[^[\]]+)\]\((?<target>(?:[^\s()]|\([^\s()]*\))+)\)/,
    /(?<![*\d])\*\*(?<strong>[^\s*](?:.{0,500}?[^\s*])??)\*\*(?!\*)/,
    /(?<![*\w])\*(?<emphasis>[^\s*](?:[^*]{0,500}[^\s*])?)\*(?![*\w])/,
    BARE_ADDRESS,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gu",
);

/**
 * A link, if the address is of a kind that runs nothing. It opens in another tab, so that the chat stays.
 * @param {string | undefined} address
 * @param {Child[]} children
 */
export function safeLink(address, ...children) {
  if (!address || !/^(https?:\/\/|mailto:|tel:)\S/i.test(address)) return null;
  return make("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

/** An address without the punctuation of the sentence around it. @param {string} address */
function withoutPunctuation(address) {
  let unopened = address.split(")").length - address.split("(").length;
  let end = address.length;
  while (".,;:!?'".includes(address[end - 1]) || (address[end - 1] === ")" && unopened-- > 0)) end--;
  return address.slice(0, end);
}

/** @param {RegExpExecArray} match @param {boolean} isInLink @returns {Child[]} */
function drawMatch(match, isInLink) {
  const whole = match[0];
  const { code, image, label, target, strong, emphasis } = match.groups ?? {};
  if (code) return [make("code", {}, code)];
  if (strong) return [make("strong", {}, ...drawInline(strong, isInLink))];
  if (emphasis) return [make("em", {}, ...drawInline(emphasis, isInLink))];
  if (image || isInLink) return [whole];
  if (label) {
    // A label that looks like an address could hide another one, so then the real one is shown.
    const shown = /:\/\/|^www\./i.test(label) ? [target] : drawInline(label, true);
    return [safeLink(target, ...shown) ?? whole];
  }
  const address = withoutPunctuation(whole);
  return [safeLink(address, address) ?? address, whole.slice(address.length)];
}

/** @param {string} line @returns {Child[]} */
function drawInline(line, isInLink = false) {
  /** @type {Child[]} */
  const parts = [];
  let position = 0;
  for (const match of line.matchAll(INLINE)) {
    parts.push(line.slice(position, match.index), ...drawMatch(match, isInLink));
    position = match.index + match[0].length;
  }
  parts.push(line.slice(position));
  return parts;
}

/** The blocks of a text. Each runs in the direction of its own script. @param {string} text */
export function drawMarkdown(text) {
  /** @type {HTMLElement[]} */
  const blocks = [];
  /** The block that the next line may continue. @type {HTMLElement | undefined} */
  let open;

  /** @param {"p" | "pre" | "ul" | "ol"} name */
  const blockOf = (name) => {
    if (open?.localName !== name) {
      open = make(name, { dir: "auto" });
      blocks.push(open);
    }
    return open;
  };
  /** @param {HTMLElement} block @param {Child[]} parts */
  const addLine = (block, parts) => {
    block.append(make("span", {}, block.hasChildNodes() ? "\n" : "", ...parts));
  };

  for (const line of text.split(/\r\n?|\n/)) {
    const isInCode = open?.localName === "pre";
    const heading = HEADING.exec(line);
    const item = LIST_ITEM.exec(line);
    if (FENCE.test(line)) {
      open = isInCode ? undefined : blockOf("pre");
    } else if (isInCode) {
      addLine(blockOf("pre"), [line]);
    } else if (line.trim() === "") {
      open = undefined;
    } else if (heading) {
      blocks.push(make("p", { dir: "auto" }, make("strong", {}, ...drawInline(heading[1]))));
      open = undefined;
    } else if (item) {
      // Each item keeps the number that was written, since a list need not count from one.
      const [, indent, number, content] = item;
      const attributes = { value: number, class: indent.length > 1 ? "nested" : undefined };
      blockOf(number ? "ol" : "ul").append(make("li", attributes, ...drawInline(content)));
    } else {
      addLine(blockOf("p"), drawInline(line));
    }
  }
  return blocks;
}
