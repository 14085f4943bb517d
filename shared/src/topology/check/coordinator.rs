//! The checks on the coordinator and its pipeline.

use indexmap::IndexSet;

use crate::text::suggest;
use crate::topology::check::common::{check_call_arguments, require_model, require_worker};
use crate::topology::fault::Faults;
use crate::topology::keys::coordinator::{Stage, WITHDRAW_TOOL, predecessors};
use crate::topology::keys::file::File;
use crate::topology::keys::model::DEFAULT_MODEL;
use crate::topology::names::stands_for;
use crate::topology::sites;

pub(super) fn check(file: &File, faults: &mut Faults<'_>) {
    let Some(coordinator) = &file.coordinator else {
        // Among several workers the default model chooses, even without a table that says so.
        if file.workers.len() > 1 {
            require_model(DEFAULT_MODEL, file, &mut faults.under(&["workers"]));
        }
        return;
    };
    let faults = &mut faults.under(&["coordinator"]);
    let pipeline = &coordinator.pipeline;
    if coordinator.reply.is_none() {
        require_model(&coordinator.model, file, &mut faults.under(&["model"]));
    } else if pipeline.is_empty() {
        let message = "a planning coordinator writes its own answer";
        faults.add(
            &["reply"],
            message,
            "remove `reply`, or declare a `pipeline`",
        );
    }
    for (index, stage) in pipeline.iter().enumerate() {
        let faults = &mut faults.element("pipeline", index);
        check_work(stage, file, faults);
        check_call(stage, file, faults);
        check_after(pipeline, index, faults);
        check_sees(pipeline, index, faults);
        check_reads(pipeline, index, file, faults);
    }
    let follows_itself = |index: &usize| ancestors(pipeline, *index).contains(index);
    if let Some(index) = (0..pipeline.len()).find(follows_itself) {
        faults.element("pipeline", index).add(
            &["after"],
            "this stage can never start: the `after` lists form a circle",
            "remove one of the names",
        );
    }
}

/// Checks that a stage has exactly one thing to do.
fn check_work(stage: &Stage, file: &File, faults: &mut Faults<'_>) {
    match (&stage.worker, &stage.ask, &stage.hand_over) {
        (Some(worker), None, None) => require_worker(worker, file, &mut faults.under(&["worker"])),
        (None, Some(_), None) | (None, None, Some(_)) if stage.call.is_none() => {}
        _ => {
            return faults.add(
                &[],
                "a stage either gives a worker a task, asks a question or hands over",
                "give it one of `worker`, `ask` and `hand_over`; `call` goes with `worker`",
            );
        }
    }
    let has_a_model = stage.worker.is_some() && stage.call.is_none();
    let for_a_model = [
        ("task", stage.task.is_some()),
        ("sees", stage.sees.is_some()),
    ];
    for (key, is_given) in for_a_model {
        if is_given && !has_a_model {
            let message = format!("`{key}` is for a model, and this stage asks none");
            faults.add(&[key], message, "remove it");
        }
    }
}

/// Checks that the worker holds the tool that a stage calls, and that `args` fits that tool.
fn check_call(stage: &Stage, file: &File, faults: &mut Faults<'_>) {
    let Some(name) = &stage.call else {
        if !stage.args.is_empty() {
            let fix = "add `call`, or remove `args`";
            faults.add(&["args"], "this stage calls no tool", fix);
        }
        return;
    };
    let Some(worker) = stage
        .worker
        .as_ref()
        .and_then(|name| file.workers.get(name))
    else {
        return;
    };
    // Every worker holds this one.
    if name == WITHDRAW_TOOL {
        return;
    }
    if !worker.tools.iter().any(|pattern| stands_for(pattern, name)) {
        let message = format!("`{name}` is not one of this worker's tools");
        let fix = "add it to the worker's `tools`, or name a worker that holds it";
        return faults.add(&["call"], message, fix);
    }
    check_call_arguments(name, &stage.args, file, faults);
}

/// Checks that a stage sees only those that have ended by the time it starts.
fn check_sees(pipeline: &[Stage], index: usize, faults: &mut Faults<'_>) {
    let earlier = ancestor_names(pipeline, index);
    for (position, name) in pipeline[index].sees.iter().flatten().enumerate() {
        if !earlier.contains(&name.as_str()) {
            let message = format!("this stage does not come after a stage `{name}`");
            let fix = "name a stage of its `after`, or one that those follow";
            faults.element("sees", position).add(&[], message, fix);
        }
    }
}

fn check_after(pipeline: &[Stage], index: usize, faults: &mut Faults<'_>) {
    let others = other_names(pipeline, index);
    for (position, name) in pipeline[index].after.iter().enumerate() {
        if !others.contains(&name.as_str()) {
            let message = format!("no other stage is named `{name}`");
            let fix = suggest(name, others.iter().copied());
            faults.element("after", position).add(&[], message, fix);
        }
    }
}

/// Checks that a stage's rules and templates read only what exists by the time it starts.
fn check_reads(pipeline: &[Stage], index: usize, file: &File, faults: &mut Faults<'_>) {
    let stage = &pipeline[index];
    let others = other_names(pipeline, index);
    let earlier = ancestor_names(pipeline, index);
    for site in sites::of_stage(stage) {
        let faults = &mut faults.under(&site.keys);
        let reads = site.reads.through(&file.define);
        let has_item = stage.for_each.is_some() && site.keys != ["for_each"];
        if reads.variables.contains("item") && !reads.is_opaque && !has_item {
            let fix = "`item` is an element of this stage's `for_each`";
            faults.add(&[], "there is no `item` here", fix);
        }
        for name in reads.fields_of("results") {
            if others.contains(&name) && !earlier.contains(&name) {
                let fix = format!("add \"{name}\" to this stage's `after`");
                faults.add(&[], format!("`{name}` may not have run yet"), fix);
            }
        }
    }
}

/// The names of all stages but the one at `index`.
fn other_names(pipeline: &[Stage], index: usize) -> Vec<&str> {
    let mut names: Vec<&str> = pipeline.iter().map(Stage::name).collect();
    names.remove(index);
    names
}

fn ancestor_names(pipeline: &[Stage], index: usize) -> Vec<&str> {
    let ancestors = ancestors(pipeline, index).into_iter();
    ancestors.map(|stage| pipeline[stage].name()).collect()
}

/// The stages that the one at `index` follows, directly or by way of others.
fn ancestors(pipeline: &[Stage], index: usize) -> IndexSet<usize> {
    let mut found: IndexSet<usize> = predecessors(pipeline, index).collect();
    let mut next = 0;
    while let Some(&stage) = found.get_index(next) {
        found.extend(predecessors(pipeline, stage));
        next += 1;
    }
    found
}
