//! Finds the chats and photos of one customer, which are those that forgetting them would erase.

use super::message::{COLUMNS, ChatMessage, MessageRow};
use crate::db::{Db, sql};
use crate::error::Result;
use crate::marks::mark_pattern;
use crate::row::row;

/// One of a customer's chats, whole.
#[derive(Debug, Clone)]
pub struct HeldChat {
    /// Its conversation.
    pub id: String,
    /// The JSON by which its service reaches the customer.
    pub address: Option<String>,
    /// All its messages, oldest first.
    pub messages: Vec<ChatMessage>,
}

row! {
    struct ChatRow {
        id: String,
        address: Option<String>,
    }
}

/// The chats of these runs, and those whose sender has this context value.
pub(crate) async fn chats(
    db: &mut Db,
    runs: &[i64],
    key: &str,
    value: &str,
) -> Result<Vec<HeldChat>> {
    let find = "SELECT id, address FROM chats
        WHERE marks LIKE $1 OR id IN (SELECT conversation FROM runs WHERE n = ANY($2))
        ORDER BY id";
    let rows: Vec<ChatRow> = sql(find)
        .bind(mark_pattern(key, Some(value)))
        .bind(runs.to_vec())
        .all(db)
        .await?;

    let mut chats = Vec::new();
    for ChatRow { id, address } in rows {
        // A service may have given one chat to several customers, and the turns of the others are
        // not this one's to be handed.
        let find = format!(
            "SELECT {COLUMNS} FROM messages
             WHERE chat = $1 AND NOT EXISTS (
                 SELECT 1 FROM runs WHERE runs.id = messages.run AND NOT (n = ANY($2))
             )
             ORDER BY seq"
        );
        let rows: Vec<MessageRow> = sql(find)
            .bind(id.as_str())
            .bind(runs.to_vec())
            .all(db)
            .await?;
        let messages = rows.into_iter().map(MessageRow::into_message);
        chats.push(HeldChat {
            id,
            address,
            messages: messages.collect::<Result<_>>()?,
        });
    }
    Ok(chats)
}

/// The ids of the photos that were sent to these runs, or in these chats to no run yet.
pub(crate) async fn photos(db: &mut Db, runs: &[i64], chats: &[HeldChat]) -> Result<Vec<String>> {
    let chats: Vec<String> = chats.iter().map(|chat| chat.id.clone()).collect();
    sql("SELECT id FROM photos WHERE run = ANY($1) OR (run IS NULL AND chat = ANY($2)) ORDER BY at, id")
        .bind(runs.to_vec())
        .bind(chats)
        .column(db)
        .await
}
