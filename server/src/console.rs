//! The console's files, which are part of the binary. They hold no data, so they need no key.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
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
    let all = files.into_iter().chain([("/", include_str!("../console/index.html"))]);
    all.fold(Router::new(), |router, (path, content)| {
        let kind = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        router.route(path, get(async move || ([(CONTENT_TYPE, kind)], content)))
    })
}
