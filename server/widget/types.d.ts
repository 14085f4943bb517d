// The widget's shared types: what the web channel sends, and what the widget offers to the page.

declare module "*.css" {
  const sheet: CSSStyleSheet;
  export default sheet;
}

/** One text for everyone, or one for each language. */
type Wording = string | Record<string, string>;

interface Settings {
  title?: Wording;
  greeting?: Wording;
  colour?: string;
  anonymous: boolean;
  language: string;
  limits: { text: number; photos: number; photo_bytes: number };
}

/** A message that the server has. */
interface Item {
  id: string;
  seq: number;
  from: "customer" | "agent" | "staff";
  text: string;
  at: string;
  /** The `id` of the `Outgoing` that it was sent as. */
  client_id?: string;
  /** A member of staff's name. */
  name?: string;
  photos?: { id: string }[];
  sources?: { title: string; url?: string }[];
  confirm?: { open: boolean; yes: string; no: string };
  /** The run whose answer it is. */
  run?: string;
  rating?: Rating;
}
type Rating = "up" | "down";
interface ItemPage {
  items: Item[];
  more: boolean;
}
interface Progress {
  working: boolean;
  text?: string;
}

/** A message that the server is not yet known to have. */
interface Outgoing {
  id: string;
  text: string;
  at: string;
  photos: Blob[];
  /** The last reply that the visitor had when they wrote, so that a yes confirms no later question. */
  seen?: string;
  choice?: { message: string; value: "yes" | "no" };
  /** Whether an attempt has failed, and another will follow. */
  isDelayed?: boolean;
  /** Why it is no longer tried. */
  fault?: Word;
}

/** The name of one of the widget's own texts. */
type Word = keyof typeof import("./words/english.js").ENGLISH;
type Words = Record<Word, string>;

/** What an element is given as a child. Those that are false or missing are left out. */
type Child = Node | string | false | null | undefined;
/** A colour's red, green and blue, each from 0 to 1. */
type Rgb = number[];

interface Window {
  ReachChat?: {
    open(draft?: string): void;
    close(): void;
    signIn(token: string): void;
    signOut(): void;
  };
}
