//! Asks language models for replies, and embedding models for vectors.
//!
//! A request passes three layers:
//!
//! 1. A worker's [`Route`] lists its model and the fallbacks. It decides whether to try again, to
//!    give the reply more room, or to move on to the next model.
//! 2. An [`Endpoint`] is one `[models.NAME]` table. It applies that table's throttle, breaker,
//!    timeout and price to each attempt.
//! 3. A [`DynModel`] makes the attempt. It is behind a URL (`hosted`), runs in this process
//!    (`local`), or is a [`Model`] that the embedding program supplies.

mod embed;
mod endpoint;
mod error;
mod hosted;
mod interface;
#[cfg(feature = "local")]
mod local;
mod masked;
mod recorded;
mod room;
mod route;
mod scripted;
mod text_calls;
mod throttle;
mod unanswered;

pub(crate) use embed::Embedder;
pub(crate) use endpoint::{Answered, Endpoint};
pub use error::ModelError;
pub(crate) use interface::{BuildRequest, DynModel, ModelHooks};
pub use interface::{Model, OnProgress};
pub(crate) use masked::masking_for;
pub(crate) use route::Route;
pub use scripted::ScriptedModel;
pub(crate) use throttle::Throttle;
pub use unanswered::Unanswered;
