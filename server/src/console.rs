//! Serves the console's files, which are part of the binary. They hold no data, so they need no
//! key.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;

use crate::state::AppState;

/// One file of the console.
struct Asset {
    path: &'static str,
    content: &'static str,
}

/// Embeds the named files of the folder `console`, each under the path of the same name.
macro_rules! assets {
    ($($name:literal),* $(,)?) => {
        &[$(Asset {
            path: concat!("/console/", $name),
            content: include_str!(concat!("../console/", $name)),
        }),*]
    };
}

const ASSETS: &[Asset] = assets![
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
    "cards.js",
    "memories.js",
    "chat.js",
];

impl Asset {
    fn content_type(&self) -> &'static str {
        match self.path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            _ => "image/svg+xml",
        }
    }
}

/// The page at `/`, and the files that it loads.
pub(crate) fn router() -> Router<AppState> {
    let mut router = Router::new().route("/", get(index));
    for asset in ASSETS {
        let response = ([(CONTENT_TYPE, asset.content_type())], asset.content);
        router = router.route(asset.path, get(response));
    }
    router
}

/// The page's addresses are relative. So where the router is mounted under a path, the browser is
/// first sent to that path with a slash at its end.
async fn index(OriginalUri(address): OriginalUri) -> Response {
    let last_segment = address.path().rsplit('/').next().unwrap_or_default();
    if last_segment.is_empty() {
        Html(include_str!("../console/index.html")).into_response()
    } else {
        Redirect::temporary(&format!("./{last_segment}/")).into_response()
    }
}
