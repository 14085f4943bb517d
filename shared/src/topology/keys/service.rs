//! The keys for running as a service.

use std::num::NonZeroU32;

use base64::Engine;
use chrono_tz::Tz;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::Object;
use crate::time::{self, Millis, Period};
use crate::topology::ChatService;
use crate::topology::secret::Secret;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ServerSettings {
    /// With none, it listens on loopback only.
    pub keys: Vec<Key>,
    /// Where people reach the console, for the links in chat notifications.
    pub console_url: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `name`, `key` and `role`"
)]
pub struct Key {
    /// It signs an operator's decisions and owns a client's runs. Two keys may share one, as while a key is replaced.
    pub name: String,
    pub key: Secret,
    pub role: Role,
    /// The default is no limit.
    pub requests_per_minute: Option<NonZeroU32>,
}

/// What a key of the server may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Starts runs, and reads or cancels its own.
    Client,
    /// Does everything.
    Operator,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `url`")]
pub struct Notify {
    pub url: Secret,
    /// The chat service that `url` is a bot of. Without one, it is a Standard Webhooks endpoint.
    pub service: Option<ChatService>,
    /// What signs messages. A webhook's is `whsec_` and base64.
    #[serde(default)]
    pub secret: Secret,
    /// The default is `inbox_item` and `late_outcome`.
    pub events: Option<Vec<Occasion>>,
    /// Only the runs of the key with this name.
    pub client: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// Something new waits for a person.
    InboxItem,
    /// A run has ended or waits again after a person's part in it.
    LateOutcome,
    /// A run has ended or waits, the first time too.
    Outcome,
}

impl Notify {
    pub fn wants(&self, occasions: &[Occasion], client: Option<&str>) -> bool {
        let wanted = self
            .events
            .as_deref()
            .unwrap_or(&[Occasion::InboxItem, Occasion::LateOutcome]);
        wanted.iter().any(|occasion| occasions.contains(occasion))
            && self
                .client
                .as_deref()
                .is_none_or(|only| Some(only) == client)
    }

    /// The key that signs a webhook, if the secret is one.
    pub fn signing_key(&self) -> Option<Vec<u8>> {
        base64::prelude::BASE64_STANDARD
            .decode(self.secret.expose().trim().trim_start_matches("whsec_"))
            .ok()
            .filter(|key| key.len() >= 24)
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `name`, `cron` and `input`"
)]
pub struct Schedule {
    /// The store knows it by this.
    pub name: String,
    pub cron: Pattern,
    #[serde(default)]
    pub timezone: Zone,
    /// The request.
    pub input: String,
    #[serde(default)]
    pub context: Object,
    /// Go straight to this worker.
    pub worker: Option<String>,
    /// How late a missed tick may still start. The default is 1 hour.
    pub catch_up: Option<Period>,
}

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

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(
    with = "String",
    description = "An IANA time zone. The default is UTC."
)]
pub struct Zone(Tz);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let known = || chrono_tz::TZ_VARIANTS.into_iter();
        let unknown = || {
            format!(
                "there is no time zone `{name}`; {}",
                crate::text::suggest(&name, known().map(Tz::name))
            )
        };
        known()
            .find(|zone| zone.name().eq_ignore_ascii_case(&name))
            .map(Self)
            .ok_or_else(unknown)
    }
}

impl Schedule {
    /// The latest tick after `last` that is due and not too late.
    pub fn due(&self, last: Millis, now: Millis) -> Option<Millis> {
        // A tick is always noticed a moment after its time.
        let catch_up = self
            .catch_up
            .map_or(60 * 60 * 1000, |period| time::millis(period.0))
            .max(5000);
        let at = time::utc(now - now.rem_euclid(1000)).with_timezone(&self.timezone.0);
        let tick = self
            .cron
            .0
            .find_previous_occurrence(&at, true)
            .ok()?
            .timestamp_millis();
        (tick > last && now - tick <= catch_up).then_some(tick)
    }

    pub(crate) fn ever_ticks(&self) -> bool {
        self.cron
            .0
            .find_next_occurrence(&time::utc(0).with_timezone(&self.timezone.0), true)
            .is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ticks that a runtime would start which looks at these minutes after `from`.
    fn ticks(cron: &str, from: &str, minutes: impl Iterator<Item = Millis>) -> Vec<String> {
        let schedule = serde_json::json!({"name": "s", "input": "Go.", "cron": cron, "timezone": "america/new_york"});
        let schedule: Schedule = serde_json::from_value(schedule).unwrap();
        let start = chrono::DateTime::parse_from_rfc3339(from)
            .unwrap()
            .timestamp_millis();
        let mut last = start;
        let due = minutes.filter_map(|minute| {
            schedule
                .due(last, start + minute * 60_000 + 400)
                .inspect(|tick| last = *tick)
        });
        due.map(|tick| {
            time::utc(tick)
                .with_timezone(&schedule.timezone.0)
                .format("%d %H:%M %Z")
                .to_string()
        })
        .collect()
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
