// A customer's photos. An image cannot send the operator's key, so each is fetched first and shown from memory.

import { useEffect, useState } from "preact/hooks";
import { open, path } from "../lib/api.js";
import { html } from "../lib/html.js";
import { t } from "../words/words.js";
import { Dialog } from "./dialog.js";
import { icon } from "./icon.js";

/** @param {{photos?: Photo[]}} props */
export function Photos({ photos = [] }) {
  if (photos.length === 0) return null;
  return html`
    <ul class="photos" aria-label=${t("The customer's photos")}>
      ${photos.map(({ id }, index) => html`<li key=${id}><${Thumbnail} id=${id} number=${index + 1} /></li>`)}
    </ul>`;
}

/** @param {{id: string, number: number}} props */
function Thumbnail({ id, number }) {
  const [address, setAddress] = useState("");
  const [hasFailed, setFailed] = useState(false);
  const [isEnlarged, setEnlarged] = useState(false);
  useEffect(() => {
    if (hasFailed) return;
    const left = new AbortController();
    const load = async () => {
      const response = await open(path`photos/${id}`, { signal: left.signal });
      setAddress(URL.createObjectURL(await response.blob()));
    };
    load().catch(() => setFailed(true));
    return () => left.abort();
  }, [id, hasFailed]);
  useEffect(() => () => URL.revokeObjectURL(address), [address]);

  const name = t("Photo {number}", { number });
  if (hasFailed) {
    return html`
      <button type="button" class="photo" onClick=${() => setFailed(false)}>
        ${icon("alert")}<small>${t("Load again")}</small>
      </button>`;
  }
  if (!address) return html`<span class="photo" role="img" aria-label=${name} aria-busy="true" />`;
  const close = () => setEnlarged(false);
  const enlarged = html`
    <${Dialog} title=${name} onClose=${close}>
      <img class="enlarged" src=${address} alt=${name} />
      <div class="row end"><button type="button" class="button" onClick=${close}>${t("Close")}</button></div>
    <//>`;
  return html`
    <button type="button" class="photo" onClick=${() => setEnlarged(true)}><img src=${address} alt=${name} /></button>
    ${isEnlarged && enlarged}`;
}
