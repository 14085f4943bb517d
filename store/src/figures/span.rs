//! The stretches of time that the figures are kept by.
//!
//! They go by UTC. Every time zone is a whole number of quarter hours from that, so its hours and
//! days can be put together from them.

use std::ops::Range;

use reach_shared::time::Millis;

const MINUTE: Millis = 60 * 1000;

/// The length of time that one row of the figures covers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Span {
    Day,
    Hour,
    QuarterHour,
}

impl Span {
    pub(super) const LONGEST_FIRST: [Self; 3] = [Self::Day, Self::Hour, Self::QuarterHour];

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Day => "utc_day",
            Self::Hour => "utc_hour",
            Self::QuarterHour => "utc_quarter_hour",
        }
    }

    pub(super) fn length(self) -> Millis {
        match self {
            Self::Day => 24 * 60 * MINUTE,
            Self::Hour => 60 * MINUTE,
            Self::QuarterHour => 15 * MINUTE,
        }
    }

    /// The stretch of this length that has this moment.
    pub(super) fn around(self, at: Millis) -> Range<Millis> {
        let start = at - at.rem_euclid(self.length());
        start..start + self.length()
    }
}
