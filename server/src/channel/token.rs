//! The tokens of a web channel, each of which opens one chat and nothing else.
//!
//! All are JWTs with HS256. The shop signs those of its customers with the channel's `secret`. The
//! server signs those of anonymous visitors and sample customers with the channel's own key, and
//! says which of the two it is in `kid`.

use std::time::Duration;

use agent_reach::Error;
use agent_reach::channel::{Channel, Chat};
use axum::http::{HeaderMap, StatusCode};
use jsonwebtoken::{
    Algorithm, DecodingKey, EncodingKey, Header, Validation, get_current_timestamp,
};
use serde_json::{Map, Value};

use super::lookup::for_outsiders;
use crate::auth::token::random;
use crate::error::{Refusal, Result};
use crate::guard::bearer_key;

const VISITOR: &str = "reach-visitor";
const DEMO: &str = "reach-demo";
const VISITOR_SECONDS: u64 = 90 * 86_400;
const DEMO_SECONDS: u64 = 12 * 3_600;

/// What a valid token opens.
pub(super) struct Holder {
    pub chat: Chat,
    pub expires_in: Duration,
}

/// A token for a new anonymous visitor.
pub(super) async fn for_visitor(channel: &Channel) -> Result<String> {
    let id = random().map_err(internal)?;
    let claims = Map::from_iter([("sub".to_owned(), id.into())]);
    sign(channel, VISITOR, claims, VISITOR_SECONDS).await
}

/// A token for one of the channel's `demo` customers.
pub(crate) async fn for_demo(channel: &Channel, claims: &Map<String, Value>) -> Result<String> {
    sign(channel, DEMO, claims.clone(), DEMO_SECONDS).await
}

async fn sign(
    channel: &Channel,
    kind: &str,
    mut claims: Map<String, Value>,
    seconds: u64,
) -> Result<String> {
    let key = channel.own_key().await.map_err(for_outsiders)?;
    let key = EncodingKey::from_secret(key.as_bytes()).map_err(internal)?;
    let mut header = Header::new(Algorithm::HS256);
    header.kid = Some(kind.into());
    claims.insert("exp".into(), (get_current_timestamp() + seconds).into());
    jsonwebtoken::encode(&header, &claims, &key).map_err(internal)
}

/// Finds the chat that a request's bearer token opens.
pub(super) async fn holder(channel: &Channel, headers: &HeaderMap) -> Result<Holder> {
    let settings = channel.settings();
    let token = bearer_key(headers).unwrap_or_default();
    let kind = jsonwebtoken::decode_header(token)
        .map_err(|_| not_valid())?
        .kid;
    let is_visitor = kind.as_deref() == Some(VISITOR) && settings.anonymous;
    let is_demo = kind.as_deref() == Some(DEMO) && !settings.demo.is_empty();
    let claims = if is_visitor || is_demo {
        verify(token, &channel.own_key().await.map_err(for_outsiders)?)?
    } else {
        verify(token, settings.secret.expose())?
    };

    // The library allows a minute for a clock that is wrong, which suits `nbf` alone.
    let seconds_left = claims["exp"].as_f64().unwrap_or(0.0) - get_current_timestamp() as f64;
    if seconds_left <= 0.0 {
        return Err(not_valid());
    }
    let chat = if is_visitor {
        channel.visitor(claims["sub"].as_str().ok_or_else(not_valid)?)
    } else {
        let nameless = || Refusal::new(StatusCode::UNAUTHORIZED, "the token needs a `sub`");
        channel.customer(&claims).ok_or_else(nameless)?
    };
    Ok(Holder {
        chat,
        expires_in: Duration::from_secs(VISITOR_SECONDS.min(seconds_left as u64)),
    })
}

/// The claims of a token. The library takes no empty key, so a channel without a secret lets no
/// token of the shop's in.
fn verify(token: &str, key: &str) -> Result<Value> {
    let key = DecodingKey::from_secret(key.as_bytes()).map_err(|_| not_valid())?;
    let mut validation = Validation::new(Algorithm::HS256);
    validation.validate_nbf = true;
    // The secret is the channel's own, so it already says whom the token is for.
    validation.validate_aud = false;
    match jsonwebtoken::decode(token, &key, &validation) {
        Ok(data) => Ok(data.claims),
        Err(_) => Err(not_valid()),
    }
}

fn not_valid() -> Refusal {
    let message =
        "send `Authorization: Bearer TOKEN`, with a token of this channel that has not expired";
    Refusal::new(StatusCode::UNAUTHORIZED, message)
}

fn internal(error: impl ToString) -> Refusal {
    for_outsiders(Error::Internal(error.to_string()))
}
