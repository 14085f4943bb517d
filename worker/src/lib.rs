//! One task: the loop of plan, act, observe and verify, with its models, tools and gate.
//! Internal to `agent-reach`: nothing here is a stable API.

mod actor;
mod agent;
mod backoff;
mod breaker;
mod crew;
mod effect;
mod gate;
pub mod learning;
mod model;
mod notify;
mod probe;
mod prompt;
mod services;
mod step;
mod telemetry;
mod tool;

pub use actor::{WorkerActor, WorkerMessage};
pub use agent::Agent;
pub use crew::Crew;
pub use effect::{Assignment, Ownership, Proposal, Receipt};
pub use gate::{Gated, OnceKey};
pub use learning::recall::Recollection;
pub use model::{Model, ModelError, OnProgress, ScriptedModel};
pub use notify::{Notifier, Retry, Undelivered};
pub use probe::{Probe, probe};
pub use services::{Services, Supplied};
pub use step::Effect;
pub use tool::{Tool, ToolContext, ToolError, read_openapi};
