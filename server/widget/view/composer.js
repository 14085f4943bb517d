// The box in which the visitor writes, and adds photos by picking, pasting or dropping them.

import { fill, icon, iconButton, make, setText } from "../lib/dom.js";
import { shrinkImage } from "../lib/images.js";
import { say } from "../words/words.js";
import { paintPhoto } from "./photos.js";

/** Given this list, an iPhone converts its own format to JPEG. */
const PHOTO_TYPES = ["image/jpeg", "image/png", "image/webp", "image/gif"];
/** Safari ends a composition before it reports the Enter that ended it, but gives that key this code. */
const COMPOSING_KEY_CODE = 229;

export class Composer {
  /** Why the last photos were not all taken. */
  #photoProblem = "";
  /** The photos that the previews show. @type {Blob[]} */
  #previewed = [];
  #photosBeingRead = 0;
  #previews = make("ul", { class: "previews" });
  #problem = make("p", { class: "problem", id: "problem", role: "alert" });
  #picker = make("input", {
    type: "file",
    accept: PHOTO_TYPES.join(),
    multiple: "",
    hidden: "",
    change: () => this.#takePicked(),
  });
  #send = make("button", { class: "send", "aria-label": say("send"), title: say("send") }, icon("send"));
  field = make("textarea", {
    rows: "1",
    dir: "auto",
    enterkeyhint: "send",
    placeholder: say("write"),
    "aria-label": say("write"),
    "aria-describedby": "problem",
    input: () => this.#onInput(),
    keydown: (/** @type {KeyboardEvent} */ event) => this.#onKeyDown(event),
    paste: (/** @type {ClipboardEvent} */ event) => this.#onPaste(event),
  });

  /** @param {import("../chat/chat.js").Chat} chat */
  constructor(chat) {
    this.chat = chat;
    this.limits = chat.settings.limits;
    const addPhoto = this.limits.photos > 0 && iconButton("tool", "photo", say("addPhoto"), () => this.#picker.click());
    this.element = make(
      "form",
      { class: "composer", submit: (/** @type {Event} */ event) => this.#submit(event) },
      this.#problem,
      make("div", { class: "box" }, this.#previews, this.field, addPhoto, this.#send, this.#picker),
    );
    // A phone would put its keyboard away if the button took the focus.
    this.#send.addEventListener("mousedown", (event) => event.preventDefault());
  }

  #onInput() {
    this.#photoProblem = "";
    this.chat.outbox.setDraft(this.field.value);
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  #onKeyDown(event) {
    // An input method, as for Chinese, uses Enter to choose a word.
    const isComposing = event.isComposing || event.keyCode === COMPOSING_KEY_CODE;
    if (event.key === "Enter" && !event.shiftKey && !isComposing) this.#submit(event);
  }

  /** @param {ClipboardEvent} event */
  #onPaste(event) {
    const data = event.clipboardData;
    // A word processor or a spreadsheet copies a picture of the text too, and then the text is what is meant.
    const isFormattedText = data?.types.includes("text/plain") && data.types.includes("text/html");
    if (!data || data.files.length === 0 || isFormattedText) return;
    event.preventDefault();
    this.addPhotos([...data.files]);
  }

  #takePicked() {
    this.addPhotos([...(this.#picker.files ?? [])]);
    // Otherwise picking the same file again would not count as a change.
    this.#picker.value = "";
  }

  /** Adds those files that can be sent, and says why it left out any others. @param {File[]} files */
  async addPhotos(files) {
    const { outbox } = this.chat;
    this.#photoProblem = "";
    for (const file of files) {
      this.#photosBeingRead++;
      this.draw();
      const photo = await this.#prepare(file);
      this.#photosBeingRead--;
      if (typeof photo === "string") this.#photoProblem = photo;
      else outbox.draftPhotos = [...outbox.draftPhotos, photo];
    }
    this.draw();
  }

  /** The photo to send for a file, or else why there is none. @param {File} file */
  async #prepare(file) {
    const { photos, photo_bytes: mostBytes } = this.limits;
    if (!PHOTO_TYPES.includes(file.type)) return say("notAPhoto");
    if (file.size > mostBytes) return say("photoTooLarge", { most: Math.floor(mostBytes / 100_000) / 10 });
    if (this.chat.outbox.draftPhotos.length >= photos) return say("tooManyPhotos", { most: photos });
    return shrinkImage(file).catch(() => say("notAPhoto"));
  }

  /** What keeps the draft from being sent, if anything does. */
  #obstacle() {
    const { draft, draftPhotos } = this.chat.outbox;
    const count = [...draft.trim()].length;
    if (count > this.limits.text) return say("tooLong", { most: this.limits.text, count });
    return draftPhotos.length > this.limits.photos ? say("tooManyPhotos", { most: this.limits.photos }) : "";
  }

  #canSend() {
    const { draft, draftPhotos } = this.chat.outbox;
    const hasContent = draft.trim() !== "" || draftPhotos.length > 0;
    return hasContent && this.#photosBeingRead === 0 && !this.#obstacle();
  }

  /** @param {Event} event */
  #submit(event) {
    event.preventDefault();
    if (!this.#canSend()) return;
    const { history, outbox } = this.chat;
    const seen = history.lastReply?.id ?? "0";
    const content = { text: outbox.draft.trim(), photos: outbox.draftPhotos, seen };
    this.#photoProblem = "";
    outbox.draftPhotos = [];
    outbox.setDraft("");
    outbox.add(content);
  }

  /** @param {Blob} photo @param {number} index */
  #preview(photo, index) {
    const remove = () => {
      const { outbox } = this.chat;
      outbox.draftPhotos = outbox.draftPhotos.filter((other) => other !== photo);
      this.#photoProblem = "";
      this.field.focus();
      this.draw();
    };
    const preview = make("li", {}, iconButton("remove", "close", say("removePhoto", { number: index + 1 }), remove));
    paintPhoto(photo).then((canvas) => preview.prepend(canvas));
    return preview;
  }

  draw() {
    const { draft, draftPhotos } = this.chat.outbox;
    // Setting the value, even to what it is, would break off a composition.
    if (this.field.value !== draft) this.field.value = draft;
    // The box keeps its height while the field is measured, so that the transcript above does not move.
    this.element.style.minHeight = `${this.element.offsetHeight}px`;
    this.field.style.height = "auto";
    this.field.style.height = `${this.field.scrollHeight}px`;
    this.element.style.minHeight = "";

    if (this.#previewed !== draftPhotos) {
      this.#previewed = draftPhotos;
      fill(this.#previews, ...draftPhotos.map((photo, index) => this.#preview(photo, index)));
    }
    setText(this.#problem, this.#obstacle() || this.#photoProblem);
    this.#send.setAttribute("aria-disabled", String(!this.#canSend()));
  }
}
