//! A channel's daily limits: the budget that its anonymous senders share, so that a public page
//! cannot run up the bill, and the photos that one chat may have.

use std::time::Duration;

use chrono::Timelike;
use reach_shared::time::{self, Millis};
use reach_store::{ChatHead, Spent};

use super::hub::Line;
use crate::error::Error;

const DAY: Millis = 86_400_000;
/// What a run is expected to use until it has ended. Without this, a crowd that writes at the same
/// moment would all be let in.
const TOKENS_RESERVED: u64 = 10_000;
/// Photos cost room on the disk, whatever they cost in tokens.
const PHOTO_BYTES_PER_DAY: u64 = 1 << 30;
/// Anyone may be able to sign up at a shop, so a customer cannot be left to fill the disk either.
const PHOTOS_PER_CHAT_AND_DAY: u64 = 50;

/// The present day in the shop's time zone.
pub(super) struct Day {
    began_at: Millis,
    /// The time until the next.
    pub left: Duration,
}

impl Day {
    pub(super) fn of(line: &Line) -> Self {
        let now = line.now();
        let clock = line.topology().file.locale.timezone.local(now);
        let since_midnight = Millis::from(clock.num_seconds_from_midnight()) * 1000 + now % 1000;
        Self {
            began_at: now - since_midnight,
            left: time::duration(DAY - since_midnight),
        }
    }
}

/// Whether a chat may be sent so many more photos today.
pub(super) async fn takes_photos(line: &Line, head: &ChatHead, more: usize) -> Result<bool, Error> {
    let since = Day::of(line).began_at;
    let sent = line.chats().photos_since(&head.id, since).await?;
    if sent + more as u64 > PHOTOS_PER_CHAT_AND_DAY {
        return Ok(false);
    }
    Ok(!head.is_anonymous || Budget::of(line).await?.spent.photo_bytes < PHOTO_BYTES_PER_DAY)
}

/// The budget of a channel's anonymous senders as it stands.
pub(super) struct Budget {
    tokens: u64,
    spent: Spent,
}

impl Budget {
    pub(super) async fn of(line: &Line) -> Result<Self, Error> {
        let since = Day::of(line).began_at;
        Ok(Self {
            tokens: line.settings().anonymous_tokens_per_day,
            spent: line.chats().spent(line.name(), since).await?,
        })
    }

    pub(super) fn is_used_up(&self) -> bool {
        self.spent.tokens >= self.tokens
    }

    /// Whether the runs that are under way may use what is left, so that another must wait for them.
    pub(super) fn is_spoken_for(&self) -> bool {
        let reserved = self.spent.under_way * TOKENS_RESERVED;
        !self.is_used_up() && self.spent.tokens + reserved >= self.tokens
    }
}
