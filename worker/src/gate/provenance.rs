//! Where a call's values come from. A model can be talked into anything, so its word is never
//! enough.
//!
//! The value of a `grounded` argument is one of three kinds:
//!
//! - It is *grounded* if the customer, the context or a trusted result gave it whole. It passes.
//! - It is *doubtful* if it occurs only somewhere else, such as in untrusted text or as a part of a
//!   longer value. A write is held for an operator, and a plain read is refused.
//! - It is *invented* if it occurs nowhere. The call is refused.

use std::cell::OnceCell;

use linkify::{LinkFinder, LinkKind};
use reach_shared::journal::state::{Call, Ledger};
use reach_shared::topology::Permission;
use reach_shared::{json, text};
use serde_json::{Number, Value};

use super::untrusted;
use super::verdict::Refusal;
use crate::tool::Declared;

/// Returns why a call with these arguments must wait for a person, if it must. A call with an
/// invented value is refused. The `recipients` of an email count as `grounded` values.
pub(super) fn doubt(
    tool: &Declared,
    args: &Value,
    recipients: Vec<String>,
    ledger: &Ledger,
) -> Result<Option<String>, Refusal> {
    let sources = Sources::new(ledger);
    let mut has_grounded_value = false;
    let mut first_doubt = None;

    // A doubt does not end the loop, because a later value may be invented, which weighs more.
    for name in &tool.policy.grounded {
        for value in json::leaves(&args[name]) {
            let doubt = doubt_of_value(name, value, &sources)?;
            has_grounded_value |= doubt.is_none();
            first_doubt = first_doubt.or(doubt);
        }
    }
    // A known recipient does not vouch for a tainted write, unless the topology says that it does.
    for address in recipients {
        first_doubt = first_doubt.or(doubt_of_value("to", &address.into(), &sources)?);
    }
    if first_doubt.is_some() {
        return Ok(first_doubt);
    }

    if ledger.run.gathered.tainted && tool.permission > Permission::Read {
        return Ok(doubt_of_tainted_write(args, has_grounded_value, &sources));
    }
    Ok(None)
}

fn doubt_of_value(
    name: &str,
    value: &Value,
    sources: &Sources<'_>,
) -> Result<Option<String>, Refusal> {
    if sources.ground(value) {
        return Ok(None);
    }
    if !sources.mention(value) {
        return Err(Refusal::mistake(format!(
            "`{name}` is {value}, which neither the customer nor any tool has given. \
             Do not make it up: ask the customer, or look it up."
        )));
    }
    Ok(Some(format!(
        "`{name}` is {value}, which comes from neither the customer, the context nor a trusted \
         result"
    )))
}

/// Untrusted text may have asked for a write. So the write must be tied to something trusted, and
/// must not carry a link that only that text gave.
fn doubt_of_tainted_write(
    args: &Value,
    has_grounded_value: bool,
    sources: &Sources<'_>,
) -> Option<String> {
    if !has_grounded_value {
        return Some(
            "the conversation holds untrusted text, and this write has no `grounded` argument"
                .into(),
        );
    }
    for text in json::leaves(args).filter_map(Value::as_str) {
        for link in links_in(text) {
            if !sources.ground(&Value::from(link)) {
                return Some(format!(
                    "the conversation holds untrusted text, and the link {link} comes from no \
                     trusted source"
                ));
            }
        }
    }
    None
}

/// Returns the links in a text, with or without a scheme.
fn links_in(text: &str) -> Vec<&str> {
    let mut finder = LinkFinder::new();
    finder
        .url_must_have_scheme(false)
        .url_can_be_iri(false)
        .kinds(&[LinkKind::Url]);
    let found: Vec<_> = finder.links(text).collect();
    let mut links: Vec<&str> = found.iter().map(|link| link.as_str()).collect();

    // The finder stops at a host that is not ASCII, but the scheme still gives such a link away.
    for (at, _) in text.match_indices("://") {
        let was_found = found
            .iter()
            .any(|link| link.start() <= at && at < link.end());
        if !was_found && let Some(link) = text[at..].split_whitespace().next() {
            links.push(link);
        }
    }
    links
}

/// Everything in a conversation that a value can come from.
struct Sources<'a> {
    ledger: &'a Ledger,
    /// Results are kept as text and are costly to parse, so that waits until one is needed.
    results: OnceCell<Vec<ParsedResult<'a>>>,
    /// The customer's messages without case, accents and width. Most values need no such copy.
    folded_messages: OnceCell<Vec<String>>,
}

