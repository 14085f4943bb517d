//! Runs every check over a file.

use std::path::Path;

use crate::card;
use crate::topology::check::common::check_name;
use crate::topology::check::{
    backend, channel, coordinator, customer, expressions, model, service, tool, tool_count, worker,
    written_queries,
};
use crate::topology::context::ContextKeys;
use crate::topology::fault::Faults;
use crate::topology::keys::file::File;
use crate::topology::load::operation::Skipped;

/// Checks a file whose tools have been imported.
///
/// Faults are shown in the order of the file, so the order here matters only within one key.
pub(crate) fn check_all(
    file: &File,
    folder: &Path,
    skipped: &Skipped,
    context_keys: &ContextKeys,
    faults: &mut Faults<'_>,
) {
    if file.workers.is_empty() {
        let fix = "add a `[workers.NAME]` table with `instructions`";
        faults.add(&["workers"], "there is no worker", fix);
    }
    if file.limits.deadline.0.is_zero() {
        let fix = "give it a length, or leave it out";
        faults.add(&["limits", "deadline"], "no run can end in no time", fix);
    }
    if file.store.keep.is_some_and(|keep| keep.0.is_zero()) {
        let fix = "give it a length such as \"90d\", or leave it out to keep everything";
        faults.add(&["store", "keep"], "this would keep nothing", fix);
    }

    expressions::check(file, faults);
    model::check(file, faults);
    for (name, settings) in &file.workers {
        let faults = &mut faults.under(&["workers", name]);
        worker::check(name, settings, file, skipped, faults);
    }
    for (name, settings) in &file.tools {
        let faults = &mut faults.under(&["tools", name]);
        tool::check(name, settings, file, folder, faults);
    }
    written_queries::check_channels(file, faults);
    for fault in tool_count::find_excess(file) {
        faults.push(fault);
    }
    coordinator::check(file, faults);
    for (name, server) in &file.mcp {
        let faults = &mut faults.under(&["mcp", name]);
        check_name(name, faults);
        backend::check_mcp_server(server, faults);
    }
    for name in file.openapi.keys() {
        check_name(name, &mut faults.under(&["openapi", name]));
    }
    for (index, seed) in file.cards.iter().enumerate() {
        if let Err(message) = card::check(&seed.card(), file.card_holders()) {
            faults.element("cards", index).add(&[], message, "");
        }
    }
    service::check(file, faults);
    channel::check(file, faults);
    customer::check(file, context_keys, faults);
}
