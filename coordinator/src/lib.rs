//! A runtime that lets LLM agents do real work in real systems.
//!
//! A coordinator splits a request, isolated workers carry the parts out with tools, and the
//! coordinator gathers one answer. The model proposes; the runtime decides what may happen, does
//! it, and records it.
//!
//! ```
//! use agent_reach::build::{ToolBuilder, WorkerBuilder};
//! use agent_reach::model::{ModelReply, ScriptedModel};
//! use agent_reach::{Decision, Permission, Request, Runtime, Status, Topology};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Refund {
//!     amount: u32,
//! }
//!
//! # agent_reach::example::build("", async |_| {
//! let pay_back = |refund: Refund, _call| async move { Ok(refund.amount) };
//! let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
//!     .approve_when("It is over 100.", |refund, _| Ok(refund.amount > 100));
//! let topology = Topology::builder("shop", ".")
//!     .customer(["customer_id"])
//!     .worker(WorkerBuilder::new("desk", "Help customers.").tools(["refund"]))
//!     .tool(refund)
//!     .build()?;
//!
//! let model = ScriptedModel::new([
//!     ModelReply::call("refund", serde_json::json!({"amount": 120})),
//!     ModelReply::text("It is paid back."),
//! ]);
//! let runtime = Runtime::builder(topology).model("default", model).start().await?;
//! let outcome = runtime.run(Request::new("It leaks.").context("customer_id", "c-1")).await?;
//! assert_eq!(outcome.status, Status::Waiting);
//!
//! let outcome = runtime.decide(&outcome.pending[0].id, Decision::approve()).await?;
//! assert_eq!(outcome.actions[0].result, 120);
//! runtime.shutdown().await;
//! # Ok(()) });
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Say what may happen | [`Topology::load`] for a file, or [`build`] in code |
//! | Run requests and decide on drafts | [`Runtime`] |
//! | Follow a run | [`RunHandle::events`] |
//! | Step in around each call | [`Hook`] |
//! | Read what has happened | [`Journal`] |
//! | Test | [`model::ScriptedModel`], [`Clock`], [`eval`] |
//!
//! The only foreign types in this API are those of `serde`, `serde_json` and `schemars`, and the
//! `Stream` of `futures`.
//!
//! # The shop in the examples
//!
//! The other examples leave out their setup. `runtime` is a small shop with a scripted model, and
//! `builder` is the same shop before its start. Its worker `desk` has three tools:
//!
//! | Tool | Called for | Policy |
//! |---|---|---|
//! | `track` | "Where is A-1?" | A read |
//! | `refund` | "Refund A-1, 120" | It binds `customer_id`, and needs approval above 100 |
//! | `cancel_order` | "Cancel A-1" | The customer confirms it |
//!
//! `customer(text)` is a [`Request`] whose `customer_id` is `c-1`, and `saying(text)` an
//! [`Incoming`](channel::Incoming) message. `pay_back` is the function of `refund`, whose arguments
//! are a `Refund` with an `order_id` and an `amount`.

mod api;
pub mod build;
pub mod channel;
mod conversation;
pub mod desk;
mod error;
#[doc(hidden)]
pub mod example;
mod exports;
pub mod file;
mod lifecycle;
pub mod model;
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
pub use api::event_stream::EventStream;
pub use api::events::Events;
pub use api::export::{ChatRecords, CustomerRecords, PhotoRecord, RunRecords};
pub use api::filters::{AuditFilter, CardFilter, InboxFilter, MemoryFilter, RunFilter};
pub use api::journal::Journal;
pub use api::knowledge::Knowledge;
pub use api::run_event::{EventCall, EventKind, RunEvent};
pub use api::runtime::{RunHandle, Runtime, RuntimeBuilder};
pub use api::switches::Switches;
pub use error::{Error, StoreError};
pub use exports::outcomes::*;
pub use exports::records::*;
pub use exports::settings::*;
pub use exports::supplied::*;
pub use reports::{eval, replay, stats};
pub use request::Request;
pub use rule_info::RuleInfo;
pub use topology::{KeyHolder, StageInfo, ToolInfo, Topology, WorkerInfo, keys_match};
