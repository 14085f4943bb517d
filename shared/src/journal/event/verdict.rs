//! What the gate decides about each call that a model proposes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::id::CallRef;
use crate::journal::defaults::is_default;
use crate::time::Millis;
use crate::topology::Approver;

/// What the gate made of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Refused {
        cause: String,
        #[serde(default, skip_serializing_if = "is_default")]
        ground: Ground,
    },
    Allowed(Checked),
    Held {
        checked: Checked,
        hold: Hold,
    },
    Joined {
        checked: Checked,
        first: CallRef,
    },
    Delegated {
        task: String,
    },
}

impl Verdict {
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
    pub args: Arc<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub write: bool,
    /// A digest of the tool's definition, to notice when it changes under a waiting call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub definition: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub why: String,
    pub approver: Approver,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_at: Option<Millis>,
}
