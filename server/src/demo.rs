//! The demonstration shop: a page with the widget on it, where one picks a sample customer.
//!
//! The page signs anyone in as one of those customers. So it is there only for a web channel that
//! lists them under `demo`, and opens only with the code from [`Server::demo_path`].
//!
//! [`Server::demo_path`]: crate::Server::demo_path

use agent_reach::channel::Settings;
use agent_reach::{Topology, keys_match};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::channel::token;
use crate::error::{Refusal, Result};
use crate::extract::Query;
use crate::state::AppState;

const PAGE: &str = include_str!("../demo/index.html");
/// The page's other files, each with its media type. They hold no data, so they need no code.
const FILES: [(&str, &str, &str); 3] = [
    (
        "/demo/shop.js",
        "text/javascript; charset=utf-8",
        include_str!("../demo/shop.js"),
    ),
    (
        "/demo/shop.css",
        "text/css; charset=utf-8",
        include_str!("../demo/shop.css"),
    ),
    (
        "/demo/goods.svg",
        "image/svg+xml",
        include_str!("../demo/goods.svg"),
    ),
];
/// The value of `customer` for a visitor who is not signed in.
const GUEST: &str = "guest";

pub(crate) fn router() -> Router<AppState> {
    let mut router = Router::new()
        .route("/demo", get(page))
        .route("/demo/token", get(fresh_token));
    for (path, media_type, content) in FILES {
        let file = async move || ([(header::CONTENT_TYPE, media_type)], content);
        router = router.route(path, get(file));
    }
    router
}

/// The name and the settings of the channel that the page shows: the first with sample customers.
pub(crate) fn channel_of(topology: &Topology) -> Option<(&str, &Settings)> {
    let mut channels = topology.channels();
    channels.find(|(_, settings)| !settings.demo.is_empty())
}

#[derive(Deserialize)]
struct Link {
    #[serde(default)]
    code: String,
    /// A sample customer's position in `demo`, from 0, or `guest`. The default is the first.
    customer: Option<String>,
}

/// What a link with the right code opens.
struct Visit {
    channel: String,
    customer_names: Vec<String>,
    /// A guest has none.
    token: Option<String>,
}

async fn admit(state: &AppState, link: Link) -> Result<Visit> {
    let runtime = state.runtime();
    let no_page = || Refusal::not_found("no web channel lists sample customers under `demo`");
    let (name, settings) = channel_of(runtime.topology()).ok_or_else(no_page)?;
    let code = state.demo_code().get();
    if !code.is_some_and(|code| keys_match(code, &link.code)) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "open the link to the demonstration shop that the server printed at its last start",
        ));
    }

    let chosen = link.customer.as_deref().unwrap_or("0");
    let token = if chosen == GUEST {
        None
    } else {
        let position = chosen.parse::<usize>().ok();
        let customer = position
            .and_then(|position| settings.demo.get(position))
            .ok_or_else(|| Refusal::not_found("there is no such sample customer"))?;
        let channel = runtime.channel(name).ok_or_else(no_page)?;
        Some(token::for_demo(&channel, &customer.claims).await?)
    };
    Ok(Visit {
        channel: name.to_owned(),
        customer_names: settings.demo.iter().map(|one| one.name.clone()).collect(),
        token,
    })
}

async fn page(State(state): State<AppState>, Query(link): Query<Link>) -> Result<Response> {
    let visit = admit(&state, link).await?;
    let names = Value::from(visit.customer_names).to_string();
    let page = PAGE
        .replace("$CUSTOMERS", &escape(&names))
        .replace("$CHANNEL", &escape(&visit.channel))
        .replace("$TOKEN", &escape(&visit.token.unwrap_or_default()));
    // The code is in the address, so no request from the page may pass that on.
    Ok(([(header::REFERRER_POLICY, "strict-origin")], Html(page)).into_response())
}

async fn fresh_token(
    State(state): State<AppState>,
    Query(link): Query<Link>,
) -> Result<Json<Value>> {
    let visit = admit(&state, link).await?;
    Ok(Json(json!({"token": visit.token})))
}

/// A text as the value of an attribute in double quotes. No `$` is left to be taken for a blank.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('"', "&quot;")
        .replace('$', "&#36;")
}
