//! One task: the loop of plan, act, observe and verify, with its models, tools and gate.
//! Internal to `agent-reach`: nothing here is a stable API.

mod actor;
mod agent;
mod agents;
mod backoff;
mod breaker;
mod effect;
mod gate;
mod learner;
pub mod learning;
mod model;
mod notify;
mod probe;
mod prompt;
mod services;
mod step;
mod supplied;
mod telemetry;
mod tool;
mod verify;

pub use actor::{WorkerActor, WorkerMessage};
pub use agent::Agent;
pub use agents::Agents;
pub use effect::{Assignment, Ownership, Proposal, Receipt};
pub use gate::{Gate, Gated, OnceKey, Permit, Release};
pub use learner::Learner;
pub use learning::depth::DepthChoice;
pub use learning::recall::{Cue, Recollection};
pub use model::{Model, ModelError, OnProgress, ScriptedModel};
pub use notify::{Notifier, Retry, Undelivered};
pub use probe::{Probe, probe};
pub use prompt::Prompter;
pub use services::Services;
pub use step::{Effect, Observed, Steps};
pub use supplied::Supplied;
pub use tool::{Attempt, Tool, ToolContext, ToolError, read_openapi};
