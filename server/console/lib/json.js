// JSON in which a long number keeps every digit, since an approver reads it and may send it back.

/** @template T @param {string} source @returns {T} */
export function parse(source) {
  return JSON.parse(source, (_key, value, context) => {
    const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
    return isRounded && context?.source && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  });
}

/** A value as a person reads it: a text as it is, and anything else as JSON. @param {unknown} value */
export function text(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** @param {unknown} value @returns {value is Fields} */
export function isFields(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);
}
