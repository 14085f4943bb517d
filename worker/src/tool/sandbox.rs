//! Keeps the writes of an evaluation's trial from reaching the real world.
//!
//! SQLite databases and exports go to the trial's own folder. No other backend has such a copy to
//! work on, so its writes are not sent at all.

use std::path::Path;

use futures::future::BoxFuture;
use reach_shared::topology::{Backend, DatabaseUrl, Permission, Tool};
use serde_json::{Value, json};

use super::attempt::Attempt;
use super::backend::ToolBackend;
use super::invocation::Invocation;

/// Where the writes of one trial go.
#[derive(Debug, Clone, Copy)]
pub struct Sandbox<'a> {
    /// The folder that takes its SQLite databases and its exports.
    pub folder: &'a Path,
    /// Whether its other writes are really sent.
    pub sends_writes: bool,
}

impl Sandbox<'_> {
    /// Says whether the calls of this tool must not be sent.
    pub(super) fn withholds(&self, policy: &Tool) -> bool {
        let stays_in_folder = match policy.backend() {
            Backend::Sql(sql) => matches!(sql.url, DatabaseUrl::Sqlite(_)),
            Backend::Export(_) => true,
            _ => false,
        };
        policy.permission > Permission::Read && !stays_in_folder && !self.sends_writes
    }
}

/// Stands in for a backend. It refuses the same arguments, but sends nothing.
pub(super) struct Withheld(pub Box<dyn ToolBackend>);

impl ToolBackend for Withheld {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.0.vet(args)
    }

    fn call<'a>(&'a self, _invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        // This is not the tool's own answer, so `ok_when` and `retry_when` have no say.
        let success = Attempt {
            answered: false,
            ..Attempt::answered(json!({}))
        };
        Box::pin(std::future::ready(success))
    }
}
