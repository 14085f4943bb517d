//! How long to wait before trying again.
//!
//! Models, tools and notifications all wait by this one rule. The caller supplies the randomness,
//! so that the rule stays a pure function.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

/// No deadline is longer than a day in practice, and this limit keeps sums from overflowing.
const LONGEST: Duration = Duration::from_secs(86_400);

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
    let text = header("retry-after")?;
    parse_duration(text, 1.0).or_else(|| time_until(text))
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
