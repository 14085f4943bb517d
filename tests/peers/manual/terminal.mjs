// The reader's terminal: one bash, which keeps its folder, variables and background jobs from block to block.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { firstMissing } from "./page.mjs";

/** Only a step that fails waits this long. */
const PATIENCE_MS = 120_000;
const ENDED = /^@ended (.*)\n/m;
/** `reach` exits with 3 when a run waits for a person, and `wait` gives 143 for a job that `kill` has ended. */
const EXPECTED_CODES = ["3", "143"];

export class Terminal {
  /** All that has been printed, by commands and by background jobs. */
  screen = "";
  folder;
  #events = new EventEmitter();
  #shell;

  constructor(folder, env) {
    this.folder = folder;
    // In a process group of its own, it can be ended together with its jobs.
    this.#shell = spawn("bash", { cwd: folder, env, detached: true });
    this.#shell.stdout.setEncoding("utf8").on("data", (text) => {
      this.screen += text;
      this.#events.emit("printed");
    });
    this.#shell.stdin.write(`exec 2>&1; trap 'codes+=($?)' ERR\n`);
  }

  /** Types commands, and fails unless they print the shown lines. In a chat, the shown lines with `>` are typed too. */
  async type(commands, shown = "") {
    const lines = shown.split("\n").filter((line) => line !== "");
    const said = commands.startsWith("reach chat") ? lines.filter((line) => line.startsWith("> ")) : [];
    const expected = lines.filter((line) => !said.includes(line));
    const input = said.map((line) => `${line.slice(2)}\n`).join("");

    const start = this.screen.length;
    const output = () => this.screen.slice(start);
    const report = `printf '\\n@ended {"codes": "%s", "folder": "%s"}\\n' "\${codes[*]}" "$PWD"`;
    this.#shell.stdin.write(`codes=(); {\n${commands}\n} <<'INPUT'\n${input}INPUT\n${report}\n`);
    await this.#until(() => ENDED.test(output()));
    // A server that was started or signalled prints after the command has returned.
    if (/&$|^kill -HUP/m.test(commands)) await this.#until(() => !firstMissing(expected, output()));

    const ending = JSON.parse(ENDED.exec(output())?.[1] ?? assert.fail(`it did not end:\n${output()}`));
    this.folder = ending.folder;
    const missing = firstMissing(expected, output());
    assert(!missing, `the page shows\n\n${missing}\n\nbut this was printed:\n\n${output()}`);
    const failures = ending.codes.split(" ").filter((code) => code && !EXPECTED_CODES.includes(code));
    // A page that shows a failure prints its code.
    assert(failures.length === 0 || commands.includes("echo $?"), `exit code ${failures}:\n${output()}`);
    return output().replace(ENDED, "").trim();
  }

  /** Waits until background jobs have printed these lines. */
  async waitFor(shown) {
    const missing = () => firstMissing(shown.split("\n"), this.screen);
    await this.#until(() => !missing());
    assert(!missing(), `${missing()} was not printed:\n${this.screen}`);
  }

  /** The latest thing on the screen that has this form. */
  latest(pattern) {
    return this.screen.match(pattern)?.at(-1) ?? assert.fail(`nothing like ${pattern} has been printed`);
  }

  async close() {
    const closed = once(this.#shell, "close");
    process.kill(-this.#shell.pid, "SIGKILL");
    await closed;
  }

  /** Returns when something holds, or patience has run out. */
  async #until(holds) {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    while (!holds() && !signal.aborted) await once(this.#events, "printed", { signal }).catch(() => {});
  }
}
