//! Writes the parts of an email or a chat message, such as its `subject` and its `text`.

use reach_shared::json;
use reach_shared::language::Language;
use reach_shared::time::Millis;
use reach_shared::topology::rule::Variables;
use reach_shared::topology::template::Template;
use serde_json::Value;

/// Returns one part of a message: its template filled in, or else the argument of its name.
///
/// An argument that is a list becomes its items with commas between them. The error is worded for
/// the model.
pub(super) fn message_part(
    part: &str,
    template: Option<&Template>,
    args: &Value,
) -> Result<String, String> {
    let text = match template {
        Some(template) => template
            .render(&OnlyArgs(args))
            .map_err(|cause| format!("`{part}`: {cause}."))?,
        None => {
            let items: Vec<_> = json::leaves(&args[part]).map(json::text).collect();
            items.join(", ")
        }
    };
    if text.trim().is_empty() {
        return Err(format!("`{part}` must not be empty."));
    }
    Ok(text)
}

/// The variables of a message's template, which may read nothing but `args`.
struct OnlyArgs<'a>(&'a Value);

impl Variables for OnlyArgs<'_> {
    fn get(&self, _name: &str) -> Result<Option<Value>, String> {
        Ok(Some(self.0.clone()))
    }

    fn now(&self) -> Millis {
        0
    }

    fn language(&self) -> Language {
        let given = self.0["language"].as_str();
        given.and_then(Language::from_tag).unwrap_or_default()
    }
}
