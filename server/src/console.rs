//! Serves the console's files, which are part of the binary. They hold no data, so they need no
//! key.

use axum::extract::OriginalUri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

use crate::auth::signed_in::SignedIn;
use crate::error::{Refusal, Result};
use crate::extract::Path;
use crate::state::AppState;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console");
const INDEX: &str = include_str!("../console/index.html");

/// The page at `/`, and the files that it loads.
pub(crate) fn router() -> Router<AppState> {
    Router::new()
        .route("/", get(index))
        .route("/console/{*path}", get(file))
}

/// The console runs only its own scripts, and in no other site's frame.
///
/// A browser takes an import map only from the page itself, so that one text is let in by its
/// digest. Trusted Types with no policy keep any text from being parsed as markup. An image
/// that needs the operator's key is fetched by a script, and so is shown from a blob.
pub(crate) fn content_security_policy() -> String {
    let from_map = INDEX.split(r#"<script type="importmap">"#).nth(1);
    let map = from_map.and_then(|rest| rest.split("</script>").next());
    // A browser hashes the text after it has made every line end with a line feed.
    let map = map.unwrap_or_default().replace("\r\n", "\n");
    let digest = STANDARD.encode(Sha256::digest(map));
    format!(
        "default-src 'self'; script-src 'self' 'sha256-{digest}'; img-src 'self' blob:; \
         object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'"
    )
}

/// The page's addresses are relative. So where the router is mounted under a path, the browser is
/// first sent to that path with a slash at its end.
///
/// The page of someone whom the application has signed in is marked, so that it asks for no key.
async fn index(
    OriginalUri(address): OriginalUri,
    signed_in: Option<Extension<SignedIn>>,
) -> Response {
    let last_segment = address.path().rsplit('/').next().unwrap_or_default();
    if !last_segment.is_empty() {
        Redirect::temporary(&format!("./{last_segment}/")).into_response()
    } else if signed_in.is_some() {
        Html(INDEX.replacen("<html", "<html data-signed-in", 1)).into_response()
    } else {
        Html(INDEX).into_response()
    }
}

async fn file(Path(path): Path<String>) -> Result<Response> {
    let Some(file) = FILES.get_file(&path) else {
        return Err(Refusal::not_found("the console has no such file"));
    };
    let content_type = match path.rsplit('.').next() {
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, content_type)], file.contents()).into_response())
}
