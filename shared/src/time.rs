//! Time as it is stored and configured.
//!
//! The journal and the store count [`Millis`]. The public API has the standard library's types, and
//! the topology has [`Period`]s. The functions here convert between them.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serializer};

/// Milliseconds: since the Unix epoch for a moment, or a plain count for a length.
pub type Millis = i64;

/// Reads the system's clock, for what the outside world checks or causes, such as a signature or an
/// outage. All else goes by its runtime's [`Clock`](crate::clock::Clock).
pub fn now() -> Millis {
    from_system(SystemTime::now())
}

/// A moment as it is stored.
pub fn from_system(at: SystemTime) -> Millis {
    let since_epoch = at.duration_since(SystemTime::UNIX_EPOCH);
    millis(since_epoch.unwrap_or_default())
}

/// A stored moment as the public API gives it.
pub fn to_system(at: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + duration(at)
}

/// A length of time as it is stored.
pub fn millis(length: Duration) -> Millis {
    Millis::try_from(length.as_millis()).unwrap_or(Millis::MAX)
}

/// A stored length of time. A negative one is zero.
pub fn duration(length: Millis) -> Duration {
    Duration::from_millis(u64::try_from(length).unwrap_or(0))
}

/// A stored moment on the calendar.
pub fn utc(at: Millis) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(at).unwrap_or_default()
}

/// Writes a moment as RFC 3339, for `#[serde(serialize_with)]`.
pub fn rfc3339<S: Serializer>(at: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
    let ends_in_z = true;
    let text = utc(from_system(*at)).to_rfc3339_opts(SecondsFormat::Millis, ends_in_z);
    to.serialize_str(&text)
}

/// [`rfc3339`] for a moment that may be absent.
pub fn optional_rfc3339<S: Serializer>(at: &Option<SystemTime>, to: S) -> Result<S::Ok, S::Error> {
    match at {
        Some(at) => rfc3339(at, to),
        None => to.serialize_none(),
    }
}

/// A length of time written as `"50ms"`, `"15s"` or `"24h"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Period(pub Duration);

/// About a hundred years. This keeps every sum of a moment and a period far from overflow.
const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

impl TryFrom<serde_json::Value> for Period {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        if let Some(text) = value.as_str()
            && let Ok(length) = humantime::parse_duration(text)
            && length <= LONGEST
        {
            return Ok(Self(length));
        }
        Err(format!(
            "{value} is not a duration; \
             write a number and a unit in quotes, such as \"50ms\", \"15s\" or \"24h\""
        ))
    }
}

impl schemars::JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "examples": ["50ms", "15s", "24h"] })
    }
}
