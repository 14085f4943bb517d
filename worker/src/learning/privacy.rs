//! Finds the words of a lesson that may be a customer's data.
//!
//! A name cannot be told from any other word. So every term that a lesson shares with the data of
//! its run is doubtful, unless the worker's part of the topology has that term too.
//!
//! The data is all that the task's model was shown or wrote, and the run's context. What a failed
//! call said is data as well, since a service may name a customer in a refusal. What an impersonal
//! tool returns is the system's and nobody's own, so it counts as the topology does.

use std::collections::BTreeSet;

use reach_shared::customer::Customer;
use reach_shared::journal::state::{Call, RelatedTask, TaskView};
use reach_shared::journal::thought::Lesson;
use reach_shared::json;
use reach_shared::topology::Worker;
use serde_json::Value;

use super::keywords::terms;
use super::recall::Recollection;
use crate::tool::Toolbox;

/// The terms that one task had from its run, and that its worker does not have from the topology.
pub(super) struct RunTerms(BTreeSet<String>);

impl RunTerms {
    pub(super) fn new(
        view: TaskView<'_>,
        recalled: &Recollection,
        customer: &Customer,
        settings: &Worker,
        toolbox: &Toolbox,
    ) -> Self {
        let mut found = Self(BTreeSet::new());
        found.add_conversation(view, toolbox);
        found.add_task(view, toolbox);
        found.add_recollection(recalled);
        if customer.is_known() {
            found.add_findings(recalled);
        }
        // A standing goal hands on what any of its tools has shown, with or without a customer.
        if let Some(watch) = view.watch() {
            found.add_value(&serde_json::json!(watch));
        }
        found.remove_topology(settings, toolbox);
        found.remove_impersonal_results(view, toolbox);
        found
    }

    /// The terms of a lesson that may be personal. If there are none, anyone may be shown it.
    pub(super) fn shared_with(&self, lesson: &Lesson) -> BTreeSet<String> {
        let parts = [
            &lesson.title,
            &lesson.scene,
            &lesson.rule,
            &lesson.counterexample,
        ];
        parts
            .into_iter()
            .flat_map(|part| self.shared_with_text(part))
            .collect()
    }

    /// The same for any text.
    pub(super) fn shared_with_text(&self, text: &str) -> BTreeSet<String> {
        let all = terms(text).into_iter();
        all.filter(|term| self.0.contains(term)).collect()
    }

    fn add_conversation(&mut self, view: TaskView<'_>, toolbox: &Toolbox) {
        self.add_text(view.message().text);
        for value in view.context().values() {
            self.add_value(value);
        }
        for turn in view.given_history() {
            self.add_text(turn.message);
            self.add_text(turn.answer);
        }
        for turn in view.earlier_turns() {
            self.add_text(turn.message().text);
            self.add_text(turn.answer().unwrap_or(""));
            for call in turn.own_tasks().flat_map(|task| &task.calls) {
                self.add_call(call, toolbox);
            }
        }
        for draft in view.withdrawable_drafts() {
            self.add_value(draft.proposed.unwrap_or(&Value::Null));
        }
    }

    fn add_task(&mut self, view: TaskView<'_>, toolbox: &Toolbox) {
        let task = view.task();
        // A planner or a template wrote the task's text, from data that this worker cannot see.
        self.add_text(task.node.text.as_deref().unwrap_or(""));
        for call in view.calls() {
            self.add_call(call, toolbox);
        }
        for other in view.followed().chain(view.planned()) {
            // The calls of a probe have been added as calls.
            if other.node().call.is_none() || !other.node().probe {
                self.add_result(other);
            }
        }
        if let Some(cited) = view.cited() {
            self.add_result(cited);
        }
        // The answer may spell a name as no source does, and as the lesson then does. An
        // answer about impersonal data alone is about nobody whom the request does not name.
        let mut tools = view.calls().filter(|call| call.reaches_a_tool()).peekable();
        let is_impersonal =
            tools.peek().is_some() && tools.all(|call| toolbox.is_impersonal(&call.tool));
        if let Some(ending) = task.ending.as_ref().filter(|_| !is_impersonal) {
            self.add_text(ending.answer.as_deref().unwrap_or(""));
            self.add_value(ending.output.as_ref().unwrap_or(&Value::Null));
        }
    }

    /// Adds what only this customer's runs are shown.
    fn add_recollection(&mut self, recalled: &Recollection) {
        for memory in &recalled.memories {
            self.add_text(&memory.text);
        }
        for stored in recalled.cards.iter().filter(|stored| stored.private) {
            self.add_text(&stored.card.scene);
            self.add_text(&stored.card.rule);
            self.add_text(&stored.card.counterexample);
        }
    }

    /// Adds what was found in a known customer's earlier runs. A visitor is shown only findings from
    /// impersonal tools.
    fn add_findings(&mut self, recalled: &Recollection) {
        for finding in &recalled.findings {
            self.add_text(&finding.text);
        }
    }

    fn add_call(&mut self, call: &Call, toolbox: &Toolbox) {
        // The model wrote such arguments from the rest of the data, and from the tool's own names.
        if toolbox.is_impersonal(&call.tool) {
            return;
        }
        self.add_value(call.args());
        // An approver's edit or a bound argument may have replaced what the model wrote.
        if let Ok(proposed) = &call.proposed {
            self.add_value(proposed);
        }
        if let Some(result) = call.result() {
            self.add_value(&result.value.to_value());
        }
    }

    fn add_result(&mut self, task: RelatedTask<'_>) {
        if let Some(result) = task.result() {
            self.add_value(&result);
        }
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Number(number) => self.add_text(&number.to_string()),
            Value::String(text) => self.add_text(text),
            Value::Array(items) => {
                for item in items {
                    self.add_value(item);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    if !is_field_name(key) {
                        self.add_text(key);
                    }
                    self.add_value(field);
                }
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        self.0.extend(terms(text));
    }

    /// Takes out the terms that every run of this worker has.
    fn remove_topology(&mut self, settings: &Worker, toolbox: &Toolbox) {
        self.remove_text(&settings.instructions);
        self.remove_text(&settings.description);
        for scene in &settings.scenes {
            self.remove_text(scene);
        }
        for example in &settings.examples {
            self.remove_text(&example.input);
            self.remove_text(&Value::from(example.args.clone()).to_string());
        }
        for entry in toolbox.own() {
            self.remove_text(&entry.spec.name);
            self.remove_text(&entry.described().description);
            self.remove_text(&entry.spec.parameters.to_string());
        }
    }

    /// Takes out the terms that anyone who may use the worker could have had from it. A text that
    /// was sent in the call may only have come back, and proves nothing.
    fn remove_impersonal_results(&mut self, view: TaskView<'_>, toolbox: &Toolbox) {
        for call in view
            .calls()
            .filter(|call| toolbox.is_impersonal(&call.tool))
        {
            let Some(result) = call.result().filter(|_| call.succeeded()) else {
                continue;
            };
            let mut returned = Self(BTreeSet::new());
            returned.add_value(&result.value.to_value());
            for sent in json::leaves(call.args()) {
                returned.remove_text(&json::text(sent));
            }
            self.0.retain(|term| !returned.0.contains(term));
        }
    }

    fn remove_text(&mut self, text: &str) {
        for term in terms(text) {
            self.0.remove(&term);
        }
    }
}

/// A key that is spelt like `order_id` or `orderId` is the tool's wording. Any other is data.
fn is_field_name(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_lowercase())
        && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
}
