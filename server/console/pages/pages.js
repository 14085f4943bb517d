// Every page, in the order of the navigation. A page is a component that reads its place from `route`.

import { Cards } from "./cards.js";
import { Dashboard } from "./dashboard/dashboard.js";
import { Inbox } from "./inbox/inbox.js";
import { Memories } from "./memories.js";
import { Runs } from "./runs/runs.js";
import { Topology } from "./topology/topology.js";
import { TryIt } from "./try-it.js";
import { Unanswered } from "./unanswered.js";

/**
 * @typedef {object} PageEntry
 * @property {string} name What follows `#/` in its address.
 * @property {import("../words/words.js").Sentence} title
 * @property {import("../parts/icon.js").IconName} picture
 * @property {() => Child} view
 */

/** @type {PageEntry[]} */
export const PAGES = [
  { name: "inbox", title: "Inbox", picture: "inbox", view: Inbox },
  { name: "runs", title: "Runs", picture: "list", view: Runs },
  { name: "dashboard", title: "Dashboard", picture: "chart", view: Dashboard },
  { name: "unanswered", title: "Unanswered", picture: "question", view: Unanswered },
  { name: "topology", title: "Topology", picture: "topology", view: Topology },
  { name: "cards", title: "Cards", picture: "cards", view: Cards },
  { name: "memories", title: "Memories", picture: "memory", view: Memories },
  { name: "chat", title: "Try it", picture: "chat", view: TryIt },
];
