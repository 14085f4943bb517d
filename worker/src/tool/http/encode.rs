//! Writes JSON values in the forms that URLs, headers and bodies take.
//!
//! The ways to write a list or an object are those of OpenAPI's parameter styles.

use std::borrow::Cow;

use percent_encoding::utf8_percent_encode;
use reach_shared::json::{self, Object};
use reach_shared::topology::secret::URL_ESCAPED;
use reach_shared::topology::{Piece, Place, pieces};
use serde_json::Value;

/// The names and values of a query or a form, in order and not yet escaped.
pub(super) type Pairs = Vec<(String, String)>;

/// Returns the items of a list. Any other value counts as a list of one.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}

/// Escapes `text`, so that it cannot end the part of a URL or the cookie that it stands in.
pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, URL_ESCAPED).to_string()
}

/// Writes a value for a `{name}` in a URL. A list becomes its items with commas between them.
pub(super) fn url_piece(value: &Value) -> String {
    let escaped: Vec<String> = items(value)
        .iter()
        .map(|item| escape(&json::text(item)))
        .collect();
    escaped.join(",")
}

/// Joins a list's items, or an object's keys and values in turn.
pub(super) fn joined(value: &Value, separator: char) -> String {
    let parts: Vec<Cow<'_, str>> = match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, field)| [key.into(), json::text(field)])
            .collect(),
        other => items(other).iter().map(json::text).collect(),
    };
    parts.join(separator.encode_utf8(&mut [0; 4]))
}

/// Adds the pairs that one value makes in a query or a form. Null makes none.
pub(super) fn add_pairs(pairs: &mut Pairs, name: &str, value: &Value, place: Place) {
    if value.is_null() {
        return;
    }
    match place {
        Place::Query => add_repeated(pairs, name, value),
        Place::QueryJoined(separator) => pairs.push((name.into(), joined(value, separator))),
        Place::QueryNested => add_nested(pairs, name, value),
        Place::QueryJson => pairs.push((name.into(), json::write(value))),
        Place::Header | Place::Cookie => {}
    }
}

/// How a form's field is written if its document does not say: plain values repeat its name, and
/// anything with parts of its own is nested.
pub(super) fn usual_place(field: &Value) -> Place {
    if items(field).iter().any(Value::is_object) {
        Place::QueryNested
    } else {
        Place::Query
    }
}

/// Adds one pair for each item, as in `tag=a&tag=b`.
fn add_repeated(pairs: &mut Pairs, name: &str, value: &Value) {
    for item in items(value) {
        pairs.push((name.into(), json::text(item).into()));
    }
}

/// Adds one pair for each innermost value, as in `lines[0][sku]=a` and `expand[0]=a`.
fn add_nested(pairs: &mut Pairs, name: &str, value: &Value) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (key, field) in fields {
                add_nested(pairs, &format!("{name}[{key}]"), field);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                add_nested(pairs, &format!("{name}[{index}]"), item);
            }
        }
        plain => add_repeated(pairs, name, plain),
    }
}

/// Writes pairs as the body of a form.
pub(super) fn form(pairs: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

/// Puts `args` into the strings of a JSON template.
///
/// A string that is only `{name}` becomes that argument with its type. If the argument is missing,
/// this returns `None`, and the field or item that held the string is left out.
pub(super) fn fill(template: &Value, args: &Value) -> Option<Value> {
    match template {
        Value::String(text) => fill_string(text, args),
        Value::Array(items) => Some(items.iter().filter_map(|item| fill(item, args)).collect()),
        Value::Object(fields) => {
            let mut filled = Object::new();
            for (key, field) in fields {
                if let Some(value) = fill(field, args) {
                    filled.insert(key.clone(), value);
                }
            }
            Some(Value::Object(filled))
        }
        other => Some(other.clone()),
    }
}

fn fill_string(template: &str, args: &Value) -> Option<Value> {
    let pieces = pieces(template);
    if let [Piece::Argument(name)] = pieces[..] {
        return args.get(name).cloned();
    }
    let mut filled = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => filled += text,
            Piece::Argument(name) => {
                if let Some(value) = args.get(name) {
                    filled += &json::text(value);
                }
            }
        }
    }
    Some(Value::String(filled))
}
