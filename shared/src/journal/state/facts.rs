//! The variables that rules and templates read.
//!
//! A ledger gives the [`Facts`] of a whole run. Narrow them to the place where the rule stands, as
//! in `ledger.facts(now).in_task(task).with("args", &args)`. A variable is worked out only when a
//! rule asks for it, because some are as large as the conversation.

use std::cell::RefCell;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::call::Call;
use super::run::OpenDraft;
use super::task::TaskState;
use super::turns::Turns;
use crate::json::{self, Object};
use crate::language::Language;
use crate::text;
use crate::time::Millis;
use crate::topology::rule::{Rule, Variables};
use crate::topology::{Known, Locale};

/// The variables at one place in a run.
#[derive(Clone)]
pub struct Facts<'a> {
    turns: Turns<'a>,
    /// The topology's `[define]` table.
    definitions: &'a IndexMap<String, Rule>,
    locale: Locale,
    now: Millis,
    task: Option<&'a TaskState>,
    /// Whether `calls` holds only those of `task`, and not the whole conversation's.
    own_calls_only: bool,
    /// The variables that only this place has, such as `args`, by name.
    extra: Vec<(&'static str, &'a Value)>,
    /// The call whose tool's `facts` can be read here.
    call: Option<&'a Call>,
    /// What rules have worked out here. It is forgotten whenever something that they read changes.
    known: RefCell<Known>,
}

impl<'a> Facts<'a> {
    pub(super) fn new(
        turns: Turns<'a>,
        definitions: &'a IndexMap<String, Rule>,
        locale: Locale,
        now: Millis,
    ) -> Self {
        Self {
            turns,
            definitions,
            locale,
            now,
            task: None,
            own_calls_only: false,
            extra: Vec::new(),
            call: None,
            known: RefCell::default(),
        }
    }

    /// The facts within one task, whose element of `for_each` is then `item`.
    #[must_use]
    pub fn in_task(self, task: &'a TaskState) -> Self {
        Self {
            task: Some(task),
            known: RefCell::default(),
            ..self
        }
    }

    /// Limits `calls` to those of the task that [`Facts::in_task`] named, and of its probes.
    #[must_use]
    pub fn own_calls_only(self) -> Self {
        Self {
            own_calls_only: true,
            known: RefCell::default(),
            ..self
        }
    }

    /// Adds a variable, such as `args`.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: &'a Value) -> Self {
        self.extra.push((name, value));
        self.known = RefCell::default();
        self
    }

    /// Adds the variable `facts`, which holds what has been looked up for this call.
    #[must_use]
    pub fn with_facts_of(self, call: &'a Call) -> Self {
        Self {
            call: Some(call),
            known: RefCell::default(),
            ..self
        }
    }

    /// The value of a name under `[define]`, if there is such a name.
    fn definition(&self, name: &str) -> Result<Option<Value>, String> {
        let rule = self.definitions.get(name);
        rule.map(|rule| rule.value(self)).transpose()
    }

    /// The variable `calls`.
    fn calls(&self) -> Value {
        let mut calls: Vec<&Call> = match self.task {
            Some(task) if self.own_calls_only => self.turns.run.calls_for(task).collect(),
            _ => {
                let calls = self.turns.all_runs().flat_map(|run| run.calls());
                calls.map(|(_, call)| call).collect()
            }
        };
        calls.retain(|call| call.has_tool_result());

        let mut list = Vec::with_capacity(calls.len());
        for (index, call) in calls.iter().enumerate() {
            if !is_listed_twice(&calls, index) {
                list.push(call_as_value(call));
            }
        }
        list.into()
    }

    /// The variable `open_drafts`.
    fn open_drafts(&self) -> Value {
        let mut drafts = Vec::new();
        for run in self.turns.beyond_history.iter().chain(self.turns.earlier) {
            for OpenDraft { item, call, .. } in run.drafts() {
                drafts
                    .push(json!({"id": item.to_string(), "tool": call.tool, "args": call.args()}));
            }
        }
        drafts.into()
    }
}

impl Variables for Facts<'_> {
    fn get(&self, name: &str) -> Result<Option<Value>, String> {
        for &(extra, value) in &self.extra {
            if extra == name {
                return Ok(Some(value.clone()));
            }
        }
        let run = self.turns.run;
        let value = match name {
            "context" => run.context().into(),
            "tainted" => run.gathered.tainted.into(),
            "request" => run.arrival.input.clone().into(),
            "messages" => self.turns.all_messages().collect(),
            "words" => self.turns.all_messages().flat_map(text::words).collect(),
            "language" => self.language().tag().into(),
            "language_name" => self.language().name().into(),
            "calls" => self.calls(),
            "results" => run.by_task_name(TaskState::result).into(),
            "open_drafts" => self.open_drafts(),
            "item" => return Ok(self.task.and_then(|task| task.node.item.clone())),
            "facts" => return Ok(self.call.map(looked_up_for)),
            _ => return self.definition(name),
        };
        Ok(Some(value))
    }

    fn definitions(&self) -> Option<&IndexMap<String, Rule>> {
        Some(self.definitions)
    }

    fn known(&self) -> Option<&RefCell<Known>> {
        Some(&self.known)
    }

    fn now(&self) -> Millis {
        self.now
    }

    fn locale(&self) -> Locale {
        self.locale
    }

    fn language(&self) -> Language {
        self.turns.language(self.locale.language)
    }
}

/// The variable `facts`: the result of the latest lookup of each name, if it is whole.
fn looked_up_for(call: &Call) -> Value {
    let mut latest = IndexMap::new();
    for lookup in &call.lookups {
        if let Some(purpose) = &lookup.purpose {
            latest.insert(&purpose.fact, lookup);
        }
    }
    let mut facts = Object::new();
    for (name, lookup) in latest {
        if let Some(result) = lookup.result()
            && lookup.succeeded()
            && !result.cut
        {
            facts.insert(name.clone(), result.value.to_value());
        }
    }
    facts.into()
}

/// Whether the call at `index` only joined a write that another of these calls stands for. One
/// refund must count once, however often a model has asked for it.
fn is_listed_twice(calls: &[&Call], index: usize) -> bool {
    let call = calls[index];
    if call.joined.is_none() || !call.succeeded() {
        return false;
    }
    calls.iter().enumerate().any(|(place, other)| {
        let goes_first = other.joined.is_none() || place < index;
        goes_first
            && other.succeeded()
            && other.tool == call.tool
            && json::same_ids(other.args(), call.args())
    })
}

/// One element of the variable `calls`.
fn call_as_value(call: &Call) -> Value {
    let mut value = json!({"tool": call.tool, "args": call.args(), "ok": call.succeeded()});
    // Rules and templates must not count or sum the start of a result.
    if call.result().is_some_and(|result| result.cut) {
        value["cut"] = true.into();
        return value;
    }
    // `json!` would copy the result, which may be large.
    value["result"] = call.result().map(|result| result.value.to_value()).into();
    value
}
