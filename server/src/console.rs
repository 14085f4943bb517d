//! The console's files, which are part of the binary. They hold no data, so they need no key.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;

use crate::Server;

macro_rules! files {
    ($($name:literal),* $(,)?) => { [$((concat!("/console/", $name), include_str!(concat!("../console/", $name)))),*] };
}

pub(crate) fn router() -> Router<Server> {
    let files = files![
        "style.css",
        "icon.svg",
        "main.js",
        "api.js",
        "dom.js",
        "words.js",
        "parts.js",
        "conversation.js",
        "inbox.js",
        "runs.js",
        "run.js",
        "frames.js",
        "dashboard.js",
        "topology.js",
        "knowledge.js",
        "chat.js",
    ];
    files.into_iter().fold(
        Router::new().route("/", get(index)),
        |router, (path, content)| {
            let kind = match path.rsplit('.').next() {
                Some("js") => "text/javascript; charset=utf-8",
                Some("css") => "text/css; charset=utf-8",
                _ => "image/svg+xml",
            };
            router.route(path, get(async move || ([(CONTENT_TYPE, kind)], content)))
        },
    )
}

/// The page's addresses are relative, so where the router is mounted under a path, that must end in a slash.
async fn index(OriginalUri(address): OriginalUri) -> Response {
    match address.path().rsplit('/').next().unwrap_or_default() {
        "" => Html(include_str!("../console/index.html")).into_response(),
        last => Redirect::temporary(&format!("./{last}/")).into_response(),
    }
}
