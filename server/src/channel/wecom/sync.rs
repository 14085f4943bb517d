//! Reads the messages of each customer service account from its cursor.
//!
//! A cursor moves on only once its messages are stored. If a node dies in between, the next reads
//! them again, and they are known by their ids.

use std::time::Duration;

use agent_reach::Error;
use agent_reach::channel::{Channel, Chat, Choice, Incoming};
use serde_json::{Value, json};

use super::api::{Wecom, message_of};
use crate::channel::client::{Outage, Result, not_stored};

/// The notes of the accounts that have news. Each has the time and the token of the last callback.
const NEWS: &str = "news";
const CURSOR: &str = "cursor";
/// The notes of the time from which an account's messages are the channel's to answer.
const SINCE: &str = "since";
/// How soon a callback that has reached another node is noticed.
const PAUSE: Duration = Duration::from_millis(200);
/// How long a callback's token is valid, less a margin.
const TOKEN_SECONDS: i64 = 540;

const FROM_CUSTOMER: i64 = 3;
/// The states of a session that waits for one of WeCom's own agents, or is with one.
const WITH_THEIR_AGENTS: [i64; 2] = [2, 3];

fn now() -> i64 {
    chrono::Utc::now().timestamp()
}

/// Notes that an account has news.
pub(super) async fn note_news(
    channel: &Channel,
    account: &str,
    token: &str,
) -> std::result::Result<(), Error> {
    // The first read gives the last three days, which people have long dealt with.
    if channel.note(SINCE, account).await?.is_none() {
        let since = now() - TOKEN_SECONDS;
        channel.set_note(SINCE, account, &since.to_string()).await?;
    }
    let news = json!({"at": chrono::Utc::now().timestamp_millis(), "token": token});
    channel.set_note(NEWS, account, &news.to_string()).await
}

/// Reads the accounts that have news, for ever.
pub(in crate::channel) async fn listen(wecom: &Wecom<'_>, channel: &Channel) {
    let mut outage = Outage::default();
    let mut has_caught_up = false;
    loop {
        let result = read_news(wecom, channel, &mut has_caught_up).await;
        outage.note(channel, result).await;
        tokio::time::sleep(PAUSE).await;
    }
}

async fn read_news(wecom: &Wecom<'_>, channel: &Channel, has_caught_up: &mut bool) -> Result<()> {
    // WeCom gives a callback up after a few seconds, so some may have been missed while no node ran.
    if !*has_caught_up {
        for (account, _) in channel.notes(SINCE).await.map_err(not_stored)? {
            if channel
                .note(NEWS, &account)
                .await
                .map_err(not_stored)?
                .is_none()
            {
                note_news(channel, &account, "").await.map_err(not_stored)?;
            }
        }
        *has_caught_up = true;
    }
    let accounts = channel.notes(NEWS).await.map_err(not_stored)?;
    if accounts.is_empty() || !channel.is_reader().await.map_err(not_stored)? {
        return Ok(());
    }
    // One account's trouble must not keep the others waiting.
    let mut result = Ok(());
    for (account, news) in accounts {
        result = result.and(read_account(wecom, channel, &account, &news).await);
    }
    result
}

async fn read_account(
    wecom: &Wecom<'_>,
    channel: &Channel,
    account: &str,
    news: &str,
) -> Result<()> {
    let mut wanted = json!({"open_kfid": account, "limit": 1000});
    // Without a token WeCom answers too, though less often.
    let callback: Value = news.parse().unwrap_or_default();
    if callback["token"] != ""
        && callback["at"].as_i64().unwrap_or(0) / 1000 + TOKEN_SECONDS > now()
    {
        wanted["token"] = callback["token"].clone();
    }
    if let Some(cursor) = channel.note(CURSOR, account).await.map_err(not_stored)? {
        wanted["cursor"] = cursor.into();
    }
    let since = channel.note(SINCE, account).await.map_err(not_stored)?;
    let since: i64 = since.and_then(|since| since.parse().ok()).unwrap_or(0);
    loop {
        let page = wecom.call("kf/sync_msg", &wanted).await?;
        for item in page["msg_list"].as_array().into_iter().flatten() {
            if item["send_time"].as_i64().is_none_or(|sent| sent >= since) {
                take_in(wecom, channel, account, item)
                    .await
                    .map_err(not_stored)?;
            }
        }
        if let Some(cursor) = page["next_cursor"].as_str() {
            channel
                .set_note(CURSOR, account, cursor)
                .await
                .map_err(not_stored)?;
            wanted["cursor"] = cursor.into();
        }
        // A page can be empty although more follow.
        if page["has_more"] != 1 {
            return channel
                .clear_note(NEWS, account, news)
                .await
                .map_err(not_stored);
        }
    }
}

async fn take_in(
    wecom: &Wecom<'_>,
    channel: &Channel,
    account: &str,
    item: &Value,
) -> std::result::Result<(), Error> {
    let event = &item["event"];
    if event["event_type"] == "msg_send_fail"
        && let Some(user) = event["external_userid"].as_str()
        && let Some(message) = event["fail_msgid"].as_str().and_then(message_of)
    {
        let cause = format!(
            "WeCom could not deliver it (fail_type {})",
            event["fail_type"]
        );
        chat_of(channel, account, user)
            .report_failure(message, &cause)
            .await?;
    } else if item["origin"] == FROM_CUSTOMER
        && let Some(user) = item["external_userid"].as_str()
        && !is_with_their_agents(wecom, account, user).await
    {
        chat_of(channel, account, user)
            .receive(message(item))
            .await?;
    }
    Ok(())
}

/// If WeCom will not say, the message is answered. An answer that it then refuses is in the inbox.
async fn is_with_their_agents(wecom: &Wecom<'_>, account: &str, user: &str) -> bool {
    let session = json!({"open_kfid": account, "external_userid": user});
    match wecom.call("kf/service_state/get", &session).await {
        Ok(said) => WITH_THEIR_AGENTS.contains(&said["service_state"].as_i64().unwrap_or(0)),
        Err(_) => false,
    }
}

fn chat_of(channel: &Channel, account: &str, user: &str) -> Chat {
    let address = json!({"account": account, "user": user});
    let sender = json!({"external_userid": user, "open_kfid": account});
    channel.contact(&format!("{account}.{user}"), &address, Some(&sender))
}

fn message(item: &Value) -> Incoming {
    let mut incoming = Incoming::default();
    incoming.id = item["msgid"].as_str().map(String::from);
    if let Some(text) = item["text"]["content"].as_str() {
        incoming.text = text.into();
        incoming.choice = item["text"]["menu_id"].as_str().and_then(Choice::parse);
    } else if let Some(media) = item["image"]["media_id"].as_str() {
        incoming.remote_photos.push(media.into());
    } else {
        incoming.is_unreadable = true;
    }
    incoming
}
