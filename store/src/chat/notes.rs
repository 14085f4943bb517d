//! The little that a channel's nodes must agree on: a cursor, a key, and which of them polls.

use super::handle::Chats;
use crate::db::sql;
use crate::error::Result;
use crate::owners::Owner;
use crate::row::row;

/// The note that names the node which fetches a channel's messages.
const READER: &str = "reader";

row! {
    struct NoteRow {
        name: String,
        value: String,
    }
}

impl Chats {
    /// A channel's notes whose names begin with `prefix`, each with the rest of its name.
    pub async fn notes(&self, channel: &str, prefix: &str) -> Result<Vec<(String, String)>> {
        let rows: Vec<NoteRow> = sql("SELECT name, value FROM channel_notes WHERE channel = $1")
            .bind(channel)
            .all(&mut self.pool.get().await?)
            .await?;
        let mut notes = Vec::new();
        for row in rows {
            if let Some(rest) = row.name.strip_prefix(prefix) {
                notes.push((rest.to_owned(), row.value));
            }
        }
        Ok(notes)
    }

    /// One note.
    pub async fn note(&self, channel: &str, name: &str) -> Result<Option<String>> {
        sql("SELECT value FROM channel_notes WHERE channel = $1 AND name = $2")
            .bind(channel)
            .bind(name)
            .value(&mut self.pool.get().await?)
            .await
    }

    /// Writes a note.
    pub async fn set_note(&self, channel: &str, name: &str, value: &str) -> Result<()> {
        let set = "INSERT INTO channel_notes VALUES ($1, $2, $3)
            ON CONFLICT (channel, name) DO UPDATE SET value = excluded.value";
        let mut db = self.pool.get().await?;
        sql(set)
            .bind(channel)
            .bind(name)
            .bind(value)
            .run(&mut db)
            .await?;
        Ok(())
    }

    /// Gives a note, which gets the value `first` if there is none yet.
    pub async fn note_or(&self, channel: &str, name: &str, first: &str) -> Result<String> {
        if let Some(known) = self.note(channel, name).await? {
            return Ok(known);
        }
        let add = "INSERT INTO channel_notes VALUES ($1, $2, $3)
            ON CONFLICT (channel, name) DO UPDATE SET value = channel_notes.value RETURNING value";
        let mut db = self.pool.get().await?;
        let value = sql(add)
            .bind(channel)
            .bind(name)
            .bind(first)
            .value(&mut db)
            .await?;
        Ok(value.unwrap_or_else(|| first.to_owned()))
    }

    /// Deletes a note if it still has this value.
    pub async fn clear_note(&self, channel: &str, name: &str, value: &str) -> Result<()> {
        sql("DELETE FROM channel_notes WHERE channel = $1 AND name = $2 AND value = $3")
            .bind(channel)
            .bind(name)
            .bind(value)
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// Whether `me` is the one node that fetches a channel's messages. It becomes that if no living
    /// node is.
    pub async fn lead(&self, channel: &str, me: &Owner) -> Result<bool> {
        let mut reader = self.note_or(channel, READER, me.id()).await?;
        if reader != me.id() && !self.owners.is_alive(&reader, Some(me)).await? {
            self.clear_note(channel, READER, &reader).await?;
            reader = self.note_or(channel, READER, me.id()).await?;
        }
        Ok(reader == me.id() && me.holds())
    }
}
