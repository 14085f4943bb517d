//! What the model is allowed to write: calls to the tools on offer, or an answer.
//!
//! Each request gets a grammar in llguidance's dialect of Lark. With one tool and an output schema
//! it reads, for SmolLM2:
//!
//! ```text
//! start: calls | answer
//! calls: "<tool_call>[" call (", " call){0,3} "]</tool_call>"
//! call: call_0
//! call_0: "{\"name\": \"get_order\", \"arguments\": " call_0_arguments "}"
//! call_0_arguments: %json {…}
//! answer: %json {…}
//! ```

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{InferenceCapabilities, TokEnv};
use llguidance::{Matcher, ParserFactory};
use reach_shared::json::Object;
use reach_shared::model::message::{ModelRequest, ToolSpec};
use serde_json::Value;

use super::calls::CallFormat;
use super::controls::{Controls, Piece};
use super::schema::{self, Spacing};
use crate::error::{Error, Result};

/// The most calls in one reply. A small model would otherwise repeat itself up to the token limit.
const MAX_CALLS: usize = 4;

/// The rule for an answer that may be any text.
const ANY_TEXT: &str = "answer: /(?s:.+)/\n";
/// The rule for an answer beside tools. It may neither hold the opening of a call nor start with a
/// tag, or else a malformed call would pass as text.
const TEXT_WITHOUT_CALLS: &str = "answer: TEXT\nTEXT: /(?s:.+)/ & ~/(?s:.*<tool_call.*|\\s*<.*)/\n";
/// The same for a model whose calls have no tag, and start as JSON does.
const TEXT_WITHOUT_BARE_CALLS: &str = "answer: TEXT\nTEXT: /(?s:.+)/ & ~/(?s:\\s*[<{].*)/\n";

/// Whether a reply may call the request's tools.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Calls {
    Allowed,
    Forbidden,
}

/// Compiles grammars for one vocabulary.
pub(crate) struct Grammars {
    factory: ParserFactory,
    format: CallFormat,
    /// The format's punctuation, as terms of the grammar.
    open: String,
    between: String,
    close: String,
}

impl Grammars {
    pub(crate) fn new(
        vocabulary: &TokEnv,
        format: CallFormat,
        controls: &Controls,
    ) -> Result<Self> {
        // Slices are masks computed ahead. They take longer to build than they save on a process's
        // few masks.
        let no_slices = [];
        let capabilities = InferenceCapabilities::default();
        let mut factory =
            ParserFactory::new(vocabulary, capabilities, &no_slices).map_err(Error::internal)?;
        factory.set_stderr_log_level(0);
        // Verbose errors quote the reply so far, which may hold customer data.
        factory.limits_mut().verbose_errors = false;

        let punctuation = format.punctuation();
        let as_terms = |text: &str| match format {
            // The system prompt shows this format as plain text, whatever tokens the model has.
            CallFormat::Described => terms(&[Piece::Text(text.into())]),
            _ => terms(&controls.split(text)),
        };
        Ok(Self {
            factory,
            format,
            open: as_terms(punctuation.open),
            between: as_terms(punctuation.between),
            close: as_terms(punctuation.close),
        })
    }

    /// Makes the matcher that says, token by token, how a reply to `request` may go on.
    pub(crate) fn matcher(&self, request: &ModelRequest, calls: Calls) -> Result<Matcher> {
        let has_tools = !request.tools.is_empty();
        let mut choices = Vec::new();
        let mut rules = String::new();
        if has_tools && calls == Calls::Allowed {
            choices.push("calls");
            rules += &self.rules_for_calls(request)?;
        }
        if !has_tools || !request.must_call {
            choices.push("answer");
            rules += &self.rules_for_answer(request)?;
        }

        let grammar = format!("start: {}\n{rules}", choices.join(" | "));
        self.compile(grammar)
            .map_err(|reason| Error::UnsupportedSchema {
                of: "the tools and output together".into(),
                reason,
            })
    }

    fn rules_for_calls(&self, request: &ModelRequest) -> Result<String> {
        // A small model tends to follow the call that is due with one that nobody asked for.
        let further_calls = if request.must_call || self.format == CallFormat::Bare {
            String::new()
        } else {
            format!("({} call){{0,{}}}", self.between, MAX_CALLS - 1)
        };
        let rule_names: Vec<_> = (0..request.tools.len())
            .map(|index| format!("call_{index}"))
            .collect();

        let mut rules = format!("calls: {} call {further_calls} {}\n", self.open, self.close);
        rules += &format!("call: {}\n", rule_names.join(" | "));
        for (rule_name, tool) in rule_names.iter().zip(&request.tools) {
            rules += &self.rules_for_tool(rule_name, tool)?;
        }
        Ok(rules)
    }

    fn rules_for_tool(&self, rule_name: &str, tool: &ToolSpec) -> Result<String> {
        let mut parameters = tool.parameters.as_object().cloned().unwrap_or_default();
        parameters.entry("type").or_insert("object".into());
        let owner = format!("tool `{}`", tool.name);
        let schema = self.enforceable(parameters, Spacing::Spaced, &owner)?;
        let quoted_head = Value::from(self.format.head(&tool.name));
        Ok(format!(
            "{rule_name}: {quoted_head} {rule_name}_arguments \"}}\"\n\
             {rule_name}_arguments: %json {schema}\n"
        ))
    }

    fn rules_for_answer(&self, request: &ModelRequest) -> Result<String> {
        match &request.output {
            Some(output) => {
                let output = output.as_object().cloned().unwrap_or_default();
                let schema = self.enforceable(output, Spacing::Compact, "the output")?;
                Ok(format!("answer: %json {schema}\n"))
            }
            None if request.tools.is_empty() => Ok(ANY_TEXT.into()),
            None if self.format == CallFormat::Bare => Ok(TEXT_WITHOUT_BARE_CALLS.into()),
            None => Ok(TEXT_WITHOUT_CALLS.into()),
        }
    }

    /// As much of `schema` as llguidance can enforce. The runtime checks the rest. `owner` says
    /// whose schema it is, for the error.
    fn enforceable(&self, schema: Object, spacing: Spacing, owner: &str) -> Result<Value> {
        let mut reason = String::new();
        for candidate in schema::candidates(schema, spacing) {
            match self.compile(format!("start: %json {candidate}\n")) {
                Ok(_) => return Ok(candidate),
                Err(error) => reason = error,
            }
        }
        Err(Error::UnsupportedSchema {
            of: owner.into(),
            reason,
        })
    }

    fn compile(&self, lark: String) -> Result<Matcher, String> {
        let matcher = Matcher::new(self.factory.create_parser(TopLevelGrammar::from_lark(lark)));
        match matcher.get_error() {
            // Only the first line is kept, since later ones quote the whole grammar.
            Some(error) => Err(error.lines().next().unwrap_or_default().into()),
            None => Ok(matcher),
        }
    }
}

/// Writes pieces as terms of a grammar, in which `<[7]>` is the token with that id.
fn terms(pieces: &[Piece]) -> String {
    let mut terms = Vec::new();
    for piece in pieces {
        terms.push(match piece {
            Piece::Control(token) => format!("<[{token}]>"),
            Piece::Text(text) => Value::from(text.as_str()).to_string(),
        });
    }
    terms.join(" ")
}
