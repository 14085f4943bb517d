// One test's shop: a `reach serve` process with a store of its own, and a server on loopback for its tools and model.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { completion, KEYS, TOPOLOGY } from "./topology.mjs";

const REACH = resolve(process.env.REACH ?? "target/debug/reach");

/** A promise, and the function that fulfils it. */
export function latch() {
  let open;
  const opened = new Promise((fulfil) => {
    open = fulfil;
  });
  return { opened, open };
}

class Backend {
  /** For each route, what makes its status and body from a request's body. */
  routes = {
    model: (body) => [200, completion(body)],
    get_order: ({ order_id: id }) => [200, { id, item: "Espresso machine", paid: 649, status: "delivered" }],
  };
  #received = [];
  server = createServer(async (request, response) => {
    const route = request.url.split("/")[1];
    const sent = await text(request);
    this.#received.push({ route, sent });
    const [status, body] = (await this.routes[route]?.(JSON.parse(sent))) ?? [200, { ok: true }];
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    this.server.emit("answered");
  });

  /** Waits until the requests that it has answered make something true. */
  async until(holds) {
    while (!holds()) await once(this.server, "answered");
  }

  /** The bodies that a route has been sent, as text. */
  texts(route) {
    return this.#received.filter((one) => one.route === route).map(({ sent }) => sent);
  }

  bodies(route) {
    return this.texts(route).map((sent) => JSON.parse(sent));
  }

  /** Makes a route slow: it answers only once `release` has been called with its status and body. */
  hold(route) {
    const arrival = latch();
    const answer = latch();
    this.routes[route] = () => {
      arrival.open();
      return answer.opened;
    };
    return { arrived: arrival.opened, release: answer.open };
  }
}

class Shop {
  backend = new Backend();
  folder = mkdtempSync(join(tmpdir(), "reach-console-"));

  write(name, content) {
    const path = join(this.folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content.replaceAll("$BACKEND", `http://127.0.0.1:${this.backend.server.address().port}`));
  }

  async start(listen = "127.0.0.1:0") {
    this.process = spawn(REACH, ["serve", "--json", "--listen", listen], { cwd: this.folder });
    const log = text(this.process.stderr);
    this.lines = createInterface({ input: this.process.stdout })[Symbol.asyncIterator]();
    const first = await this.lines.next();
    if (first.done) assert.fail(await log);
    ({ url: this.url, console: this.link, demo: this.demo } = JSON.parse(first.value));
  }

  async stop() {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
  }

  /** Has the server take another topology. */
  async reload(topology) {
    this.write("agents.toml", topology);
    this.process.kill("SIGHUP");
    await this.lines.next();
  }

  /** Runs a command of `reach` on the same store. */
  reach(...args) {
    return promisify(execFile)(REACH, args, { cwd: this.folder });
  }

  /** Calls the API as `who`. With a body it is a POST. */
  async api(who, path, body, method = body ? "POST" : "GET") {
    const headers = { authorization: `Bearer ${KEYS[who]}` };
    const response = await fetch(`${this.url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const answer = await response.json();
    assert(response.ok, JSON.stringify(answer));
    return answer;
  }

  /** A customer's message, and its outcome. An operator knows the conversation as `shop:CUSTOMER`. */
  say(customer, input, conversation = customer) {
    return this.api("shop", "runs", { input, conversation, context: { customer_id: customer }, wait: true });
  }

  /** The first item of an outcome is decided by an operator who is not at this browser. */
  decide(outcome, how, body = {}) {
    return this.api("li", `inbox/${outcome.pending[0].id}/${how}`, body);
  }

  addCard(rule, status = "candidate") {
    const card = {
      title: rule,
      scene: `About ${rule}`,
      rule,
      counterexample: `Unless ${rule}`,
      worker: "desk",
      status,
    };
    return this.api("li", "cards", card);
  }
}

/** Opens a shop that closes with the test. `files` are written beside its topology. */
export async function openShop(test, topology = TOPOLOGY, files = {}) {
  const shop = new Shop();
  test.after(async () => {
    await shop.stop();
    shop.backend.server.close();
    shop.backend.server.closeAllConnections();
    rmSync(shop.folder, { recursive: true });
  });
  await once(shop.backend.server.listen(0, "127.0.0.1"), "listening");
  for (const [name, content] of Object.entries({ ...files, "agents.toml": topology })) shop.write(name, content);
  await shop.start();
  return shop;
}
