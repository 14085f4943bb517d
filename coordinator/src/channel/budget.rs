//! The daily budget that a channel's anonymous senders share, so that a public page cannot run up
//! the bill. A day is one of the shop's time zone.

use std::time::Duration;

use chrono::Timelike;
use reach_shared::time::{self, Millis};
use reach_store::Spent;

use super::hub::Line;
use crate::error::Error;

const DAY: Millis = 86_400_000;
/// What a run is expected to use until it has ended. Without this, a crowd that writes at the same
/// moment would all be let in.
const TOKENS_RESERVED: u64 = 10_000;
/// Photos cost room on the disk, whatever they cost in tokens.
const PHOTO_BYTES_PER_DAY: u64 = 1 << 30;

/// A channel's budget as it stands.
pub(super) struct Budget {
    tokens: u64,
    spent: Spent,
    /// The time until the next day.
    pub renewed_in: Duration,
}

impl Budget {
    pub(super) async fn of(line: &Line) -> Result<Self, Error> {
        let now = time::now();
        let clock = line.topology().file.locale.timezone.local(now);
        let since_midnight = Millis::from(clock.num_seconds_from_midnight()) * 1000 + now % 1000;
        Ok(Self {
            tokens: line.settings().anonymous_tokens_per_day,
            spent: line
                .chats()
                .spent(line.name(), now - since_midnight)
                .await?,
            renewed_in: time::duration(DAY - since_midnight),
        })
    }

    pub(super) fn is_used_up(&self) -> bool {
        self.spent.tokens >= self.tokens
    }

    pub(super) fn takes_photos(&self) -> bool {
        self.spent.photo_bytes < PHOTO_BYTES_PER_DAY
    }

    /// Whether the runs that are under way may use what is left, so that another must wait for them.
    pub(super) fn is_spoken_for(&self) -> bool {
        let reserved = self.spent.under_way * TOKENS_RESERVED;
        !self.is_used_up() && self.spent.tokens + reserved >= self.tokens
    }
}
