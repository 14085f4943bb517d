//! The HTTP client under a Streamable HTTP session.
//!
//! rmcp's own client gives no access to a message's text, which [`wire`] needs. So this one posts
//! the calls of tools itself, and leaves all other requests to rmcp's.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use mcp_sse_stream::{Sse, SseStream};
use reach_shared::long_number;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE,
};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, HttpStatusError, SseError, StreamableHttpClient, StreamableHttpError,
    StreamableHttpPostResponse,
};

use super::wire::{self, MAX_MESSAGE_BYTES};
use crate::tool::web::read_up_to;

type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(super) struct HttpClient(pub reqwest::Client);

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        if !is_tool_call(&message) {
            return self
                .0
                .post_message(url, message, session, token, headers)
                .await;
        }
        let mut request = self
            .0
            .post(&*url)
            .header(
                ACCEPT,
                format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}"),
            )
            .header(CONTENT_TYPE, JSON_MIME_TYPE)
            .body(long_number::unquote_marked(serde_json::to_string(
                &message,
            )?));
        for (name, value) in headers {
            // A server may ask for an argument to be repeated in a header.
            request = match value.to_str().ok().and_then(long_number::marked) {
                Some(digits) => request.header(name, digits),
                None => request.header(name, value),
            };
        }
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let response = request.send().await?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            return Err(Error::SessionExpired);
        }
        read_response(response).await
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.0.delete_session(url, session, token, headers).await
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let events = self.0.get_stream(url, session, last_event, token, headers);
        Ok(amended(events.await?))
    }
}

fn is_tool_call(message: &ClientJsonRpcMessage) -> bool {
    match message {
        ClientJsonRpcMessage::Request(sent) => {
            matches!(sent.request, ClientRequest::CallToolRequest(_))
        }
        _ => false,
    }
}

async fn read_response(response: Response) -> Result<StreamableHttpPostResponse, Error> {
    let status = response.status();
    let retry_after = response.headers().get(RETRY_AFTER);
    let retry_after = retry_after.and_then(|wait| wait.to_str().ok().map(str::to_owned));
    let status_error = || HttpStatusError::new(status.as_u16(), retry_after).into();
    match status {
        StatusCode::ACCEPTED | StatusCode::NO_CONTENT => {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            return Err(Error::AuthRequired(AuthRequiredError::new(
                status.to_string(),
            )));
        }
        StatusCode::TOO_MANY_REQUESTS => return Err(status_error()),
        _ => {}
    }
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let session = header(HEADER_SESSION_ID).map(str::to_owned);
    let media_type = header(CONTENT_TYPE.as_str()).unwrap_or_default();
    if status.is_success()
        && media_type
            .to_lowercase()
            .starts_with(EVENT_STREAM_MIME_TYPE)
    {
        return Ok(StreamableHttpPostResponse::Sse(events(response), session));
    }

    let body = read_up_to(response, MAX_MESSAGE_BYTES).await?;
    let text = wire::incoming(String::from_utf8_lossy(&body).into());
    match serde_json::from_str(&text) {
        // An error of the protocol may come with any status.
        Ok(message) if status.is_success() || matches!(message, ServerJsonRpcMessage::Error(_)) => {
            Ok(StreamableHttpPostResponse::Json(message, session))
        }
        Err(error) if status.is_success() => Err(error.into()),
        _ => Err(status_error()),
    }
}

/// The events of one call's response, which fail once they are larger than a message may be.
fn events(response: Response) -> Events {
    let mut received = 0;
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
        received += chunk.len();
        if received > MAX_MESSAGE_BYTES {
            return Err(io::Error::other("the reply is larger than 16 MiB"));
        }
        Ok(chunk)
    });
    amended(SseStream::from_bytes_stream(chunks).boxed())
}

fn amended(events: Events) -> Events {
    let amend = |mut event: Sse| {
        event.data = event.data.map(wire::incoming);
        event
    };
    events.map_ok(amend).boxed()
}
