//! The keys of a `[channels.NAME]` table: a way by which customers write to the shop.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{self, Object};
use crate::language::Language;
use crate::time::{Millis, Period};
use crate::topology::expression::rule::{Rule, Variables};
use crate::topology::secret::Secret;

/// Goes before a channel's name in the client of its runs.
const CLIENT_PREFIX: &str = "channel.";
/// The one variable that the rules of `context` read.
pub(crate) const SENDER: &str = "sender";
const WEB_CHARS: usize = 4_000;
/// An email comes with all that it quotes.
const SERVICE_CHARS: usize = 20_000;

/// A way by which customers write to the shop.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `kind`")]
#[non_exhaustive]
pub struct Channel {
    /// The shop's own site, or a service.
    pub kind: ChannelKind,
    /// The context of a verified sender's runs. Each rule reads `sender`.
    #[serde(default)]
    pub(crate) context: IndexMap<String, Rule>,
    /// Messages this close together become one run. The default is 1 s.
    settle: Option<Period>,
    /// How many messages one conversation may send in a minute.
    #[serde(default = "usual_rate")]
    pub messages_per_minute: NonZeroU32,
    /// The longest message. The default is 4,000 characters on the web, and 20,000 on a service.
    max_chars: Option<NonZeroUsize>,
    /// The tokens that all anonymous senders together may use in a day.
    #[serde(default = "usual_budget")]
    pub anonymous_tokens_per_day: u64,
    /// What shows that a message is genuine. It signs the web's tokens and Chatwoot's webhooks,
    /// and Telegram sends it with each webhook. For WeCom it is the application's secret.
    #[serde(default)]
    pub secret: Secret,
    /// Web: the sites that may show the chat, such as `https://shop.example.com`.
    #[serde(default)]
    pub origins: Vec<String>,
    /// Web: visitors who are not signed in may write too.
    #[serde(default)]
    pub anonymous: bool,
    /// Web: the chat's heading.
    pub title: Option<Wording>,
    /// Web: the chat's colour, as `#rrggbb`.
    pub colour: Option<String>,
    /// Web and Telegram: what a customer reads before they have written anything.
    pub greeting: Option<Wording>,
    /// Web: the sample customers of the demonstration page. Without any there is no such page.
    #[serde(default)]
    pub demo: Vec<DemoCustomer>,
    /// Where the service's API is. Telegram's and WeCom's own are the default.
    #[serde(default)]
    pub(crate) url: Secret,
    /// The bot's access token. For WeCom it is the token that signs callbacks.
    #[serde(default)]
    pub token: Secret,
    /// Telegram: the public address of this channel's route, which the server then registers.
    pub webhook: Option<String>,
    /// WeCom: the company's id.
    #[serde(default)]
    pub corp_id: String,
    /// WeCom: the callbacks' EncodingAESKey.
    #[serde(default)]
    pub(crate) aes_key: Secret,
}

fn usual_rate() -> NonZeroU32 {
    NonZeroU32::new(30).expect("it is not zero")
}

fn usual_budget() -> u64 {
    1_000_000
}

impl Channel {
    /// The client that the runs of the channel with this name have.
    #[doc(hidden)]
    pub fn client(name: &str) -> String {
        format!("{CLIENT_PREFIX}{name}")
    }

    /// The name of the channel that a client is, if it is one.
    #[doc(hidden)]
    pub fn behind(client: &str) -> Option<&str> {
        client.strip_prefix(CLIENT_PREFIX)
    }

    /// How long a message waits for the next.
    pub fn settle(&self) -> Duration {
        self.settle
            .map_or(Duration::from_secs(1), |period| period.0)
    }

    /// The most characters in a message.
    pub fn max_chars(&self) -> usize {
        match self.max_chars {
            Some(configured) => configured.get(),
            None if self.kind == ChannelKind::Web => WEB_CHARS,
            None => SERVICE_CHARS,
        }
    }

    /// Where the service's API is, without a slash at the end.
    pub fn api(&self) -> &str {
        match (self.url.expose(), self.kind) {
            ("", ChannelKind::Telegram) => "https://api.telegram.org",
            ("", ChannelKind::Wecom) => "https://qyapi.weixin.qq.com",
            (own, _) => own.trim_end_matches('/'),
        }
    }

    /// The key that WeCom encrypts callbacks with, if `aes_key` is one.
    pub fn cipher_key(&self) -> Option<[u8; 32]> {
        // WeCom picks all 43 characters at random, so the last one has bits to spare.
        let base64 = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
        let key = base64.decode(self.aes_key.expose()).ok()?;
        key.try_into().ok()
    }

    /// The context of a sender who has been verified. A key is left out if the sender lacks what
    /// its rule reads, as an account does that has no email address.
    #[doc(hidden)]
    pub fn context_of(&self, sender: &Value, now: Millis) -> Object {
        let variables = SenderVariables { sender, now };
        let mut context = Object::new();
        for (key, rule) in &self.context {
            if let Ok(value) = rule.value(&variables)
                && !json::is_blank(&value)
            {
                context.insert(key.clone(), value);
            }
        }
        context
    }
}

struct SenderVariables<'a> {
    sender: &'a Value,
    now: Millis,
}

impl Variables for SenderVariables<'_> {
    fn get(&self, name: &str) -> Result<Option<Value>, String> {
        if name == SENDER {
            Ok(Some(self.sender.clone()))
        } else {
            Ok(None)
        }
    }

    fn now(&self) -> Millis {
        self.now
    }
}

/// What a channel connects to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ChannelKind {
    /// The chat widget on the shop's own site.
    Web,
    /// A Chatwoot agent bot.
    Chatwoot,
    /// A Telegram bot.
    Telegram,
    /// WeCom's customer service.
    Wecom,
}

/// One text, or a table with one for each language's tag.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "write a text in quotes, or a table of them such as { en = \"…\", zh = \"…\" }"
)]
pub enum Wording {
    /// The text for everyone.
    One(String),
    /// A text for each language.
    ByLanguage(IndexMap<String, String>),
}

impl Wording {
    /// The text in the first of these languages that it has, or else its first.
    #[doc(hidden)]
    pub fn text_for(&self, languages: &[Language]) -> &str {
        match self {
            Self::One(text) => text,
            Self::ByLanguage(texts) => {
                let best = languages.iter().find_map(|one| texts.get(one.tag()));
                best.or(texts.values().next()).map_or("", String::as_str)
            }
        }
    }
}

/// A sample customer of the demonstration page.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `name` and `claims`")]
#[non_exhaustive]
pub struct DemoCustomer {
    /// What the page calls them.
    pub name: String,
    /// The claims of their token, such as `sub`.
    pub claims: Object,
}
