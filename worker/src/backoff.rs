//! Whether to try again, and how long to wait first.
//!
//! Models, tools and notifications all wait by this one rule. The caller supplies the randomness,
//! so that the rule stays a pure function.

use std::time::{Duration, SystemTime};

use reach_shared::json;
use reach_shared::topology::Limits;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// No deadline is longer than a day in practice, and this limit keeps sums from overflowing.
const LONGEST: Duration = Duration::from_secs(86_400);

/// Most rate limits count by the minute.
pub(crate) const RATE_WINDOW: Duration = Duration::from_secs(60);

/// With the default `backoff`, the waits before this many retries outlast a [`RATE_WINDOW`].
const THROTTLED_RETRIES: u32 = 9;

/// A throttled request's wait grows no further after this many failures, so that the request is
/// not left waiting long after the limit has lifted.
const THROTTLED_GROWTH: u32 = 5;

/// A failure that may pass.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Setback {
    /// How many attempts have failed in a row, this one included.
    pub failures: u32,
    /// Whether the service turned the request away because too many have come.
    pub is_throttled: bool,
    /// The least wait that the service asks for.
    pub retry_after: Option<Duration>,
}

impl Setback {
    /// Returns the wait before the next attempt, or `None` if there should be no other.
    ///
    /// There is none if the wait would use up the `time_left`, since sleeping until the deadline
    /// only keeps a fallback or a person from taking over.
    pub(crate) fn next_wait(
        self,
        limits: &Limits,
        time_left: Duration,
        random: f64,
    ) -> Option<Duration> {
        if self.failures > limits.retries && !self.may_outlast_a_rate_limit(limits) {
            return None;
        }
        let mut failures = self.failures;
        if self.is_throttled {
            failures = failures.min(THROTTLED_GROWTH);
        }
        let wait = wait(limits.backoff.0, failures, self.retry_after, random);
        if wait < time_left { Some(wait) } else { None }
    }

    /// Whether the request was throttled, and has not been tried for a whole window yet.
    fn may_outlast_a_rate_limit(self, limits: &Limits) -> bool {
        let asked = self.retry_after.unwrap_or_default();
        let waited = asked.saturating_mul(self.failures.saturating_sub(1));
        self.is_throttled
            && limits.retries > 0
            && self.failures <= THROTTLED_RETRIES
            && waited < RATE_WINDOW
    }
}

/// Returns how long to wait after `failures` failures in a row.
///
/// The wait starts at `base` and doubles with each failure. `random` lies between 0 and 1 and moves
/// it by up to a quarter either way, so that runs which failed together do not retry together. If
/// the server asked for a longer wait in `retry_after`, that one is taken.
pub(crate) fn wait(
    base: Duration,
    failures: u32,
    retry_after: Option<Duration>,
    random: f64,
) -> Duration {
    let factor = 2_u32.saturating_pow(failures.saturating_sub(1));
    let doubled = base.saturating_mul(factor).min(LONGEST);
    let jittered = doubled.mul_f64(0.75 + random / 2.0);
    jittered.max(retry_after.unwrap_or_default()).min(LONGEST)
}

/// Reads the wait that a server asks for, which it may give in milliseconds, seconds or as a date.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    if let Some(text) = header("retry-after-ms")
        && let Some(wait) = parse_duration(text, 0.001)
    {
        return Some(wait);
    }
    parse_retry_after(header("retry-after")?)
}

/// Reads the value of a `Retry-After` header.
pub(crate) fn parse_retry_after(text: &str) -> Option<Duration> {
    parse_duration(text, 1.0).or_else(|| time_until(text))
}

/// Finds the wait that a server asks for in the body of an error, at any depth.
///
/// Google's APIs write `"retryDelay": "17s"`, and others `"retry_after": 17`.
pub(crate) fn retry_after_in(body: &Value) -> Option<Duration> {
    match body {
        Value::Array(items) => items.iter().find_map(retry_after_in),
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match key.as_str() {
            "retryDelay" | "retry_delay" | "retryAfter" | "retry_after" => {
                parse_duration(json::text(value).trim_end_matches('s'), 1.0)
            }
            _ => retry_after_in(value),
        }),
        _ => None,
    }
}

/// Reads a number of units, each of which lasts `seconds_per_unit`.
fn parse_duration(text: &str, seconds_per_unit: f64) -> Option<Duration> {
    let units: f64 = text.trim().parse().ok()?;
    Duration::try_from_secs_f64(units * seconds_per_unit).ok()
}

/// Returns the time from now until an HTTP date, unless that date has passed.
fn time_until(date: &str) -> Option<Duration> {
    let date = SystemTime::from(chrono::DateTime::parse_from_rfc2822(date).ok()?);
    date.duration_since(SystemTime::now()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn waits_double_within_a_quarter_and_a_longer_retry_after_wins() {
        assert_eq!(
            [1, 2, 3].map(|failures| wait(SECOND, failures, None, 0.5)),
            [SECOND, SECOND * 2, SECOND * 4]
        );
        assert_eq!(
            [0.0, 1.0].map(|random| wait(SECOND * 4, 1, None, random)),
            [SECOND * 3, SECOND * 5]
        );
        assert_eq!(
            [SECOND, SECOND * 9].map(|asked| wait(SECOND * 4, 1, Some(asked), 0.5)),
            [SECOND * 4, SECOND * 9]
        );
        assert_eq!(wait(SECOND, u32::MAX, None, 1.0), LONGEST);
    }

    /// The shortest waits of a request that always fails in one way, within the default limits.
    fn waits(is_throttled: bool, retry_after: Option<Duration>) -> Vec<Duration> {
        let limits = Limits::default();
        let after = |failures| {
            let setback = Setback {
                failures,
                is_throttled,
                retry_after,
            };
            setback.next_wait(&limits, limits.deadline.0, 0.0)
        };
        (1..).map_while(after).collect()
    }

    #[test]
    fn only_a_throttled_request_is_tried_for_over_a_minute() {
        assert_eq!(waits(false, None).len(), 3);
        for asked in [None, Some(SECOND), Some(SECOND * 12)] {
            let total: Duration = waits(true, asked).iter().sum();
            assert!((SECOND * 60..SECOND * 80).contains(&total), "{total:?}");
        }
        assert_eq!(waits(true, Some(SECOND * 50)).len(), 3);
        assert_eq!(waits(true, Some(SECOND * 600)).len(), 0);
    }

    #[test]
    fn retry_after_is_read_in_each_spelling() {
        let read = |name: &'static str, value: &str| {
            retry_after(&HeaderMap::from_iter([(
                name.parse().unwrap(),
                value.parse().unwrap(),
            )]))
        };
        assert_eq!(
            read("retry-after", "1.5"),
            Some(Duration::from_millis(1500))
        );
        assert_eq!(read("retry-after-ms", "2000"), Some(SECOND * 2));
        assert!(read("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT").unwrap() > LONGEST);
        assert_eq!(read("retry-after", "-1"), None);
    }
}
