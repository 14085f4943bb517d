//! A worker as the topology declares it, ready to take tasks.
//!
//! An [`Agent`] decides nothing itself. It hands out one small type for each job, which borrows
//! only what that job needs: a [`Gate`], the [`Steps`] of the loop, a [`Prompter`] and a
//! [`Learner`].

use std::sync::Arc;

use reach_shared::customer::CustomerKeys;
use reach_shared::id::TaskId;
use reach_shared::model::message::Message;
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{Depth, Limits, Privacy, Worker};
use tracing::Span;

use crate::gate::Gate;
use crate::hook::Hooks;
use crate::learner::Learner;
use crate::learning::reflector::Reflector;
use crate::model::{Embedder, Route};
use crate::prompt::Prompter;
use crate::step::Steps;
use crate::telemetry;
use crate::tool::Toolbox;

/// One worker's instructions, model and tools. It holds nothing of any other worker's.
pub struct Agent {
    pub(crate) name: String,
    pub(crate) settings: Worker,
    /// The topology's limits, with the worker's own in their place.
    pub(crate) limits: Limits,
    /// Its model, and those that it falls back to.
    pub(crate) route: Route,
    pub(crate) toolbox: Toolbox,
    pub(crate) hooks: Hooks,
    /// Its `examples`, as the turns that each prompt begins with.
    pub(crate) examples: Vec<Message>,
    pub(crate) redactor: Arc<Redactor>,
    /// Only a worker that keeps memories has one.
    pub(crate) embedder: Option<Arc<Embedder>>,
    /// The depth of a task for which neither the request nor the worker names one.
    pub(crate) default_depth: Depth,
    pub(crate) customer_keys: CustomerKeys,
    pub(crate) privacy: Privacy,
}

impl Agent {
    /// Opens the span of one of its tasks, under the span of the run.
    pub fn span(&self, run: &Span, task: TaskId, conversation: Option<&str>) -> Span {
        telemetry::task(run, task, &self.name, self.route.provider(), conversation)
    }

    /// Returns the gate that this worker's calls must pass.
    pub fn gate(&self) -> Gate<'_> {
        Gate {
            toolbox: &self.toolbox,
            page_chars: self.limits.observation_chars.get(),
            privacy: &self.privacy,
            takes_stale_facts: false,
        }
    }

    /// Returns the decisions of this worker's loop.
    pub fn steps(&self) -> Steps<'_> {
        Steps {
            worker: &self.name,
            customer_keys: &self.customer_keys,
            settings: &self.settings,
            limits: &self.limits,
            toolbox: &self.toolbox,
        }
    }

    /// Returns what builds this worker's prompts.
    pub fn prompter(&self) -> Prompter<'_> {
        Prompter {
            settings: &self.settings,
            limits: &self.limits,
            toolbox: &self.toolbox,
            examples: &self.examples,
        }
    }

    /// Returns what recalls and learns for this worker.
    pub fn learner(&self) -> Learner<'_> {
        Learner {
            name: &self.name,
            settings: &self.settings,
            toolbox: &self.toolbox,
            embedder: self.embedder.as_deref(),
            default_depth: self.default_depth,
            prompter: self.prompter(),
            privacy: &self.privacy,
            reflector: Reflector {
                route: &self.route,
                hooks: &self.hooks,
                limits: &self.limits,
                redactor: &self.redactor,
                privacy: &self.privacy,
            },
        }
    }
}
