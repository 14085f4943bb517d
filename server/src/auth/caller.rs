//! [`Caller`], and how runs and conversations look to one.
//!
//! An operator sees everything as it is stored. A client sees only its own runs, and knows its
//! conversations by the names that it gave them.

use agent_reach::{ConversationId, Outcome, Role, RunSummary};
use schemars::JsonSchema;
use serde::Serialize;

/// Whoever holds the key that came with a request.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct Caller {
    /// The key's name. It signs an operator's decisions, and owns a client's runs.
    pub name: String,
    pub role: Role,
}

impl Caller {
    pub(crate) fn is_operator(&self) -> bool {
        self.role == Role::Operator
    }

    /// The client whose runs alone this caller may see. There is none for an operator.
    pub(crate) fn client(&self) -> Option<&str> {
        if self.is_operator() {
            None
        } else {
            Some(&self.name)
        }
    }

    pub(crate) fn may_see(&self, run: &RunSummary) -> bool {
        self.is_operator() || run.client.as_deref() == Some(&self.name)
    }

    /// The stored id of the conversation that this caller knows as `name`. A client's are stored
    /// under its own name, so no two clients share one.
    pub(crate) fn stored_conversation(&self, name: &str) -> String {
        match self.client() {
            Some(client) => ConversationId::of_client(client, name).into(),
            None => name.to_owned(),
        }
    }

    /// An outcome, with its conversation named as this caller knows it.
    pub(crate) fn view_outcome(&self, mut outcome: Outcome) -> Outcome {
        for item in &mut outcome.pending {
            self.rename_conversation(&mut item.conversation);
        }
        outcome
    }

    /// A summary, with its conversation named as this caller knows it.
    pub(crate) fn view_summary(&self, mut summary: RunSummary) -> RunSummary {
        self.rename_conversation(&mut summary.conversation);
        summary
    }

    fn rename_conversation(&self, conversation: &mut Option<String>) {
        if let Some(client) = self.client()
            && let Some(stored) = conversation
        {
            *stored = ConversationId::from(stored.as_str())
                .name_for(client)
                .to_owned();
        }
    }
}
