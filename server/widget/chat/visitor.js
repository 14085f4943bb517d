// Who is chatting: a customer whose token the page has given, or an anonymous visitor with one from the server.

import { Kept } from "../lib/storage.js";
import { askForJson } from "./requests.js";

/** The `name` of every visitor who is not signed in. */
export const ANONYMOUS = "anonymous";

/** All tabs share it, and so they share the conversation. @type {Kept<string>} */
export const anonymousToken = new Kept("localStorage", "visitor");

/**
 * What stays the same from one of a customer's tokens to the next. It only says which texts in this browser are
 * theirs. The server checks the token, and decides what it opens.
 * @param {string} token
 */
export function nameInToken(token) {
  try {
    const claims = JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/")));
    const { exp, iat, nbf, jti, ...lasting } = claims;
    return `customer ${JSON.stringify(lasting.sub ?? lasting)}`;
  } catch {
    return "customer";
  }
}

export class Visitor {
  /** @param {string} [signedToken] The token from the shop's server, if the visitor is signed in. */
  constructor(signedToken) {
    this.signedToken = signedToken;
    this.name = signedToken ? nameInToken(signedToken) : ANONYMOUS;
  }

  /** An anonymous visitor has none until they write, so one who only browses leaves no trace. */
  get token() {
    return this.signedToken ?? anonymousToken.get();
  }

  /** Gets an anonymous visitor a token, unless they have one. */
  async register() {
    if (this.token) return;
    /** @type {{token: string}} */
    const { token } = await askForJson("visitors", { body: {} });
    // Another tab may have been quicker.
    if (!this.token) anonymousToken.set(token);
  }

  get headers() {
    return { authorization: `Bearer ${this.token}` };
  }
}
