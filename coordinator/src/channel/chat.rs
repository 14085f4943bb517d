//! [`Chat`], one customer's conversation on a channel.

use std::fmt;

use reach_shared::photo::Photo;
use reach_shared::time;
use reach_store::{ChatHead, Feedback, Rating};

use super::hub::Line;
use super::message::{Incoming, Page, Received};
use super::watch::{PAGE, Watch};
use super::{buttons, dispatch, notices, receive, thumbs};
use crate::error::Error;

/// One customer's conversation on a channel. All that it gives is theirs, and fit for them to see.
#[derive(Clone)]
pub struct Chat {
    line: Line,
    head: ChatHead,
}

impl Chat {
    pub(super) fn new(line: Line, head: ChatHead) -> Self {
        Self { line, head }
    }

    /// Takes a message from the customer, and returns once it is on disk.
    pub async fn receive(&self, incoming: Incoming) -> Result<Received, Error> {
        receive::receive(&self.line, &self.head, incoming).await
    }

    /// Its latest 100 messages, or the 100 before the one with this number.
    pub async fn messages(&self, before: Option<i64>) -> Result<Page, Error> {
        let chat = &self.head.id;
        let before = before.unwrap_or(i64::MAX);
        let mut stored = self.line.chats().before(chat, before, PAGE + 1).await?;
        let more = stored.len() > PAGE as usize;
        stored.truncate(PAGE as usize);
        stored.reverse();
        let items = buttons::show(&self.line, chat, stored).await?;
        Ok(Page { items, more })
    }

    /// Follows it from the message after the one with this number, or from its latest 100.
    pub fn watch(&self, after: Option<i64>) -> Watch {
        Watch::new(self.line.clone(), self.head.id.clone(), after)
    }

    /// Stores the customer's rating of the workers' answer with this number.
    pub async fn rate(
        &self,
        message: i64,
        rating: Rating,
        comment: Option<&str>,
    ) -> Result<Feedback, Error> {
        thumbs::rate(&self.line, &self.head.id, message, rating, comment).await
    }

    /// A photo that was sent in it.
    pub async fn photo(&self, id: &str) -> Result<Photo, Error> {
        let photo = self
            .line
            .store()
            .photos()
            .in_chat(&self.head.id, id)
            .await?;
        photo.ok_or_else(|| Error::NotFound("there is no such photo in this chat".into()))
    }

    /// Sends the channel's greeting to a customer who has opened the chat. `language` is the tag of
    /// the language that their app is in.
    pub async fn greet(&self, language: Option<&str>) -> Result<(), Error> {
        notices::greet(&self.line, &self.head, language).await
    }

    /// Notes that the service's own agents have it, until the customer's next message is received.
    pub async fn hand_over(&self) -> Result<(), Error> {
        Ok(self.line.chats().hand_over(&self.head.id).await?)
    }

    /// Closes its escalations, because the service's own agents have dealt with them.
    pub async fn hand_back(&self) -> Result<(), Error> {
        dispatch::close_escalations(&self.line, &self.head.id, &self.head.context).await
    }

    /// Puts a message into the inbox that the service had accepted, and now reports as failed.
    pub async fn report_failure(&self, message: i64, cause: &str) -> Result<(), Error> {
        let ChatHead { id, channel, .. } = &self.head;
        let deliveries = self.line.store().deliveries();
        Ok(deliveries
            .fail_late(channel, id, message, cause, time::now())
            .await?)
    }
}

impl fmt::Debug for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Chat").field(&self.head.id).finish()
    }
}
