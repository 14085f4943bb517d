//! The keys for running as a service: who may use it, and whom it notifies.

use std::num::NonZeroU32;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::topology::keys::backend::ChatService;
use crate::topology::secret::Secret;

/// What a target is told of unless it lists its `events`.
const USUAL_OCCASIONS: &[Occasion] = &[Occasion::InboxItem, Occasion::LateOutcome];

/// The shortest signing key that Standard Webhooks allows.
const MIN_SIGNING_KEY_BYTES: usize = 24;

/// Who may use `reach serve`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ServerSettings {
    /// With none, it listens on loopback only.
    pub keys: Vec<Key>,
    /// Where people reach the console, for the links in chat notifications.
    pub console_url: Option<String>,
}

/// One key of the server.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `name`, `key` and `role`"
)]
pub struct Key {
    /// It signs an operator's decisions and owns a client's runs.
    /// Two keys may share one, as while a key is replaced.
    pub name: String,
    /// What its holder sends as a bearer token.
    pub key: Secret,
    /// What its holder may do.
    pub role: Role,
    /// The default is no limit.
    pub requests_per_minute: Option<NonZeroU32>,
}

/// What a key of the server may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Starts runs, and reads or cancels its own.
    Client,
    /// Does everything.
    Operator,
}

/// A webhook or a chat bot that is told of inbox items and outcomes.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `url`")]
pub struct Notify {
    /// Where the notifications are posted.
    pub url: Secret,
    /// The chat service that `url` is a bot of. Without one, it is a Standard Webhooks endpoint.
    pub service: Option<ChatService>,
    /// What signs messages. A webhook's is `whsec_` and base64.
    #[serde(default)]
    pub secret: Secret,
    /// The default is `inbox_item` and `late_outcome`.
    pub events: Option<Vec<Occasion>>,
    /// Only the runs of the key with this name.
    pub client: Option<String>,
}

impl Notify {
    /// Whether this target is told of something that is these occasions, in a run of this client.
    pub fn wants(&self, occasions: &[Occasion], client: Option<&str>) -> bool {
        let wanted = self.events.as_deref().unwrap_or(USUAL_OCCASIONS);
        let wants_client = self.client.is_none() || self.client.as_deref() == client;
        wants_client && wanted.iter().any(|occasion| occasions.contains(occasion))
    }

    /// The key that signs a webhook, if the secret is one.
    pub fn signing_key(&self) -> Option<Vec<u8>> {
        let encoded = self.secret.expose().trim().trim_start_matches("whsec_");
        match BASE64_STANDARD.decode(encoded) {
            Ok(key) if key.len() >= MIN_SIGNING_KEY_BYTES => Some(key),
            _ => None,
        }
    }
}

/// Something that a target can be told of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// Something new waits for a person.
    InboxItem,
    /// A run has ended or waits again after a person's part in it.
    LateOutcome,
    /// A run has ended or waits, the first time too.
    Outcome,
}
