// What stands around every page: the navigation, the count of open work, and word of a lost connection.

import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../lib/html.js";
import { followChanges, isConnected, useGet } from "../lib/live.js";
import { link, route } from "../lib/route.js";
import { isSignedInOutside, operator, signOut } from "../lib/sign-in.js";
import { Receipts } from "../pages/inbox/receipts.js";
import { PAGES } from "../pages/pages.js";
import { IconButton } from "../parts/basics.js";
import { icon } from "../parts/icon.js";
import { SwitchBanners } from "../parts/switch.js";
import { t } from "../words/words.js";
import { Settings } from "./settings.js";
import { ShortcutsButton } from "./shortcuts.js";

export function Frame() {
  const page = PAGES.find(({ name }) => name === route.value.page) ?? PAGES[0];
  const { id } = route.value;

  useEffect(() => {
    const signedOut = new AbortController();
    followChanges(signedOut.signal);
    return () => signedOut.abort();
  }, []);

  // A new page takes the focus, as it would if the browser had loaded it.
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => main.current?.focus(), [page, id]);

  const offline = html`
    <p class="offline" role="alert">
      ${icon("alert")}${t("No connection to the server. What you see may be out of date.")}
    </p>`;
  return html`
    <div class="frame">
      <${Sidebar} current=${page} />
      <main ref=${main} tabindex="-1">
        ${!isConnected.value && offline}
        <${SwitchBanners} />
        <${page.view} key=${`${page.name}/${id}`} />
      </main>
      <${Receipts} />
    </div>`;
}

/** @param {{current: import("../pages/pages.js").PageEntry}} props */
function Sidebar({ current }) {
  /** @type {Live<Threads>} */
  const threads = useGet("threads", { limit: "1" });
  const toDo = threads.data?.counts.to_do ?? 0;
  const title = `${toDo > 0 ? `(${toDo}) ` : ""}${t(current.title)} · Agent-Reach`;
  useEffect(() => {
    document.title = title;
  }, [title]);

  // On a phone the navigation scrolls sideways.
  const nav = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    nav.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }, [current]);

  /** @param {import("../pages/pages.js").PageEntry} page */
  const entry = (page) => html`
    <a href=${link(page.name)} aria-current=${page === current ? "page" : undefined}>
      ${icon(page.picture)}<span>${t(page.title)}</span>
      ${page.name === "inbox" && toDo > 0 && html`<span class="count">${toDo}</span>`}
    </a>`;
  return html`
    <header class="sidebar">
      <div class="brand"><img src="console/icon.svg" alt="" /><span>Agent-Reach</span></div>
      <nav ref=${nav} aria-label=${t("Pages")}>${PAGES.map(entry)}</nav>
      <div class="account">
        <div class="row who">${icon("person")}<b class="clip">${operator.value}</b></div>
        <div class="row">
          <${Settings} />
          <${ShortcutsButton} />
          ${!isSignedInOutside && html`<${IconButton} label=${t("Sign out")} picture="leave" onClick=${signOut} />`}
        </div>
      </div>
    </header>`;
}
