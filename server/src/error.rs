//! The one shape of every error.

use agent_reach::Error;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) type Result<T> = std::result::Result<T, Refusal>;

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub message: String,
    retry_after: u64,
}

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
    /// The cause, and where possible the fix.
    message: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            retry_after: 1,
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub(crate) fn too_fast(seconds: u64) -> Self {
        Self {
            retry_after: seconds,
            ..Self::new(
                StatusCode::TOO_MANY_REQUESTS,
                "this key has used up its `requests_per_minute`",
            )
        }
    }

    pub(crate) fn body(self) -> ErrorBody {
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
            Error::AlreadyDecided { .. } | Error::Busy(_) => StatusCode::CONFLICT,
            Error::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            Error::ShuttingDown | Error::Model(_) => StatusCode::SERVICE_UNAVAILABLE,
            Error::Store(error) if error.is_transient() => StatusCode::SERVICE_UNAVAILABLE,
            _ => {
                tracing::error!(%error, "a request has failed");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, wait) = (self.status, self.retry_after);
        let mut response = (status, axum::Json(self.body())).into_response();
        response.headers_mut().extend(match status {
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, wait.into()))
            }
            _ => None,
        });
        response
    }
}
