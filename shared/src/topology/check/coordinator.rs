//! The checks on the coordinator and its pipeline.

use indexmap::IndexSet;

use crate::text::suggest;
use crate::topology::check::common::{require_model, require_worker};
use crate::topology::fault::Faults;
use crate::topology::keys::coordinator::{Stage, predecessors};
use crate::topology::keys::file::File;
use crate::topology::keys::model::DEFAULT_MODEL;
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
        check_after(pipeline, index, faults);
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
    match (&stage.worker, &stage.ask) {
        (Some(worker), None) => require_worker(worker, file, &mut faults.under(&["worker"])),
        (None, Some(_)) if stage.task.is_none() => {}
        _ => faults.add(
            &[],
            "a stage either gives a worker a task or asks a question",
            "give it `worker`, or `ask` without `task`",
        ),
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
    let earlier: Vec<&str> = ancestors(pipeline, index)
        .into_iter()
        .map(|ancestor| pipeline[ancestor].name())
        .collect();
    for site in sites::of_stage(stage) {
        let faults = &mut faults.under(&site.keys);
        let reads = site.reads.through(&file.define);
        let has_item = stage.for_each.is_some() && site.keys != ["for_each"];
        if reads.variables.contains("item") && !has_item {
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
