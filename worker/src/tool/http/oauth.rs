//! Access tokens from OAuth 2.0's client credentials grant.

use std::time::Duration;

use reach_shared::topology::{FORM, Oauth};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::exchange;
use crate::tool::attempt::{Attempt, Fault};
use crate::tool::web::Web;

const TIMEOUT: Duration = Duration::from_secs(10);

pub(in crate::tool) struct Tokens {
    settings: Oauth,
    /// The token, and when to replace it. Calls wait here while one of them fetches it.
    current: Mutex<Option<(String, Instant)>>,
}

impl Tokens {
    pub(in crate::tool) fn new(settings: &Oauth) -> Self {
        Self {
            settings: settings.clone(),
            current: Mutex::default(),
        }
    }

    /// A token other than the `refused` one. Whatever fails here, the call itself has not been sent.
    pub(super) async fn get(&self, web: &Web, refused: Option<&str>) -> Result<String, Attempt> {
        let mut current = self.current.lock().await;
        if let Some((token, _)) = current
            .as_ref()
            .filter(|(token, until)| Instant::now() < *until && Some(&**token) != refused)
        {
            return Ok(token.clone());
        }
        let client = web
            .client()
            .map_err(|cause| Attempt::failed(Fault::Broken, cause))?;
        let mut reply = self.ask(client, true).await;
        if matches!(reply.status, Some(400 | 401)) {
            reply = self.ask(client, false).await;
        }
        let Some(token) = reply.value["access_token"].as_str() else {
            let transient = matches!(reply.fault, Some(Fault::NotApplied | Fault::Uncertain));
            let cause = format!(
                "no OAuth token: {}; check `oauth`",
                reach_shared::text::head(&reply.value.to_string(), 300)
            );
            return Err(Attempt::failed(
                if transient {
                    Fault::NotApplied
                } else {
                    Fault::Broken
                },
                cause,
            ));
        };
        let life = Duration::from_secs(
            reply.value["expires_in"]
                .as_u64()
                .unwrap_or(3600)
                .min(86_400),
        );
        Ok(current
            .insert((token.into(), Instant::now() + life.mul_f64(0.9)))
            .0
            .clone())
    }

    /// The standard has servers take the secret in a header. Some take it only in the body.
    async fn ask(&self, client: &reqwest::Client, in_header: bool) -> Attempt {
        let Oauth {
            client_id,
            client_secret,
            token_url,
            scope,
        } = &self.settings;
        let mut post = client
            .post(token_url)
            .timeout(TIMEOUT)
            .header(CONTENT_TYPE, FORM)
            .header(ACCEPT, "application/json");
        let mut fields = vec![("grant_type", "client_credentials")];
        fields.extend(scope.as_deref().map(|scope| ("scope", scope)));
        if in_header {
            post = post.basic_auth(client_id, Some(client_secret.expose()));
        } else {
            fields.extend([
                ("client_id", client_id.as_str()),
                ("client_secret", client_secret.expose()),
            ]);
        }
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        exchange(post.body(form), false, true).await
    }
}
