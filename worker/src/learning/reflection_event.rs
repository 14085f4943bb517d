//! The events that a worker may add to the journal of a run that has settled.
//!
//! They have a type of their own so that what a worker hands in as its lessons cannot hold any
//! other event, such as a verdict or an approval.

use reach_shared::journal::event::Payload;
use reach_shared::journal::thought::Reflection;
use reach_shared::model::message::Usage;

/// Something that happened while a worker reflected on a finished task.
#[derive(Debug)]
pub enum ReflectionEvent {
    /// An attempt to get the reflection failed, and another followed.
    ModelRetried {
        /// The model that was asked.
        model: String,
        /// Why the attempt failed, without any secret.
        error: String,
        /// What the attempt cost.
        usage: Usage,
    },
    /// The reflection is over. This is always the last event.
    Reflected {
        /// What the journal bears out of the reply, if there was one.
        reflection: Option<Box<Reflection>>,
        /// What the model said that was not taken, or why it said nothing.
        dropped: Vec<String>,
        /// What the last attempt cost.
        usage: Usage,
    },
}

impl ReflectionEvent {
    /// The tokens that it accounts for.
    pub fn usage(&self) -> Usage {
        match self {
            Self::ModelRetried { usage, .. } | Self::Reflected { usage, .. } => *usage,
        }
    }

    /// The reflection, if this event holds one.
    pub(crate) fn reflection(&self) -> Option<&Reflection> {
        match self {
            Self::Reflected { reflection, .. } => reflection.as_deref(),
            Self::ModelRetried { .. } => None,
        }
    }
}

impl From<ReflectionEvent> for Payload {
    fn from(event: ReflectionEvent) -> Self {
        match event {
            ReflectionEvent::ModelRetried {
                model,
                error,
                usage,
            } => Self::ModelRetried {
                model,
                error,
                usage,
            },
            ReflectionEvent::Reflected {
                reflection,
                dropped,
                usage,
            } => Self::Reflected {
                reflection,
                dropped,
                usage,
            },
        }
    }
}
