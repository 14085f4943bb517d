// Copies the console's libraries from the pinned packages to server/console/vendor, so that `cargo build` needs no Node.
// With `--check` it changes nothing, and fails unless that folder holds exactly those files.

import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync } from "node:fs";

const PACKAGES = new URL("node_modules/", import.meta.url);
const VENDOR = new URL("../../server/console/vendor/", import.meta.url);
const FILES = {
  "hooks.mjs": "preact/hooks/dist/hooks.mjs",
  "htm.LICENSE": "htm/LICENSE",
  "htm.mjs": "htm/dist/htm.mjs",
  "preact.LICENSE": "preact/LICENSE",
  "preact.mjs": "preact/dist/preact.mjs",
  "signals-core.LICENSE": "@preact/signals-core/LICENSE",
  "signals-core.mjs": "@preact/signals-core/dist/signals-core.mjs",
  "signals.LICENSE": "@preact/signals/LICENSE",
  "signals.mjs": "@preact/signals/dist/signals.mjs",
};

for (const [name, source] of Object.entries(FILES)) {
  const original = new URL(source, PACKAGES);
  const copy = new URL(name, VENDOR);
  if (!process.argv.includes("--check")) copyFileSync(original, copy);
  assert(
    readFileSync(copy).equals(readFileSync(original)),
    `${name} is not ${source}; run node tests/peers/vendor.mjs`,
  );
}
assert.deepEqual(readdirSync(VENDOR).sort(), Object.keys(FILES).sort());
