//! The keys of a `[[schedules]]` table, and when its request is due.

use chrono::DateTime;
use chrono_tz::Tz;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::json::Object;
use crate::time::{self, Millis, Period};
use crate::topology::keys::day::Day;
use crate::topology::keys::locale::Zone;

const SECOND: Millis = 1000;
const USUAL_CATCH_UP: Millis = 60 * 60 * SECOND;

/// A tick is always noticed a moment after its time, so some lateness must be allowed.
const MIN_CATCH_UP: Millis = 5 * SECOND;

/// A request that `reach serve` makes by the clock.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `name`, `cron` and `input`"
)]
pub struct Schedule {
    /// The store knows it by this.
    pub name: String,
    /// When the request is made.
    pub cron: Pattern,
    /// The zone whose clock `cron` and its runs go by. The default is that of `[locale]`.
    pub timezone: Option<Zone>,
    /// The request.
    pub input: String,
    /// The request's context.
    #[serde(default)]
    pub context: Object,
    /// Go straight to this worker.
    pub worker: Option<String>,
    /// How late a missed tick may still start. The default is 1 hour.
    pub catch_up: Option<Period>,
    /// `input` is a standing goal: its runs take the Ralph loop, share their findings, and stay
    /// quiet unless something is new.
    #[serde(default)]
    pub watch: bool,
    /// The last day on which it makes a request.
    pub until: Option<Day>,
}

impl Schedule {
    /// The client that its runs are recorded as coming from.
    pub fn client(&self) -> String {
        format!("schedule:{}", self.name)
    }

    /// A text that changes whenever the moments of its ticks may have.
    pub fn timing(&self) -> String {
        let zone = self.timezone.unwrap_or_default();
        format!("{} {}", self.cron.0.as_str(), zone.name())
    }

    /// The latest tick after `last` that is due and not too late.
    pub fn due(&self, last: Millis, now: Millis) -> Option<Millis> {
        let catch_up = match self.catch_up {
            Some(period) => time::millis(period.0).max(MIN_CATCH_UP),
            None => USUAL_CATCH_UP,
        };
        let this_second = self.local(now - now.rem_euclid(SECOND));
        let inclusive = true;
        let latest = self
            .cron
            .0
            .find_previous_occurrence(&this_second, inclusive);
        let tick = latest.ok()?.timestamp_millis();
        if tick > last && now - tick <= catch_up && !self.has_ended_by(tick) {
            Some(tick)
        } else {
            None
        }
    }

    /// Whether a moment lies after its last day.
    pub(crate) fn has_ended_by(&self, at: Millis) -> bool {
        self.until
            .is_some_and(|last| self.local(at).date_naive() > last.0)
    }

    /// Whether the pattern names a day that exists, which the 30th of February is not.
    pub(crate) fn ever_ticks(&self) -> bool {
        let inclusive = true;
        self.cron
            .0
            .find_next_occurrence(&self.local(0), inclusive)
            .is_ok()
    }

    fn local(&self, at: Millis) -> DateTime<Tz> {
        self.timezone.unwrap_or_default().local(at)
    }
}

/// A parsed cron pattern.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(
    with = "String",
    description = "Minute, hour, day, month and weekday, optionally after a second."
)]
pub struct Pattern(Box<Cron>);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parsed = CronParser::builder()
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build()
            .parse(&text);
        parsed
            .map(|cron| Self(cron.into()))
            .map_err(|error| format!("{error}; write it like \"30 9 * * MON-FRI\""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ticks that a runtime would start which looks at these minutes after `from`.
    fn ticks(cron: &str, from: &str, minutes: impl Iterator<Item = Millis>) -> Vec<String> {
        let zone = "america/new_york";
        let keys = serde_json::json!({"name": "s", "input": "Go.", "cron": cron, "timezone": zone});
        let schedule: Schedule = serde_json::from_value(keys).unwrap();
        let start = chrono::DateTime::parse_from_rfc3339(from)
            .unwrap()
            .timestamp_millis();
        let mut last = start;
        let mut ticks = Vec::new();
        for minute in minutes {
            if let Some(tick) = schedule.due(last, start + minute * 60_000 + 400) {
                last = tick;
                ticks.push(schedule.local(tick).format("%d %H:%M %Z").to_string());
            }
        }
        ticks
    }

    #[test]
    fn a_time_of_day_ticks_once_however_the_clocks_change() {
        assert_eq!(
            ticks("30 2 * * *", "2026-03-08T00:00:00-05:00", 0..2880),
            ["08 03:00 EDT", "09 02:30 EDT"]
        );
        assert_eq!(
            ticks("30 1,9 * * *", "2026-11-01T00:00:00-04:00", 0..1440),
            ["01 01:30 EDT", "01 09:30 EST"]
        );
        assert_eq!(
            ticks("30 * * * *", "2026-11-01T01:00:00-04:00", 0..120),
            ["01 01:30 EDT", "01 01:30 EST"]
        );
    }

    #[test]
    fn of_missed_ticks_only_the_latest_starts_and_only_while_it_is_fresh() {
        assert_eq!(
            ticks(
                "*/10 * * * *",
                "2026-01-01T00:00:00-05:00",
                [35, 36].into_iter()
            ),
            ["01 00:30 EST"]
        );
        assert!(ticks("0 1 * * *", "2026-01-01T00:00:00-05:00", [125].into_iter()).is_empty());
    }
}
