//! HTTP tools.

mod oauth;
mod request;

use std::sync::Arc;

use encoding_rs::Encoding;
use futures::future::BoxFuture;
use reach_shared::topology::Http;
use reqwest::RequestBuilder;
use serde_json::Value;

pub(super) use self::oauth::Tokens;
use self::request::Recipe;
use super::attempt::{Attempt, Fault, MAX_RESULT_BYTES};
use super::backend::ToolBackend;
use super::web::{Web, describe, read_up_to};
use crate::backoff;
use crate::tool::invocation::Invocation;

pub(super) struct HttpTool {
    recipe: Recipe,
    write: bool,
    tokens: Option<Arc<Tokens>>,
    web: Web,
}

impl HttpTool {
    pub(super) fn new(settings: &Http, write: bool, tokens: Option<Arc<Tokens>>, web: Web) -> Self {
        Self {
            recipe: Recipe::new(settings),
            write,
            tokens,
            web,
        }
    }

    async fn attempt(&self, invocation: &Invocation, token: Option<&str>) -> Attempt {
        let request = self
            .web
            .client()
            .and_then(|client| self.recipe.request(client, invocation));
        match request.map(|request| token.into_iter().fold(request, RequestBuilder::bearer_auth)) {
            Ok(request) => exchange(request, self.write, self.recipe.has_fixed_url()).await,
            Err(cause) => Attempt::failed(Fault::Broken, cause),
        }
    }

    async fn attempt_signed_in(
        &self,
        invocation: &Invocation,
        tokens: &Tokens,
    ) -> Result<Attempt, Attempt> {
        let mut token = tokens.get(&self.web, None).await?;
        let mut attempt = self.attempt(invocation, Some(&token)).await;
        // A token can be revoked before its time, and a 401 has applied nothing.
        if attempt.status == Some(401) {
            token = tokens.get(&self.web, Some(&token)).await?;
            attempt = self.attempt(invocation, Some(&token)).await;
        }
        let mut redactor = reach_shared::topology::secret::Redactor::default();
        redactor.add(&token);
        redactor.value(&mut attempt.value);
        Ok(attempt)
    }
}

impl ToolBackend for HttpTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.recipe
            .url(args)
            .and(self.recipe.own_headers(args))
            .map(drop)
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        match &self.tokens {
            Some(tokens) => Box::pin(async {
                self.attempt_signed_in(invocation, tokens)
                    .await
                    .unwrap_or_else(|failed| failed)
            }),
            None => Box::pin(self.attempt(invocation, None)),
        }
    }
}

/// Sends a request, and sorts what comes of it. Where the URL is fixed, a 404 cannot be the arguments' fault.
pub(crate) async fn exchange(request: RequestBuilder, write: bool, fixed_url: bool) -> Attempt {
    let response = match request.send().await {
        Ok(response) => response,
        Err(error) if error.is_connect() => {
            return Attempt::failed(Fault::NotApplied, describe(error));
        }
        Err(error) if error.is_builder() => {
            return Attempt::failed(Fault::Rejected, describe(error));
        }
        Err(error) => return Attempt::failed(Fault::Uncertain, describe(error)),
    };
    let (status, retry_after) = (
        response.status().as_u16(),
        backoff::retry_after(response.headers()),
    );
    let media_type = response
        .headers()
        .get(reqwest::header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.parse::<mime::Mime>().ok());
    let charset = media_type
        .and_then(|media| Encoding::for_label(media.get_param(mime::CHARSET)?.as_str().as_bytes()));
    let attempt = match read_up_to(response, MAX_RESULT_BYTES).await {
        _ if (300..400).contains(&status) => Attempt::answered(
            "the server redirects, and redirects are not followed; give the tool the final URL"
                .into(),
        ),
        Ok(body) => Attempt::of_bytes(
            charset
                .unwrap_or(encoding_rs::UTF_8)
                .decode(&body)
                .0
                .as_bytes(),
        ),
        Err(error) => return Attempt::failed(Fault::Uncertain, describe(error)),
    };
    let fault = match status {
        200..300 => None,
        // A form handler answers so after it has done the work.
        302 | 303 if write => Some(Fault::Uncertain),
        429 => Some(Fault::NotApplied),
        408 | 500.. => Some(Fault::Uncertain),
        404 if fixed_url => Some(Fault::Broken),
        ..400 | 401 | 403 => Some(Fault::Broken),
        400..500 => Some(Fault::Rejected),
    };
    Attempt {
        fault,
        status: Some(status),
        retry_after,
        ..attempt
    }
}
