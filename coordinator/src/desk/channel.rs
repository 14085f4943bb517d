//! The channel that a conversation is on.

use reach_shared::id::ConversationId;
use reach_shared::topology::{Channel, ChannelKind, Topology};
use schemars::JsonSchema;
use serde::Serialize;

/// Names one of the topology's channels.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ChannelRef {
    /// Its name under `channels`.
    pub name: String,
    /// What it connects to.
    pub kind: ChannelKind,
}

/// The channel of a conversation, if it is on one that the topology still has.
pub(super) fn of(topology: &Topology, conversation: &str) -> Option<ChannelRef> {
    let conversation = ConversationId::from(conversation);
    let name = Channel::behind(conversation.client()?)?;
    Some(ChannelRef {
        name: name.into(),
        kind: topology.file.channels.get(name)?.kind,
    })
}
