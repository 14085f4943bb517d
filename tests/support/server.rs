//! A backend and model provider on loopback that records what it is sent.
//!
//! The first segment of a path is its route: a tool's name, or `v1` for the model. A test says how
//! a route answers, and afterwards looks at what it was sent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;

/// One request that the server has received.
#[derive(Debug, Clone)]
pub(crate) struct Sent {
    pub route: String,
    /// Its path and query.
    pub target: String,
    pub headers: HeaderMap,
    /// Its body as JSON, or null if it is not that.
    pub body: Value,
    /// Its body as text.
    pub text: String,
    /// How many requests its route had before it.
    pub turn: usize,
}

type Handler = Arc<dyn Fn(Sent) -> BoxFuture<'static, Response> + Send + Sync>;

/// A running server. Clones share its routes and its log.
#[derive(Clone)]
pub(crate) struct Server {
    pub url: String,
    routes: Arc<Mutex<HashMap<String, Handler>>>,
    log: watch::Sender<Vec<Sent>>,
}

/// A response with this status and this JSON.
pub(crate) fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
}

impl Server {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self {
            url,
            routes: Arc::default(),
            log: watch::Sender::default(),
        };
        let router = axum::Router::new()
            .fallback(handle)
            .layer(axum::extract::DefaultBodyLimit::disable())
            .with_state(server.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        server
    }

    /// Answers the requests of one route. A route without a handler answers `{"ok": true}`.
    pub(crate) fn on<F: Future<Output = Response> + Send + 'static>(
        &self,
        route: &str,
        handler: impl Fn(Sent) -> F + Send + Sync + 'static,
    ) {
        self.routes
            .lock()
            .unwrap()
            .insert(route.into(), Arc::new(move |sent| handler(sent).boxed()));
    }

    /// Gives these replies in turn, and then the last again.
    pub(crate) fn replies<const N: usize>(&self, route: &str, replies: [(u16, Value); N]) {
        let before = self.sent(route).len();
        self.on(route, move |sent| {
            let (status, body) = replies[(sent.turn - before).min(N - 1)].clone();
            async move { reply(status, body) }
        });
    }

    /// Holds each request until the returned function is called.
    pub(crate) fn hold(&self, route: &str) -> impl Fn() + use<> {
        let open = watch::Sender::new(false);
        let gate = open.clone();
        self.on(route, move |_| {
            let mut gate = gate.subscribe();
            async move {
                let _ = gate.wait_for(|open| *open).await;
                reply(200, json!({"ok": true}))
            }
        });
        move || open.send_modify(|open| *open = true)
    }

    /// The requests that a route has had so far, oldest first.
    pub(crate) fn sent(&self, route: &str) -> Vec<Sent> {
        self.log
            .borrow()
            .iter()
            .filter(|sent| sent.route == route)
            .cloned()
            .collect()
    }

    pub(crate) fn bodies(&self, route: &str) -> Vec<Value> {
        self.sent(route).into_iter().map(|sent| sent.body).collect()
    }

    /// Returns once a new connection has been served. On a runtime with one thread, earlier ones
    /// have been too.
    pub(crate) async fn catch_up(&self) {
        let mut stream = tokio::net::TcpStream::connect(self.url.trim_start_matches("http://"))
            .await
            .unwrap();
        stream
            .write_all(b"GET /ping HTTP/1.0\r\n\r\n")
            .await
            .unwrap();
        stream.read_to_end(&mut Vec::new()).await.unwrap();
    }

    /// Waits until a route has had at least `count` requests.
    pub(crate) async fn until_sent(&self, route: &str, count: usize) {
        self.log
            .subscribe()
            .wait_for(|log| log.iter().filter(|sent| sent.route == route).count() >= count)
            .await
            .unwrap();
    }
}

async fn handle(
    State(server): State<Server>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let route = uri.path().split('/').nth(1).unwrap().to_owned();
    let mut sent = Sent {
        route,
        target: uri.to_string(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        text: String::from_utf8_lossy(&body).into(),
        turn: 0,
    };
    let handler = server.routes.lock().unwrap().get(&sent.route).cloned();
    server.log.send_modify(|log| {
        sent.turn = log
            .iter()
            .filter(|earlier| earlier.route == sent.route)
            .count();
        log.push(sent.clone());
    });
    match handler {
        // It runs in a task of its own, because a real backend goes on with its work when the
        // caller dies.
        Some(handler) => tokio::spawn(handler(sent)).await.unwrap(),
        None => reply(200, json!({"ok": true})),
    }
}
