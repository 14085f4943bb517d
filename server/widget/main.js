// Starts the widget, and gives the page `window.ReachChat`.
//
// The server joins this module and those that it imports into the one script `/widget.js`. They then share a scope,
// so a name at the top of a module must be unique, and an import cannot be renamed.

import { askForJson, Failure } from "./chat/requests.js";
import { channelAddress, scriptTag, tellPage } from "./lib/tag.js";
import { backoff, pause } from "./lib/waiting.js";
import { forgetVisitor, Widget } from "./widget.js";

/** Waits until the server gives the channel's settings. Until then the page shows no chat. @returns {Promise<Settings>} */
async function loadSettings() {
  for (let failures = 0; ; failures++) {
    try {
      return await askForJson("settings");
    } catch (error) {
      // A browser does not tell a script whether the server was away, or refused this origin.
      const advice = `check data-channel, and that the channel's origins include ${location.origin}`;
      if (failures === 0) console.error(`Agent-Reach: no chat at ${channelAddress}; ${advice}.`, error);
      if ([403, 404].includes(Failure.of(error).status)) return new Promise(() => {});
      await pause(backoff(failures));
    }
  }
}

/** A tag in the page's head runs before there is a body. @returns {Promise<unknown>} */
async function pageIsParsed() {
  if (document.readyState !== "loading") return;
  return new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
}

function start() {
  let token = scriptTag.dataset.token || undefined;
  /** @type {Widget | undefined} */
  let widget;
  const started = Promise.all([loadSettings(), pageIsParsed()]).then(([settings]) => {
    widget = new Widget(settings, token);
    return widget;
  });

  // The page may call these at once. Who is signed in counts from the first request on.
  window.ReachChat = {
    async open(draft) {
      const { chat, view } = await started;
      if (typeof draft === "string") chat.outbox.setDraft(draft);
      view.open();
    },
    async close() {
      (await started).view.close();
    },
    signIn(newToken) {
      if (typeof newToken !== "string" || newToken === "") throw new TypeError("ReachChat.signIn needs a token");
      token = newToken;
      widget?.signIn(token);
    },
    signOut() {
      token = undefined;
      forgetVisitor();
      widget?.signOut();
    },
  };
  let tokenOfTag = token;
  window.addEventListener("reach:again", (event) => {
    const hadToken = Boolean(tokenOfTag);
    tokenOfTag = /** @type {CustomEvent<string | undefined>} */ (event).detail;
    widget?.reattach();
    if (tokenOfTag) window.ReachChat?.signIn(tokenOfTag);
    else if (hadToken) window.ReachChat?.signOut();
  });
  tellPage("ready");
}

// A page that swaps its body, as with Turbo, runs the tag again. It keeps the one widget, for whom the new tag names.
if (window.ReachChat) tellPage("again", scriptTag.dataset.token);
else start();
