// The script tag that brought the widget. Its address names the server, and its attributes are the page's options.

/** A script that is loaded as a module has no `currentScript`. */
export const scriptTag = /** @type {HTMLScriptElement} */ (
  document.currentScript ?? document.querySelector("script[data-channel]")
);

/** Where the channel's routes are. It is relative to the script, since a proxy may serve both under a path. */
export const channelAddress = new URL(
  `channels/${encodeURIComponent(scriptTag.dataset.channel ?? "")}/`,
  scriptTag.src,
);

/** Tells the page something, as the event `reach:NAME` on its window. @param {string} name @param {unknown} [detail] */
export function tellPage(name, detail) {
  window.dispatchEvent(new CustomEvent(`reach:${name}`, { detail }));
}
