//! The allow-list: what one worker may call.
//!
//! The prompt offers a model the tools of its worker's [`Toolbox`], and the gate refuses a call to
//! anything else.

use std::sync::Arc;

use indexmap::IndexMap;
use reach_shared::journal::event::Failure;
use reach_shared::journal::state::{Call, TaskView};
use reach_shared::model::message::ToolSpec;
use reach_shared::topology::schema::Schema;
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{self, MOST_BUILTINS, Worker};
use serde_json::{Value, json};

use super::builtin::Builtin;
use super::declared::Declared;

// Loading a topology leaves room for the built-ins among the tools that a provider takes.
const _: () = assert!(Builtin::ALL.len() <= MOST_BUILTINS);

/// One thing that a worker can call.
pub(crate) struct Entry {
    /// How the model is told of it.
    pub spec: Arc<ToolSpec>,
    /// What the model's arguments must fit.
    pub schema: Schema,
    pub kind: Kind,
}

/// What carries a call out.
pub(crate) enum Kind {
    /// A tool of the topology.
    Declared(Arc<Declared>),
    /// One of the runtime's own `reach_*` tools.
    Builtin(Builtin),
    /// Another worker. The planning coordinator calls each one as if it were a tool.
    Worker,
}

impl Entry {
    /// How the model is told of it, with what its backend has looked up.
    pub(crate) fn described(&self) -> &Arc<ToolSpec> {
        match &self.kind {
            Kind::Declared(tool) => tool.described(),
            Kind::Builtin(_) | Kind::Worker => &self.spec,
        }
    }

    pub(crate) fn is_builtin(&self) -> bool {
        matches!(self.kind, Kind::Builtin(_))
    }

    fn of_tool(tool: Arc<Declared>) -> Self {
        Self {
            spec: tool.spec.clone(),
            schema: tool.schema.clone(),
            kind: Kind::Declared(tool),
        }
    }

    fn of_builtin(builtin: Builtin) -> Self {
        Self::with_required_arguments(
            builtin.name(),
            builtin.description(),
            builtin.properties(),
            Kind::Builtin(builtin),
        )
    }

    fn of_worker(name: &str, worker: &Worker) -> Self {
        let properties = json!({
            "task": {
                "type": "string",
                "description": "What this worker is to do, with every detail that it needs.",
            },
        });
        Self::with_required_arguments(name, &worker.description, properties, Kind::Worker)
    }

    /// Makes an entry that takes all of `properties` as its arguments, and no others.
    fn with_required_arguments(
        name: &str,
        description: &str,
        properties: Value,
        kind: Kind,
    ) -> Self {
        let required: Vec<&String> = match properties.as_object() {
            Some(properties) => properties.keys().collect(),
            None => Vec::new(),
        };
        let parameters = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        });
        let schema = Schema::new(parameters.clone()).expect("the runtime's own schemas are valid");
        Self {
            spec: ToolSpec::new(name, description, parameters).into(),
            schema,
            kind,
        }
    }
}

/// The state of a task that decides which tools are worth offering to its model.
#[derive(Clone, Copy, Default)]
pub(crate) struct Occasion {
    /// `done_when` holds, so only an answer is left to give.
    pub goal_met: bool,
    /// The model sees a result that was cut.
    pub can_read_on: bool,
    /// There is a draft that the worker may withdraw.
    pub can_withdraw: bool,
    /// The task has a result that could be shown.
    pub can_show: bool,
}

/// Everything that one worker may call, by name. The default is empty, even of the built-ins.
#[derive(Default)]
pub(crate) struct Toolbox {
    entries: IndexMap<String, Entry>,
    /// Whether the worker may calculate at every depth. A Ralph task always may.
    pub always_calculates: bool,
    /// The tools that its tools' `facts` read. Only the runtime's lookups can reach these.
    for_facts: IndexMap<String, Entry>,
}

impl Toolbox {
    /// Makes the toolbox of a worker, with the built-ins that its `settings` and tools call for.
    pub(crate) fn of_tools(tools: impl Iterator<Item = Arc<Declared>>, settings: &Worker) -> Self {
        let mut toolbox = Self::with_builtins(tools.map(Entry::of_tool));
        toolbox.always_calculates = settings.grounded_answer;
        if let Some(may) = &settings.may {
            toolbox.entries.retain(|_, entry| match entry.kind {
                Kind::Builtin(builtin) => builtin.way_out().is_none_or(|way| may.contains(&way)),
                Kind::Declared(_) | Kind::Worker => true,
            });
        }
        toolbox
    }

    /// Makes the toolbox of the planning coordinator.
    pub(crate) fn of_workers(workers: &IndexMap<String, Worker>) -> Self {
        let workers = workers.iter();
        Self::with_builtins(workers.map(|(name, worker)| Entry::of_worker(name, worker)))
    }

    fn with_builtins(own: impl Iterator<Item = Entry>) -> Self {
        let mut entries = IndexMap::new();
        for entry in own.chain(Builtin::ALL.map(Entry::of_builtin)) {
            entries.insert(entry.spec.name.clone(), entry);
        }
        let mut toolbox = Self {
            entries,
            always_calculates: false,
            for_facts: IndexMap::new(),
        };
        if !toolbox.holds_any(|tool| tool.is_impersonal() || tool.attaches_exhibits()) {
            toolbox.entries.shift_remove(Builtin::Show.name());
        }
        toolbox
    }

