//! The routes of a web channel, which the widget calls from the shop's own site.
//!
//! The token alone says whose chat it is, and nothing in a request can set context.

use agent_reach::channel::{Choice, Incoming, Message, Page, Received, Refused, Update, Watch};
use agent_reach::desk::Feedback;
use agent_reach::photo::{MAX_PHOTO_BYTES, MAX_PHOTOS};
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::response::sse;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;

use super::cors::{Named, allow_origins};
use super::lookup::{find_web, for_outsiders};
use super::token::{self, Holder};
use crate::api::photos;
use crate::api::quality::Thumb;
use crate::error::{Refusal, Result};
use crate::event_stream;
use crate::extract::{Body, Path, Query};
use crate::multipart::{Form, WithPhotos};
use crate::state::AppState;

pub(super) fn router(state: &AppState) -> Router<AppState> {
    // The middleware answers a browser's preflight itself, but runs only where a route matches.
    let preflight = async || StatusCode::NO_CONTENT;
    Router::new()
        .route(
            "/channels/{name}/settings",
            get(settings).options(preflight),
        )
        .route(
            "/channels/{name}/visitors",
            post(new_visitor).options(preflight),
        )
        .route(
            "/channels/{name}/messages",
            get(list).post(send).options(preflight),
        )
        .route(
            "/channels/{name}/messages/{id}/feedback",
            post(rate).options(preflight),
        )
        .route(
            "/channels/{name}/photos/{id}",
            get(photo).options(preflight),
        )
        .route("/channels/{name}/stream", get(stream).options(preflight))
        .route_layer(from_fn_with_state(state.clone(), allow_origins))
}

/// The token is checked before any of the body is read.
impl FromRequestParts<AppState> for Holder {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self> {
        let Path(Named { name }) = Path::from_request_parts(parts, state).await?;
        token::holder(&find_web(state, &name)?, &parts.headers).await
    }
}

async fn settings(State(state): State<AppState>, Path(name): Path<String>) -> Result<Json<Value>> {
    let channel = find_web(&state, &name)?;
    let settings = channel.settings();
    let mut shown = json!({
        "title": settings.title,
        "colour": settings.colour,
        "greeting": settings.greeting,
        "anonymous": settings.anonymous,
        "language": state.topology().language(),
        "limits": {"text": settings.max_chars(), "photos": MAX_PHOTOS, "photo_bytes": MAX_PHOTO_BYTES},
    });
    if let Some(fields) = shown.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    Ok(Json(shown))
}

async fn new_visitor(
    State(state): State<AppState>,
    Path(name): Path<String>,
) -> Result<Json<Value>> {
    let channel = find_web(&state, &name)?;
    if !channel.settings().anonymous {
        let message = "this chat is for customers who are signed in";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    let token = token::for_visitor(&channel).await?;
    Ok(Json(json!({"token": token})))
}

/// A message, or the press of a button.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewMessage {
    #[serde(default)]
    text: String,
    id: Option<String>,
    /// The id of the last message from the shop that was on the visitor's screen.
    seen: Option<String>,
    choice: Option<Press>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Press {
    message: String,
    value: Answer,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Yes,
    No,
}

impl Form for NewMessage {
    const TEXT_FIELD: &str = "text";
    const JSON_FIELDS: &[&str] = &["choice"];
    const IS_PUBLIC: bool = true;
}

async fn send(
    Holder { chat, .. }: Holder,
    WithPhotos { body, photos, .. }: WithPhotos<NewMessage>,
) -> Result<(StatusCode, Json<Message>)> {
    let mut incoming = Incoming::default();
    incoming.id = body.id;
    incoming.text = body.text;
    incoming.photos = photos;
    if let Some(seen) = body.seen {
        let not_an_id = |_| Refusal::invalid("`seen` is the id of a message, or \"0\"");
        incoming.seen = Some(seen.parse().map_err(not_an_id)?);
    }
    if let Some(press) = body.choice {
        incoming.choice = Some(Choice {
            message: press
                .message
                .parse()
                .map_err(|_| refusal(Refused::NoSuchQuestion))?,
            is_yes: press.value == Answer::Yes,
        });
    }
    match chat.receive(incoming).await.map_err(for_outsiders)? {
        Received::Stored(message) | Received::Stale(message) => {
            Ok((StatusCode::ACCEPTED, Json(message)))
        }
        Received::Refused(refused) => Err(refusal(refused)),
    }
}

fn refusal(refused: Refused) -> Refusal {
    let message = refused.to_string();
    match refused {
        Refused::TooLong => Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message).because("text"),
        Refused::TooManyPhotos => {
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message).because("photos")
        }
        Refused::TooFast(wait) => Refusal::retry_after(wait.as_secs() + 1, message).because("rate"),
        Refused::OverBudget(wait) => {
            Refusal::retry_after(wait.as_secs() + 1, message).because("budget")
        }
        Refused::NoMorePhotos(wait) => {
            Refusal::retry_after(wait.as_secs() + 1, message).because("photos")
        }
        _ => Refusal::invalid(message),
    }
}

#[derive(Deserialize)]
struct Before {
    before: Option<i64>,
}

async fn list(
    Holder { chat, .. }: Holder,
    Query(Before { before }): Query<Before>,
) -> Result<Json<Page>> {
    Ok(Json(chat.messages(before).await.map_err(for_outsiders)?))
}

async fn rate(
    Holder { chat, .. }: Holder,
    Path((_, message)): Path<(String, i64)>,
    Body(Thumb { rating, comment }): Body<Thumb>,
) -> Result<Json<Feedback>> {
    let rated = chat.rate(message, rating, comment.as_deref()).await;
    Ok(Json(rated.map_err(for_outsiders)?))
}

async fn photo(
    Holder { chat, .. }: Holder,
    Path((_, id)): Path<(String, String)>,
) -> Result<Response> {
    Ok(photos::response(
        &chat.photo(&id).await.map_err(for_outsiders)?,
    ))
}

#[derive(Deserialize)]
struct After {
    after: Option<i64>,
}

/// One open stream. Its place in the server's room for streams is free again once it is dropped.
struct Reader {
    watch: Watch,
    _place: OwnedSemaphorePermit,
}

/// The stream ends when its token expires, at a reload, and when the store cannot be read. Its
/// reader then connects again.
async fn stream(
    State(state): State<AppState>,
    holder: Holder,
    Query(After { after }): Query<After>,
    headers: HeaderMap,
) -> Result<Response> {
    let Ok(place) = state.rooms().streams.clone().try_acquire_owned() else {
        let message = "too many chats are being followed just now; try again";
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
    };
    let reader = Reader {
        watch: holder.chat.watch(after.max(last_event_id(&headers))),
        _place: place,
    };
    let events = futures::stream::unfold(reader, |mut reader| async move {
        let event = match reader.watch.next().await.ok()?? {
            Update::Message(message) => {
                let event = sse::Event::default().event("message").id(&message.id);
                event.json_data(message)
            }
            Update::Progress(progress) => {
                sse::Event::default().event("progress").json_data(progress)
            }
        };
        Some((event, reader))
    });
    let events = events.take_until(tokio::time::sleep(holder.expires_in));
    Ok(event_stream::live(events))
}

/// A library for server-sent events says in this header how far it had read.
fn last_event_id(headers: &HeaderMap) -> Option<i64> {
    headers.get("last-event-id")?.to_str().ok()?.parse().ok()
}
