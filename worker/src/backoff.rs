//! How long to wait before trying again.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

/// No deadline is longer than this in practice, and it keeps sums from overflowing.
const LONGEST: Duration = Duration::from_secs(86_400);

/// The wait after `failures` failures. `random` lies between 0 and 1, and moves it by up to a quarter.
pub(crate) fn wait(
    base: Duration,
    failures: u32,
    retry_after: Option<Duration>,
    random: f64,
) -> Duration {
    let doubled = base
        .saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)))
        .min(LONGEST);
    doubled
        .mul_f64(0.75 + random / 2.0)
        .max(retry_after.unwrap_or_default())
        .min(LONGEST)
}

/// The wait that a server asks for, in milliseconds, in seconds or as a date.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str, scale: f64| {
        Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * scale).ok()
    };
    let date = |text| {
        SystemTime::from(chrono::DateTime::parse_from_rfc2822(text).ok()?)
            .duration_since(SystemTime::now())
            .ok()
    };
    (header("retry-after-ms").and_then(|text| seconds(text, 0.001))).or_else(|| {
        header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| date(text)))
    })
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
