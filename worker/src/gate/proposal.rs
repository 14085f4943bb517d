//! The gate's first checks, which apply to every kind of call: whether the model has proposed
//! something that this worker can call at all.

use reach_shared::journal::state::{Call, TaskState};
use reach_shared::topology::names::MAX_NAME_BYTES;
use reach_shared::{json, text};
use serde_json::Value;

use super::verdict::Refusal;
use crate::tool::{Builtin, Entry, Kind, Occasion, Toolbox};

/// Providers refuse a history that has more calls than this in one message.
pub(crate) const MAX_CALLS_PER_STEP: usize = 128;

/// Checks that the step which proposed a call may make it.
pub(super) fn check_step(task: &TaskState, call: &Call) -> Result<(), Refusal> {
    if let Some(step) = task.step_of(call) {
        if step.reply.cut {
            return Err(Refusal::mistake(format!(
                "Your reply was cut off at the length limit, so `{}` was not called. \
                 Send a shorter one.",
                text::head(&call.tool, MAX_NAME_BYTES)
            )));
        }
        // Ids count from 1, so the first call of a step is at position 1.
        let position = call.id as usize - step.calls.start;
        if position > MAX_CALLS_PER_STEP {
            return Err(Refusal::mistake(format!(
                "One reply may make at most {MAX_CALLS_PER_STEP} calls. \
                 This one and any after it were not made."
            )));
        }
    }
    if task.is_ralph() {
        return Err(Refusal::mistake(
            "Nothing is called here. Put the action in `plan`.",
        ));
    }
    Ok(())
}

/// Finds the tool that a call names, if the worker holds it and the task may still use it.
pub(super) fn find_tool<'a>(
    toolbox: &'a Toolbox,
    task: &TaskState,
    call: &Call,
) -> Result<&'a Entry, Refusal> {
    let name = &call.tool;
    let may_use =
        *name != Builtin::Calculate.name() || toolbox.always_calculates || task.node.probe;
    let Some(entry) = toolbox.entry_for(call).filter(|_| may_use) else {
        let offered = toolbox.offered(Occasion::default());
        let names: Vec<&str> = offered.iter().map(|tool| tool.name.as_str()).collect();
        return Err(Refusal::mistake(format!(
            "You have no tool `{}`. Your tools are: {}.",
            text::head(name, MAX_NAME_BYTES),
            names.join(", ")
        )));
    };
    if task.goal_met() && !entry.is_builtin() {
        return Err(Refusal::mistake(format!(
            "The task is done, so `{name}` was not called. Give your answer now."
        )));
    }
    Ok(entry)
}

/// Returns the arguments that are the caller's to choose, once they fit the tool's schema.
///
/// An approver's edit takes the place of the model's arguments. Whatever either of them gave for
/// a bound argument is dropped.
pub(super) fn unbound_arguments(entry: &Entry, call: &Call) -> Result<Value, Refusal> {
    let tool_name = &call.tool;
    let given = match (&call.edited, &call.proposed) {
        (Some(edited), _) => edited,
        (None, Ok(proposed)) => proposed,
        (None, Err(cause)) => {
            return Err(Refusal::mistake(format!(
                "The arguments for `{tool_name}` are not a valid JSON object: {cause}. \
                 Send the call again."
            )));
        }
    };

    let mut args = given.as_object().cloned().unwrap_or_default();
    if let Kind::Declared(tool) = &entry.kind {
        args.retain(|name, _| !tool.policy.bind.contains_key(name));
    }
    for (name, value) in &mut args {
        // JSON Schema takes `7.0` for an integer, and a backend may not.
        if value.is_f64() && entry.schema.source()["properties"][name]["type"] == "integer" {
            *value = json::canonical(value);
        }
    }

    let args = Value::from(args);
    match entry.schema.check(&args) {
        Ok(()) => Ok(args),
        Err(cause) => Err(Refusal::mistake(format!(
            "The arguments for `{tool_name}` are wrong: {cause}."
        ))),
    }
}
