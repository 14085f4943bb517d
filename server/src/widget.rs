//! Serves the chat widget as the one script `/widget.js`.
//!
//! Its source in `server/widget/` is ordinary modules, which tools check as such. So that nobody
//! needs a build step, they are joined here: each module follows those that it imports, without its
//! `import` and `export`, and all share one block. That takes the sources as their formatter writes
//! them, and is no bundler for any other.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::LazyLock;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::write::GzEncoder;
use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

use crate::state::AppState;

static SOURCES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/widget");
/// It follows from the binary alone, so all servers of a process can share it.
static SCRIPT: LazyLock<Script> = LazyLock::new(Script::build);

/// The address never changes, so an upgrade reaches a visitor within five minutes, or with their
/// second page after that.
const CACHING: &str = "public, max-age=300, stale-while-revalidate=86400";

pub(crate) fn router() -> Router<AppState> {
    Router::new().route("/widget.js", get(script))
}

struct Script {
    plain: Bytes,
    gzipped: Bytes,
    /// A digest in quotes. It is sent as a weak tag, since it stands for both encodings.
    version: String,
}

impl Script {
    fn build() -> Self {
        // In a strict block, two modules that declare the same name are a syntax error.
        let mut text = String::from("\"use strict\";\n{\n");
        append_module("main.js", &mut BTreeSet::new(), &mut text);
        text.push_str("}\n");

        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        let written = encoder.write_all(text.as_bytes());
        let gzipped = written.and_then(|()| encoder.finish());
        let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(&text));
        Self {
            plain: text.into(),
            gzipped: gzipped.expect("writing to memory does not fail").into(),
            version: format!("\"{digest}\""),
        }
    }
}

/// Appends a module, after each that it imports and that is not among those `seen`.
fn append_module(path: &str, seen: &mut BTreeSet<String>, script: &mut String) {
    if !seen.insert(path.to_owned()) {
        return;
    }
    let mut body = String::new();
    let mut lines = lines_of(path).into_iter();
    while let Some(line) = lines.next() {
        let Some(import) = line.strip_prefix("import ") else {
            body.push_str(line.strip_prefix("export ").unwrap_or(line));
            body.push('\n');
            continue;
        };
        let mut import = import.to_owned();
        while !import.ends_with(';') {
            import.push_str(lines.next().expect("an import ends with a semicolon"));
        }
        let (names, rest) = import
            .split_once(" from \"")
            .expect("an import names its file");
        let imported = resolve(path, rest.split('"').next().unwrap_or_default());
        if imported.ends_with(".css") {
            let rules = serde_json::Value::from(lines_of(&imported).join(" "));
            body.push_str(&format!(
                "const {names} = new CSSStyleSheet();\n{names}.replaceSync({rules});\n"
            ));
        } else {
            append_module(&imported, seen, script);
        }
    }
    script.push_str(&body);
}

/// The lines of a source file, without their indentation and without the lines of comments.
fn lines_of(path: &str) -> Vec<&'static str> {
    let source = SOURCES
        .get_file(path)
        .and_then(|file| file.contents_utf8())
        .expect("the widget imports only its own files");
    let mut lines = Vec::new();
    let mut is_in_comment = false;
    for line in source.lines().map(str::trim) {
        let is_whole_comment = line.starts_with("/*") && line.find("*/") == Some(line.len() - 2);
        if is_in_comment || (line.starts_with("/*") && !line.contains("*/")) {
            is_in_comment = !line.ends_with("*/");
        } else if !(line.is_empty() || line.starts_with("//") || is_whole_comment) {
            lines.push(line);
        }
    }
    lines
}

/// The path of the file that the module at `importer` names by a relative path.
fn resolve(importer: &str, relative: &str) -> String {
    let mut segments: Vec<&str> = importer.split('/').collect();
    segments.pop();
    for segment in relative.split('/') {
        match segment {
            "." => {}
            ".." => {
                segments.pop();
            }
            name => segments.push(name),
        }
    }
    segments.join("/")
}

async fn script(request: HeaderMap) -> Response {
    let script = &*SCRIPT;
    let sent = |name| {
        let value = request.get(name).and_then(|value| value.to_str().ok());
        value.unwrap_or_default()
    };
    let mut response = if sent(header::IF_NONE_MATCH).contains(&script.version) {
        StatusCode::NOT_MODIFIED.into_response()
    } else if accepts_gzip(sent(header::ACCEPT_ENCODING)) {
        ([(header::CONTENT_ENCODING, "gzip")], script.gzipped.clone()).into_response()
    } else {
        script.plain.clone().into_response()
    };

    let headers = response.headers_mut();
    let tag = HeaderValue::try_from(format!("W/{}", script.version));
    headers.insert(header::ETAG, tag.expect("Base64 is printable ASCII"));
    for (name, value) in [
        ("content-type", "text/javascript; charset=utf-8"),
        ("cache-control", CACHING),
        ("vary", "accept-encoding"),
        // Any page may load it, also one that checks its integrity or isolates itself.
        ("access-control-allow-origin", "*"),
        ("cross-origin-resource-policy", "cross-origin"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Whether an `Accept-Encoding` header lists gzip, with a weight other than zero.
fn accepts_gzip(accepted: &str) -> bool {
    accepted.split(',').any(|entry| {
        let (coding, weight) = entry.split_once(';').unwrap_or((entry, "q=1"));
        let weight = weight.trim().trim_start_matches("q=").parse::<f32>();
        coding.trim().eq_ignore_ascii_case("gzip") && weight.is_ok_and(|weight| weight > 0.0)
    })
}
