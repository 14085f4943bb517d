//! A person in a conversation, in place of the workers.

use reach_shared::id::{ConversationId, ItemId};
use reach_shared::journal::event::{Arrival, Choice, Ruling};
use reach_shared::time;
use reach_store::RunQuery;

use crate::plan::TAKEN_OVER;
use crate::{
    Decision, Error, InboxFilter, ItemKind, Journal, Outcome, Request, RunSummary, Runtime,
};

impl Journal {
    async fn latest_turn(&self, conversation: &str) -> Result<RunSummary, Error> {
        let latest = RunQuery {
            conversation: Some(conversation.into()),
            limit: 1,
            ..RunQuery::default()
        };
        self.store
            .runs()
            .runs(&latest)
            .await?
            .pop()
            .ok_or_else(|| Error::NotFound(format!("there is no conversation `{conversation}`")))
    }

    /// Gives a conversation to a person. Until it is handed back no model answers in it: each message becomes an
    /// escalation, and so does a task that is under way once it needs its model.
    pub async fn take_over(&self, conversation: &str, person: &str) -> Result<(), Error> {
        self.latest_turn(conversation).await?;
        Ok(self
            .store
            .conversations()
            .take_over(conversation, Some(person))
            .await?)
    }

    /// Lets the workers answer a conversation's next message.
    pub async fn hand_back(&self, conversation: &str) -> Result<(), Error> {
        self.latest_turn(conversation).await?;
        Ok(self
            .store
            .conversations()
            .take_over(conversation, None)
            .await?)
    }

    /// The person who has taken a conversation over, if anyone has.
    pub async fn taken_over_by(&self, conversation: &str) -> Result<Option<String>, Error> {
        Ok(self
            .store
            .conversations()
            .taken_over_by(conversation)
            .await?)
    }
}

impl Runtime {
    /// Says something to a conversation's customer in a person's name. It answers the latest escalation, and closes
    /// the earlier messages that waited only for this person. With no escalation it is a run of its own.
    pub async fn reply(
        &self,
        conversation: &str,
        person: &str,
        text: &str,
    ) -> Result<Outcome, Error> {
        let (engine, journal) = (&self.engine, self.journal());
        engine.topology.check_request(&Request::new(text))?;
        // An operator may have had a turn in a client's conversation.
        let client = ConversationId::from(conversation)
            .client()
            .map(String::from);
        let own = RunQuery {
            conversation: Some(conversation.into()),
            client,
            limit: 1,
            ..RunQuery::default()
        };
        let latest = journal.latest_turn(conversation).await?;
        let RunSummary {
            context, client, ..
        } = engine
            .store
            .runs()
            .runs(&own)
            .await?
            .pop()
            .unwrap_or(latest);
        let mut escalations = journal
            .inbox(InboxFilter {
                conversation: Some(conversation.into()),
                ..InboxFilter::default()
            })
            .await?;
        escalations.retain(|item| item.kind == ItemKind::Escalation);
        let Some(latest) = escalations.pop() else {
            let (conversation, reply) = (
                Some(conversation.into()),
                Some((text.into(), person.into())),
            );
            let accepted = engine
                .accept(
                    Arrival {
                        context,
                        client,
                        conversation,
                        reply,
                        ..Arrival::default()
                    },
                    None,
                )
                .await?;
            return accepted.ok_or(Error::ShuttingDown)?.outcome().await;
        };
        let closed = Ruling {
            choice: Choice::Answered {
                answer: String::new(),
            },
            by: person.into(),
        };
        for item in escalations {
            let id = ItemId::parse(&item.id);
            if let Some(id) = id
                && journal.outcome(&item.run).await?.reason.as_deref() == Some(TAKEN_OVER)
                && engine
                    .store
                    .inbox()
                    .rule(&id, &closed, Some(time::now()), None)
                    .await?
            {
                engine.wake(&id.run).outcome().await?;
            }
        }
        self.decide(&latest.id, Decision::answer(text).by(person))
            .await
    }
}
