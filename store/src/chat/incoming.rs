//! Stores a customer's message, once, and tells the run that is at work on their earlier ones.

use reach_shared::photo::{Photo, PhotoRef};
use reach_shared::time::Millis;

use super::batches::MAX_BATCH;
use super::handle::Chats;
use super::log::by_key;
use super::message::{ChatMessage, Heard, MessageBody};
use super::spending;
use crate::db::{Db, sql};
use crate::error::{Result, StoreError};
use crate::marks::marks;
use crate::photos;
use crate::row::row;

const MINUTE: Millis = 60_000;

/// Whose chat it is, and how to reach them.
#[derive(Debug, Clone)]
pub struct ChatHead {
    /// Its conversation.
    pub id: String,
    /// The name of its channel.
    pub channel: String,
    /// The JSON by which a service reaches the customer.
    pub address: Option<String>,
    /// Whether its runs count against the channel's budget.
    pub is_anonymous: bool,
    /// The context of its sender.
    pub context: reach_shared::json::Object,
}

/// A customer's message on its way into the store.
#[derive(Debug)]
pub struct NewMessage {
    /// What a redelivery of it has too.
    pub key: String,
    /// What it says.
    pub heard: Heard,
    /// The photos that its body names.
    pub photos: Vec<(PhotoRef, Photo)>,
    /// The last message for the customer that their screen had, if that is known.
    pub seen: Option<i64>,
    /// When it goes to its run, unless another follows.
    pub settles_at: Millis,
    /// How many messages its chat may have from the customer in a minute.
    pub per_minute: u32,
}

/// What came of storing a message.
#[derive(Debug)]
pub enum Stored {
    /// It is on disk, since now or since an earlier delivery.
    Message(Box<ChatMessage>),
    /// It was refused, and another would be taken at this time.
    TooFastUntil(Millis),
}

row! {
    struct ChatRow {
        last_seq: i64,
        marks: String,
        may_grow: bool,
        handed_over: bool,
        due_at: Option<Millis>,
        waiting: i64,
        had_seen: i64,
    }
}

impl Chats {
    /// Stores a message, unless it is stored already or its sender is too fast.
    pub async fn receive(&self, head: &ChatHead, new: NewMessage, now: Millis) -> Result<Stored> {
        let id = head.id.as_str();
        let mut db = self.pool.begin().await?;
        // Runs are locked before their chat, as the writer does it, so the two cannot deadlock.
        let signal = "UPDATE runs SET attention = attention + 1
            WHERE conversation = $1 AND status IN ('queued', 'running')";
        sql(signal).bind(id).run(&mut db).await?;
        open(&mut db, head, now).await?;
        let chat = lock(&mut db, id).await?;

        if let Some(earlier) = by_key(&mut db, id, &new.key).await? {
            db.roll_back().await?;
            return Ok(Stored::Message(Box::new(earlier)));
        }
        if let Some(until) = too_fast_until(&mut db, id, new.per_minute, now).await? {
            db.roll_back().await?;
            return Ok(Stored::TooFastUntil(until));
        }

        let seq = chat.last_seq + 1;
        advance(&mut db, head, &chat, &new, now).await?;
        let had_seen = match new.seen {
            Some(seen) if seen < chat.had_seen => 0,
            _ => chat.had_seen,
        };
        let heard = Heard {
            had_seen,
            is_handed_back: chat.handed_over,
            ..new.heard
        };
        let insert = "INSERT INTO messages (chat, seq, key, sender, at, body)
            VALUES ($1, $2, $3, 'customer', $4, $5)";
        sql(insert)
            .bind(id)
            .bind(seq)
            .bind(new.key.as_str())
            .bind(now)
            .bind(serde_json::to_string(&heard)?)
            .run(&mut db)
            .await?;
        add_photos(&mut db, id, &new.photos, now).await?;
        db.commit().await?;
        Ok(Stored::Message(Box::new(ChatMessage {
            seq,
            key: new.key,
            at: now,
            run: None,
            body: MessageBody::Heard(heard),
        })))
    }

    /// Makes a chat that has no message yet, so that its customer can be told something.
    pub async fn open(&self, head: &ChatHead, now: Millis) -> Result<()> {
        open(&mut self.pool.get().await?, head, now).await
    }

