//! Makes one run of the messages that a customer has sent close together.
//!
//! A chat's next batch waits until no run is under way in it. If the last run has given way to a
//! newer message, its messages are in the next batch again.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::future::BoxFuture;
use reach_shared::id::RunId;
use reach_shared::json::Object;
use reach_shared::photo::Photo;
use reach_shared::time::Millis;
use reach_shared::topology::Channel as Settings;
use reach_store::{DueChat, Heard, MAX_BATCH, MessageBody};

use super::budget::Budget;
use super::buttons;
use super::hub::Line;
use super::notices::{self, Clues};
use super::receive::photo_name;
use super::service::Service;
use crate::conversation::takeover;
use crate::error::Error;
use crate::lifecycle::intake;
use crate::lifecycle::upkeep::queue::{self, Queue};
use crate::photo;
use crate::phrases::{self, Phrase};
use crate::request::Request;

/// How long other nodes leave a batch to the one that has it. It only spares them work, since a
/// batch that is submitted twice is still one run.
const HOLD: Millis = 1_000;
const HOLD_FOR_A_PHOTO: Millis = 15_000;
const FOUND_AT_ONCE: u32 = 64;
/// Who is named as having closed an escalation that a service's own agents dealt with.
const THEIR_AGENTS: &str = "the channel's agents";

/// Dispatches a channel's messages for ever. Photos that are still with its service need that.
pub(super) async fn keep_up(line: &Line, service: Option<&dyn Service>) {
    let dispatcher = Dispatcher {
        line,
        service,
        in_hand: Mutex::default(),
        admission: tokio::sync::Mutex::default(),
    };
    queue::work_off("taking messages in", line.store(), &dispatcher).await;
}

struct Dispatcher<'a> {
    line: &'a Line,
    service: Option<&'a dyn Service>,
    /// The chats that this node is dealing with.
    in_hand: Mutex<HashSet<String>>,
    /// Anonymous batches are let in one at a time, so that each sees those before it.
    admission: tokio::sync::Mutex<()>,
}

/// One of a batch's messages.
struct Part {
    seq: i64,
    key: String,
    heard: Heard,
}

impl Queue for Dispatcher<'_> {
    type Job = DueChat;

    fn find(&self) -> BoxFuture<'_, Result<Vec<DueChat>, Error>> {
        Box::pin(async move {
            let mut due = self
                .line
                .chats()
                .due(self.line.name(), self.line.now(), FOUND_AT_ONCE)
                .await?;
            due.retain(|chat| self.in_hand().insert(chat.id.clone()));
            Ok(due)
        })
    }

    fn work(&self, chat: DueChat) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async move {
            let result = self.dispatch(&chat).await;
            self.in_hand().remove(&chat.id);
            result
        })
    }
}

