//! The checks on what rules and templates read, and on the names under `[define]`.
//!
//! A rule with a misspelt name would fail only in a run, and a `deny_when` that compares with a
//! misspelt tool would never hold.

use crate::text::suggest;
use crate::topology::check::common::require_tool;
use crate::topology::expression::reads::Reads;
use crate::topology::expression::rule::{EVERYWHERE, Rule, SOMEWHERE};
use crate::topology::fault::Faults;
use crate::topology::keys::coordinator::Stage;
use crate::topology::keys::file::File;
use crate::topology::keys::worker::Worker;
use crate::topology::sites::{self, Site};

pub(super) fn check(file: &File, faults: &mut Faults<'_>) {
    for site in sites::of_file(file) {
        let faults = &mut faults.under(&site.keys);
        for tool in &site.reads.tools {
            require_tool(tool, file, faults);
        }
        for field in &site.reads.results {
            if let Some(worker) = worker_behind_result(&field.owner, file) {
                check_output_field(worker, &field.name, faults);
            }
        }
        check_variables(&site, file, faults);
        check_result_names(site.reads, file, faults);
    }
    for (index, (name, rule)) in file.define.iter().enumerate() {
        let faults = &mut faults.under(&["define", name]);
        check_defined_name(name, faults);
        check_defined_above(rule, index, file, faults);
    }
}

/// The worker whose answer `results.NAME` is. A stage's name goes before a worker's.
fn worker_behind_result<'a>(name: &str, file: &'a File) -> Option<&'a Worker> {
    match file.pipeline().iter().find(|stage| stage.name() == name) {
        Some(stage) if stage.call.is_some() => None,
        Some(stage) => file.workers.get(stage.worker.as_ref()?),
        None => file.workers.get(name),
    }
}

/// Checks that a worker's answer can have this field.
pub(super) fn check_output_field(worker: &Worker, field: &str, faults: &mut Faults<'_>) {
    let Some(output) = &worker.output else {
        let message = format!("a text has no field `{field}`");
        faults.add(&[], message, "give the worker an `output` schema");
        return;
    };
    let known: Vec<&str> = output.properties().collect();
    let others = output.source().get("additionalProperties");
    let is_open = known.is_empty() || others.is_some_and(|allowed| *allowed != false);
    if !is_open && !known.contains(&field) {
        let message = format!("the `output` has no field `{field}`");
        faults.add(&[], message, suggest(field, known));
    }
}

fn check_variables(site: &Site<'_>, file: &File, faults: &mut Faults<'_>) {
    let here = [EVERYWHERE, site.local_variables].concat();
    for name in &site.reads.variables {
        if let Some(definition) = file.define.get(name) {
            if site.keys[0] != "define" {
                check_use(name, definition, site, file, faults);
            }
        } else if !here.contains(&name.as_str()) {
            let defined = file.define.keys().map(String::as_str);
            let fix = suggest(name, here.iter().copied().chain(defined));
            faults.add(&[], format!("there is no variable `{name}` here"), fix);
        }
    }
}

/// Checks that all the variables which a definition reads exist where it is used.
fn check_use(name: &str, definition: &Rule, site: &Site<'_>, file: &File, faults: &mut Faults<'_>) {
    let reads = definition.reads().through(&file.define);
    // A closure that asks for a variable which is not there fails when it runs.
    if reads.is_opaque {
        return;
    }
    for variable in &reads.variables {
        let variable = variable.as_str();
        if SOMEWHERE.contains(&variable) && !site.local_variables.contains(&variable) {
            let message = format!("`{name}` reads `{variable}`, which does not exist here");
            faults.add(&[], message, "use it only in a key that has this variable");
        }
    }
}

fn check_result_names(reads: &Reads, file: &File, faults: &mut Faults<'_>) {
    let mut known: Vec<&str> = file.workers.keys().map(String::as_str).collect();
    known.extend(file.pipeline().iter().map(Stage::name));
    for name in reads.fields_of("results") {
        if !known.contains(&name) {
            let fix = suggest(name, known.iter().copied());
            faults.add(&[], format!("no worker or stage is named `{name}`"), fix);
        }
    }
}

/// A name is usable if a rule that is nothing but the name reads it as a variable.
pub(super) fn is_usable_name(name: &str) -> bool {
    let as_rule = Rule::try_from(name.to_owned());
    as_rule.is_ok_and(|rule| rule.reads().variables.contains(name))
}

fn check_defined_name(name: &str, faults: &mut Faults<'_>) {
    if !is_usable_name(name) || EVERYWHERE.contains(&name) || SOMEWHERE.contains(&name) {
        let message = format!("`{name}` is taken, or is not a name that a rule can use");
        faults.add(&[], message, "choose another, of letters, digits and `_`");
    }
}

/// A definition may use only those above it, which rules out circles.
fn check_defined_above(rule: &Rule, index: usize, file: &File, faults: &mut Faults<'_>) {
    for name in &rule.reads().variables {
        if let Some(position) = file.define.get_index_of(name)
            && position >= index
        {
            let message = format!("`{name}` is not defined yet");
            faults.add(&[], message, "a definition may use only those above it");
            return;
        }
    }
}
