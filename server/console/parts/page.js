// The layout of an ordinary page, and the filters that it keeps in the address.

import { useEffect, useState } from "preact/hooks";
import { html } from "../lib/html.js";
import { route, setQuery } from "../lib/route.js";
import { wordsFor } from "../words/names.js";
import { t } from "../words/words.js";
import { Choice, entered } from "./basics.js";
import { Scroller } from "./scroller.js";

/** How long typing must pause before a search is made. */
const TYPING_MS = 250;

/** @param {{title: string, tools?: Child, children: Child}} props */
export function Page({ title, tools, children }) {
  return html`
    <div class="page">
      <header class="bar"><h1 class="clip">${title}</h1><div class="row">${tools}</div></header>
      <${Scroller} name=${route.value.address} class="content" tabindex="0" role="group" aria-label=${title}>
        ${children}
      <//>
    </div>`;
}

/** A search field, whose text is `search` in the address. */
export function Search() {
  const searched = route.value.query.search ?? "";
  const [typed, setTyped] = useState(searched);
  useEffect(() => setTyped(searched), [searched]);
  useEffect(() => {
    if (typed === searched) return;
    const timer = setTimeout(() => setQuery({ search: typed }), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return html`
    <input type="search" maxlength="200" data-reach="/"
      aria-label=${t("Search")} placeholder=${t("Words, a customer or an order")}
      value=${typed} onInput=${(/** @type {Event} */ event) => setTyped(entered(event))} />`;
}

/** A choice of status, which is `status` in the address. @param {{names: import("../words/names.js").Names}} props */
export function StatusFilter({ names }) {
  const statuses = Object.keys(names);
  const options = [["", t("Any status")], ...statuses.map((name) => [name, wordsFor(names, name)])];
  return html`
    <${Choice} label=${t("Status")} value=${route.value.query.status ?? ""} options=${options}
      onChoose=${(/** @type {string} */ status) => setQuery({ status })} />`;
}
