//! Takes a channel's messages from the outbox to its service.

use futures::future::BoxFuture;
use reach_store::{Delivery, MessageBody, StoreError, channel_target};
use reach_worker::Undelivered;

use super::hub::Line;
use super::message::Message;
use super::service::{Outgoing, Service};
use crate::error::Error;
use crate::lifecycle::upkeep::outbox::{self, Courier, Sent};

/// Delivers for ever.
pub(super) async fn keep_up(line: &Line, service: &dyn Service) {
    let courier = ServiceCourier { line, service };
    let target = channel_target(line.name());
    outbox::deliver(line.activations().resources(), &target, &courier).await;
}

struct ServiceCourier<'a> {
    line: &'a Line,
    service: &'a dyn Service,
}

impl Courier for ServiceCourier<'_> {
    fn attempt<'a>(&'a self, delivery: &'a Delivery) -> BoxFuture<'a, Result<Sent, Error>> {
        Box::pin(self.send(delivery))
    }
}

impl ServiceCourier<'_> {
    async fn send(&self, delivery: &Delivery) -> Result<Sent, Error> {
        let Some(outgoing) = self.read(delivery).await? else {
            return Ok(Ok(()));
        };
        let deliveries = self.line.store().deliveries();
        let parts = self.service.parts(&outgoing);
        for (index, part) in parts.iter().enumerate().skip(delivery.parts_sent) {
            if index > delivery.parts_sent
                && !deliveries
                    .note_parts(delivery, index, outbox::held_until(self.line.now()))
                    .await?
            {
                return Err(StoreError::Fenced.into());
            }
            if let Err(failure) = self.service.send(part).await {
                let backoff = self.line.topology().file.limits.backoff.0;
                return Ok(Err(Undelivered {
                    cause: failure.to_string(),
                    wait: failure.wait(backoff, delivery.attempts),
                }));
            }
        }
        if outgoing.hand_over.is_some() {
            self.line.chats().hand_over(&delivery.lane).await?;
        }
        Ok(Ok(()))
    }

    /// There is nothing to send if the chat has been erased meanwhile.
    async fn read(&self, delivery: &Delivery) -> Result<Option<Outgoing>, Error> {
        let chats = self.line.chats();
        let Some(address) = chats.address(&delivery.lane).await? else {
            return Ok(None);
        };
        let Some(stored) = chats.message(&delivery.lane, delivery.seq).await? else {
            return Ok(None);
        };
        let MessageBody::Said(said) = &stored.body else {
            return Ok(None);
        };
        let hand_over = said.hand_over.clone();
        let is_withheld = said.is_first_answer && chats.is_handed_over(&delivery.lane).await?;
        Ok(Some(Outgoing {
            delivery: delivery.id,
            address: address.parse().map_err(StoreError::from)?,
            message: Message::of(stored, true),
            hand_over,
            is_withheld,
        }))
    }
}
