//! Keeps a DingTalk bot from being blocked.
//!
//! A bot that posts over 20 messages in a minute is blocked for 10 minutes. The other services only
//! refuse what is too much, so a message to them can simply be tried.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long DingTalk blocks a bot for.
pub(super) const BLOCK: Duration = Duration::from_secs(600);

const MESSAGES_PER_WINDOW: usize = 20;

/// This is over a minute, because a message is counted when it arrives and not when it leaves.
const WINDOW: Duration = Duration::from_secs(62);

/// What one runtime has lately posted through each bot, by the bot's URL.
#[derive(Default)]
pub(super) struct DingtalkBots(Mutex<HashMap<String, Bot>>);

#[derive(Default)]
struct Bot {
    /// When each of its latest messages stops counting, the earliest first.
    counted_until: VecDeque<Instant>,
    blocked_until: Option<Instant>,
}

impl DingtalkBots {
    /// Counts a message that is about to leave, or says how long it must wait.
    pub(super) fn admit(&self, url: &str, now: Instant) -> Result<(), Duration> {
        let mut bots = self.lock();
        let bot = bots.entry(url.to_owned()).or_default();
        if let Some(until) = bot.blocked_until
            && now < until
        {
            return Err(until - now);
        }
        bot.counted_until.retain(|until| now < *until);
        if bot.counted_until.len() >= MESSAGES_PER_WINDOW {
            return Err(bot.counted_until[0] - now);
        }
        bot.counted_until.push_back(now + WINDOW);
        Ok(())
    }

    /// Notes that the service has blocked a bot all the same, as when others post through it too.
    pub(super) fn note_block(&self, url: &str, now: Instant) {
        self.lock().entry(url.to_owned()).or_default().blocked_until = Some(now + BLOCK);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Bot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
