// Turns a draft's arguments into the fields of a form, and what was typed back into arguments.
//
// A field that was not touched gives its value back exactly. The gate checks an edit again; the checks here are for
// saying what is wrong beside the field, in the operator's language.

import { Failure } from "../../lib/api.js";
import { isFields, parse, text } from "../../lib/json.js";
import { t } from "../../words/words.js";

/** A longer text gets several lines. */
const LINE_CHARS = 60;

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {unknown} value What the draft has. It is undefined for an argument that the model left out.
 * @property {"text" | "lines" | "number" | "choice" | "json"} kind
 * @property {Schema} schema
 * @property {unknown[]} choices
 * @property {boolean} isRequired
 */

/**
 * A field for each argument that a person may set.
 * @param {Call} call
 * @param {Schema | null} schema
 * @returns {Field[]}
 */
export function fieldsOf(call, schema) {
  const args = isFields(call.args) ? call.args : {};
  const names = new Set([...Object.keys(args), ...Object.keys(schema?.properties ?? {})]);
  const fields = [];
  for (const name of names) {
    if (call.bound.includes(name)) continue;
    const own = schema?.properties?.[name] ?? {};
    const value = args[name];
    const type = typeOf(value, own);
    const choices = own.enum ?? (type === "boolean" ? [true, false] : []);
    const isRequired = schema?.required?.includes(name) ?? false;
    fields.push({ name, value, schema: own, choices, isRequired, kind: kindOf(type, value, choices) });
  }
  return fields;
}

/** @param {unknown} value @param {Schema} schema */
function typeOf(value, schema) {
  const declared = [schema.type ?? []].flat().filter((type) => type !== "null");
  if (declared.length === 1) return declared[0];
  return JSON.isRawJSON?.(value) ? "number" : typeof value;
}

/** @param {string} type @param {unknown} value @param {unknown[]} choices @returns {Field["kind"]} */
function kindOf(type, value, choices) {
  if (choices.length > 0) return "choice";
  if (type === "number" || type === "integer") return "number";
  if (type !== "string") return "json";
  return text(value).includes("\n") || text(value).length > LINE_CHARS ? "lines" : "text";
}

/** What a field shows at first. @param {Field} field */
export function initialText({ value }) {
  return value === null ? "" : text(value);
}

/**
 * A field's value, which is undefined if it is left out, or what is wrong with it.
 * @param {Field} field
 * @param {string} typed
 * @returns {{value?: unknown, problem?: string}}
 */
export function read(field, typed) {
  if (typed === initialText(field)) return { value: field.value };
  const given = typed.trim();
  if (given === "") return field.isRequired ? { problem: t("Fill this in.") } : {};

  switch (field.kind) {
    case "choice":
      return { value: field.choices.find((choice) => text(choice) === typed) };
    case "number":
      return readNumber(given, field.schema);
    case "json":
      try {
        return { value: parse(given) };
      } catch {
        return { problem: t("This is not valid JSON.") };
      }
    default:
      return { value: given };
  }
}

/** @param {string} given @param {Schema} schema */
function readNumber(given, { type, minimum, maximum }) {
  // A Chinese keyboard may type full-width digits. A comma is refused, as 1,500 means different sums in different places.
  const digits = given.normalize("NFKC");
  if (!/^-?(0|[1-9]\d*)(\.\d+)?$/.test(digits)) return { problem: t("Write a number, such as 150 or 39.5.") };
  const size = Number(digits);
  if (type === "integer" && !Number.isInteger(size)) return { problem: t("Write a whole number.") };
  if (typeof minimum === "number" && size < minimum) return { problem: t("The least is {limit}.", { limit: minimum }) };
  if (typeof maximum === "number" && size > maximum) return { problem: t("The most is {limit}.", { limit: maximum }) };
  return { value: JSON.rawJSON ? JSON.rawJSON(digits) : size };
}

/** Why the gate refused an edit, if that is why a request failed. @param {unknown} error */
export function refusalOf(error) {
  if (!(error instanceof Failure) || error.status !== 422) return "";
  return error.message.replace(/ The draft is unchanged\.$/, "");
}

/**
 * Whether the gate's refusal is about this field.
 * @param {string} refusal
 * @param {Field} field
 */
export function isAbout(refusal, { name }) {
  return [`\`${name}\``, `\`${name}/`, `args.${name}`].some((mention) => refusal.includes(mention));
}
