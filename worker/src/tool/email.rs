//! Plain-text email over SMTP.

use std::time::Duration;

use futures::future::BoxFuture;
use lettre::Message;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, Mailboxes, MessageBuilder};
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use reach_shared::topology::Email;
use serde_json::{Value, json};
use url::Url;

use super::attempt::{Attempt, Fault};
use super::backend::{ToolBackend, early};
use super::message::message_part;
use crate::tool::invocation::Invocation;

pub(super) struct EmailTool {
    settings: Email,
    url: Url,
    from: Mailbox,
    timeout: Duration,
}

impl EmailTool {
    pub(super) fn new(settings: &Email, timeout: Duration) -> Result<Self, String> {
        let from = settings
            .from
            .parse()
            .map_err(|error| format!("`email.from` is not an address: {error}"))?;
        let url = Url::parse(settings.url.expose()).map_err(|error| error.to_string())?;
        Ok(Self {
            settings: settings.clone(),
            url,
            from,
            timeout,
        })
    }

    /// `key` becomes its id, by which mailboxes know a message that they have had. An error is worded for the model.
    fn compose(&self, args: &Value, key: &str) -> Result<Message, String> {
        let to = message_part("to", self.settings.to.as_ref(), args)?;
        let to: Mailboxes = to.parse().map_err(|_| {
            format!("`to` must be email addresses with commas between them, not {to:?}.")
        })?;
        let subject = message_part("subject", self.settings.subject.as_ref(), args)?;
        let message = Message::builder()
            .from(self.from.clone())
            .subject(Vec::from_iter(subject.split_whitespace()).join(" "))
            .message_id(Some(format!("<{key}@{}>", self.from.email.domain())))
            .header(ContentType::TEXT_PLAIN);
        let text = message_part("text", self.settings.text.as_ref(), args)?;
        to.into_iter()
            .fold(message, MessageBuilder::to)
            .body(text)
            .map_err(|error| format!("This makes no email: {error}."))
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, Error> {
        let host = self
            .url
            .host_str()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        let (wrapped, plain) = (self.url.scheme() == "smtps", self.url.query().is_some());
        let port = self.url.port().unwrap_or(if wrapped {
            465
        } else if plain {
            25
        } else {
            587
        });
        let (hello, tls) = (ClientId::Domain(self.from.email.domain().into()), || {
            TlsParameters::new(host.into())
        });
        let mut connection = AsyncSmtpConnection::connect_tokio1(
            (host, port),
            None,
            &hello,
            wrapped.then(tls).transpose()?,
            None,
        )
        .await?;
        if !wrapped && !plain {
            connection.starttls(tls()?, &hello).await?;
        }
        if !self.settings.username.is_empty() {
            let credentials = Credentials::new(
                self.settings.username.clone(),
                self.settings.password.expose().into(),
            );
            connection.auth(DEFAULT_MECHANISMS, &credentials).await?;
        }
        Ok(connection)
    }

    async fn send(&self, invocation: &Invocation) -> Result<Value, Attempt> {
        let message = self
            .compose(&invocation.args, &invocation.idempotency_key)
            .map_err(|cause| Attempt::failed(Fault::Rejected, cause))?;
        let connected = tokio::time::timeout_at(early(self.timeout), self.connect()).await;
        let mut connection = connected
            .map_err(|_| Attempt::failed(Fault::NotApplied, "the mail server does not answer"))?
            .map_err(|error| {
                let lasting = error.is_permanent() || error.is_client() || error.is_tls();
                Attempt::failed(
                    if lasting {
                        Fault::Broken
                    } else {
                        Fault::NotApplied
                    },
                    format!("{error}; check `email`"),
                )
            })?;
        connection
            .send(message.envelope(), &message.formatted())
            .await
            .map_err(|error| {
                let fault = match error.status().map(u16::from) {
                    Some(..500) => Fault::NotApplied,
                    Some(530 | 535) => Fault::Broken,
                    Some(_) => Fault::Rejected,
                    None if error.is_client() => Fault::Rejected,
                    // The server may have taken the message before the line broke.
                    None => Fault::Uncertain,
                };
                Attempt::failed(fault, error.to_string())
            })?;
        let _sent_anyway = tokio::time::timeout(self.timeout / 20, connection.quit()).await;
        Ok(
            json!({"sent_to": Vec::from_iter(message.envelope().to().iter().map(ToString::to_string))}),
        )
    }
}

impl ToolBackend for EmailTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.compose(args, "draft").map(drop)
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(async {
            self.send(invocation)
                .await
                .map_or_else(|failed| failed, Attempt::answered)
        })
    }
}
