//! Asks a worker's model to reflect on a task that has ended.
//!
//! The answer has gone out by then, so nothing here can fail the run. If the model gives no usable
//! reply, the task has no reflection, and the journal says why.

use reach_shared::journal::state::TaskView;
use reach_shared::model::message::{ModelReply, Usage};
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{Limits, Privacy};
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use super::reflect::{self, Said};
use super::reflection_event::ReflectionEvent;
use crate::hook::Hooks;
use crate::model::{BuildRequest, Route, Unanswered, masking_for};
use crate::verify::reply::parse_json;

/// A worker's model, and the limits under which it is asked.
#[derive(Clone, Copy)]
pub(crate) struct Reflector<'a> {
    pub route: &'a Route,
    pub hooks: &'a Hooks,
    pub limits: &'a Limits,
    pub redactor: &'a Redactor,
    pub privacy: &'a Privacy,
}

impl Reflector<'_> {
    /// The events of one reflection. `spent` is the tokens that the run has used so far.
    pub(crate) async fn reflect(
        self,
        view: TaskView<'_>,
        request: BuildRequest<'_>,
        spent: u64,
    ) -> Vec<ReflectionEvent> {
        let mut events = Vec::new();
        let mut usage = Usage::default();
        let said = match self.ask(view, request, spent, &mut events).await {
            Ok(reply) => {
                usage = reply.usage;
                read(&reply).map_err(|cause| format!("the reply does not fit the schema: {cause}"))
            }
            Err(cause) => Err(cause),
        };

        let mut dropped = Vec::new();
        let reflection = match said {
            Ok(said) => Some(Box::new(reflect::check(said, view, &mut dropped))),
            Err(cause) => {
                dropped.push(format!("There is no reflection: {cause}"));
                None
            }
        };
        events.push(ReflectionEvent::Reflected {
            reflection,
            dropped,
            usage,
        });
        events
    }

    /// Gets a reply within the run's budget and one `deadline`, or says why there is none. Each
    /// attempt that is followed by another is added to `retries`.
    async fn ask(
        self,
        view: TaskView<'_>,
        request: BuildRequest<'_>,
        mut spent: u64,
        retries: &mut Vec<ReflectionEvent>,
    ) -> Result<ModelReply, String> {
        let masking = masking_for(view, self.privacy);
        let labelled = || view.label(request());
        let mut asking = self
            .route
            .ask(&labelled, self.limits, self.redactor, masking.as_deref())
            .hooked(self.hooks.for_models());
        let deadline = Instant::now() + self.limits.deadline.0;
        while spent < self.limits.max_run_tokens.get() {
            let Ok(attempt) = timeout_at(deadline, asking.attempt()).await else {
                return Err("it took longer than the `deadline`".to_owned());
            };
            match attempt {
                Ok(answered) => return Ok(answered.reply),
                Err(Unanswered::Retried {
                    model,
                    error,
                    usage,
                }) => {
                    spent += usage.tokens();
                    retries.push(ReflectionEvent::ModelRetried {
                        model,
                        error,
                        usage,
                    });
                }
                // A reflection's prompt is never folded, so one that is too long is a failure too.
                Err(Unanswered::Failed { error } | Unanswered::PromptTooLong { error, .. }) => {
                    return Err(error);
                }
            }
        }
        Err("the run has used up its tokens".to_owned())
    }
}

fn read(reply: &ModelReply) -> Result<Said, String> {
    let value = parse_json(&reply.text)?;
    Said::deserialize(value).map_err(|error| error.to_string())
}
