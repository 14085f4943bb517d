//! Access tokens from OAuth 2.0's client credentials grant.
//!
//! A token is fetched when a call first needs it, and is kept until shortly before it expires.

use std::time::Duration;

use reach_shared::topology::{FORM, Oauth};
use reach_shared::{json, text};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::encode::form;
use super::send::{RequestKind, exchange};
use crate::tool::attempt::{Attempt, Fault};
use crate::tool::web::Web;

/// How long one request for a token may take.
const TIMEOUT: Duration = Duration::from_secs(10);

/// How long a token is taken to last if the server does not say.
const USUAL_LIFE_SECONDS: u64 = 3600;

/// No token is taken to last longer than this, whatever the server says.
const LONGEST_LIFE_SECONDS: u64 = 86_400;

/// A token is replaced after this share of its life, so that it does not expire on its way.
const USED_SHARE_OF_LIFE: f64 = 0.9;

/// How much of a reply without a token is quoted in the error.
const QUOTED_CHARS: usize = 300;

/// The source of tokens for one set of credentials.
pub(in crate::tool) struct Tokens {
    settings: Oauth,
    /// Calls wait at this lock while one of them fetches a token, so that it is fetched only once.
    current: Mutex<Option<Token>>,
}

struct Token {
    value: String,
    replace_at: Instant,
}

/// Where a request for a token has the client's secret.
#[derive(Clone, Copy)]
enum SecretIn {
    Header,
    Body,
}

impl Tokens {
    pub(in crate::tool) fn new(settings: &Oauth) -> Self {
        Self {
            settings: settings.clone(),
            current: Mutex::default(),
        }
    }

    /// Returns the current token, or a new one if that is old or is the one that was `refused`.
    ///
    /// Whatever fails here, the call itself has not been sent, so the error is never uncertain.
    pub(super) async fn get(&self, web: &Web, refused: Option<&str>) -> Result<String, Attempt> {
        let mut current = self.current.lock().await;
        if let Some(token) = &*current
            && Instant::now() < token.replace_at
            && refused != Some(token.value.as_str())
        {
            return Ok(token.value.clone());
        }
        let token = self.fetch(web).await?;
        let value = token.value.clone();
        *current = Some(token);
        Ok(value)
    }

    async fn fetch(&self, web: &Web) -> Result<Token, Attempt> {
        let client = web
            .client()
            .map_err(|cause| Attempt::failed(Fault::Broken, cause))?;
        // The standard has servers take the secret in a header, but some take it only in the body.
        let mut reply = self.ask(client, SecretIn::Header).await;
        if matches!(reply.status, Some(400 | 401)) {
            reply = self.ask(client, SecretIn::Body).await;
        }
        let Some(value) = reply.value["access_token"].as_str() else {
            return Err(no_token(&reply));
        };
        // Some servers give the number as a string.
        let expires_in = json::text(&reply.value["expires_in"]).parse().ok();
        let seconds = expires_in.unwrap_or(USUAL_LIFE_SECONDS);
        let life = Duration::from_secs(seconds.min(LONGEST_LIFE_SECONDS));
        Ok(Token {
            value: value.into(),
            replace_at: Instant::now() + life.mul_f64(USED_SHARE_OF_LIFE),
        })
    }

    async fn ask(&self, client: &reqwest::Client, secret_in: SecretIn) -> Attempt {
        let settings = &self.settings;
        let secret = settings.client_secret.expose();
        let mut request = client
            .post(&settings.token_url)
            .timeout(TIMEOUT)
            .header(CONTENT_TYPE, FORM)
            .header(ACCEPT, "application/json");
        let mut fields = vec![("grant_type", "client_credentials")];
        for (name, value) in [
            ("scope", &settings.scope),
            ("audience", &settings.audience),
            ("resource", &settings.resource),
        ] {
            if let Some(value) = value {
                fields.push((name, value));
            }
        }
        match secret_in {
            SecretIn::Header => request = request.basic_auth(&settings.client_id, Some(secret)),
            SecretIn::Body => {
                fields.push(("client_id", &settings.client_id));
                fields.push(("client_secret", secret));
            }
        }
        let kind = RequestKind {
            is_write: false,
            has_fixed_url: true,
        };
        exchange(request.body(form(&fields)), kind).await
    }
}

/// Turns the token server's `reply` into the failure of the call that needed the token.
fn no_token(reply: &Attempt) -> Attempt {
    let fault = if reply.is_transient_failure() {
        Fault::NotApplied
    } else {
        Fault::Broken
    };
    let said = reply.value.to_string();
    let quoted = text::head(&said, QUOTED_CHARS);
    Attempt {
        retry_after: reply.retry_after,
        is_throttled: reply.is_throttled,
        ..Attempt::failed(fault, format!("no OAuth token: {quoted}; check `oauth`"))
    }
}
