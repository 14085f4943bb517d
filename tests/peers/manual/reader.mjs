// Someone who follows pages of the manual, in a folder of their own, with a stand-in for their model and group chat.

import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import {
  appendFileSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { completion } from "./model.mjs";
import { patched, stepsOf } from "./page.mjs";
import { Terminal } from "./terminal.mjs";

const REACH = resolve(process.env.REACH ?? "target/debug/reach");

/** A free port below those that the system hands out, so that no other test is given it while a server restarts. */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 30_000);
    const server = createServer().listen(port, "127.0.0.1");
    try {
      await once(server, "listening");
    } catch {
      continue;
    }
    await once(server.close(), "close");
    return port;
  }
}

class Reader {
  home = mkdtempSync(join(tmpdir(), "reach-manual-"));
  /** For each port that the pages name, the one that stands in for it. */
  ports;
  terminal;
  /** The messages that the team's group has got. */
  posted = [];
  services = createServer(async (request, response) => {
    const body = await json(request);
    if (request.url === "/group") {
      this.posted.push(body.text);
      response.end("ok");
    } else {
      response.setHeader("content-type", "application/json").end(JSON.stringify(completion(body)));
    }
    this.services.emit("answered");
  });

  /** Waits until the requests that the stand-ins have answered make something true. */
  async until(holds) {
    const signal = AbortSignal.timeout(120_000);
    while (!holds()) await once(this.services, "answered", { signal });
  }

  address(port) {
    return `http://127.0.0.1:${this.ports[port]}`;
  }

  path(file) {
    return join(this.terminal.folder, file);
  }

  edit(file, change) {
    writeFileSync(this.path(file), change(readFileSync(this.path(file), "utf8")));
  }

  /**
   * Takes a page's steps. `byHand` has what the page asks for in prose: each function is called with that prose, where
   * the page has its key.
   */
  async follow(page, byHand = {}) {
    const left = new Map(Object.entries(byHand));
    for (const step of stepsOf(page, (text) => this.#onOwnPorts(text))) {
      try {
        for (const [words, act] of left) {
          if (step.prose.includes(words)) {
            left.delete(words);
            await act(step.prose);
          }
        }
        await this.#take(step);
      } catch (cause) {
        throw new Error(`${step.place}: ${cause.message}`, { cause });
      }
    }
    assert.deepEqual([...left.keys()], [], `${page} no longer has these words`);
  }

  async #take({ kind, file, text, shown }) {
    if (kind === "save") writeFileSync(this.path(file), text);
    if (kind === "append") appendFileSync(this.path(file), `\n${text}`);
    if (kind === "change") this.edit(file, (original) => patched(original, text));
    if (kind === "type") {
      const commands = text
        .replace(/ ID\b/, () => ` ${this.terminal.latest(/run_\w+-\d+/g)}`)
        .replace(/ RUN\b/, () => ` ${this.terminal.latest(/run_\w+/g)}`);
      const output = await this.terminal.type(commands, shown);
      if (process.env.REACH_SHOW) console.log(`$ ${commands}${output}\n`);
    }
  }

  #onOwnPorts(text) {
    return text
      .replaceAll("reach serve &", "reach serve --listen 127.0.0.1:7400 &")
      .replace(/\b(7400|9000|9001)\b/g, (port) => this.ports[port]);
  }
}

/** A reader in an empty folder, or in a copy of the one that an earlier reader has left. */
export async function newReader(test, earlier) {
  const reader = new Reader();
  reader.ports = earlier?.ports ?? { 7400: await freePort(), 9000: await freePort(), 9001: await freePort() };
  await once(reader.services.listen(0, "127.0.0.1"), "listening");
  const services = `http://127.0.0.1:${reader.services.address().port}`;

  const bin = join(reader.home, "bin");
  const folder = join(reader.home, "work");
  mkdirSync(bin);
  mkdirSync(folder);
  symlinkSync(REACH, join(bin, "reach"));
  if (earlier) cpSync(earlier.terminal.folder, folder, { recursive: true });
  // Nothing else is inherited, so a real key in the caller's environment is never used.
  reader.terminal = new Terminal(folder, {
    PATH: `${bin}:${process.env.PATH}`,
    HOME: reader.home,
    USER: "ann",
    REACH_BASE_URL: `${services}/v1`,
    BACKUP_URL: `${services}/v1`,
    BACKUP_KEY: "the-key-of-the-backup",
    TEAM_WEBHOOK: `${services}/group`,
  });
  test.after(async () => {
    await reader.terminal.close();
    reader.services.close().closeAllConnections();
    rmSync(reader.home, { recursive: true });
  });
  return reader;
}
