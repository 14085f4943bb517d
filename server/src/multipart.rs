//! Reads a body that may come with photos: as JSON without any, or as `multipart/form-data`.
//!
//! A form has a part for each field of the JSON, and a file for each photo. Parts are read piece
//! by piece, so that one which is too large is refused before it has all arrived.

use agent_reach::photo::{self, MAX_PHOTO_BYTES, MAX_PHOTOS, Photo, Unfit};
use agent_reach::quote_long_numbers;
use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::sync::OwnedSemaphorePermit;

use crate::error::{Refusal, Result};
use crate::extract::{Body, MAX_BODY_BYTES};
use crate::state::AppState;

const MAX_FORM_BYTES: usize = MAX_PHOTOS * MAX_PHOTO_BYTES + 2 * MAX_BODY_BYTES;

/// A body that can also be sent as a form.
pub(crate) trait Form: DeserializeOwned + Send {
    /// The field of the customer's text, which a form with photos may leave out.
    const TEXT_FIELD: &str;
    /// The fields whose parts hold JSON. The others hold plain text.
    const JSON_FIELDS: &[&str];
    /// Whether it comes from a visitor, and not from one of the shop's own keys.
    const IS_PUBLIC: bool;
}

/// A body and its photos.
pub(crate) struct WithPhotos<T> {
    pub body: T,
    pub photos: Vec<Photo>,
    /// Their share of the server's room for uploads, which is free again once the handler returns.
    _share: OwnedSemaphorePermit,
}

impl<T: Form> FromRequest<AppState> for WithPhotos<T> {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, state: &AppState) -> Result<Self> {
        let room = if T::IS_PUBLIC {
            &state.rooms().visitors_uploads
        } else {
            &state.rooms().own_uploads
        };
        let share = room
            .clone()
            .try_acquire_many_owned(0)
            .map_err(|_| no_room())?;
        let content_type = request.headers().get(header::CONTENT_TYPE);
        let content_type = content_type.map(|kind| kind.as_bytes().to_ascii_lowercase());
        if !content_type.is_some_and(|kind| kind.starts_with(b"multipart/form-data")) {
            let Body(body) = Body::from_request(request, state).await?;
            let photos = Vec::new();
            return Ok(Self {
                body,
                photos,
                _share: share,
            });
        }
        DefaultBodyLimit::max(MAX_FORM_BYTES).apply(&mut request);
        match Multipart::from_request(request, state).await {
            Ok(form) => read_form(form, share).await,
            Err(rejection) => Err(Refusal::new(rejection.status(), rejection.body_text())),
        }
    }
}

async fn read_form<T: Form>(
    mut form: Multipart,
    mut share: OwnedSemaphorePermit,
) -> Result<WithPhotos<T>> {
    let mut fields = Map::new();
    fields.insert(T::TEXT_FIELD.into(), "".into());
    let mut photos = Vec::new();
    let mut room = MAX_BODY_BYTES;
    while let Some(part) = form.next_field().await.map_err(unreadable)? {
        let name = part.name().unwrap_or_default().to_owned();
        let is_a_field = name == T::TEXT_FIELD || T::JSON_FIELDS.contains(&name.as_str());
        if name == "photo" || (part.file_name().is_some() && !is_a_field) {
            if photos.len() == MAX_PHOTOS {
                let message = format!("a message has at most {MAX_PHOTOS} photos");
                return Err(too_large(message).because("photos"));
            }
            photos.push(read_photo(part, &mut share).await?);
            continue;
        }
        let bytes = read_up_to(part, room, &mut share).await?;
        let Some(left) = room.checked_sub(name.len() + bytes.len()) else {
            return Err(too_large("the form's text is larger than 2 MB").because("text"));
        };
        room = left;
        let value = field_value::<T>(&name, bytes)?;
        fields.insert(name, value);
    }
    match serde_json::from_value(fields.into()) {
        Ok(body) => Ok(WithPhotos {
            body,
            photos,
            _share: share,
        }),
        Err(error) => Err(Refusal::invalid(format!("the form does not fit: {error}"))),
    }
}

fn field_value<T: Form>(name: &str, bytes: Vec<u8>) -> Result<Value> {
    let Ok(text) = String::from_utf8(bytes) else {
        return Err(Refusal::invalid(format!("`{name}` is not UTF-8 text")));
    };
    if !T::JSON_FIELDS.contains(&name) {
        // A browser sends each line break of a form as CRLF.
        return Ok(text.replace("\r\n", "\n").into());
    }
    let parsed = quote_long_numbers(&text).parse();
    parsed.map_err(|error| Refusal::invalid(format!("`{name}` is not JSON: {error}")))
}

async fn read_photo(part: Field<'_>, share: &mut OwnedSemaphorePermit) -> Result<Photo> {
    photo::read(read_up_to(part, MAX_PHOTO_BYTES, share).await?).map_err(|unfit| match unfit {
        Unfit::TooLarge => too_large(unfit.to_string()).because("photo"),
        _ => Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, unfit.to_string())
            .because("not_a_photo"),
    })
}

/// Reads a part until it ends or is longer than `limit`. The length tells which it was.
async fn read_up_to(
    mut part: Field<'_>,
    limit: usize,
    share: &mut OwnedSemaphorePermit,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(chunk) = part.chunk().await.map_err(unreadable)?
    {
        let more = share
            .semaphore()
            .clone()
            .try_acquire_many_owned(chunk.len() as u32);
        share.merge(more.map_err(|_| no_room())?);
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn no_room() -> Refusal {
    let message = "too many photos are being sent just now; try again";
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message)
}

fn too_large(message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

fn unreadable(error: MultipartError) -> Refusal {
    Refusal::new(error.status(), error.body_text())
}
