//! Renames the tool `search` for a server that keeps that name for a tool of its own.

use crate::model::hosted::quirks::{Quirk, Quirks};

const RESERVED_NAME: &str = "search";
const STAND_IN_NAME: &str = "reach_search";

/// The name under which the server is told of a tool.
pub(super) fn name_to_send(name: &str, quirks: Quirks) -> &str {
    if name == RESERVED_NAME && quirks.has(Quirk::ReservedSearch) {
        STAND_IN_NAME
    } else {
        name
    }
}

/// Turns the name in a call from the server back into the tool's own.
pub(super) fn restore_name(name: &mut String, quirks: Quirks) {
    if name == STAND_IN_NAME && quirks.has(Quirk::ReservedSearch) {
        *name = RESERVED_NAME.into();
    }
}
