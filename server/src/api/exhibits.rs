//! `/v1/runs/{id}/exhibits`: the tables and charts of an answer, as files to save.

use agent_reach::Exhibit;
use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::visible::find_run;
use crate::auth::caller::Caller;
use crate::error::{Refusal, Result};
use crate::extract::Path;
use crate::guard::Access;
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/runs/{id}/exhibits/{file}", Access::AnyKey, get)
        .named(
            "getExhibit",
            "A file of an answer's first exhibit, as `exhibit-1.csv` or `exhibit-1.svg`, and so on.",
        )
        .gives_media(200, "The file.", "text/csv", json!({"type": "string"}))
        .gives_media(200, "The file.", "image/svg+xml", json!({"type": "string"}));
}

async fn get(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path((run, name)): Path<(String, String)>,
) -> Result<Response> {
    let summary = find_run(&state, &caller, &run).await?;
    let outcome = state.journal().outcome(&summary.run).await?;
    let mut files = Exhibit::files(&outcome.exhibits).into_iter();
    let Some(file) = files.find(|file| file.name == name) else {
        return Err(Refusal::not_found(format!("the run has no file `{name}`")));
    };
    let headers = [
        (header::CONTENT_TYPE, file.media_type.to_owned()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename=\"{}\"", file.name),
        ),
    ];
    Ok((headers, file.content).into_response())
}
