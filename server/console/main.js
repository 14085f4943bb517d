// Signing in, the frame around every page, and going from one page to another.

import { get, post, session } from "./api.js";
import { cards } from "./cards.js";
import { chat } from "./chat.js";
import { dashboard } from "./dashboard.js";
import { fill, h, poll, toast } from "./dom.js";
import { inbox } from "./inbox.js";
import { memories } from "./memories.js";
import { button, form, labelled } from "./parts.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { topology } from "./topology.js";
import { locale, t } from "./words.js";

/** @type {Record<string, [string, View]>} */
const PAGES = {
  inbox: ["Inbox", inbox],
  runs: ["Runs", (id, signal) => (id ? run : runs)(id, signal)],
  dashboard: ["Dashboard", dashboard],
  topology: ["Topology", topology],
  cards: ["Cards", cards],
  memories: ["Memories", memories],
  chat: ["Try it", chat],
};

const root = document.documentElement;
const toasts = h("div", { id: "toasts", role: "status" });
const brand = () => h("div", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "" }), "Agent-Reach");

function settings() {
  const language = button(locale === "zh-CN" ? "English" : "中文", () => {
    localStorage.setItem("reach-language", locale === "zh-CN" ? "en" : "zh");
    location.reload();
  });
  const theme = button("Light / dark", () => {
    root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
    localStorage.setItem("reach-theme", root.dataset.theme);
  });
  return [language, theme];
}

function signIn() {
  const key = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const enter = form(labelled("Operator key", key), "Sign in", async () => {
    session.key = key.value.trim();
    show(await operator());
  });
  const hint = h("p", { class: "dim" }, t("With no keys in the topology, open the link that reach serve printed."));
  fill(
    document.body,
    h(
      "main",
      { class: "sign-in" },
      h("div", { class: "panel" }, brand(), enter, hint),
      h("div", { class: "row" }, settings()),
    ),
    toasts,
  );
}

async function operator() {
  /** @type {{name: string, role: string}} */
  const me = await get("me");
  if (me.role !== "operator") throw new Error(t("The console needs an operator's key."));
  return me.name;
}

/** @param {string} name */
function show(name) {
  const [main, waiting] = [h("main", { tabindex: -1 }), h("span", { class: "count" })];
  const links = Object.entries(PAGES).map(([page, [title]]) =>
    h("a", { href: `#/${page}` }, t(title), page === "inbox" && waiting),
  );
  const signOut = button("Sign out", () => {
    session.key = "";
    location.reload();
  });
  fill(
    document.body,
    h(
      "aside",
      {},
      brand(),
      h("nav", {}, links),
      h("footer", {}, h("span", { class: "dim" }, name), settings(), signOut),
    ),
    main,
    toasts,
  );

  const count = async () => {
    /** @type {Page<Item>} */
    const page = await get("inbox", { limit: "20" });
    fill(waiting, page.items.length > 0 && `${page.items.length}${page.next ? "+" : ""}`);
  };
  const lost = h("p", { class: "toast bad" });
  const watch = () =>
    count().then(
      () => lost.remove(),
      (error) => {
        fill(lost, `${t("This page is not up to date:")} ${error.message}`);
        toasts.append(lost);
      },
    );
  poll(new AbortController().signal, watch);
  let leave = new AbortController();
  const go = async () => {
    leave.abort();
    leave = new AbortController();
    const { signal } = leave;
    const [, wanted = "", id = ""] = location.hash.split("/");
    const page = Object.hasOwn(PAGES, wanted) ? wanted : "inbox";
    for (const link of links) link.ariaCurrent = link.hash === `#/${page}` ? "page" : null;
    document.title = `${t(PAGES[page][0])} · Agent-Reach`;
    watch();
    const content = await PAGES[page]
      [1](id, signal)
      .catch((error) => h("p", { class: "notice bad", role: "alert" }, error.message));
    if (signal.aborted) return;
    fill(main, content);
    main.dataset.page = location.hash;
    /** @type {HTMLElement} */ (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  addEventListener("hashchange", go);
  go();
}

root.lang = locale;
root.dataset.theme =
  localStorage.getItem("reach-theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
document.body.append(toasts);
if (location.hash.startsWith("#code=")) {
  const code = location.hash.slice("#code=".length);
  history.replaceState(null, "", "#/inbox");
  /** @type {{key: string} | undefined} */
  const opened = await post("session", { code }).catch(toast);
  session.key = opened?.key ?? session.key;
}
if (session.key) await operator().then(show, signIn);
else signIn();
