//! The forms that names and addresses have in a topology.

use std::collections::HashMap;

use crate::json;
use crate::text::head;

/// The longest name of a function that all providers accept.
pub const MAX_NAME_BYTES: usize = 64;

/// How much of a digest ends a name that would otherwise be too long or not unique.
const DIGEST_CHARS: usize = 8;

/// Whether a pattern stands for `name`. A pattern is a name, or the start of one followed by `*`.
pub fn stands_for(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => pattern == name,
    }
}

/// A name with `_` in place of each character that some provider refuses.
pub fn safe_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Whether every provider takes a name as it is.
pub fn is_valid_name(name: &str) -> bool {
    !name.is_empty() && name.len() <= MAX_NAME_BYTES && safe_name(name) == name
}

/// The names of the tools that an MCP server or an OpenAPI document offers under `own_names`.
///
/// Each starts with `source`, and every provider takes it. One that is too long, or that two tools
/// would share, ends in a digest of its own name, so that no name depends on the order of the list.
pub fn tool_names<'a>(
    source: &str,
    own_names: impl Iterator<Item = &'a str> + Clone,
) -> Vec<String> {
    let mut counts = HashMap::<String, usize>::new();
    for own in own_names.clone() {
        *counts.entry(safe_name(own)).or_default() += 1;
    }
    let tool_name = |own: &str| {
        let safe = safe_name(own);
        let name = format!("{source}_{safe}");
        let is_ambiguous = safe != own && counts[&safe] > 1;
        if name.len() <= MAX_NAME_BYTES && !is_ambiguous {
            return name;
        }
        let start = head(&name, MAX_NAME_BYTES - DIGEST_CHARS - 1);
        format!("{start}_{}", &json::digest(&own.into())[..DIGEST_CHARS])
    };
    own_names.map(tool_name).collect()
}

/// Whether a text is an `http` or `https` URL.
pub fn is_http_url(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}
