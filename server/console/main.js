// Starts the console: the sign-in page until the server knows the key, and then the frame with its pages.

import { render } from "preact";
import { keepFocus } from "./lib/focus.js";
import { html } from "./lib/html.js";
import { listenForShortcuts } from "./lib/shortcuts.js";
import { isResuming, operator, resumeSession } from "./lib/sign-in.js";
import { Frame } from "./shell/frame.js";
import { SignIn } from "./shell/sign-in.js";

function Console() {
  if (isResuming.value) return null;
  return operator.value ? html`<${Frame} />` : html`<${SignIn} />`;
}

keepFocus();
listenForShortcuts();
resumeSession();
render(html`<${Console} />`, document.body);
