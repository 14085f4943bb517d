//! One attempt at a call of an HTTP tool, with or without an OAuth token.

use std::sync::Arc;

use futures::future::BoxFuture;
use reach_shared::topology::Http;
use reach_shared::topology::secret::Redactor;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;

use super::oauth::Tokens;
use super::request::RequestTemplate;
use super::send::{RequestKind, exchange};
use crate::tool::attempt::{Attempt, Fault};
use crate::tool::backend::ToolBackend;
use crate::tool::invocation::Invocation;
use crate::tool::web::Web;

/// The backend that calls one HTTP endpoint.
pub(in crate::tool) struct HttpTool {
    template: RequestTemplate,
    is_write: bool,
    /// Where its tokens come from, if it has `oauth`.
    tokens: Option<Arc<Tokens>>,
    web: Web,
}

impl HttpTool {
    pub(in crate::tool) fn new(
        settings: &Http,
        is_write: bool,
        tokens: Option<Arc<Tokens>>,
        web: Web,
    ) -> Self {
        Self {
            template: RequestTemplate::new(settings),
            is_write,
            tokens,
            web,
        }
    }

    fn request(
        &self,
        invocation: &Invocation,
        token: Option<&str>,
    ) -> Result<RequestBuilder, String> {
        let request = self.template.request(self.web.client()?, invocation)?;
        Ok(match token {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    async fn send(&self, invocation: &Invocation, token: Option<&str>) -> Attempt {
        let kind = RequestKind {
            is_write: self.is_write,
            has_fixed_url: self.has_fixed_url(invocation),
        };
        match self.request(invocation, token) {
            Ok(request) => exchange(request, kind).await,
            Err(cause) => Attempt::failed(Fault::Broken, cause),
        }
    }

    async fn send_with_oauth(&self, invocation: &Invocation, tokens: &Tokens) -> Attempt {
        let mut token = match tokens.get(&self.web, None).await {
            Ok(token) => token,
            Err(failed) => return failed,
        };
        let mut attempt = self.send(invocation, Some(&token)).await;

        // A token can be revoked before its time. A 401 has applied nothing, so even a write can be
        // sent once more with a new one.
        if attempt.status == Some(StatusCode::UNAUTHORIZED.as_u16()) {
            token = match tokens.get(&self.web, Some(&token)).await {
                Ok(token) => token,
                Err(failed) => return failed,
            };
            attempt = self.send(invocation, Some(&token)).await;
        }

        // The topology's redactor cannot know this token, and a service may echo it.
        let mut redactor = Redactor::default();
        redactor.add(&token);
        redactor.value(&mut attempt.value);
        attempt
    }
}

impl ToolBackend for HttpTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.template.url(args)?;
        self.template.argument_headers(args)?;
        Ok(())
    }

    fn has_fixed_url(&self, invocation: &Invocation) -> bool {
        self.template.has_fixed_url(&invocation.marked_args)
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        // Each arm is boxed apart, so that a plain call does not pay for the larger future.
        match &self.tokens {
            Some(tokens) => Box::pin(self.send_with_oauth(invocation, tokens)),
            None => Box::pin(self.send(invocation, None)),
        }
    }
}
