// The page that asks for a key. The address stays as it is, so signing in leads to where one was.

import { useEffect, useState } from "preact/hooks";
import { wasKeyRefused } from "../lib/api.js";
import { focusOnArrival } from "../lib/focus.js";
import { html } from "../lib/html.js";
import { request } from "../lib/request.js";
import { linkFailure, signIn } from "../lib/sign-in.js";
import { entered } from "../parts/basics.js";
import { errorInWords } from "../words/errors.js";
import { t } from "../words/words.js";
import { Settings } from "./settings.js";

export function SignIn() {
  const [typed, setTyped] = useState("");
  const attempt = request("sign-in");
  const title = `${t("Sign in")} · Agent-Reach`;
  useEffect(() => {
    document.title = title;
  }, [title]);

  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    attempt.send(() => signIn(typed.trim()));
  };
  const error = attempt.error.value;
  const refused = html`
    <p class="notice wait" role="alert">
      ${t("Your key no longer works. Sign in again; what you were writing is kept.")}
    </p>`;
  return html`
    <main class="sign-in">
      <form class="panel" onSubmit=${submit}>
        <h1 class="brand"><img src="console/icon.svg" alt="" />Agent-Reach</h1>
        ${wasKeyRefused.value && refused}
        ${Boolean(linkFailure.value) && html`<p class="notice wait" role="alert">${errorInWords(linkFailure.value)}</p>`}
        <label class="field">
          <span>${t("Operator key")}</span>
          <input type="password" required autocomplete="current-password" ref=${focusOnArrival} value=${typed}
            aria-invalid=${Boolean(error)} aria-describedby="key-problem"
            onInput=${(/** @type {Event} */ event) => setTyped(entered(event))} />
        </label>
        ${Boolean(error) && html`<p class="problem" role="alert" id="key-problem">${errorInWords(error)}</p>`}
        <button class="button primary" aria-busy=${attempt.isUnderWay.value}>${t("Sign in")}</button>
        <small>${t("With no keys in the topology, open the link that reach serve printed.")}</small>
      </form>
      <div class="row"><${Settings} /></div>
    </main>`;
}
