// Keeps the keyboard's place when the element that has the focus goes away.
//
// A browser would put it back at the top of the page. Here it goes to the nearest part around that element which is
// still there and has a `tabindex`. That is never a button, so a key that is pressed twice does nothing more.

export function keepFocus() {
  /** The focused element, and the parts around it from the inside out. @type {HTMLElement[]} */
  let trail = [];
  document.addEventListener("focusin", (event) => {
    trail = event.composedPath().filter((part) => part instanceof HTMLElement);
  });
  const observer = new MutationObserver(() => {
    const wasRemoved = trail.length > 0 && !trail[0].isConnected;
    if (!wasRemoved || document.activeElement !== document.body) return;
    const around = trail.find((part) => part.isConnected && part.hasAttribute("tabindex"));
    around?.focus({ preventScroll: true });
  });
  observer.observe(document.body, { childList: true, subtree: true });
}

/** A `ref` that gives its element the focus when that appears. @param {HTMLElement | null} element */
export function focusOnArrival(element) {
  // A ref is called before its element is in the document.
  queueMicrotask(() => element?.focus());
}
