//! A runtime that lets LLM agents do real work in real systems.
//!
//! A coordinator splits a request, isolated workers carry the parts out with tools, and the
//! coordinator gathers one answer. The model proposes; the runtime decides what may happen, does
//! it, and records it.
//!
//! ```no_run
//! use agent_reach::{Permission, Request, Runtime, Tool, Topology};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct StockArgs {
//!     sku: String,
//! }
//!
//! # async fn example() -> Result<(), agent_reach::Error> {
//! let stock = Tool::new("stock", "Units on hand for one SKU.", Permission::Read, |args: StockArgs, _call| async move {
//!     Ok(if args.sku == "K-100" { 7 } else { 0 })
//! });
//! let runtime = Runtime::builder(Topology::load("agents.toml")?).tool(stock).start().await?;
//! let outcome = runtime.run(Request::new("Is K-100 in stock?").context("customer_id", "c-7")).await?;
//! println!("{}: {}", outcome.status, outcome.answer.unwrap_or_default());
//! runtime.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! The only foreign types in this API are those of `serde`, `serde_json` and `schemars`.

mod api;
pub mod channel;
mod conversation;
pub mod desk;
mod error;
mod lifecycle;
pub mod photo;
mod phrases;
mod plan;
mod records;
mod reports;
mod request;
mod rule_info;
mod run;
mod topology;
mod undelivered;

pub use api::audit::AuditPage;
pub use api::decision::Decision;
pub use api::events::Events;
pub use api::export::{ChatRecords, CustomerRecords, PhotoRecord, RunRecords};
pub use api::filters::{AuditFilter, CardFilter, InboxFilter, MemoryFilter, RunFilter};
pub use api::journal::Journal;
pub use api::knowledge::Knowledge;
pub use api::runtime::{RunHandle, Runtime, RuntimeBuilder};
pub use api::switches::Switches;
pub use error::{Error, StoreError};
pub use reach_shared::amount::Amount;
pub use reach_shared::article::{Found, Source, Survey, Unreadable};
pub use reach_shared::card::{CardEdit, CardStatus, NewCard};
pub use reach_shared::exhibit::{Exhibit, ExhibitFile, ExhibitKind};
pub use reach_shared::id::ConversationId;
pub use reach_shared::journal::controls::{CapUse, Switch};
pub use reach_shared::journal::outcome::{
    Action, AuditEntry, CallSummary, CustomerView, Evidence, Hypothesis, InboxItem, ItemKind,
    Outcome, Phase, Split, Standing, Status, Task, Undelivered, WriteStatus,
};
pub use reach_shared::long_number::quote_all as quote_long_numbers;
pub use reach_shared::topology::{Approver, Depth, Permission, Role, TopologyError};
pub use reach_store::{Erased, Event, RunSummary};
pub use reach_worker::learning::card::Card;
pub use reach_worker::learning::memory::Memory;
pub use reach_worker::{Probe, Tool, ToolContext, ToolError};
pub use reports::{eval, replay, stats};
pub use request::Request;
pub use rule_info::RuleInfo;
pub use topology::{KeyHolder, StageInfo, ToolInfo, Topology, WorkerInfo, keys_match};

/// Reads text files, writes spreadsheet cells and makes private folders as the runtime itself does.
///
/// It is for programs that take requests from users' files, or export what the journal holds.
pub mod file {
    pub use reach_shared::file::{ReadError, guard_cell, read_text};
    pub use reach_shared::private::create_folder as create_private_folder;
}

/// For programs that bring their own model, and for tests.
pub mod model {
    pub use reach_shared::model::message::{
        BeforeChoices, Message, ModelReply, ModelRequest, Progress, ToolCall, ToolSpec, Usage,
    };
    pub use reach_worker::{Model, ModelError, ScriptedModel};
}
