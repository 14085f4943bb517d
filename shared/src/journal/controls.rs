//! What can hold a write from outside its run: the count of a cap, and the switch.
//!
//! A draft's terms store these, and its inbox item shows them.

use std::fmt;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::amount::Amount;
use crate::time::{self, Millis};

const SECONDS_IN_AN_HOUR: u64 = 3600;

/// How one call stands with one of its tool's caps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CapUse {
    /// The cap's name.
    pub name: String,
    /// A digest of the tool, the cap and the value of its `per`, which names the count.
    pub key: String,
    /// What other writes have added within the time.
    pub used: Amount,
    /// What this call adds.
    pub adds: Amount,
    /// The most that the cap allows.
    pub most: Amount,
    /// For how long a write counts.
    pub within_seconds: f64,
    /// Whether this call would take the count above `most`.
    pub over: bool,
}

impl CapUse {
    /// A call's share of a count that has yet to be read.
    #[doc(hidden)]
    pub fn new(name: &str, key: String, adds: Amount, most: Amount, within: Duration) -> Self {
        Self {
            name: name.into(),
            key,
            used: Amount::default(),
            adds,
            most,
            within_seconds: within.as_secs_f64(),
            over: adds > most,
        }
    }

    /// Takes in what the other writes have added.
    #[doc(hidden)]
    pub fn set_used(&mut self, used: Amount) {
        self.used = used;
        self.over = used.passes_with(self.adds, self.most);
    }

    /// For how long a write counts, as the store measures time.
    #[doc(hidden)]
    pub fn within_ms(&self) -> Millis {
        (self.within_seconds * 1000.0).ceil() as Millis
    }
}

/// Says how much is used, as in "60 of 100 used within 24h, and this call adds 50".
impl fmt::Display for CapUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let within = time::duration(self.within_ms());
        write!(f, "{} of {} used within ", self.used, self.most)?;
        // People write a day as `24h`, where humantime prints `1day`.
        if within == Duration::from_secs(24 * SECONDS_IN_AN_HOUR) {
            f.write_str("24h")?;
        } else {
            write!(f, "{}", humantime::format_duration(within))?;
        }
        write!(f, ", and this call adds {}", self.adds)
    }
}

/// A person's order that writes wait for an operator, on every node, until it is released.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Switch {
    /// The tool whose writes it holds. Without one, it holds every write.
    pub tool: Option<String>,
    /// Who set it.
    pub by: String,
    /// Why, if they said.
    pub reason: Option<String>,
    /// When it was set.
    #[serde(serialize_with = "time::rfc3339", deserialize_with = "read_rfc3339")]
    #[schemars(with = "String")]
    pub since: SystemTime,
}

impl Switch {
    /// A switch that was set at the moment `since`.
    #[doc(hidden)]
    pub fn new(tool: Option<String>, by: String, reason: Option<String>, since: Millis) -> Self {
        Self {
            tool,
            by,
            reason,
            since: time::to_system(since),
        }
    }
}

/// Says who holds what, as in "ana holds every write (prices are wrong)".
impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} holds every write", self.by)?;
        if let Some(tool) = &self.tool {
            write!(f, " of `{tool}`")?;
        }
        if let Some(reason) = &self.reason {
            write!(f, " ({reason})")?;
        }
        Ok(())
    }
}

fn read_rfc3339<'de, D: Deserializer<'de>>(from: D) -> Result<SystemTime, D::Error> {
    humantime::parse_rfc3339(&String::deserialize(from)?).map_err(D::Error::custom)
}
