//! A model that plays the customer in an evaluation.
//!
//! It is told who it is, and is shown the chat from the customer's side: its own messages and the
//! answers to them. It has no path to a call, a result or an error.

use std::sync::Arc;

use reach_shared::model::message::{Message, ModelReply, ModelRequest};
use reach_shared::privacy::Masking;
use reach_shared::topology::Topology;

use crate::model::{ModelError, OnProgress, Route, Unanswered};
use crate::recording::Recorder;
use crate::services::Services;

/// The table under `[models]` that plays the customer.
pub const CUSTOMER_MODEL: &str = "customer";

/// A recording knows the customer by this name, which no worker can have.
const ASKER: &str = "the simulated customer";

/// With this the model ends the conversation.
const STOP: &str = "###STOP###";

const PART: &str = "You play a customer who writes to a support chat. Stay in that part, and \
    never act as the support. Reply with the customer's next message and nothing else: short, in \
    the customer's own words and language. Tell what the customer knows when it is asked for or \
    needed. Make up no number, name or other fact; if the customer does not know one, say so. When \
    you are asked to confirm something, answer with a plain yes or no before anything else is said.";

const ENDING: &str = "When the matter is settled, has been refused for good, or has been passed \
    to a person, end the chat. To do that, reply with only this, and never put it in a message \
    that the support should still read:";

/// Providers want a conversation to begin with the user, who is the support here.
const OPENING: &str = "(The chat is open. Write your first message.)";
const NO_ANSWER: &str = "(No answer has come.)";

/// One message of the customer's, and what they were told.
pub struct ChatTurn<'a> {
    /// What the customer wrote.
    pub message: &'a str,
    /// The answer. It is empty while the conversation waits for a person.
    pub answer: &'a str,
}

/// What the customer's model has replied.
pub struct CustomerReply {
    /// The next message, or `None` if the customer has ended the conversation.
    pub message: Option<String>,
    /// What the reply took, with any that were cut off before it.
    pub tokens: u64,
}

/// Writes the customer's side of a dialogue.
pub struct SimulatedCustomer<'a> {
    topology: &'a Topology,
    route: Route,
}

impl<'a> SimulatedCustomer<'a> {
    /// It is `None` if the topology has no such model.
    pub fn new(
        topology: &'a Topology,
        services: &Services,
        recorder: Option<&Arc<Recorder>>,
    ) -> Option<Self> {
        if !topology.file.models.contains_key(CUSTOMER_MODEL) {
            return None;
        }
        let route = services.route(topology, CUSTOMER_MODEL);
        Some(Self {
            topology,
            route: route.recorded_by(recorder, ASKER),
        })
    }

    /// Gets its model ready, which for a local one may mean downloading it.
    pub async fn prepare(&self, progress: &OnProgress) -> Result<(), ModelError> {
        self.route.prepare(progress).await
    }

    /// Asks what the customer of this `description` says next.
    pub async fn reply(
        &self,
        description: &str,
        chat: &[ChatTurn<'_>],
        masking: Option<&Masking>,
    ) -> Result<CustomerReply, String> {
        let prompter = || request(description, chat);
        let limits = &self.topology.file.limits;
        let redactor = &self.topology.redactor;
        let mut asking = self.route.ask(&prompter, limits, redactor, masking);
        let mut tokens = 0;
        let reply = loop {
            match asking.attempt().await {
                Ok(answered) => break answered.reply,
                Err(Unanswered::Retried { usage, .. }) => tokens += usage.tokens(),
                Err(Unanswered::Failed { error } | Unanswered::PromptTooLong { error, .. }) => {
                    return Err(error);
                }
            }
        };
        tokens += reply.usage.tokens();

        let message = if reply.text.contains(STOP) {
            None
        } else {
            Some(reply.text.trim().to_owned())
        };
        Ok(CustomerReply { message, tokens })
    }
}

fn request(description: &str, chat: &[ChatTurn<'_>]) -> ModelRequest {
    let mut request = ModelRequest::default();
    request.instructions = format!("{PART}\n\n{ENDING} {STOP}\n\nThe customer:\n{description}");
    request.messages.push(Message::User(OPENING.into()));
    for turn in chat {
        let answer = match turn.answer.trim() {
            "" => NO_ANSWER,
            answer => answer,
        };
        let own = ModelReply::text(turn.message);
        request.messages.push(Message::Assistant(own));
        request.messages.push(Message::User(answer.into()));
    }
    request
}
