//! What the gate decides about each call that a model proposes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::id::CallRef;
use crate::journal::controls::{CapUse, Switch};
use crate::journal::defaults::is_default;
use crate::time::Millis;
use crate::topology::Approver;

/// What the gate made of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The call does not run.
    Refused {
        /// What the model is told.
        cause: String,
        /// The kind of refusal, for statistics.
        #[serde(default, skip_serializing_if = "is_default")]
        ground: Ground,
    },
    /// The call may be sent.
    Allowed(Checked),
    /// The call is a draft until a person approves it. This opens an inbox item.
    Held {
        /// The arguments that passed the checks.
        checked: Checked,
        /// Who must approve it, and why.
        hold: Hold,
    },
    /// The call repeats an earlier write. It is not sent, and shares that write's result.
    Joined {
        /// The arguments that passed the checks.
        checked: Checked,
        /// The earlier write.
        first: CallRef,
        /// Whether that write is a draft, which may wait for days.
        #[serde(default, skip_serializing_if = "is_default")]
        to_draft: bool,
    },
    /// The call is a planner's, to a worker, and becomes a task of that worker.
    Delegated {
        /// What the worker is asked to do.
        task: String,
    },
}

impl Verdict {
    /// The final arguments, unless the call was refused or delegated.
    pub fn checked(&self) -> Option<&Checked> {
        match self {
            Self::Allowed(checked) | Self::Held { checked, .. } | Self::Joined { checked, .. } => {
                Some(checked)
            }
            Self::Refused { .. } | Self::Delegated { .. } => None,
        }
    }
}

/// Why the gate refuses a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    /// The model got it wrong.
    #[default]
    Mistake,
    /// Its worker holds no tool of that name.
    NoSuchTool,
    /// A rule of the topology does not let it through.
    Policy,
    /// Another call holds its `once` key.
    Repeat,
}

/// A call's final arguments, and the tool that they were checked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    /// The arguments to send, bound ones included.
    pub args: Arc<Value>,
    /// Whether the tool changes anything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub write: bool,
    /// A digest of the tool's definition, to notice when it changes under a waiting call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub definition: String,
}

/// The terms on which a draft waits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// Why it needs approval, for the person who decides.
    pub why: String,
    /// Who must agree next.
    pub approver: Approver,
    /// Who must agree after that, in order. Each gets an inbox item in their turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub then: Vec<Approver>,
    /// When it counts as rejected if nobody has decided.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_at: Option<Millis>,
    /// The operators whose approval stands, if it needs several.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvers: Vec<String>,
    /// How it stood with its tool's caps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub caps: Vec<CapUse>,
    /// The switch that was on for its tool.
    #[serde(default, skip_serializing_if = "is_default")]
    pub switch: Option<Box<Switch>>,
}

impl Hold {
    /// Whether these terms tell an approver that the call would pass this cap.
    pub fn says_it_passes(&self, cap: &CapUse) -> bool {
        self.caps.iter().any(|own| own.over && own.key == cap.key)
    }

    /// Everyone who must still agree, in order.
    pub fn awaited(&self) -> Vec<Approver> {
        let mut awaited = vec![self.approver];
        awaited.extend(&self.then);
        awaited
    }
}
