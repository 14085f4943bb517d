//! The channel that a conversation is on.

use reach_shared::id::ConversationId;
use reach_shared::topology::{Channel, ChannelKind, Topology};
use schemars::JsonSchema;
use serde::Serialize;

/// Names one of the topology's channels.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::saying;
use agent_reach::channel::Kind;
use serde_json::json;

# agent_reach::example::run("", async |runtime| {
let site = runtime.channel("site").unwrap();
let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
chat.receive(saying("Where is A-1?")).await?;
# let answer = agent_reach::example::answer(&runtime, &chat).await?;
let summary = runtime.journal().summary(&answer.run.unwrap()).await?;
let channel = runtime.journal().desk().channel_of(&summary.conversation.unwrap());
assert_eq!(channel.unwrap().kind, Kind::Web);
# Ok(()) });
```
"#
)]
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
