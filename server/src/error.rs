//! The one shape of every error.
//!
//! A handler fails with a [`Refusal`], which becomes a status and the body
//! `{"error": {"code", "reason"?, "message"}}`. The runtime's errors convert with `?`.

use agent_reach::Error;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

/// How long a caller is asked to wait when the server cannot say how long it will be busy.
const USUAL_RETRY_AFTER_SECONDS: u64 = 1;

pub(crate) type Result<T> = std::result::Result<T, Refusal>;

/// Why a request was not carried out.
#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub message: String,
    reason: Option<&'static str>,
    /// It is sent only with the statuses 429 and 503.
    retry_after_seconds: u64,
}

/// The body of every error.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub(crate) struct ErrorBody {
    error: Detail,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Detail {
    /// The status in words, such as `not_found`.
    code: &'static str,
    /// A short name for the cause where the status has several, such as `taken_over`. A program
    /// can match on it, or put it in its user's language.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    /// The cause, and where possible the fix.
    message: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            reason: None,
            retry_after_seconds: USUAL_RETRY_AFTER_SECONDS,
        }
    }

    /// The same refusal with a short name for its cause.
    pub(crate) fn because(self, reason: &'static str) -> Self {
        Self {
            reason: Some(reason),
            ..self
        }
    }

    /// The request could be read, but one of its values is wrong.
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.status == StatusCode::NOT_FOUND
    }

    /// A client has asked for something that only an operator may do.
    pub(crate) fn operators_only() -> Self {
        Self::new(
            StatusCode::FORBIDDEN,
            "this needs an operator's key under [server]; with no keys, use the console's link",
        )
    }

    /// The key is over its rate, and may call again after `seconds`.
    pub(crate) fn too_fast(seconds: u64) -> Self {
        Self::retry_after(seconds, "this key has used up its `requests_per_minute`")
    }

    /// The caller is over some limit, and may call again after `seconds`.
    pub(crate) fn retry_after(seconds: u64, message: impl Into<String>) -> Self {
        Self {
            retry_after_seconds: seconds,
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, message)
        }
    }

    /// The body alone. A stream has sent its status already, and reports an error with this.
    pub(crate) fn into_body(self) -> ErrorBody {
        let code = match self.status.as_u16() {
            401 => "unauthorized",
            403 => "forbidden",
            404 => "not_found",
            405 => "method_not_allowed",
            409 => "conflict",
            413 => "too_large",
            429 => "too_many_requests",
            503 => "unavailable",
            500.. => "internal",
            _ => "invalid",
        };
        ErrorBody {
            error: Detail {
                code,
                reason: self.reason,
                message: self.message,
            },
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::AlreadyDecided { .. } | Error::TakenOver { .. } | Error::Busy(_) => {
                StatusCode::CONFLICT
            }
            Error::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            Error::ShuttingDown | Error::Model(_) => StatusCode::SERVICE_UNAVAILABLE,
            Error::Store(error) if error.is_transient() => StatusCode::SERVICE_UNAVAILABLE,
            _ => {
                tracing::error!(%error, "a request has failed");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        let reason = match &error {
            Error::AlreadyDecided { .. } => Some("already_decided"),
            Error::TakenOver { .. } => Some("taken_over"),
            Error::Busy(_) => Some("busy"),
            Error::Overloaded => Some("overloaded"),
            Error::ShuttingDown => Some("shutting_down"),
            Error::Model(_) => Some("model"),
            Error::Store(_) => Some("store"),
            _ => None,
        };
        Self {
            reason,
            ..Self::new(status, error.to_string())
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut headers = HeaderMap::new();
        match self.status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                headers.insert(header::RETRY_AFTER, self.retry_after_seconds.into());
            }
            _ => {}
        }
        (self.status, headers, axum::Json(self.into_body())).into_response()
    }
}
