//! One task: the loop of plan, act, observe and verify, with its models, tools and gate.
//! Internal to `agent-reach`: nothing here is a stable API.

mod agent;
mod agents;
mod backoff;
mod breaker;
mod gate;
mod hook;
#[cfg_attr(not(feature = "knowledge"), path = "knowledge/absent.rs")]
mod knowledge;
mod learner;
pub mod learning;
mod model;
mod notify;
mod probe;
mod prompt;
mod recording;
#[cfg(test)]
mod scenario;
mod services;
mod simulated_customer;
mod step;
mod supplied;
mod task;
mod telemetry;
mod tool;
mod values;
mod verify;
#[cfg_attr(
    not(feature = "knowledge"),
    allow(dead_code, unused_imports, reason = "memories need only a part of it")
)]
mod words;

pub use agent::Agent;
pub use agents::Agents;
pub use gate::{Controls, Gate, Gated, OnceKey, Permit, Release};
pub use hook::{Hook, ToolReply, ToolUse};
pub use knowledge::{Libraries, Library, survey};
pub use learner::Learner;
pub use learning::recall::Recollection;
pub use model::{Model, ModelError, OnProgress, ScriptedModel, Unanswered};
pub use notify::{Notifier, Retry, Undelivered};
pub use probe::{Probe, probe, probe_queries};
pub use prompt::Prompter;
pub use recording::{Difference, Mismatch, RecordedListing, RecordedTrial, Recorder};
pub use services::Services;
pub use simulated_customer::{CUSTOMER_MODEL, ChatTurn, CustomerReply, SimulatedCustomer};
pub use step::{Effect, Observed, Steps};
pub use supplied::{Listings, Supplied};
pub use task::{Assignment, Ownership, Proposal, Receipt, RunLink, WorkerActor, WorkerMessage};
pub use tool::{
    Attempt, Canned, CannedResults, Sandbox, Tool, ToolContext, ToolError, read_openapi,
};