impl Dispatcher<'_> {
    fn in_hand(&self) -> MutexGuard<'_, HashSet<String>> {
        self.in_hand.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn dispatch(&self, chat: &DueChat) -> Result<(), Error> {
        let chats = self.line.chats();
        let mut batch = if chat.is_open {
            chats.hold(&chat.id, self.line.now() + HOLD).await?;
            self.read(&chat.id, chat.batch_from, chat.batch_to).await?
        } else {
            self.seal(chat).await?
        };
        let Some(last) = batch.last() else {
            return Ok(());
        };
        let to = last.seq;
        let run = match last.heard.pressed {
            Some(pressed) => buttons::decide(self.line, &chat.id, &last.heard, pressed).await?,
            None => self.submit(chat, &mut batch).await?,
        };
        let run = run.as_ref().map(RunId::as_str);
        Ok(chats.finish(&chat.id, to, run, self.line.now()).await?)
    }

    async fn read(&self, chat: &str, from: i64, to: i64) -> Result<Vec<Part>, Error> {
        let mut parts = Vec::new();
        for message in self.line.chats().heard(chat, from, to).await? {
            if let MessageBody::Heard(heard) = message.body {
                parts.push(Part {
                    seq: message.seq,
                    key: message.key,
                    heard,
                });
            }
        }
        Ok(parts)
    }

    /// Fixes a chat's next batch. It is empty if the chat must wait, or has changed meanwhile.
    async fn seal(&self, chat: &DueChat) -> Result<Vec<Part>, Error> {
        let chats = self.line.chats();
        let mut from = chat.batch_to + 1;
        if let Some(run) = &chat.overtaken_run
            && let Some(run) = self
                .line
                .store()
                .events()
                .load(&run.as_str().into())
                .await?
            && run.was_superseded()
        {
            from = chat.batch_from;
        }
        let mut batch = self.read(&chat.id, from, chat.last_heard).await?;
        batch.truncate(belonging_together(&batch));
        let Some(last) = batch.last() else {
            return Ok(batch);
        };
        let may_grow =
            last.seq == chat.last_heard && batch.len() < MAX_BATCH && last.heard.pressed.is_none();

        let mut _admission = None;
        if chat.is_anonymous {
            _admission = Some(self.admission.lock().await);
            if Budget::of(self.line).await?.is_spoken_for() {
                chats.hold(&chat.id, self.line.now() + HOLD).await?;
                return Ok(Vec::new());
            }
        }
        if !chats
            .seal(
                chat,
                batch[0].seq,
                last.seq,
                may_grow,
                self.line.now() + HOLD,
            )
            .await?
        {
            batch.clear();
        }
        Ok(batch)
    }

    /// Gives a batch of messages to a run. There is none if the channel has answered them itself.
    async fn submit(&self, chat: &DueChat, batch: &mut [Part]) -> Result<Option<RunId>, Error> {
        let line = self.line;
        for part in batch.iter_mut() {
            self.fetch_photos(&chat.id, part).await?;
        }
        let request = request(line.name(), chat, batch);
        if let Some(run) = self.earlier_run(&request).await? {
            return Ok(Some(run));
        }
        if let Some(unreadable) = batch.iter().find(|part| part.heard.is_unreadable) {
            self.answer(chat, unreadable, "unreadable", &phrases::UNREADABLE)
                .await?;
        }
        if request.arrival.input.is_empty() && request.arrival.photos.is_empty() {
            return Ok(None);
        }
        let last = &batch[batch.len() - 1];
        if chat.is_anonymous
            && Budget::of(line).await?.is_used_up()
            && !line.is_taken_over(&chat.id).await?
        {
            self.answer(chat, last, "over_budget", &phrases::OUT_OF_BUDGET)
                .await?;
            return Ok(None);
        }
        if batch.iter().any(|part| part.heard.is_handed_back) {
            close_escalations(line, &chat.id, &last.heard.context).await?;
        }
        match intake::submit(line.activations(), request.clone()).await {
            Ok(activation) => Ok(Some(activation.run.clone())),
            Err(Error::Invalid(cause)) => {
                // Another node may have submitted the batch, with other photos than this one got.
                let run = self.earlier_run(&request).await?;
                if run.is_none() {
                    tracing::error!(
                        channel = line.name(),
                        cause,
                        "a message cannot become a run"
                    );
                    self.answer(chat, last, "failed", &phrases::FAILED).await?;
                }
                Ok(run)
            }
            Err(error) => Err(error),
        }
    }

    async fn earlier_run(&self, request: &Request) -> Result<Option<RunId>, Error> {
        let key = request.key_digest().unwrap_or_default();
        let keyed = self.line.store().runs().keyed(&key).await?;
        Ok(keyed.map(|keyed| keyed.run))
    }

    /// Answers a message with one of the channel's own phrases, once.
    async fn answer(
        &self,
        chat: &DueChat,
        part: &Part,
        name: &str,
        phrase: &Phrase,
    ) -> Result<(), Error> {
        let clues = Clues {
            context: &part.heard.context,
            text: "",
            app: part.heard.language.as_deref(),
        };
        let key = format!("{name}:{}", part.seq);
        notices::tell(self.line, &chat.id, &key, phrase, clues).await
    }

    /// Stores the photos that are still with the service. One that cannot be had is unreadable.
    async fn fetch_photos(&self, chat: &str, part: &mut Part) -> Result<(), Error> {
        if part.heard.remote_photos.is_empty() {
            return Ok(());
        }
        let chats = self.line.chats();
        let mut photos = Vec::new();
        for (index, remote) in std::mem::take(&mut part.heard.remote_photos)
            .into_iter()
            .enumerate()
        {
            chats.hold(chat, self.line.now() + HOLD_FOR_A_PHOTO).await?;
            match self.fetch_photo(&remote).await {
                Ok(photo) => {
                    let name = photo_name(chat, &part.key, index);
                    part.heard.photos.push(name.clone());
                    photos.push((name, photo));
                }
                Err(mut cause) => {
                    self.line.topology().redactor.text(&mut cause);
                    tracing::warn!(channel = self.line.name(), cause, "a photo is left out");
                    part.heard.is_unreadable = true;
                }
            }
        }
        Ok(chats
            .complete(chat, part.seq, &part.heard, &photos, self.line.now())
            .await?)
    }

    async fn fetch_photo(&self, remote: &str) -> Result<Photo, String> {
        let service = self.service.ok_or("the channel has no service")?;
        let limits = &self.line.topology().file.limits;
        let mut failures = 0;
        loop {
            let failure = match service.fetch(remote).await {
                Ok(bytes) => return photo::read(bytes).map_err(|unfit| unfit.to_string()),
                Err(failure) => failure,
            };
            failures += 1;
            match failure.wait(limits.backoff.0, failures) {
                Some(wait) if failures <= limits.retries => tokio::time::sleep(wait).await,
                _ => return Err(failure.to_string()),
            }
        }
    }
}

