//! The request on the wire. It borrows from the prompt, which is most of a run's memory.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::SEARCH;
use crate::model::hosted::Prompt;
use crate::model::hosted::history::{Said, Turn};
use crate::model::hosted::quirks::Quirk;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<'a, Declaration<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_details: Option<&'a Value>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Function<'a, Invocation<'a>>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    function: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

fn wire_name<'a>(prompt: &Prompt<'_>, name: &'a str) -> &'a str {
    if name == SEARCH.0 && prompt.quirks.has(Quirk::ReservedSearch) {
        SEARCH.1
    } else {
        name
    }
}

fn assistant<'a>(prompt: &Prompt<'_>, said: &'a Said<'a>, with_reasoning: bool) -> Message<'a> {
    let stand_in =
        || Cow::Owned(json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));
    let calls = said.calls.iter().enumerate().map(|(index, (id, call))| {
        let own = Some(&said.opaque["extra_content"][index])
            .filter(|extra| !extra.is_null())
            .map(Cow::Borrowed);
        Function {
            id: Some(id),
            function: Invocation {
                name: wire_name(prompt, &call.name),
                arguments: &call.arguments,
            },
            // Of parallel calls, only the first is signed.
            extra_content: own
                .or_else(|| (index == 0 && prompt.quirks.has(Quirk::Signatures)).then(stand_in)),
        }
    });
    // Kimi takes an empty one for a missing one.
    let reasoning = if said.reasoning.is_empty() && said.opaque["reasoning_content"] != true {
        " "
    } else {
        said.reasoning
    };
    Message::Assistant {
        content: Some(said.text).filter(|text| !text.is_empty()),
        reasoning_content: with_reasoning.then_some(reasoning),
        reasoning_details: said.opaque.get("reasoning_details"),
        tool_calls: calls.collect(),
    }
}

impl<'a> Body<'a> {
    pub(super) fn new(prompt: &'a Prompt<'a>) -> Self {
        let Prompt {
            request,
            turns,
            settings,
            quirks,
        } = prompt;
        let gave_reasoning = |turn: &Turn<'_>| matches!(turn, Turn::Assistant(said) if said.opaque["reasoning_content"] == true);
        let with_reasoning = !quirks.has(Quirk::ReasoningNever)
            && (quirks.has(Quirk::ReasoningAlways) || turns.iter().any(gave_reasoning));
        let system = Some(request.instructions.trim()).filter(|text| !text.is_empty());
        let messages = turns.iter().map(|turn| match turn {
            Turn::User(content) => Message::User { content },
            Turn::Assistant(said) => assistant(prompt, said, with_reasoning),
            Turn::Result { id, content } => Message::Tool {
                tool_call_id: id,
                content,
            },
        });
        let tools = request.tools.iter().map(|tool| Function {
            id: None,
            function: Declaration {
                name: wire_name(prompt, &tool.name),
                description: &tool.description,
                parameters: &tool.parameters,
            },
            extra_content: None,
        });
        let renamed = quirks.has(Quirk::MaxCompletionTokens);
        Self {
            model: &settings.model,
            messages: system
                .map(|content| Message::System { content })
                .into_iter()
                .chain(messages)
                .collect(),
            tools: tools.collect(),
            temperature: prompt.temperature(),
            max_tokens: (!renamed).then_some(request.max_tokens),
            max_completion_tokens: renamed.then_some(request.max_tokens),
            reasoning_effort: (quirks.has(Quirk::NoReasoningWithTools)
                && !request.tools.is_empty())
            .then_some("none"),
            stream: prompt.streams(),
            stream_options: (prompt.streams() && !quirks.has(Quirk::NoStreamOptions))
                .then(|| json!({"include_usage": true})),
        }
    }
}
