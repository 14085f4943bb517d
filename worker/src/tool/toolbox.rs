//! The allow-list: what one worker may call.

use std::sync::Arc;

use indexmap::IndexMap;
use reach_shared::journal::event::Failure;
use reach_shared::journal::state::{Call, TaskView};
use reach_shared::model::message::ToolSpec;
use reach_shared::topology::Worker;
use reach_shared::topology::schema::Schema;
use serde_json::{Value, json};

use super::{Builtin, Declared};

pub(crate) struct Entry {
    pub spec: Arc<ToolSpec>,
    pub schema: Schema,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Declared(Arc<Declared>),
    Builtin(Builtin),
    /// For the planning coordinator, each worker is a tool.
    Worker,
}

#[derive(Default)]
pub(crate) struct Toolbox(IndexMap<String, Entry>);

/// An entry whose arguments are all required.
fn fixed(name: &str, description: &str, properties: Value, kind: Kind) -> Entry {
    let required: Vec<_> = properties
        .as_object()
        .into_iter()
        .flat_map(|properties| properties.keys())
        .collect();
    let parameters = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let schema = Schema::new(parameters.clone()).expect("the runtime's own schemas are valid");
    Entry {
        spec: ToolSpec::new(name, description, parameters).into(),
        schema,
        kind,
    }
}

impl Toolbox {
    pub(crate) fn of_tools(tools: impl Iterator<Item = Arc<Declared>>) -> Self {
        Self::with_builtins(tools.map(|tool| Entry {
            spec: tool.spec.clone(),
            schema: tool.schema.clone(),
            kind: Kind::Declared(tool),
        }))
    }

    pub(crate) fn of_workers(workers: &IndexMap<String, Worker>) -> Self {
        let task = json!({"task": {"type": "string", "description": "What this worker is to do, with every detail that it needs."}});
        Self::with_builtins(
            workers
                .iter()
                .map(|(name, worker)| fixed(name, &worker.description, task.clone(), Kind::Worker)),
        )
    }

    fn with_builtins(own: impl Iterator<Item = Entry>) -> Self {
        let builtins = Builtin::ALL.map(|builtin| {
            fixed(
                builtin.name(),
                builtin.description(),
                builtin.properties(),
                Kind::Builtin(builtin),
            )
        });
        Self(
            own.chain(builtins)
                .map(|entry| (entry.spec.name.clone(), entry))
                .collect(),
        )
    }

    pub(crate) fn entry(&self, name: &str) -> Option<&Entry> {
        self.0.get(name)
    }

    pub(crate) fn declared(&self, name: &str) -> Option<&Arc<Declared>> {
        match &self.entry(name)?.kind {
            Kind::Declared(tool) => Some(tool),
            Kind::Builtin(_) | Kind::Worker => None,
        }
    }

    /// Its tools, or for a planner its workers, without the built-ins.
    pub(crate) fn own(&self) -> impl Iterator<Item = &Entry> {
        self.0
            .values()
            .filter(|entry| !matches!(entry.kind, Kind::Builtin(_)))
    }

    pub(crate) fn holds_workers(&self) -> bool {
        self.own().any(|entry| matches!(entry.kind, Kind::Worker))
    }

    /// The other tools here that do the same job, whichever of the two says so.
    pub(crate) fn alternatives<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let names = |tool: &str, other: &str| {
            self.declared(tool)
                .is_some_and(|tool| tool.policy.alternatives.iter().any(|named| named == other))
        };
        self.0
            .keys()
            .map(String::as_str)
            .filter(move |other| names(name, other) || names(other, name))
    }

    /// An alternative to a broken tool that has not broken in this task too.
    pub(crate) fn stand_in<'a>(&'a self, name: &'a str, view: TaskView<'_>) -> Option<&'a str> {
        let broken = |other: &str| {
            view.principal()
                .calls()
                .any(|call| call.tool == other && call.failure() == Some(Failure::Broken))
        };
        self.alternatives(name).find(|other| !broken(other))
    }

    pub(crate) fn has_own_tools(&self) -> bool {
        self.0.len() > Builtin::ALL.len()
    }

    /// Whether the worker still holds the tool that a call was checked for, defined as it was then.
    pub(crate) fn is_unchanged(&self, call: &Call) -> bool {
        let definition = self
            .declared(&call.tool)
            .map_or("", |tool| &tool.definition);
        self.entry(&call.tool).is_some()
            && call
                .checked
                .as_ref()
                .is_some_and(|checked| checked.definition == definition)
    }

    /// A tool that could do nothing now is not offered: it would cost tokens and tempt the model.
    pub(crate) fn offered(
        &self,
        goal_met: bool,
        can_read_on: bool,
        can_withdraw: bool,
    ) -> Vec<Arc<ToolSpec>> {
        let offered = |entry: &&Entry| match entry.kind {
            Kind::Builtin(Builtin::Read) => can_read_on,
            Kind::Builtin(Builtin::Withdraw) => can_withdraw,
            Kind::Builtin(Builtin::Ask | Builtin::Decline | Builtin::HandOver) => true,
            Kind::Declared(_) | Kind::Worker => !goal_met,
        };
        self.0
            .values()
            .filter(offered)
            .map(|entry| entry.spec.clone())
            .collect()
    }
}
