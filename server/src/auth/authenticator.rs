//! Turns a bearer key into a [`Caller`], and holds each key to its rate.
//!
//! A topology with keys under `[server]` lets in those and no others. One without lets in the
//! server's [`OwnKey`] as a client, and the console's session as the operator.

use std::io;
use std::num::NonZeroU32;
use std::sync::{Mutex, MutexGuard, PoisonError};

use agent_reach::{KeyHolder, Role, Topology, keys_match};
use axum::http::StatusCode;
use dashmap::DashMap;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::caller::Caller;
use super::own_key::{self, OwnKey};
use super::token;
use crate::error::{Refusal, Result};

/// The client that the server's own key stands for. Runs and conversations are stored under it.
const LOCAL_CLIENT: &str = "local";
/// The name that signs the decisions of the console's session.
const LOCAL_OPERATOR: &str = "operator";

/// Knows the secrets that the server has made, and how much of its rate each key has used.
#[derive(Default)]
pub(crate) struct Authenticator {
    /// There is none until the server is opened locally.
    local: Mutex<Option<LocalAccess>>,
    limiters: DashMap<Allowance, DefaultDirectRateLimiter>,
}

/// The ways into a server whose topology has no keys.
struct LocalAccess {
    own_key: OwnKey,
    /// The operator's key. It lasts as long as the process, so that a reload signs nobody out.
    session_key: String,
    /// The code of the console's link, until it is traded for `session_key`.
    code: Option<String>,
}

/// What a limiter counts for. The rate is part of it, so that a reload can change a key's rate.
#[derive(PartialEq, Eq, Hash)]
struct Allowance {
    name: String,
    per_minute: NonZeroU32,
}

impl Authenticator {
    /// Accepts `own_key` from here on, and returns a new code for the console's link.
    pub(crate) fn open_locally(&self, own_key: OwnKey) -> io::Result<String> {
        let code = token::random()?;
        let mut local = self.local();
        let session_key = match local.as_ref() {
            Some(before) => before.session_key.clone(),
            None => token::random()?,
        };
        *local = Some(LocalAccess {
            own_key,
            session_key,
            code: Some(code.clone()),
        });
        Ok(code)
    }

    pub(crate) fn own_key(&self) -> Option<OwnKey> {
        self.local().as_ref().map(|local| local.own_key.clone())
    }

    /// Trades the link's code for the operator's key, once. A wrong code leaves the link usable.
    pub(crate) fn redeem(&self, given: &str) -> Option<String> {
        let mut local = self.local();
        let local = local.as_mut()?;
        local.code.take_if(|code| keys_match(code, given))?;
        Some(local.session_key.clone())
    }

    /// Says who holds `key`, and counts the request against that key's rate.
    pub(crate) fn identify(&self, topology: &Topology, key: &str) -> Result<Caller> {
        if !topology.has_keys() {
            return self.identify_locally(key);
        }
        let holder = topology.key_holder(key).ok_or_else(needs_configured_key)?;
        self.count_request(&holder)?;
        Ok(Caller {
            name: holder.name,
            role: holder.role,
        })
    }

    fn identify_locally(&self, key: &str) -> Result<Caller> {
        let local = self.local();
        let local = local.as_ref().ok_or_else(needs_configured_key)?;
        if keys_match(local.own_key.expose(), key) {
            Ok(Caller {
                name: LOCAL_CLIENT.into(),
                role: Role::Client,
            })
        } else if keys_match(&local.session_key, key) {
            Ok(Caller {
                name: LOCAL_OPERATOR.into(),
                role: Role::Operator,
            })
        } else {
            Err(needs_own_key())
        }
    }

    fn count_request(&self, holder: &KeyHolder) -> Result<()> {
        let Some(per_minute) = holder.requests_per_minute else {
            return Ok(());
        };
        let allowance = Allowance {
            name: holder.name.clone(),
            per_minute,
        };
        let limiter = self
            .limiters
            .entry(allowance)
            .or_insert_with(|| RateLimiter::direct(Quota::per_minute(per_minute)));
        limiter.check().map_err(|not_until| {
            let wait = not_until.wait_time_from(limiter.clock().now());
            // `Retry-After` is in whole seconds, so the wait is rounded up.
            Refusal::too_fast(wait.as_secs() + 1)
        })
    }

    fn local(&self) -> MutexGuard<'_, Option<LocalAccess>> {
        self.local.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn needs_configured_key() -> Refusal {
    Refusal::new(
        StatusCode::UNAUTHORIZED,
        "send `Authorization: Bearer KEY`, with a key from [server]",
    )
}

/// Anyone may read this message, so it names the file without giving away its full path.
fn needs_own_key() -> Refusal {
    let file = own_key::FILE_NAME;
    let message = format!(
        "send `Authorization: Bearer KEY`, with the key that the server printed at its start; it \
         is kept in `{file}` beside a SQLite store, and by default in `.reach/{file}`"
    );
    Refusal::new(StatusCode::UNAUTHORIZED, message)
}