impl<'a> Sources<'a> {
    fn new(ledger: &'a Ledger) -> Self {
        Self {
            ledger,
            results: OnceCell::new(),
            folded_messages: OnceCell::new(),
        }
    }

    /// Whether the customer, the context or a trusted result has given this value whole.
    fn ground(&self, value: &Value) -> bool {
        if self.ledger.messages().any(|message| says(message, value)) {
            return true;
        }
        let context = self.ledger.run.context();
        let mut in_context = context.values().flat_map(json::leaves);
        if in_context.any(|known| equal(known, value)) {
            return true;
        }
        self.was_typed_otherwise(value) || self.results().iter().any(|result| result.grounds(value))
    }

    /// Whether the customer has typed a text in another case, width or accents, as `ingrid` for
    /// `Ingrid`. A tool spells its own values exactly, so this is for messages alone.
    fn was_typed_otherwise(&self, value: &Value) -> bool {
        let Some(given) = value.as_str() else {
            return false;
        };
        let is_address = given.contains(['@', '.']) && !given.contains(' ');
        // A link's path in another case, or a host with an accent, is somebody else's address.
        if given.contains('/') || (is_address && !given.is_ascii()) {
            return false;
        }
        let given = text::fold(given);
        let messages = self
            .folded_messages
            .get_or_init(|| self.ledger.messages().map(text::fold).collect());
        messages
            .iter()
            .any(|message| text::contains_whole(message, &given))
    }

    /// Whether the value occurs anywhere at all, even as a part of untrusted text.
    fn mention(&self, value: &Value) -> bool {
        let canonical = json::canonical(value);
        let needle = json::text(&canonical);
        let needle: &str = &needle;
        if needle.is_empty() {
            return false;
        }
        let mut inputs = self.ledger.runs().map(|run| &run.arrival.input);
        if inputs.any(|input| input.contains(needle)) {
            return true;
        }
        if contains_text(&self.ledger.run.context().into(), needle) {
            return true;
        }
        self.results()
            .iter()
            .any(|result| contains_text(&result.value, needle))
    }

    fn results(&self) -> &[ParsedResult<'a>] {
        self.results
            .get_or_init(|| self.ledger.results().filter_map(ParsedResult::of).collect())
    }
}

/// A call to a real tool, with its result as JSON.
struct ParsedResult<'a> {
    call: &'a Call,
    value: Value,
}

impl<'a> ParsedResult<'a> {
    fn of(call: &'a Call) -> Option<Self> {
        let value = call.result()?.value.to_value();
        Some(Self { call, value })
    }

    /// Whether the call succeeded, and its result has this value outside the untrusted fields.
    fn grounds(&self, value: &Value) -> bool {
        let Some(result) = self.call.result() else {
            return false;
        };
        if result.failure.is_some() || self.may_echo(value) {
            return false;
        }
        untrusted::any_trusted_part(&self.value, &result.untrusted, &|part| equal(part, value))
    }

    /// Whether the model itself gave the tool this value, which the tool may merely have repeated.
    /// Bound arguments do not count, because only the model's own can be false evidence.
    fn may_echo(&self, value: &Value) -> bool {
        match &self.call.proposed {
            Ok(args) => json::leaves(args).any(|arg| equal(arg, value)),
            Err(_) => false,
        }
    }
}

/// Whether a message has the value as a whole word. A number may be spelt in another way.
fn says(message: &str, value: &Value) -> bool {
    if let Value::Number(number) = value
        && text::words(message).any(|word| spells(word, number))
    {
        return true;
    }
    text::contains_whole(message, &json::text(value))
}

/// Whether two values are the same. `19.9`, `19.90` and `"19.90"` are one amount, but `"007"` and
/// `"7"` are two ids.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(number), Value::String(text))
        | (Value::String(text), Value::Number(number)) => spells(text, number),
        _ => json::same(a, b),
    }
}

/// Whether a text is this number and nothing else.
fn spells(text: &str, number: &Number) -> bool {
    match json::parse(text) {
        Ok(spelt) => text == text.trim() && json::same(&spelt, &number.clone().into()),
        Err(_) => false,
    }
}

/// Whether `needle` is a part of any leaf or any key of a value.
fn contains_text(value: &Value, needle: &str) -> bool {
    json::leaves(value).any(|leaf| json::text(leaf).contains(needle)) || has_key_with(value, needle)
}

fn has_key_with(value: &Value, needle: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_key_with(item, needle)),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, field)| key.contains(needle) || has_key_with(field, needle)),
        _ => false,
    }
}
