//! The parts of an email or a chat message.

use reach_shared::json;
use reach_shared::topology::rule::Variables;
use reach_shared::topology::template::Template;
use serde_json::Value;

/// One part of a message: its template filled in, or else the argument of its name.
pub(super) fn message_part(
    part: &str,
    template: Option<&Template>,
    args: &Value,
) -> Result<String, String> {
    struct Args<'a>(&'a Value);
    impl Variables for Args<'_> {
        fn get(&self, _: &str) -> Result<Option<Value>, String> {
            Ok(Some(self.0.clone()))
        }

        fn now(&self) -> i64 {
            0
        }
    }
    let text = match (template, &args[part]) {
        (Some(template), _) => template
            .render(&Args(args))
            .map_err(|cause| format!("`{part}`: {cause}."))?,
        (None, given) => Vec::from_iter(json::leaves(given).map(json::text)).join(", "),
    };
    Some(text)
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| format!("`{part}` must not be empty."))
}
