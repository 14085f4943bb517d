// A shop's own site, on another origin than its `reach serve`. Its policy is strict, and its styles are unkind.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { openTab } from "../../console/support/browser.mjs";
import { openShop } from "../../console/support/shop.mjs";
import { ARTICLES, HELP } from "../../console/support/topology.mjs";

const REPOSITORY = new URL("../../../../", import.meta.url);
const SECRET = "the-secret-that-the-shop-signs-tokens-with";

/** The first block of the manual that has this text. The tests sign tokens and renew them as it says. */
function fromManual(text) {
  const blocks = readFileSync(new URL("docs/widget.md", REPOSITORY), "utf8").split("```");
  const block = blocks.find((one, index) => index % 2 === 1 && one.includes(text));
  return block.slice(block.indexOf("\n") + 1);
}

process.env.VISITOR_SECRET = SECRET;
export const { chatToken } = await import(`data:text/javascript,${encodeURIComponent(fromManual("createHmac"))}`);

const UNKIND_STYLES = `
html { font-size: 40px; }
main { font: 16px sans-serif; }
body > :not(main), button, p, div, textarea, dialog, aside {
  color: lime !important; font: italic 50px/3 serif !important; letter-spacing: 9px !important;
  text-transform: uppercase !important; display: inline !important; opacity: 0.2 !important; --text: red;
}`;

class Site {
  /** What the next page is made of. A test changes these before it opens one. */
  token = "";
  html = 'lang="en"';
  tag = "";
  styles = UNKIND_STYLES;
  script = "";
  /** What the manual's page gets when it asks for a new token. */
  freshToken = "";

  server = createServer((request, response) => {
    const files = {
      "/site.css": ["text/css", this.styles],
      "/site.js": ["text/javascript", this.script],
      "/chat-token": ["text/plain", this.freshToken],
    };
    const [type, body] = files[request.url] ?? ["text/html", this.#page()];
    const policy = `default-src 'none'; script-src 'self' ${this.reach}; connect-src 'self' ${this.reach};
      style-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'`;
    const headers = { "content-type": `${type}; charset=utf-8`, "content-security-policy": policy.replace("\n", "") };
    response.writeHead(200, headers).end(body);
  });

  #page() {
    const tag = fromManual("widget.js")
      .replace("https://reach.example.com", this.reach)
      .replace('data-token="TOKEN"', `data-token="${this.token}" ${this.tag}`);
    return `<!doctype html><html ${this.html}><meta name="viewport" content="width=device-width, initial-scale=1">
      <title>A shop</title><link rel="stylesheet" href="/site.css"><script src="/site.js"></script>
      <main><h1>A shop</h1><a href="/next">Next page</a></main>${tag}`;
  }

  renewTokensAsTheManualSays() {
    this.script = fromManual("reach:expired");
  }
}

/** The topology of the console's tests, with a web channel. `keys` are further lines of that channel. */
export function withChannel(origin, keys = "", topology = HELP) {
  return `${topology.replace(`description = "One of the customer's orders."`, '$&\nprogress = "Looking up your order…"')}
[channels.site]
kind = "web"
origins = ["${origin}"]
secret = "${SECRET}"
context = { customer_id = "sender.sub" }
settle = "1ms"
${keys}
`;
}

/** A shop with a site, whose pages are for the customer `c-1` until the test says otherwise. */
export async function openSite(test, keys = "", topology = HELP) {
  const site = new Site();
  test.after(() => site.server.close().closeAllConnections());
  await once(site.server.listen(0, "127.0.0.1"), "listening");
  site.url = `http://127.0.0.1:${site.server.address().port}`;
  site.token = chatToken("c-1");
  const shop = await openShop(test, withChannel(site.url, keys, topology), ARTICLES);
  shop.site = site;
  site.reach = shop.url;
  return shop;
}

/** A tab of a new browser profile. With `REACH_WIDGET_FROM_DISK`, it takes the widget's modules from there. */
export async function openBrowser(test, shop, options = {}) {
  if (!process.env.REACH_WIDGET_FROM_DISK) return openTab(test, shop, options);
  const page = await openTab(test, shop, { ...options, bypassCSP: true });
  await page.context().route(/\/widget(\.js|\/.*)$/, (route) => {
    const { pathname } = new URL(route.request().url());
    if (pathname === "/widget.js") return route.fulfill({ body: `import("${shop.url}/widget/main.js")` });
    return route.fulfill({ path: fileURLToPath(new URL(`server${pathname}`, REPOSITORY)) });
  });
  return page;
}

/** A page of the site, with the chat open. */
export async function openChat(test, shop, options = {}) {
  const page = await openBrowser(test, shop, options);
  await page.goto(shop.site.url);
  await launcher(page).click();
  await page.locator(".message").first().waitFor();
  return page;
}

export async function secondTab(page) {
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  return tab;
}

export const launcher = (page) => page.locator(".launcher");
export const field = (page) => page.locator(".composer textarea");
export const log = (page) => page.getByRole("log");
/** The visitor's messages that the server has. */
export const sent = (page) => page.locator(".from-customer:not(:has(.note:not(:empty):not(:has(time))))");

export async function write(page, text) {
  await field(page).fill(text);
  await field(page).press("Enter");
}

/** Writes something that the tests' model only repeats, and waits until it has. */
export async function exchange(page, text) {
  await write(page, text);
  await page.locator(".from-agent", { hasText: `You said: ${text}` }).waitFor();
}

/** The id of the conversation in which the latest run took place. */
export async function conversationOf(shop) {
  return (await shop.api("ann", "runs")).items[0].conversation;
}

export async function replyAsStaff(shop, text) {
  await shop.api("ann", `conversations/${encodeURIComponent(await conversationOf(shop))}/reply`, { text });
}

/** What the customers have written, as the runs have it, the oldest first. */
export async function inputsOf(shop) {
  const { items } = await shop.api("ann", "runs");
  const taken = items.filter(({ status, input }) => status !== "cancelled" && input);
  return taken.toReversed().flatMap(({ input }) => input.split(/\n+/));
}

/** A PNG for a file input. With noise in it, it is as heavy as a camera's photo. */
export async function photoFile(page, { width = 320, height = 240, hasNoise = false } = {}) {
  const paint = ([width, height, hasNoise]) => {
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    const context = canvas.getContext("2d");
    context.fillStyle = "#d9694a";
    context.fillRect(0, 0, width, height);
    if (hasNoise) {
      const noise = context.createImageData(700, 700);
      noise.data.set(noise.data.map((_, index) => (index % 4 === 3 ? 255 : Math.random() * 256)));
      context.putImageData(noise, 0, 0);
    }
    return canvas.toDataURL().split(",")[1];
  };
  const buffer = Buffer.from(await page.evaluate(paint, [width, height, hasNoise]), "base64");
  return { name: "lamp.png", mimeType: "image/png", buffer };
}

export function pick(page, files) {
  return page.locator("input[type=file]").setInputFiles(files);
}
