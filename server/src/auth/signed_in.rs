//! [`SignedIn`], by which an application's own sign-in stands in for a key.

use agent_reach::Role;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};

use super::caller::Caller;
use crate::error::{Refusal, Result};

/// Someone whom the application around the router has signed in, and who therefore needs no key.
///
/// Put it into a request's extensions, in a layer outside [`Server::router`](crate::Server::router).
/// Nothing that is sent over HTTP can make one. A request without it needs a key as before.
///
/// A browser sends its cookies with other sites' requests too. So a signed-in request that would
/// change something is refused if the browser says that it comes from another origin.
///
/// ```
/// use reach_server::{Server, SignedIn};
///
/// # agent_reach::example::run("", async |runtime| {
/// use axum::extract::Request;
///
/// async fn identify(mut request: Request) -> Request {
///     // A real application looks the cookie up among its sessions.
///     if request.headers().get("cookie").is_some_and(|cookie| cookie == "session=lin") {
///         request.extensions_mut().insert(SignedIn::operator("Lin"));
///     }
///     request
/// }
///
/// let app = axum::Router::new()
///     .nest_service("/reach", Server::new(runtime).router())
///     .layer(axum::middleware::map_request(identify));
/// # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
/// # let url = format!("http://{}", listener.local_addr()?);
/// # tokio::spawn(axum::serve(listener, app).into_future());
/// let inbox = || reqwest::Client::new().get(format!("{url}/reach/v1/inbox"));
/// assert_eq!(inbox().header("cookie", "session=lin").send().await?.status(), 200);
/// assert_eq!(inbox().send().await?.status(), 401);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone)]
pub struct SignedIn(Caller);

impl SignedIn {
    /// Someone on the team, who sees every customer's runs and can use the console. The name signs
    /// their decisions.
    ///
    /// ```
    /// use reach_server::{Server, SignedIn};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// // Every request is Lin's here, which suits only a test.
    /// let app = Server::new(runtime).router().layer(axum::Extension(SignedIn::operator("Lin")));
    /// # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let url = format!("http://{}", listener.local_addr()?);
    /// # tokio::spawn(axum::serve(listener, app).into_future());
    /// let me = reqwest::get(format!("{url}/v1/me")).await?.text().await?;
    /// assert_eq!(me, r#"{"name":"Lin","role":"operator"}"#);
    /// # Ok(()) });
    /// ```
    pub fn operator(name: impl Into<String>) -> Self {
        Self(Caller {
            name: name.into(),
            role: Role::Operator,
        })
    }

    /// One of the shop's own programs, which starts runs and sees those. It can send any context,
    /// so never make a customer a client.
    ///
    /// ```
    /// use reach_server::{Server, SignedIn};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let app = Server::new(runtime).router().layer(axum::Extension(SignedIn::client("orders")));
    /// # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let url = format!("http://{}", listener.local_addr()?);
    /// # tokio::spawn(axum::serve(listener, app).into_future());
    /// assert_eq!(reqwest::get(format!("{url}/v1/runs")).await?.status(), 200);
    /// assert_eq!(reqwest::get(format!("{url}/v1/inbox")).await?.status(), 403);
    /// # Ok(()) });
    /// ```
    pub fn client(name: impl Into<String>) -> Self {
        Self(Caller {
            name: name.into(),
            role: Role::Client,
        })
    }

    /// The caller of a request that carries it.
    pub(crate) fn caller_of(&self, request: &Request) -> Result<Caller> {
        // A customer's own yes is signed with such a name, and a client's name with one of these
        // signs could pass for a channel, or reach into another client's conversations.
        let name = self.0.name.trim();
        let is_reserved = name == "customer" || name.starts_with("customer of ");
        let is_ambiguous = !self.0.is_operator() && name.contains(['/', ':']);
        if name.is_empty() || is_reserved || is_ambiguous {
            let message = format!("nobody can be signed in under the name `{name}`");
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        if !request.method().is_safe() && is_from_another_origin(request) {
            let message = "a page of another origin cannot act for someone who is signed in";
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        Ok(self.0.clone())
    }
}

/// Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback, and `Origin` everywhere. A
/// request with neither comes from no browser.
fn is_from_another_origin(request: &Request) -> bool {
    let headers = request.headers();
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = headers.get(header::ORIGIN) else {
        return false;
    };
    let origin = origin.to_str().unwrap_or_default();
    let host = headers.get(header::HOST).map(HeaderValue::as_bytes);
    match origin.split_once("://") {
        Some((_, authority)) => host != Some(authority.as_bytes()),
        None => true,
    }
}
