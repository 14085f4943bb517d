//! The application: its sign-in by one-time links, its route for customers, and the runtime's router
//! under `/reach` for its staff.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_reach::{CustomerView, Error, Runtime};
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::map_request_with_state;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reach_server::{Server, SignedIn};
use serde::Deserialize;

/// Whom the application knows.
#[derive(Clone)]
pub(crate) enum Account {
    /// A customer, with their id.
    Customer(String),
    /// Someone on the team, with their name.
    Staff(String),
}

/// Stands for whatever your application signs people in with.
#[derive(Clone, Default)]
pub(crate) struct Sessions(Arc<Mutex<Secrets>>);

#[derive(Default)]
struct Secrets {
    unused_links: HashMap<String, Account>,
    cookies: HashMap<String, Account>,
}

impl Sessions {
    /// The path of a link that signs this account in, once.
    pub(crate) fn invite(&self, account: Account) -> std::io::Result<String> {
        let code = random_text()?;
        self.secrets().unused_links.insert(code.clone(), account);
        Ok(format!("/sign-in/{code}"))
    }

    fn account_of(&self, headers: &HeaderMap) -> Option<Account> {
        let cookies = headers.get(header::COOKIE)?.to_str().ok()?;
        let session = cookies
            .split("; ")
            .find_map(|cookie| cookie.strip_prefix("session="))?;
        self.secrets().cookies.get(session).cloned()
    }

    fn secrets(&self) -> MutexGuard<'_, Secrets> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn router(runtime: Runtime, server: &Server, sessions: Sessions) -> Router {
    Router::new()
        .route("/sign-in/{code}", get(sign_in).with_state(sessions.clone()))
        .route("/chat", post(chat).with_state(runtime))
        .nest_service("/reach", server.router())
        .layer(map_request_with_state(sessions, identify))
}

/// Runs before every route. Only staff are made known to the runtime's router, which shows whoever
/// it lets in far more than a customer may see.
async fn identify(State(sessions): State<Sessions>, mut request: Request) -> Request {
    if let Some(account) = sessions.account_of(request.headers()) {
        if let Account::Staff(name) = &account {
            request.extensions_mut().insert(SignedIn::operator(name));
        }
        request.extensions_mut().insert(account);
    }
    request
}

async fn sign_in(
    State(sessions): State<Sessions>,
    Path(code): Path<String>,
) -> Result<Response, StatusCode> {
    let session = random_text().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    let mut secrets = sessions.secrets();
    let Some(account) = secrets.unused_links.remove(&code) else {
        return Err(StatusCode::UNAUTHORIZED);
    };
    secrets.cookies.insert(session.clone(), account.clone());

    // Behind HTTPS, the cookie should also be `Secure`.
    let cookie = format!("session={session}; Path=/; HttpOnly; SameSite=Lax");
    let cookie = [(header::SET_COOKIE, cookie)];
    Ok(match account {
        Account::Staff(_) => (cookie, Redirect::to("/reach/")).into_response(),
        Account::Customer(_) => (cookie, "You are signed in.\n").into_response(),
    })
}

#[derive(Deserialize)]
struct Message {
    text: String,
}

/// The session says who the customer is, and nothing that they send can.
async fn chat(
    State(runtime): State<Runtime>,
    account: Option<Extension<Account>>,
    Json(message): Json<Message>,
) -> Result<Json<CustomerView>, StatusCode> {
    let Some(Extension(Account::Customer(id))) = account else {
        return Err(StatusCode::UNAUTHORIZED);
    };
    let request = agent_reach::Request::new(message.text)
        .conversation(&id)
        .context("customer_id", id);
    match runtime.run(request).await {
        Ok(outcome) => Ok(Json(outcome.for_customer())),
        Err(Error::Invalid(_)) => Err(StatusCode::BAD_REQUEST),
        Err(_) => Err(StatusCode::SERVICE_UNAVAILABLE),
    }
}

fn random_text() -> std::io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}
