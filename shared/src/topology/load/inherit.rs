//! Lets an imported tool take from its source whatever its own table does not say.

use toml::de::{DeTable, DeValue};

use crate::time::Period;
use crate::topology::keys::tool::Tool;
use crate::topology::policy::{Permission, Untrusted};
use crate::topology::schema::Schema;

/// The keys that are written under `[tools.NAME]`.
///
/// A [`Tool`] cannot tell a key that is missing from one that is set to its default.
#[derive(Clone, Copy, Default)]
pub(super) struct WrittenKeys<'a> {
    table: Option<&'a DeValue<'a>>,
}

impl<'a> WrittenKeys<'a> {
    pub(super) fn of_tool(file: &'a DeTable<'a>, name: &str) -> Self {
        let tools = file.get("tools");
        let table = tools.and_then(|tools| tools.get_ref().get(name));
        Self {
            table: table.map(|table| table.get_ref()),
        }
    }

    pub(super) fn has(self, key: &str) -> bool {
        self.table.is_some_and(|table| table.get(key).is_some())
    }
}

/// The policy that a source gives its tools.
pub(super) struct Defaults<'a> {
    pub permission: Permission,
    pub untrusted: &'a Untrusted,
    pub timeout: Option<Period>,
}

impl Defaults<'_> {
    pub(super) fn apply(self, tool: &mut Tool, written: WrittenKeys<'_>) {
        if !written.has("permission") {
            tool.permission = self.permission;
        }
        if !written.has("untrusted") {
            tool.untrusted = self.untrusted.clone();
        }
        tool.timeout = tool.timeout.or(self.timeout);
    }
}

/// Gives a tool this description and these parameters, unless it has its own.
pub(super) fn describe(tool: &mut Tool, description: String, parameters: Option<Schema>) {
    if tool.description.is_empty() {
        tool.description = description;
    }
    if tool.parameters.is_none() {
        tool.parameters = parameters;
    }
}
