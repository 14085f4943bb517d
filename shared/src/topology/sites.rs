//! Lists the places in a topology where a rule or template stands.
//!
//! The checks on what they read and the list of context keys both go by these lists. So a new key
//! that holds a rule or template needs one line here, and is then checked like the others.

use crate::topology::expression::reads::Reads;
use crate::topology::expression::rule::SOMEWHERE;
use crate::topology::keys::coordinator::{Notices, Stage};
use crate::topology::keys::file::File;
use crate::topology::keys::tool::Tool;
use crate::topology::keys::worker::Worker;

/// The variables that a tool's rules have before the call is made.
const BEFORE_CALL: &[&str] = &["args", "facts"];

/// The variables that a tool's rules have once there is a reply.
const AFTER_CALL: &[&str] = &["args", "facts", "status", "result"];

/// One rule or template, and where it stands.
pub(super) struct Site<'a> {
    /// The path to its key.
    pub keys: Vec<String>,
    pub reads: &'a Reads,
    /// The variables that exist here, besides those that exist everywhere.
    pub local_variables: &'static [&'static str],
    /// Whether it must be true or false. The name of every such key ends in `when`.
    pub is_condition: bool,
}

/// Every rule and template that reads a run's variables, with keys that start at the top.
///
/// The templates of an email or a chat message are not among them, since they read only `args`.
pub(super) fn of_file(file: &File) -> Vec<Site<'_>> {
    let mut all = Sites::default();
    for (name, rule) in &*file.define {
        // Whether these exist is checked wherever the definition is used.
        all.add(&["define", name], Some(rule), SOMEWHERE);
    }
    for (name, worker) in &file.workers {
        all.add_table(&["workers", name], of_worker(worker));
    }
    for (name, tool) in &file.tools {
        all.add_table(&["tools", name], of_tool(tool));
    }
    if let Some(coordinator) = &file.coordinator {
        let reply = coordinator.reply.as_ref();
        all.add(&["coordinator", "reply"], reply, &["answers"]);
        for (index, stage) in coordinator.pipeline.iter().enumerate() {
            let table = ["coordinator", "pipeline", &index.to_string()];
            all.add_table(&table, of_stage(stage));
        }
    }
    all.add_table(&["notices"], of_notices(&file.notices));
    all.0
}

/// Whether any rule or template reads the calls or messages of a conversation's other turns.
pub(super) fn read_the_past(file: &File) -> bool {
    of_file(file).iter().any(|site| {
        let reads = |name: &str| site.reads.variables.contains(name);
        // A worker's `done_when` and `reply` see only the calls of their own task.
        let sees_all_calls = site.keys[0] != "workers" || site.keys[2] == "choices";
        reads("messages") || reads("words") || (reads("calls") && sees_all_calls)
    })
}

/// Those of a worker, with keys that start inside its table.
pub(super) fn of_worker(worker: &Worker) -> Vec<Site<'_>> {
    let mut sites = Sites::default();
    sites.add(&["done_when"], worker.done_when.as_ref(), &["output"]);
    sites.add(&["reply"], worker.reply.as_ref(), &["output"]);
    for (property, rule) in &worker.choices {
        sites.add(&["choices", property], Some(rule), &[]);
    }
    sites.0
}

/// Those of a tool, with keys that start inside its table.
pub(super) fn of_tool(tool: &Tool) -> Vec<Site<'_>> {
    let mut sites = Sites::default();
    let once_key = tool.once.as_ref().map(|once| &once.key);
    let of_summary = &["args", "facts", "result"];
    sites.add(&["summary"], tool.summary.as_ref(), of_summary);
    sites.add(&["confirm"], tool.confirm.as_ref(), BEFORE_CALL);
    sites.add(&["progress"], tool.progress.as_ref(), &[]);
    sites.add(&["once", "key"], once_key, BEFORE_CALL);
    sites.add(&["ok_when"], tool.ok_when.as_ref(), AFTER_CALL);
    sites.add(&["retry_when"], tool.retry_when.as_ref(), AFTER_CALL);
    for (key, guards) in [
        ("deny_when", &tool.deny_when),
        ("confirm_when", &tool.confirm_when),
        ("approve_when", &tool.approve_when),
    ] {
        for (index, guard) in guards.iter().enumerate() {
            sites.add(&[key, &index.to_string()], Some(&guard.rule), BEFORE_CALL);
        }
    }
    sites.add(&["approvals"], tool.approvals.as_ref(), BEFORE_CALL);
    for (index, cap) in tool.caps.iter().enumerate() {
        let index = index.to_string();
        sites.add(&["caps", &index, "sum"], cap.sum.as_ref(), BEFORE_CALL);
        sites.add(&["caps", &index, "per"], cap.per.as_ref(), BEFORE_CALL);
    }
    for (name, fact) in &tool.facts {
        for (argument, rule) in &fact.args {
            sites.add(&["facts", name, "args", argument], Some(rule), BEFORE_CALL);
        }
    }
    for (argument, rule) in &tool.bind {
        sites.add(&["bind", argument], Some(rule), BEFORE_CALL);
    }
    for (argument, rule) in &tool.choices {
        sites.add(&["choices", argument], Some(rule), &[]);
    }
    for (key, rule) in &tool.sets {
        sites.add(&["sets", key], Some(rule), AFTER_CALL);
    }
    sites.0
}

/// Those of a stage, with keys that start inside its table.
pub(super) fn of_stage(stage: &Stage) -> Vec<Site<'_>> {
    let mut sites = Sites::default();
    sites.add(&["when"], stage.when.as_ref(), &[]);
    sites.add(&["for_each"], stage.for_each.as_ref(), &[]);
    sites.add(&["task"], stage.task.as_ref(), &[]);
    sites.add(&["ask"], stage.ask.as_ref(), &[]);
    sites.add(&["hand_over"], stage.hand_over.as_ref(), &[]);
    for (argument, rule) in &stage.args {
        sites.add(&["args", argument], Some(rule), &[]);
    }
    sites.0
}

fn of_notices(notices: &Notices) -> Vec<Site<'_>> {
    let mut sites = Sites::default();
    sites.add(&["waiting"], notices.waiting.as_ref(), &[]);
    sites.add(&["escalated"], notices.escalated.as_ref(), &[]);
    sites.add(&["failed"], notices.failed.as_ref(), &[]);
    sites.add(&["incomplete"], notices.incomplete.as_ref(), &[]);
    sites.add(&["cancelled"], notices.cancelled.as_ref(), &[]);
    sites.0
}

#[derive(Default)]
struct Sites<'a>(Vec<Site<'a>>);

impl<'a> Sites<'a> {
    /// Adds the rule or template under `keys`, if the file has one there.
    fn add(
        &mut self,
        keys: &[&str],
        expression: Option<&'a impl AsRef<Reads>>,
        local_variables: &'static [&'static str],
    ) {
        if let Some(expression) = expression {
            self.0.push(Site {
                keys: keys.iter().map(|key| (*key).to_owned()).collect(),
                reads: expression.as_ref(),
                local_variables,
                is_condition: keys[0].ends_with("when"),
            });
        }
    }

    /// Adds the sites of the table at `path`.
    fn add_table(&mut self, path: &[&str], sites: Vec<Site<'a>>) {
        for mut site in sites {
            let table = path.iter().map(|key| (*key).to_owned());
            site.keys = table.chain(site.keys).collect();
            self.0.push(site);
        }
    }
}