    /// Stores the photos that have been fetched for a message, and its body as it now is.
    pub async fn complete(
        &self,
        chat: &str,
        seq: i64,
        heard: &Heard,
        photos: &[(PhotoRef, Photo)],
        now: Millis,
    ) -> Result<()> {
        let mut db = self.pool.begin().await?;
        sql("UPDATE messages SET body = $1 WHERE chat = $2 AND seq = $3")
            .bind(serde_json::to_string(heard)?)
            .bind(chat)
            .bind(seq)
            .run(&mut db)
            .await?;
        add_photos(&mut db, chat, photos, now).await?;
        db.commit().await
    }
}

fn marks_of(head: &ChatHead) -> String {
    marks(&head.context).collect::<Vec<_>>().join(" ")
}

/// A chat's numbers begin at the time, so that one which is erased and begun again repeats none.
async fn open(db: &mut Db, head: &ChatHead, now: Millis) -> Result<()> {
    let insert = "
        INSERT INTO chats (id, channel, address, marks, is_anonymous,
            last_seq, last_heard, batch_from, batch_to, changed_at)
        VALUES ($1, $2, $3, $4, $5, $6, $6, $6, $6, $6) ON CONFLICT DO NOTHING";
    sql(insert)
        .bind(head.id.as_str())
        .bind(head.channel.as_str())
        .bind(head.address.as_deref())
        .bind(marks_of(head))
        .bind(head.is_anonymous)
        .bind(now)
        .run(db)
        .await?;
    Ok(())
}

/// A question that still waits in the outbox has not been seen.
async fn lock(db: &mut Db, chat: &str) -> Result<ChatRow> {
    let find = "
        SELECT last_seq, marks, may_grow, handed_over, due_at, last_heard - batch_to AS waiting,
            CASE WHEN EXISTS (
                SELECT 1 FROM outbox WHERE chat = $1 AND seq = last_asked AND holder IS NULL
            ) THEN 0 ELSE last_asked END AS had_seen
        FROM chats WHERE id = $1 FOR UPDATE";
    let row = sql(find).bind(chat).one(db).await?;
    row.ok_or_else(|| StoreError::Away("the chat is being erased".into()))
}

async fn too_fast_until(
    db: &mut Db,
    chat: &str,
    per_minute: u32,
    now: Millis,
) -> Result<Option<Millis>> {
    let find = "SELECT at FROM messages WHERE chat = $1 AND sender = 'customer'
        ORDER BY seq DESC LIMIT 1 OFFSET $2";
    let oldest: Option<Millis> = sql(find).bind(chat).bind(per_minute - 1).value(db).await?;
    match oldest {
        Some(at) if at + MINUTE > now => Ok(Some(at + MINUTE)),
        _ => Ok(None),
    }
}

/// Counts a message in its chat's row.
async fn advance(
    db: &mut Db,
    head: &ChatHead,
    chat: &ChatRow,
    new: &NewMessage,
    now: Millis,
) -> Result<()> {
    let marks = marks_of(head);
    let may_grow = chat.may_grow && new.heard.pressed.is_none() && marks == chat.marks;
    // Someone who never pauses must get an answer too.
    let due_at = match chat.due_at {
        Some(due_at) if chat.waiting >= MAX_BATCH as i64 => due_at,
        _ => new.settles_at,
    };
    let update = "
        UPDATE chats SET last_seq = last_seq + 1, last_heard = last_seq + 1, address = $1,
            marks = $2, is_anonymous = $3, may_grow = $4, has_grown = has_grown OR $4,
            handed_over = FALSE, due_at = $5, version = version + 1, changed_at = $6
        WHERE id = $7";
    sql(update)
        .bind(head.address.as_deref())
        .bind(marks)
        .bind(head.is_anonymous)
        .bind(may_grow)
        .bind(due_at)
        .bind(now)
        .bind(head.id.as_str())
        .run(db)
        .await?;
    Ok(())
}

async fn add_photos(db: &mut Db, chat: &str, all: &[(PhotoRef, Photo)], now: Millis) -> Result<()> {
    for (name, photo) in all {
        photos::insert(db, name, photo, Some(chat), now).await?;
        spending::charge(db, chat, &name.id, 0, photo.bytes().len() as i64, now).await?;
    }
    Ok(())
}
