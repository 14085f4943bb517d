//! What a run comes to, as callers see it.
//!
//! `agent-reach` re-exports these types, so they are public API, and their doc comments are the
//! descriptions in the server's OpenAPI document. They are made from a run's state on demand.

pub(super) mod audit;
pub(super) mod customer_view;
pub(super) mod evidence;
pub(super) mod inbox;
pub(super) mod labels;
pub(super) mod output;
pub(super) mod run;
pub(super) mod status;
pub(super) mod tree;

pub use audit::{AuditEntry, WriteStatus};
pub use customer_view::CustomerView;
pub use evidence::{Evidence, Standing};
pub use inbox::{InboxItem, ItemKind, Undelivered};
pub use labels::{Phase, Split, Verdict};
pub use output::OutputError;
pub use run::{Action, Outcome};
pub use status::Status;
pub use tree::{CallSummary, Hypothesis, Task};
