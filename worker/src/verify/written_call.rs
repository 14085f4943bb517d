//! Recognises a tool call that a model wrote into its text, and that its server left there.
//!
//! Such a text is no answer for a customer. Nor may the call run, since it may be a quotation, so
//! the model is asked again. The text is not parsed, because a call that its server could not read
//! is often not valid JSON either.

use reach_shared::model::message::ModelReply;

/// What the model is told.
pub(super) const FEEDBACK: &str = "Your reply has a tool call that could not be read. \
    Make the call properly, or answer without it.";

/// How the usual model families open a call.
const MARKUP: [&str; 14] = [
    "<tool_call",
    ":tool_call>",
    "<tool_use",
    "<function=",
    "<function_call",
    "<invoke name=",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
    "<|tool_call",
    "<｜tool▁call",
    "<｜DSML｜",
    "<|python_tag|>",
    "to=functions.",
    "```tool_c",
];

/// The keys under which a protocol lists calls.
const CALL_KEYS: [&str; 3] = ["tool_calls", "tool_call", "function_call"];

/// The keys under which a call names its tool.
const NAME_KEYS: [&str; 7] = [
    "name",
    "tool",
    "tool_name",
    "function",
    "function_name",
    "action",
    "recipient_name",
];

/// The keys under which a call has its arguments.
const ARGUMENT_KEYS: [&str; 7] = [
    "arguments",
    "args",
    "parameters",
    "params",
    "input",
    "tool_input",
    "action_input",
];

const QUOTES: [char; 2] = ['"', '\''];

/// Whether an answer, or the reasoning of its reply, holds a call. `is_tool` says whether the
/// worker has a tool of some name.
pub(super) fn is_in(answer: &str, reply: &ModelReply, is_tool: impl Fn(&str) -> bool) -> bool {
    // Reasoning may talk about calls. It counts only if it ends in the way that a call does.
    let reasoning = reply.reasoning.trim();
    has_markup(answer)
        || has_call_as_code(answer, is_tool)
        || (reasoning.ends_with(['>', '}', ']']) && has_markup(reasoning))
}

fn has_markup(text: &str) -> bool {
    MARKUP.iter().any(|markup| text.contains(markup))
}

/// Whether a text has a call as JSON or as a function's call.
///
/// A tool that the worker lacks counts too if it is named like one and given arguments. A product
/// with a `name` and `parameters` does not.
fn has_call_as_code(text: &str, is_tool: impl Fn(&str) -> bool) -> bool {
    let mut names_some_tool = false;
    let mut has_arguments = false;
    let mut rest = text;
    while let Some(start) = rest.find(is_name_char) {
        let (word, after) = split_name(&rest[start..]);
        rest = after;
        let Some(value) = value_of_key(after) else {
            if is_tool(word) && opens_arguments(after) {
                return true;
            }
            continue;
        };
        if CALL_KEYS.contains(&word) || (is_tool(word) && value.starts_with('{')) {
            return true;
        }
        has_arguments |= ARGUMENT_KEYS.contains(&word);
        if NAME_KEYS.contains(&word)
            && let Some(name) = quoted_name(value)
        {
            if is_tool(name) {
                return true;
            }
            names_some_tool |= name.starts_with(|c: char| c.is_ascii_lowercase());
        }
    }
    names_some_tool && has_arguments
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Splits a text after the name that it starts with.
fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_name_char(c)).unwrap_or(text.len()))
}

/// The text from a key's value on, if what comes `after` a word makes it a quoted key.
fn value_of_key(after: &str) -> Option<&str> {
    let after_quote = after.strip_prefix(QUOTES)?.trim_start();
    Some(after_quote.strip_prefix(':')?.trim_start())
}

/// The name that a value is, without the namespace that OpenAI's models put before it.
fn quoted_name(value: &str) -> Option<&str> {
    let inside = value.strip_prefix(QUOTES)?.trim_start_matches("functions.");
    let (name, after) = split_name(inside);
    after.starts_with(QUOTES).then_some(name)
}

/// Whether a tool's name is followed by `{"id": …`, `({…`, `()` or `(id=…`.
fn opens_arguments(after: &str) -> bool {
    let Some(inside) = after.strip_prefix('(') else {
        let object = after.trim_start().strip_prefix('{');
        return object.is_some_and(|inside| inside.trim_start().starts_with(QUOTES));
    };
    let inside = inside.trim_start();
    inside.starts_with(['{', ')', '"']) || split_name(inside).1.trim_start().starts_with('=')
}
