//! `/v1/photos`: the photos that transcripts and inbox items name.

use agent_reach::photo::Photo;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::error::Result;
use crate::extract::Path;
use crate::guard::Access;
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/photos/{id}", Access::Operator, get)
        .named("getPhoto", "A photo that a customer has sent.")
        .gives_media(200, "The file as it was sent.", "image/*", json!({}));
}

async fn get(State(state): State<AppState>, Path(id): Path<String>) -> Result<Response> {
    Ok(response(&state.journal().desk().photo(&id).await?))
}

/// Answers with a photo's file.
pub(crate) fn response(photo: &Photo) -> Response {
    let media_type = [(header::CONTENT_TYPE, photo.media_type().to_owned())];
    (media_type, photo.bytes().to_vec()).into_response()
}