    /// Whether any of the worker's tools has such a table in the topology.
    pub(crate) fn holds_any(&self, test: impl Fn(&topology::Tool) -> bool) -> bool {
        let mut tools = self.entries.keys().filter_map(|name| self.declared(name));
        tools.any(|tool| test(&tool.policy))
    }

    /// Whether whoever may use the worker may see all results of the tool of this name.
    pub(crate) fn is_impersonal(&self, name: &str) -> bool {
        self.declared(name)
            .is_some_and(|tool| tool.policy.is_impersonal())
    }

    /// Has each tool look up what a model must know of it, such as the columns of its tables.
    pub(crate) async fn look_up_descriptions(&self, redactor: &Redactor) {
        for entry in self.entries.values() {
            if let Kind::Declared(tool) = &entry.kind {
                tool.look_up_description(redactor).await;
            }
        }
    }

    /// Adds the tools that its tools' `facts` read.
    pub(crate) fn with_fact_tools(mut self, tools: impl Iterator<Item = Arc<Declared>>) -> Self {
        for tool in tools {
            self.for_facts
                .insert(tool.name.clone(), Entry::of_tool(tool));
        }
        self
    }

    /// Returns what a call or a lookup goes to, if it may go there.
    pub(crate) fn entry_for(&self, call: &Call) -> Option<&Entry> {
        match call.purpose {
            Some(_) => self.for_facts.get(&call.tool),
            None => self.entry(&call.tool),
        }
    }

    /// The same, if that is a tool of the topology.
    pub(crate) fn declared_for(&self, call: &Call) -> Option<&Arc<Declared>> {
        match &self.entry_for(call)?.kind {
            Kind::Declared(tool) => Some(tool),
            Kind::Builtin(_) | Kind::Worker => None,
        }
    }

    /// Returns whatever the worker holds under this name.
    pub(crate) fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name)
    }

    /// Returns the topology's tool of this name, if the worker holds it.
    pub(crate) fn declared(&self, name: &str) -> Option<&Arc<Declared>> {
        match &self.entry(name)?.kind {
            Kind::Declared(tool) => Some(tool),
            Kind::Builtin(_) | Kind::Worker => None,
        }
    }

    /// Returns the worker's tools, or the coordinator's workers, without the built-ins.
    pub(crate) fn own(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| !entry.is_builtin())
    }

    /// Whether it holds anything besides the built-ins.
    pub(crate) fn has_own_tools(&self) -> bool {
        self.own().next().is_some()
    }

    /// Whether this is the planning coordinator's toolbox.
    pub(crate) fn holds_workers(&self) -> bool {
        self.own().any(|entry| matches!(entry.kind, Kind::Worker))
    }

    /// Whether tasks can be handed to the worker of this name.
    pub(crate) fn holds_worker(&self, name: &str) -> bool {
        self.entry(name)
            .is_some_and(|entry| matches!(entry.kind, Kind::Worker))
    }

    /// Returns the other tools here that do the same job, whichever of the two says so.
    pub(crate) fn alternatives<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.entries
            .keys()
            .map(String::as_str)
            .filter(move |other| {
                self.lists_alternative(name, other) || self.lists_alternative(other, name)
            })
    }

    fn lists_alternative(&self, name: &str, other: &str) -> bool {
        match self.declared(name) {
            Some(tool) => tool
                .policy
                .alternatives
                .iter()
                .any(|listed| listed == other),
            None => false,
        }
    }

    /// Returns an alternative to a broken tool that has not broken in this task too.
    pub(crate) fn stand_in<'a>(&'a self, name: &'a str, view: TaskView<'_>) -> Option<&'a str> {
        let has_broken = |tool: &str| {
            let mut calls = view.principal().calls();
            calls.any(|call| call.tool == tool && call.failure() == Some(Failure::Broken))
        };
        self.alternatives(name).find(|other| !has_broken(other))
    }

    /// Whether the worker still holds the tool that a call was checked for, defined as it was then.
    pub(crate) fn is_unchanged(&self, call: &Call) -> bool {
        let (Some(entry), Some(checked)) = (self.entry_for(call), &call.checked) else {
            return false;
        };
        match &entry.kind {
            Kind::Declared(tool) => checked.definition == tool.definition,
            Kind::Builtin(_) | Kind::Worker => checked.definition.is_empty(),
        }
    }

    /// Returns the tools to offer the model. One that could do nothing on this occasion is left
    /// out, because it would cost tokens and tempt the model.
    pub(crate) fn offered(&self, occasion: Occasion) -> Vec<Arc<ToolSpec>> {
        let mut offered = Vec::new();
        for entry in self.entries.values() {
            let is_of_use = match entry.kind {
                Kind::Builtin(Builtin::Read) => occasion.can_read_on,
                Kind::Builtin(Builtin::Calculate) => self.always_calculates,
                Kind::Builtin(Builtin::Show) => occasion.can_show,
                Kind::Builtin(Builtin::Withdraw) => occasion.can_withdraw,
                Kind::Builtin(Builtin::Ask | Builtin::Decline | Builtin::HandOver) => true,
                Kind::Declared(_) | Kind::Worker => !occasion.goal_met,
            };
            if is_of_use {
                offered.push(entry.described().clone());
            }
        }
        offered
    }
}
