//! The `email` backend, which sends plain text over SMTP, and any exhibits as attachments.
//!
//! Each call opens a connection of its own. Connecting is kept apart from sending, because a
//! failure to connect proves that no mail has left, and the call can then be tried again.

use std::time::Duration;

use futures::future::BoxFuture;
use lettre::Message;
use lettre::message::header::{ContentType, MIME_VERSION_1_0};
use lettre::message::{Attachment, Mailbox, Mailboxes, MultiPart, SinglePart};
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::{Error, SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT};
use reach_shared::exhibit::ExhibitFile;
use reach_shared::topology::Email;
use serde_json::{Value, json};
use url::Url;

use super::attempt::{Attempt, Fault};
use super::backend::{ToolBackend, early_deadline};
use super::invocation::Invocation;
use super::message::message_part;

/// The backend that sends mail from one address through one server.
pub(super) struct EmailTool {
    settings: Email,
    url: Url,
    from: Mailbox,
    timeout: Duration,
}

/// How the connection to the mail server is protected.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Security {
    /// With `smtps://`, it is TLS from the first byte.
    Tls,
    /// With `smtp://`, it turns to TLS before anything is sent, and fails if the server cannot.
    StartTls,
    /// With `?tls=none`, all is sent in the clear.
    Clear,
}

impl Security {
    /// Loading a topology allows no other query than `tls=none`.
    fn of(url: &Url) -> Self {
        if url.scheme() == "smtps" {
            Self::Tls
        } else if url.query().is_some() {
            Self::Clear
        } else {
            Self::StartTls
        }
    }

    fn usual_port(self) -> u16 {
        match self {
            Self::Tls => SUBMISSIONS_PORT,
            Self::StartTls => SUBMISSION_PORT,
            Self::Clear => SMTP_PORT,
        }
    }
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

    /// Writes the email that `args` make. The error is worded for the model.
    ///
    /// `key` becomes the message's id, by which a mailbox knows a message that it has had before.
    fn compose(&self, args: &Value, key: &str, files: &[ExhibitFile]) -> Result<Message, String> {
        let to = message_part("to", self.settings.to.as_ref(), args)?;
        let recipients: Mailboxes = to.parse().map_err(|_| {
            format!("`to` must be email addresses with commas between them, not {to:?}.")
        })?;
        let subject = message_part("subject", self.settings.subject.as_ref(), args)?;
        let text = message_part("text", self.settings.text.as_ref(), args)?;

        // A subject is one line, whatever line breaks its argument had.
        let subject_words: Vec<&str> = subject.split_whitespace().collect();
        let mut message = Message::builder()
            .from(self.from.clone())
            .subject(subject_words.join(" "))
            .message_id(Some(format!("<{key}@{}>", self.from.email.domain())))
            // Without this, a mail program may ignore the encoding and the character set.
            .header(MIME_VERSION_1_0);
        for recipient in recipients {
            message = message.to(recipient);
        }
        let composed = if files.is_empty() {
            message.header(ContentType::TEXT_PLAIN).body(text)
        } else {
            message.multipart(with_attachments(text, files))
        };
        composed.map_err(|error| format!("This makes no email: {error}."))
    }

    /// Connects to the server, and signs in if the tool has a `username`.
    async fn connect(&self) -> Result<AsyncSmtpConnection, Error> {
        let security = Security::of(&self.url);
        // A URL has brackets around an IPv6 address, and a socket takes none.
        let host = self.url.host_str().unwrap_or_default();
        let host = host.trim_matches(['[', ']']);
        let port = self.url.port().unwrap_or(security.usual_port());
        let hello = ClientId::Domain(self.from.email.domain().into());

        let tls = match security {
            Security::Tls => Some(TlsParameters::new(host.into())?),
            Security::StartTls | Security::Clear => None,
        };
        let mut connection =
            AsyncSmtpConnection::connect_tokio1((host, port), None, &hello, tls, None).await?;
        if security == Security::StartTls {
            let tls = TlsParameters::new(host.into())?;
            connection.starttls(tls, &hello).await?;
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
            .compose(
                &invocation.args,
                &invocation.idempotency_key,
                &invocation.attachments,
            )
            .map_err(|cause| Attempt::failed(Fault::Rejected, cause))?;

        let deadline = early_deadline(self.timeout);
        let mut connection = match tokio::time::timeout_at(deadline, self.connect()).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(error)) => return Err(failed_to_connect(&error)),
            Err(_) => return Err(Attempt::not_sent("the mail server does not answer")),
        };
        let envelope = message.envelope();
        if let Err(error) = connection.send(envelope, &message.formatted()).await {
            return Err(failed_to_send(&error));
        }
        // The mail has been taken. A slow or failed goodbye must not put that in doubt.
        let _ = tokio::time::timeout(self.timeout / 20, connection.quit()).await;

        let mut result = json!({"sent_to": recipients_of(&message)});
        if self.settings.attach {
            let files = invocation.attachments.iter();
            result["attached"] = files.map(|file| file.name.as_str()).collect();
        }
        Ok(result)
    }
}

impl ToolBackend for EmailTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.compose(args, "draft", &[])?;
        Ok(())
    }

    fn recipients(&self, args: &Value) -> Vec<String> {
        match self.compose(args, "draft", &[]) {
            Ok(message) => recipients_of(&message),
            Err(_) => Vec::new(),
        }
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(async { Attempt::of_result(self.send(invocation).await) })
    }
}

fn with_attachments(text: String, files: &[ExhibitFile]) -> MultiPart {
    let mut parts = MultiPart::mixed().singlepart(SinglePart::plain(text));
    for file in files {
        let media_type = ContentType::parse(file.media_type).unwrap_or(ContentType::TEXT_PLAIN);
        let attachment = Attachment::new(file.name.clone());
        parts = parts.singlepart(attachment.body(file.content.clone(), media_type));
    }
    parts
}

fn recipients_of(message: &Message) -> Vec<String> {
    let addresses = message.envelope().to();
    addresses.iter().map(ToString::to_string).collect()
}

/// Sorts an error from before the message was offered, when no mail can have left.
fn failed_to_connect(error: &Error) -> Attempt {
    let fault = if error.is_permanent() || error.is_client() || error.is_tls() {
        Fault::Broken
    } else {
        Fault::NotApplied
    };
    Attempt::failed(fault, format!("{error}; check `email`"))
}

/// Sorts an error from while the message was being sent.
fn failed_to_send(error: &Error) -> Attempt {
    const SIGN_IN_REQUIRED: u16 = 530;
    const SIGN_IN_REFUSED: u16 = 535;
    let fault = match error.status().map(u16::from) {
        // In SMTP, a code in the 400s asks the sender to try again later.
        Some(..500) => Fault::NotApplied,
        Some(SIGN_IN_REQUIRED | SIGN_IN_REFUSED) => Fault::Broken,
        Some(_) => Fault::Rejected,
        None if error.is_client() => Fault::Rejected,
        // The server may have taken the message before the connection broke.
        None => Fault::Uncertain,
    };
    Attempt::failed(fault, error.to_string())
}
