//! Tells the parts of a result that outsiders wrote from the rest, as a tool's `untrusted` key
//! declares them.

use reach_shared::json;
use reach_shared::topology::Untrusted;
use serde_json::Value;

/// Returns the untrusted parts that a result really has. An empty gift note taints nothing.
pub(crate) fn parts_of(declared: &Untrusted, result: &Value) -> Untrusted {
    // Text that is not JSON, or was too long to be read as such, has no fields to tell apart.
    if let Untrusted::Fields(fields) = declared
        && !fields.is_empty()
        && result.is_string()
    {
        return Untrusted::Whole(true);
    }
    if has_untrusted_content(result, declared, &mut Vec::new()) {
        declared.clone()
    } else {
        Untrusted::default()
    }
}

/// Whether `test` holds for the result, or for any part of it outside its untrusted fields.
pub(crate) fn any_trusted_part(
    result: &Value,
    untrusted: &Untrusted,
    test: &dyn Fn(&Value) -> bool,
) -> bool {
    find_trusted(result, untrusted, &mut Vec::new(), test)
}

/// The keys that lead from the top of a result to one of its parts. A list adds no key.
type Path<'a> = Vec<&'a str>;

fn has_untrusted_content<'a>(value: &'a Value, untrusted: &Untrusted, path: &mut Path<'a>) -> bool {
    if is_untrusted(untrusted, path) {
        return !json::is_blank(value);
    }
    any_child(value, path, &|child, path| {
        has_untrusted_content(child, untrusted, path)
    })
}

fn find_trusted<'a>(
    value: &'a Value,
    untrusted: &Untrusted,
    path: &mut Path<'a>,
    test: &dyn Fn(&Value) -> bool,
) -> bool {
    if is_untrusted(untrusted, path) {
        return false;
    }
    if test(value) {
        return true;
    }
    any_child(value, path, &|child, path| {
        find_trusted(child, untrusted, path, test)
    })
}

/// Whether the part at `path` is declared untrusted.
///
/// A field is named by its key, at any depth, or by the last keys of its path, such as
/// `review.body`.
fn is_untrusted(untrusted: &Untrusted, path: &[&str]) -> bool {
    match untrusted {
        Untrusted::Whole(whole) => *whole,
        Untrusted::Fields(fields) => fields.iter().any(|field| {
            // A key may itself contain a dot.
            if path.last() == Some(&field.as_str()) {
                return true;
            }
            let keys: Vec<&str> = field.split('.').collect();
            path.ends_with(&keys)
        }),
    }
}

/// Whether `test` holds for any item or field of a value. It is given each child with its path.
fn any_child<'a>(
    value: &'a Value,
    path: &mut Path<'a>,
    test: &dyn Fn(&'a Value, &mut Path<'a>) -> bool,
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
