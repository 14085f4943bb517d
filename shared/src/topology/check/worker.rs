//! The checks on one worker.

use crate::topology::check::common::{
    check_choices, check_name, refuse_reserved_name, require_model, suggest_key,
};
use crate::topology::check::expressions::check_output_field;
use crate::topology::fault::Faults;
use crate::topology::keys::file::File;
use crate::topology::keys::worker::{Example, Worker};
use crate::topology::load::operation::Skipped;
use crate::topology::names::stands_for;
use crate::topology::policy::{COORDINATOR, Permission};
use crate::topology::sites;

pub(super) fn check(
    name: &str,
    worker: &Worker,
    file: &File,
    skipped: &Skipped,
    faults: &mut Faults<'_>,
) {
    check_name(name, faults);
    if name == COORDINATOR {
        refuse_reserved_name(name, faults);
    }
    require_model(&worker.model, file, &mut faults.under(&["model"]));
    if let Some(memory) = &worker.memory
        && let Some(key) = memory.scope.strip_prefix("context.")
    {
        let fix = format!("write \"{key}\"");
        faults.add(&["memory", "scope"], "`scope` is a key, not a rule", fix);
    }
    for (index, pattern) in worker.tools.iter().enumerate() {
        let faults = &mut faults.element("tools", index);
        let held = held_by_pattern(pattern, file);
        if held.is_empty() {
            refuse_unknown_tool(pattern, file, skipped, faults);
        } else if let Some(ceiling) = worker.max_permission {
            check_ceiling(name, ceiling, &held, faults);
        }
    }
    check_answer(worker, file, faults);
    for (index, example) in worker.examples.iter().enumerate() {
        if let Err(cause) = check_example(example, worker, file) {
            let message = format!("this example is wrong: {cause}");
            let faults = &mut faults.element("examples", index);
            faults.add(&[], message, "correct or remove it");
        }
    }
}

/// A tool that an entry of a worker's `tools` stands for.
struct Held<'a> {
    name: &'a str,
    permission: Permission,
}

fn held_by_pattern<'a>(pattern: &'a str, file: &'a File) -> Vec<Held<'a>> {
    let mut held = Vec::new();
    for (name, tool) in &file.tools {
        if stands_for(pattern, name) {
            let permission = tool.permission;
            held.push(Held { name, permission });
        }
    }
    // No MCP server has listed its tools yet, so the pattern itself stands in for them.
    if pattern.ends_with('*') {
        for (_, server) in file.servers_behind(pattern) {
            held.push(Held {
                name: pattern,
                permission: server.permission,
            });
        }
    }
    held
}

fn refuse_unknown_tool(pattern: &str, file: &File, skipped: &Skipped, faults: &mut Faults<'_>) {
    if let Some(reason) = skipped.get(pattern) {
        let message = format!("`{pattern}` cannot be imported: {reason}");
        faults.add(&[], message, "write it as an `http` tool");
        return;
    }
    let similar = suggest_key(pattern, &file.tools);
    let fix = format!(
        "{similar}\nto add it, also if the program supplies it, \
         write `[tools.{pattern}]` with its `permission`"
    );
    faults.add(&[], format!("there is no tool `{pattern}`"), fix);
}

fn check_ceiling(worker: &str, ceiling: Permission, held: &[Held<'_>], faults: &mut Faults<'_>) {
    if let Some(Held { name, permission }) = held.iter().find(|tool| tool.permission > ceiling) {
        let message = format!(
            "`{name}` has the permission `{permission}`, \
             but `{worker}` may hold at most `{ceiling}`"
        );
        let fix = "take the tool off this list, or raise `max_permission`";
        faults.add(&[], message, fix);
    }
}

/// Checks that `output`, `done_when` and `reply` fit together.
fn check_answer(worker: &Worker, file: &File, faults: &mut Faults<'_>) {
    for site in sites::of_worker(worker) {
        for field in site.reads.through(&file.define).fields_of("output") {
            check_output_field(worker, field, &mut faults.under(&site.keys));
        }
    }
    match &worker.output {
        Some(output) => check_choices(&worker.choices, output, faults),
        None if worker.choices.is_empty() => {}
        None => faults.add(
            &["choices"],
            "a worker's `choices` limit its `output`, and this one has none",
            "add `output`, or put `choices` on the tool whose arguments it is to limit",
        ),
    }
    let has_an_occasion =
        worker.done_when.is_some() || worker.output.is_some() || worker.grounded_answer;
    if worker.reply.is_some() && !has_an_occasion {
        let message = "nothing says when to give this `reply`";
        faults.add(
            &["reply"],
            message,
            "add `done_when`, `output` or `grounded_answer`",
        );
    }
}

/// An example teaches the model, so it must not show anything that the runtime would refuse.
fn check_example(example: &Example, worker: &Worker, file: &File) -> Result<(), String> {
    match (&example.output, &example.call) {
        (Some(output), None) => match &worker.output {
            Some(schema) => schema.check(output),
            None => Ok(()),
        },
        (None, Some(name)) => {
            if !worker.tools.iter().any(|pattern| stands_for(pattern, name)) {
                return Err(format!("`{name}` is not one of this worker's tools"));
            }
            if let Some(tool) = file.tools.get(name)
                && let Some(parameters) = &tool.parameters
                && let Ok(schema) = parameters.for_arguments(&tool.bound_arguments())
            {
                schema.check(&example.args.clone().into())?;
            }
            Ok(())
        }
        _ => Err("it needs either `output` or `call`".into()),
    }
}
