//! Masks a request on its way to a model, and unmasks the reply.
//!
//! This is the only place where stand-ins exist. The journal, the gate, rules and tools all work
//! with the real values, so none of them needs to know of masking.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::stand_ins::StandIns;
use crate::json;
use crate::model::message::{Message, ModelReply, ModelRequest};

/// Without this, a model may take a stand-in for a blank, and ask the customer for the value again.
/// Every request has it, so that the instructions stay the same and stay cached.
const NOTE: &str = "\n\nA name in square brackets that ends in eight hexadecimal digits stands for a real \
    personal value. Copy it exactly wherever a call or your answer needs that value.";

/// The stand-ins of one request to a model, over all its attempts.
///
/// A request is built inside a shared closure, hence the lock. Nothing contends for it.
pub struct Masking(Mutex<StandIns>);

impl Masking {
    /// Masks the values that have been collected, and any more that a request holds.
    pub fn new(stand_ins: StandIns) -> Self {
        Self(Mutex::new(stand_ins))
    }

    /// Puts stand-ins into all parts of a request that come from a run. The shop's own instructions,
    /// examples and descriptions stay as they are, and so stay cached.
    pub fn hide(&self, request: &mut ModelRequest) {
        let mut stand_ins = self.lock();
        for_each_text(request, &mut |text| stand_ins.collect(text));
        for_each_text(request, &mut |text| stand_ins.collect_parts(text));
        for_each_text(request, &mut |text| stand_ins.hide(text));
        request.instructions += NOTE;
    }

    /// Puts the real values into a reply.
    pub fn restore(&self, reply: &mut ModelReply) {
        let stand_ins = self.lock();
        let opening = reply.text.trim_start();
        let is_json = opening.starts_with('{') || opening.starts_with("```json");
        let is_json = is_json || json::parse(opening).is_ok();
        stand_ins.restore(&mut reply.text, is_json);
        stand_ins.restore(&mut reply.reasoning, false);
        for call in &mut reply.calls {
            stand_ins.restore(&mut call.arguments, true);
        }
    }

    fn lock(&self) -> MutexGuard<'_, StandIns> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What is done to each text of a request.
type Visit<'a> = &'a mut dyn FnMut(&mut String);

fn for_each_text(request: &mut ModelRequest, visit: Visit<'_>) {
    for message in &mut request.messages {
        match message {
            Message::User(text) | Message::Tool { content: text, .. } => visit(text),
            Message::Assistant(reply) => {
                visit(&mut reply.text);
                visit(&mut reply.reasoning);
                for call in &mut reply.calls {
                    in_arguments(&mut call.arguments, visit);
                }
            }
        }
    }
    in_choices(request, visit);
}

/// Arguments are visited value by value, because they must stay JSON where a number is replaced.
fn in_arguments(arguments: &mut String, visit: Visit<'_>) {
    let Ok(written) = json::parse(arguments) else {
        return visit(arguments);
    };
    let mut visited = written.clone();
    in_value(&mut visited, visit);
    if visited != written {
        *arguments = visited.to_string();
    }
}

fn in_value(value: &mut Value, visit: Visit<'_>) {
    match value {
        Value::String(text) => visit(text),
        Value::Number(number) => {
            let digits = number.to_string();
            let mut visited = digits.clone();
            visit(&mut visited);
            if visited != digits {
                *value = visited.into();
            }
        }
        Value::Array(items) => {
            for item in items {
                in_value(item, visit);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                in_value(field, visit);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

/// The values of `choices` come from the run. They stand in the schemas of the tools and the
/// answer, and in the end of the instructions, which states the latter.
fn in_choices(request: &mut ModelRequest, visit: Visit<'_>) {
    let Some(before) = &request.before_choices else {
        return;
    };
    let pairs = before
        .instructions
        .bytes()
        .zip(request.instructions.bytes());
    let shared_bytes = pairs.take_while(|(old, new)| old == new).count();
    if shared_bytes < request.instructions.len() {
        let own_start = request.instructions.floor_char_boundary(shared_bytes);
        let mut own = request.instructions.split_off(own_start);
        visit(&mut own);
        request.instructions += &own;
    }

    for (tool, without_choices) in request.tools.iter_mut().zip(&before.tools) {
        if tool != without_choices {
            in_enums(&mut Arc::make_mut(tool).parameters, visit);
        }
    }
    if let Some(schema) = &mut request.output {
        in_enums(Arc::make_mut(schema), visit);
    }
}

fn in_enums(schema: &mut Value, visit: Visit<'_>) {
    match schema {
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                if keyword == "enum" && value.is_array() {
                    in_value(value, visit);
                } else {
                    in_enums(value, visit);
                }
            }
        }
        Value::Array(schemas) => {
            for schema in schemas {
                in_enums(schema, visit);
            }
        }
        _ => {}
    }
}
