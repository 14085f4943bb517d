//! What rules and templates may read.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Call, RunState, TaskState};
use crate::json::Object;
use crate::text;
use crate::time::Millis;
use crate::topology::rule::{Rule, Variables};

/// A run with the rest of its conversation.
#[derive(Debug, Clone)]
pub struct Ledger {
    pub run: RunState,
    /// The runs that arrived before it, oldest first.
    pub earlier: Vec<RunState>,
    /// The runs that took their turn while it waited.
    pub later: Vec<RunState>,
    /// The runtime is shutting down. Unlike a stop, this is not journaled: the next owner carries on.
    pub draining: bool,
    /// The topology's `[define]` table.
    pub definitions: Arc<IndexMap<String, Rule>>,
}

impl Ledger {
    /// The conversation's runs in order of arrival.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &RunState> {
        self.earlier.iter().chain([&self.run]).chain(&self.later)
    }

    /// The conversation's calls to real tools that have a result.
    pub fn results(&self) -> impl Iterator<Item = &Call> {
        self.runs()
            .flat_map(RunState::calls)
            .map(|(_, call)| call)
            .filter(|call| has_result(call))
    }

    /// What the customer wrote. An untrusted request is not that.
    pub fn messages(&self) -> impl Iterator<Item = &str> {
        self.runs()
            .filter(|run| !run.arrival.untrusted)
            .flat_map(|run| {
                run.arrival
                    .history
                    .iter()
                    .map(|(message, _)| message)
                    .chain([&run.arrival.input])
            })
            .map(String::as_str)
    }

    /// The language of the latest message that has one.
    pub fn language(&self) -> &'static str {
        let newest_first = [&self.run].into_iter().chain(self.earlier.iter().rev());
        newest_first
            .into_iter()
            .find_map(|run| text::language(&run.arrival.input))
            .unwrap_or("en")
    }

    pub fn facts(&self, now: Millis) -> Facts<'_> {
        Facts {
            ledger: self,
            now,
            task: None,
            own_calls_only: false,
            extra: Vec::new(),
            defined: RefCell::default(),
        }
    }
}

fn has_result(call: &Call) -> bool {
    call.reaches_a_tool() && call.result().is_some()
}

/// The variables at one place in a run.
#[derive(Clone)]
pub struct Facts<'a> {
    ledger: &'a Ledger,
    now: Millis,
    task: Option<&'a TaskState>,
    own_calls_only: bool,
    extra: Vec<(&'static str, &'a Value)>,
    /// The names under `[define]` that have been worked out here. Many use the same others.
    defined: RefCell<HashMap<String, Value>>,
}

impl<'a> Facts<'a> {
    #[must_use]
    pub fn in_task(self, task: &'a TaskState) -> Self {
        Self {
            task: Some(task),
            defined: RefCell::default(),
            ..self
        }
    }

    #[must_use]
    pub fn own_calls_only(self) -> Self {
        Self {
            own_calls_only: true,
            defined: RefCell::default(),
            ..self
        }
    }

    #[must_use]
    pub fn with(mut self, name: &'static str, value: &'a Value) -> Self {
        self.extra.push((name, value));
        // A definition can read `item`, and none of the others.
        if name == "item" {
            self.defined.get_mut().clear();
        }
        self
    }

    fn definition(&self, name: &str) -> Result<Option<Value>, String> {
        let Some(rule) = self.ledger.definitions.get(name) else {
            return Ok(None);
        };
        let known = self.defined.borrow().get(name).cloned();
        let value = known.map_or_else(|| rule.value(self), Ok)?;
        Ok(Some(
            self.defined
                .borrow_mut()
                .entry(name.into())
                .or_insert(value)
                .clone(),
        ))
    }

    fn calls(&self) -> Value {
        let record = |call: &Call| {
            let mut record =
                json!({"tool": call.tool, "args": call.args(), "ok": call.succeeded()});
            record["result"] = call.result().map(|result| result.value.to_value()).into();
            record
        };
        match self.task.filter(|_| self.own_calls_only) {
            Some(task) => self
                .ledger
                .run
                .calls_for(task)
                .filter(|call| has_result(call))
                .map(record)
                .collect(),
            None => self.ledger.results().map(record).collect(),
        }
    }

    /// A stage with `for_each` gives a list. Otherwise the latest task of a name counts.
    fn results(&self) -> Value {
        let mut results = Object::new();
        for task in self.ledger.run.tasks.iter().filter(|task| !task.node.probe) {
            let Some(result) = task.result() else {
                continue;
            };
            match results.get_mut(task.name()) {
                Some(Value::Array(list)) if task.node.item.is_some() => list.push(result),
                _ if task.node.item.is_some() => {
                    drop(results.insert(task.name().into(), json!([result])))
                }
                _ => drop(results.insert(task.name().into(), result)),
            }
        }
        results.into()
    }
}

impl Variables for Facts<'_> {
    fn get(&self, name: &str) -> Result<Option<Value>, String> {
        if let Some((_, value)) = self.extra.iter().find(|(extra, _)| *extra == name) {
            return Ok(Some((*value).clone()));
        }
        let run = &self.ledger.run;
        Ok(Some(match name {
            "context" => run.context().into(),
            "tainted" => run.gathered.tainted.into(),
            "request" => run.arrival.input.clone().into(),
            "messages" => self.ledger.messages().collect(),
            "words" => self.ledger.messages().flat_map(text::words).collect(),
            "language" => self.ledger.language().into(),
            "calls" => self.calls(),
            "results" => self.results(),
            "item" => return Ok(self.task.and_then(|task| task.node.item.clone())),
            _ => return self.definition(name),
        }))
    }

    fn now(&self) -> Millis {
        self.now
    }
}
