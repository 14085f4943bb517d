//! A worker as the topology declares it, ready to take tasks.

use std::sync::Arc;

use reach_shared::model::message::Message;
use reach_shared::topology::Depth;
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{Limits, Worker};

use crate::gate::Gate;
use crate::learner::Learner;
use crate::learning::reflector::Reflector;
use crate::model::{Embedder, Route};
use crate::prompt::Prompter;
use crate::step::Steps;
use crate::tool::Toolbox;

/// One worker's instructions, model and tools. It holds nothing of any other worker's.
pub struct Agent {
    pub(crate) name: String,
    pub(crate) settings: Worker,
    pub(crate) limits: Limits,
    pub(crate) route: Route,
    pub(crate) toolbox: Toolbox,
    pub(crate) examples: Vec<Message>,
    pub(crate) redactor: Arc<Redactor>,
    pub(crate) embedder: Option<Arc<Embedder>>,
    /// The topology's depth.
    pub(crate) default_depth: Depth,
}

impl Agent {
    /// The span of one of its tasks.
    pub fn span(&self, run: &tracing::Span, task: u32) -> tracing::Span {
        crate::telemetry::task(run, task, &self.name, self.route.provider())
    }

    /// Returns the gate that this worker's calls must pass.
    pub fn gate(&self) -> Gate<'_> {
        Gate {
            toolbox: &self.toolbox,
            page_chars: self.limits.observation_chars.get(),
        }
    }

    /// Returns the decisions of this worker's loop.
    pub fn steps(&self) -> Steps<'_> {
        Steps {
            worker: &self.name,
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
            reflector: Reflector {
                route: &self.route,
                limits: &self.limits,
                redactor: &self.redactor,
            },
        }
    }
}
