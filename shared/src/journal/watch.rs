//! What each run of a standing goal hands on to the next.
//!
//! It travels in the next run's request, so that a run can be resumed and replayed from its own
//! journal. These types are parts of events, and are stored for good like them.

use serde::{Deserialize, Serialize};

use super::defaults::is_default;
use crate::privacy::MaskedValue;

/// The reason of a run that has looked, and has found nothing new.
pub const QUIET: &str = "quiet";

/// What the earlier runs of a standing goal have found and reported.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    /// The anomalies that were reported and are not over, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub reported: Vec<Dated>,
    /// The latest premises that were accepted, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub found: Vec<Dated>,
    /// Whether any of it comes from a tainted run.
    #[serde(skip_serializing_if = "is_default")]
    pub tainted: bool,
    /// The personal values in any of it, which must stay masked without the results that had them.
    #[serde(skip_serializing_if = "is_default")]
    pub masked: Vec<MaskedValue>,
}

/// An anomaly that was reported, or a premise that was accepted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dated {
    /// The day of its run.
    pub date: String,
    /// The anomaly's name, or the premise.
    pub subject: String,
    /// The start of the report. A premise has none.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// The quotes that it rested on.
    pub quotes: Vec<String>,
}
