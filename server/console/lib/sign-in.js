// Who is at the console, and how they come and go.

import { computed, signal } from "@preact/signals";
import { bodyOf, Failure, key, open, wasKeyRefused } from "./api.js";
import { kept } from "./kept.js";
import { replace } from "./route.js";

const LINK = "#code=";

/** Whether the application around the server has signed the operator in, and so also signs them out. */
export const isSignedInOutside = document.documentElement.hasAttribute("data-signed-in");

/** What such an operator sends in place of a key. The server does not look at it. */
const NO_KEY = "signed-in";

/** The name of the last key that was accepted in this tab. */
const name = kept("operator", "");

/** The operator's name, or an empty text while nobody is signed in. */
export const operator = computed(() => (key.value ? name.value : ""));

/** Whether the one-time link is still being traded for a key. */
export const isResuming = signal(false);

/** Why the one-time link did not work. */
export const linkFailure = signal(/** @type {unknown} */ (null));

/** @param {string} given */
export async function signIn(given) {
  // A header cannot hold other characters, so `fetch` would fail as if the server were away.
  if (!/^[ -~]+$/.test(given)) throw new Failure(401);
  /** @type {{name: string, role: string}} */
  const me = await bodyOf(await open("me", {}, given));
  if (me.role !== "operator") throw new Failure(403);

  const isSomeoneElse = name.value !== "" && name.value !== me.name;
  if (isSomeoneElse) {
    // What the last operator had half written is not this one's to send.
    sessionStorage.clear();
    location.reload();
  }
  name.value = me.name;
  key.value = given;
  wasKeyRefused.value = false;
  linkFailure.value = null;
}

/** Forgets the key, and all that was half written. */
export function signOut() {
  sessionStorage.clear();
  location.reload();
}

/** Signs in as the application says, or by the one-time link that `reach serve` prints whenever the address is one. */
export function resumeSession() {
  if (isSignedInOutside) {
    adoptSession();
    return;
  }
  addEventListener("hashchange", redeemLink);
  redeemLink();
}

async function adoptSession() {
  isResuming.value = true;
  try {
    await signIn(NO_KEY);
  } catch (error) {
    key.value = "";
    linkFailure.value = error;
  }
  isResuming.value = false;
}

async function redeemLink() {
  if (!location.hash.startsWith(LINK)) return;
  const code = location.hash.slice(LINK.length);
  replace("#/inbox");
  isResuming.value = true;
  try {
    /** @type {{key: string}} */
    const session = await bodyOf(await open("session", { method: "POST", body: JSON.stringify({ code }) }, ""));
    await signIn(session.key);
  } catch (error) {
    linkFailure.value = error;
  }
  isResuming.value = false;
}
