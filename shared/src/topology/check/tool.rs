//! The checks on one tool.

use std::path::Path;

use crate::text::suggest;
use crate::topology::check::arguments::check_arguments;
use crate::topology::check::common::check_name;
use crate::topology::check::{backend, bound, caps, facts, written_queries};
use crate::topology::fault::Faults;
use crate::topology::keys::backend::Backend;
use crate::topology::keys::file::File;
use crate::topology::keys::tool::Tool;
use crate::topology::policy::{Approver, Permission};

pub(super) fn check(name: &str, tool: &Tool, file: &File, folder: &Path, faults: &mut Faults<'_>) {
    check_name(name, faults);
    backend::check(tool, file, folder, faults);
    bound::check(tool, file, faults);
    facts::check(tool, file, faults);
    written_queries::check(tool, faults);
    // Arguments that come from a Rust type or a server are checked when the runtime starts.
    let is_described_elsewhere = matches!(tool.backend(), Backend::Rust | Backend::Mcp(_));
    if (tool.parameters.is_some() || !is_described_elsewhere)
        && let Err(found) = check_arguments(tool, tool.parameters.as_ref(), &file.define)
    {
        for fault in found {
            faults.push(fault);
        }
    }
    check_alternatives(name, tool, file, faults);
    check_policy(tool, faults);
    caps::check(tool, faults);
}

fn check_alternatives(name: &str, tool: &Tool, file: &File, faults: &mut Faults<'_>) {
    for (index, alternative) in tool.alternatives.iter().enumerate() {
        if alternative == name || !file.tools.contains_key(alternative) {
            let names = file.tools.keys().map(String::as_str);
            let fix = suggest(alternative, names.filter(|other| *other != name));
            let message = format!("there is no other tool `{alternative}`");
            faults.element("alternatives", index).add(&[], message, fix);
        }
    }
}

/// Refuses keys that would have no effect, since whoever wrote them expects one.
fn check_policy(tool: &Tool, faults: &mut Faults<'_>) {
    if tool.once.is_some() && (tool.repeatable || tool.permission == Permission::Read) {
        faults.add(
            &["once"],
            "`once` is for a write that must not repeat",
            "remove it, or make this a write without `repeatable`",
        );
    }
    let has_approver = tool.confirm.is_some() || tool.approver != Approver::default();
    if has_approver && !tool.has_holding_rules() {
        faults.add(
            &["permission"],
            "this tool has an approver, but nothing holds its calls",
            "set it to \"approval\", or add `approve_when` or `confirm_when`",
        );
    }
    if tool.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        let fix = "give it a length, or leave it out";
        faults.add(&["timeout"], "no call can end in no time", fix);
    }
}
