//! A moment as the command line gives it: an age, a date or an RFC 3339 time.

use std::str::FromStr;
use std::time::SystemTime;

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeDelta, TimeZone};

/// A date is kept as it is, since its time zone may be in a topology that is yet to be loaded.
#[derive(Clone, Copy)]
pub(crate) enum Moment {
    At(SystemTime),
    StartOf(NaiveDate),
}

impl Moment {
    /// When it is, for someone in this zone.
    pub(crate) fn in_zone(self, zone: impl TimeZone) -> SystemTime {
        let mut start = match self {
            Self::At(moment) => return moment,
            Self::StartOf(date) => date.and_time(NaiveTime::MIN),
        };
        // Where the clocks skip midnight, the day begins later.
        loop {
            match zone.from_local_datetime(&start).earliest() {
                Some(moment) => return moment.into(),
                None => start += TimeDelta::hours(1),
            }
        }
    }
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(age) = humantime::parse_duration(text)
            && let Some(moment) = SystemTime::now().checked_sub(age)
        {
            return Ok(Self::At(moment));
        }
        if let Ok(date) = text.parse::<NaiveDate>()
            && (0..10_000).contains(&date.year())
        {
            return Ok(Self::StartOf(date));
        }
        if let Ok(time) = DateTime::parse_from_rfc3339(text) {
            return Ok(Self::At(time.into()));
        }
        Err(
            "write an age such as 24h, a date such as 2026-01-31, or a time such as \
             2026-01-31T09:00:00+08:00",
        )
    }
}
