//! Who is calling, and whether they may.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;
use std::sync::{Mutex, OnceLock, PoisonError};

use agent_reach::{KeyHolder, Role};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use dashmap::DashMap;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Server;
use crate::error::{Refusal, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Anyone,
    AnyKey,
    Operator,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct Caller {
    pub name: String,
    pub role: Role,
}

impl Caller {
    /// The name that its runs are kept under, unless it may see everyone's.
    pub(crate) fn only_own(&self) -> Option<String> {
        (self.role != Role::Operator).then(|| self.name.clone())
    }

    /// A client's conversations are stored under its name, so no two clients share one.
    pub(crate) fn stored_conversation(&self, id: &str) -> String {
        self.only_own()
            .map_or_else(|| id.into(), |name| format!("{name}:{id}"))
    }

    pub(crate) fn shown_conversation(&self, id: &mut Option<String>) {
        if let Some(own) = id
            .as_deref()
            .and_then(|id| id.strip_prefix(&self.stored_conversation("")))
        {
            *id = Some(own.into());
        }
    }
}

#[derive(Default)]
pub(crate) struct Door {
    /// Set once it is open locally: the operator's token.
    token: OnceLock<String>,
    /// What that token is given for, until it has been.
    code: Mutex<Option<String>>,
    limiters: DashMap<(String, NonZeroU32), DefaultDirectRateLimiter>,
}

fn random() -> std::io::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Takes as long wherever the two differ.
fn same(a: &str, b: &str) -> bool {
    a.len() == b.len()
        && a.bytes()
            .zip(b.bytes())
            .fold(0, |difference, (a, b)| difference | (a ^ b))
            == 0
}

/// Whether a request is addressed to this machine, by a program or by the console's own page. A name that merely
/// resolves to loopback may be another site's.
fn is_local(headers: &HeaderMap, peer: Option<&ConnectInfo<SocketAddr>>) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let Some(host) = text("host").and_then(|host| host.parse::<axum::http::uri::Authority>().ok())
    else {
        return false;
    };
    let name = host.host().trim_matches(['[', ']']);
    (name == "localhost"
        || name
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback()))
        && peer.is_none_or(|peer| peer.ip().to_canonical().is_loopback())
        && text("origin").is_none_or(|origin| origin == format!("http://{host}"))
        && text("sec-fetch-site").is_none_or(|site| ["same-origin", "none"].contains(&site))
}

impl Door {
    pub(crate) fn open(&self) -> std::io::Result<String> {
        let (code, token) = (random()?, random()?);
        self.token.get_or_init(|| token);
        *self.code.lock().unwrap_or_else(PoisonError::into_inner) = Some(code.clone());
        Ok(code)
    }

    pub(crate) fn redeem(&self, given: &str) -> Option<String> {
        self.code
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take_if(|code| same(code, given))?;
        self.token.get().cloned()
    }

    fn admit(
        &self,
        KeyHolder {
            name,
            role,
            requests_per_minute,
            ..
        }: KeyHolder,
    ) -> Result<Caller> {
        if let Some(rate) = requests_per_minute {
            let limiter = self
                .limiters
                .entry((name.clone(), rate))
                .or_insert_with(|| RateLimiter::direct(Quota::per_minute(rate)));
            limiter.check().map_err(|until| {
                Refusal::too_fast(until.wait_time_from(limiter.clock().now()).as_secs() + 1)
            })?;
        }
        Ok(Caller { name, role })
    }
}

fn identify(server: &Server, request: &Request) -> Result<Caller> {
    let given = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let key = given
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, key)| key.trim());
    let topology = server.runtime().topology().clone();
    match (
        topology.key_holder(key),
        server.door.token.get().filter(|_| !topology.has_keys()),
    ) {
        (Some(holder), _) => server.door.admit(holder),
        (None, Some(_)) if !is_local(request.headers(), request.extensions().get()) => {
            Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "with no keys under [server], only this machine's programs and the console may call",
            ))
        }
        (None, Some(token)) if same(token, key) => Ok(Caller {
            name: "operator".into(),
            role: Role::Operator,
        }),
        (None, Some(_)) => Ok(Caller {
            name: "local".into(),
            role: Role::Client,
        }),
        (None, None) => Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "send `Authorization: Bearer KEY`, with a key from [server]",
        )),
    }
}

pub(crate) fn operators_only() -> Refusal {
    Refusal::new(
        StatusCode::FORBIDDEN,
        "this needs an operator's key under [server]; with no keys, use the console's link",
    )
}

pub(crate) async fn guard(
    State((server, access)): State<(Server, Access)>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    if access != Access::Anyone {
        let caller = identify(&server, &request)?;
        if access == Access::Operator && caller.role != Role::Operator {
            return Err(operators_only());
        }
        request.extensions_mut().insert(caller);
    }
    Ok(next.run(request).await)
}
