//! axum's extractors, refusing in the API's own shape, and the shape of a page.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Refusal, Result};

pub(crate) const MAX_BODY_BYTES: usize = 2_000_000;

/// JSON, whatever its content type says. An empty body is `{}`.
pub(crate) struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes =
            Bytes::from_request(request, state)
                .await
                .map_err(|error| match error.status() {
                    status @ StatusCode::PAYLOAD_TOO_LARGE => {
                        Refusal::new(status, "the body is larger than 2 MB")
                    }
                    status => Refusal::new(status, error.body_text()),
                })?;
        let json = bytes
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&bytes)
            .trim_ascii();
        if !json.is_empty() && !json.starts_with(b"{") {
            return Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "the body must be a JSON object",
            ));
        }
        let parsed = axum::Json::from_bytes(if json.is_empty() { b"{}" } else { json });
        parsed
            .map(|axum::Json(body)| Self(body))
            .map_err(|error| Refusal::new(error.status(), error.body_text()))
    }
}

macro_rules! from_parts {
    ($($name:ident),*) => {$(
        pub(crate) struct $name<T>(pub T);

        impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for $name<T> {
            type Rejection = Refusal;

            async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
                let read = axum::extract::$name::from_request_parts(parts, state).await;
                read.map(|read| Self(read.0)).map_err(|error| Refusal::new(error.status(), error.body_text()))
            }
        }
    )*};
}

from_parts!(Path, Query);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// The default is 50.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub(crate) struct Page<T> {
    items: Vec<T>,
    /// The `cursor` of the next page, unless this is the last.
    next: Option<String>,
}

impl<T> Page<T> {
    pub(crate) fn whole(items: Vec<T>) -> axum::Json<Self> {
        axum::Json(Self { items, next: None })
    }
}

impl Paging {
    /// One more than fits, which shows whether another page follows.
    pub(crate) fn wanted(&self) -> Result<u32> {
        let limit = Some(self.limit.unwrap_or(50)).filter(|limit| (1..=500).contains(limit));
        Ok(limit.ok_or_else(|| Refusal::invalid("`limit` is from 1 to 500"))? + 1)
    }

    pub(crate) fn number(&self) -> Result<Option<i64>> {
        self.cursor
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|_| Refusal::invalid("`cursor` is not one that this list gave"))
    }

    pub(crate) fn page<T>(
        &self,
        mut items: Vec<T>,
        cursor: impl Fn(&T) -> String,
    ) -> axum::Json<Page<T>> {
        let has_more = items
            .drain(items.len().min(self.limit.unwrap_or(50) as usize)..)
            .count()
            > 0;
        axum::Json(Page {
            next: items.last().filter(|_| has_more).map(cursor),
            items,
        })
    }
}

/// `KEY=VALUE` from a query.
pub(crate) fn pair(text: Option<String>) -> Result<Vec<(String, String)>> {
    let split = |text: String| {
        text.split_once('=')
            .map(|(key, value)| (key.into(), value.into()))
    };
    text.into_iter()
        .map(split)
        .collect::<Option<_>>()
        .ok_or_else(|| Refusal::invalid("write `context` as KEY=VALUE"))
}
