//! Where a call's values come from. A model can be talked into anything, so its word is never enough.

use std::cell::LazyCell;

use reach_shared::journal::state::{Call, Ledger};
use reach_shared::topology::Permission;
use reach_shared::topology::Untrusted;
use reach_shared::{json, text};
use serde_json::Value;

use crate::tool::Declared;

/// Why a call must wait for a person, if it must. An invented value is an error, worded for the model.
pub(super) fn doubt(
    tool: &Declared,
    args: &Value,
    ledger: &Ledger,
) -> Result<Option<String>, String> {
    let named = tool
        .policy
        .grounded
        .iter()
        .flat_map(|name| json::leaves(&args[name]).map(move |value| (name, value)));
    let named: Vec<_> = named.collect();
    let (mut doubt, results) = (None, LazyCell::new(|| results(ledger)));
    let is_grounded = |value: &Value| {
        is_said(value, ledger)
            || results
                .iter()
                .any(|(call, result)| vouches(call, result, value))
    };
    for (name, value) in named.iter().filter(|(_, value)| !is_grounded(value)) {
        if !occurs(value, ledger, &results) {
            return Err(format!(
                "`{name}` is {value}, which neither the customer nor any tool has given. Do not make it up: ask the customer, or look it up."
            ));
        }
        doubt.get_or_insert(format!(
            "`{name}` is {value}, which comes from neither the customer, the context nor a trusted result"
        ));
    }
    if doubt.is_some() || !ledger.run.gathered.tainted || tool.permission == Permission::Read {
        return Ok(doubt);
    }
    if named.is_empty() {
        return Ok(Some(
            "the conversation holds untrusted text, and this write has no `grounded` argument"
                .into(),
        ));
    }
    let mut finder = linkify::LinkFinder::new();
    finder
        .url_must_have_scheme(false)
        .url_can_be_iri(false)
        .kinds(&[linkify::LinkKind::Url]);
    // The finder stops at non-ASCII hosts, which a scheme still gives away.
    let mut links = json::leaves(args)
        .filter_map(Value::as_str)
        .flat_map(|text| {
            let found: Vec<_> = finder.links(text).collect();
            let missed = text.match_indices("://").filter(|(at, _)| {
                !found
                    .iter()
                    .any(|link| (link.start()..link.end()).contains(at))
            });
            let missed: Vec<_> = missed
                .filter_map(|(at, _)| text[at..].split_whitespace().next())
                .collect();
            found.into_iter().map(|link| link.as_str()).chain(missed)
        });
    let link = links.find(|link| !is_grounded(&Value::from(*link)));
    Ok(link
        .map(|link| format!("the conversation holds untrusted text, and the link {link} comes from no trusted source")))
}

/// `19.9`, `19.90` and `"19.90"` are one amount, but `"007"` and `"7"` are two ids.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(number), Value::String(text))
        | (Value::String(text), Value::Number(number)) => spells(text, number),
        _ => json::same(a, b),
    }
}

fn spells(text: &str, number: &serde_json::Number) -> bool {
    json::parse(text)
        .is_ok_and(|spelt| text == text.trim() && json::same(&spelt, &number.clone().into()))
}

fn results(ledger: &Ledger) -> Vec<(&Call, Value)> {
    ledger
        .results()
        .filter_map(|call| Some((call, call.result()?.value.to_value())))
        .collect()
}

/// Whether the customer or the host has given a value.
fn is_said(value: &Value, ledger: &Ledger) -> bool {
    let in_message = |message: &str| match value {
        Value::Number(number) if text::words(message).any(|word| spells(word, number)) => true,
        _ => text::contains_whole(message, &json::text(value)),
    };
    ledger.messages().any(in_message)
        || ledger
            .run
            .context()
            .values()
            .flat_map(json::leaves)
            .any(|known| equal(known, value))
}

fn vouches(call: &Call, whole: &Value, value: &Value) -> bool {
    // Of the arguments, only the model's own can be echoed back as false evidence.
    let echo = call
        .proposed
        .iter()
        .flat_map(|args| json::leaves(args))
        .any(|arg| equal(arg, value));
    !echo
        && call.succeeded()
        && call
            .result()
            .is_some_and(|result| has_trusted(whole, &result.untrusted, &mut Vec::new(), value))
}

/// Whether a value occurs anywhere at all, even as a part of untrusted text.
fn occurs(value: &Value, ledger: &Ledger, results: &[(&Call, Value)]) -> bool {
    let canonical = json::canonical(value);
    let needle = json::text(&canonical);
    let within = |whole: &Value| {
        json::leaves(whole).any(|leaf| json::text(leaf).contains(&*needle))
            || has_key(whole, &needle)
    };
    !needle.is_empty()
        && (ledger
            .runs()
            .any(|run| run.arrival.input.contains(&*needle))
            || within(&ledger.run.context().into())
            || results.iter().any(|(_, result)| within(result)))
}

fn has_key(value: &Value, needle: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_key(item, needle)),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, field)| key.contains(needle) || has_key(field, needle)),
        _ => false,
    }
}

/// A field is named by its key, at any depth, or by the last keys of its path, such as `review.body`.
fn is_untrusted(untrusted: &Untrusted, path: &[&str]) -> bool {
    match untrusted {
        Untrusted::Whole(whole) => *whole,
        Untrusted::Fields(fields) => fields.iter().any(|field| {
            path.last() == Some(&field.as_str())
                || path.ends_with(&field.split('.').collect::<Vec<_>>())
        }),
    }
}

fn has_trusted<'a>(
    within: &'a Value,
    untrusted: &Untrusted,
    path: &mut Vec<&'a str>,
    value: &Value,
) -> bool {
    !is_untrusted(untrusted, path)
        && (equal(within, value)
            || any_part(within, path, &|part, path| {
                has_trusted(part, untrusted, path, value)
            }))
}

fn any_part<'a>(
    value: &'a Value,
    path: &mut Vec<&'a str>,
    test: &dyn Fn(&'a Value, &mut Vec<&'a str>) -> bool,
) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| test(item, path)),
        Value::Object(fields) => fields.iter().any(|(key, field)| {
            path.push(key);
            let found = test(field, path);
            path.pop();
            found
        }),
        _ => false,
    }
}

/// The untrusted parts that a result really has. An empty gift note taints nothing.
pub(crate) fn untrusted_parts(declared: &Untrusted, result: &Value) -> Untrusted {
    fn present<'a>(value: &'a Value, untrusted: &Untrusted, path: &mut Vec<&'a str>) -> bool {
        match is_untrusted(untrusted, path) {
            true => !value.is_null() && value != "",
            false => any_part(value, path, &|part, path| present(part, untrusted, path)),
        }
    }
    match declared {
        // Text that is not JSON, or was too long to be read as such, has no fields to tell apart.
        Untrusted::Fields(fields) if !fields.is_empty() && result.is_string() => {
            Untrusted::Whole(true)
        }
        _ if present(result, declared, &mut Vec::new()) => declared.clone(),
        _ => Untrusted::default(),
    }
}
