//! What a channel says by itself, without a run: a greeting, or why a message was not read.

use reach_shared::json::Object;
use reach_shared::language::{self, Language};
use reach_shared::time::Millis;
use reach_store::{ChatHead, MessageBody};

use super::hub::Line;
use crate::error::Error;
use crate::phrases::{self, Phrase};

/// How many of a chat's last messages are read for its language.
const MESSAGES_READ: u32 = 20;

/// What one message shows of its sender's language.
pub(super) struct Clues<'a> {
    pub context: &'a Object,
    pub text: &'a str,
    /// The tag of the language that their app is in.
    pub app: Option<&'a str>,
}

/// Tells a chat's customer something in their language, once for each `key`.
pub(super) async fn tell(
    line: &Line,
    chat: &str,
    key: &str,
    phrase: &Phrase,
    clues: Clues<'_>,
) -> Result<(), Error> {
    let text = phrase.in_first_of(languages(line, chat, clues).await?);
    Ok(line.chats().say(chat, key, text, line.now()).await?)
}

/// A key by which something is said at most once a minute, however often it is asked for.
pub(super) fn once_a_minute(name: &str, now: Millis) -> String {
    format!("{name}:{}", now / 60_000)
}

pub(super) async fn greet(line: &Line, head: &ChatHead, app: Option<&str>) -> Result<(), Error> {
    let clues = Clues {
        context: &head.context,
        text: "",
        app,
    };
    let languages = languages(line, &head.id, clues).await?;
    let text = match &line.settings().greeting {
        Some(own) => own.text_for(&languages),
        None => phrases::GREETING.in_first_of(languages),
    };
    let now = line.now();
    line.chats().open(head, now).await?;
    Ok(line
        .chats()
        .say(&head.id, &once_a_minute("greeting", now), text, now)
        .await?)
}

/// The languages in which to speak to a chat's customer, the best first.
async fn languages(line: &Line, chat: &str, clues: Clues<'_>) -> Result<[Language; 3], Error> {
    let locale = line.topology().file.locale;
    let given = clues.context.get("language").and_then(|tag| tag.as_str());
    if let Some(language) = given.and_then(Language::from_tag) {
        return Ok(locale.languages_for(language));
    }
    let earlier = line.chats().before(chat, i64::MAX, MESSAGES_READ).await?;
    let mut newest_first = vec![clues.text];
    for message in &earlier {
        if let MessageBody::Heard(heard) = &message.body {
            newest_first.push(&heard.text);
        }
    }
    let usual = clues
        .app
        .and_then(Language::from_tag)
        .unwrap_or(locale.language);
    Ok(locale.languages_for(language::of_messages(newest_first, usual)))
}