/// How many of the first messages go to one run. A button stands alone, and so that nobody speaks
/// in another's name, all must have the same context.
fn belonging_together(parts: &[Part]) -> usize {
    let Some(first) = parts.first() else {
        return 0;
    };
    let fits =
        |part: &&Part| part.heard.pressed.is_none() && part.heard.has_context_of(&first.heard);
    parts.iter().take_while(fits).count().max(1)
}

/// The request for a batch, which must not be empty.
fn request(channel: &str, chat: &DueChat, batch: &[Part]) -> Request {
    let mut texts = Vec::new();
    let mut photos = Vec::new();
    for part in batch {
        if !part.heard.text.is_empty() {
            texts.push(part.heard.text.as_str());
        }
        photos.extend(part.heard.photos.iter().cloned());
    }
    let first = &batch[0];
    let key = format!("{} {} {}", chat.id, first.seq, batch[batch.len() - 1].seq);
    let mut request = Request::new(texts.join("\n"))
        .client(Settings::client(channel))
        .conversation(&chat.id)
        .idempotency_key(key);
    request.arrival.context = first.heard.context.clone();
    request.arrival.photos = photos;
    // After a talk with a service's own agents, a yes is more likely meant for them.
    request.is_early = first.heard.had_seen != chat.last_asked || first.heard.is_handed_back;
    request
}

/// Closes a chat's escalations without a word to the customer, so that the workers answer again.
pub(super) async fn close_escalations(
    line: &Line,
    chat: &str,
    context: &Object,
) -> Result<(), Error> {
    let store = line.store();
    let keys = &line.topology().customer_keys;
    let customer = keys.identify(context);
    for escalation in takeover::escalations(store, &chat.into(), keys, &customer).await? {
        if let Some(run) = takeover::close(store, &escalation, THEIR_AGENTS).await? {
            line.activations().wake(&run).outcome().await?;
        }
    }
    Ok(())
}
