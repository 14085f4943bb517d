//! What PostgreSQL and MySQL have in common: a pool of connections to a server, and SQLSTATEs.

use std::time::Duration;

use sqlx::error::DatabaseError;
use sqlx::pool::PoolOptions;

use crate::tool::attempt::Fault;

const MAX_CONNECTIONS: u32 = 8;

/// This is shorter than a SQL tool's usual timeout, so that a server which is down is named as
/// such.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) fn pool_options<Driver: sqlx::Database>() -> PoolOptions<Driver> {
    PoolOptions::new()
        .max_connections(MAX_CONNECTIONS)
        .acquire_timeout(ACQUIRE_TIMEOUT)
}

/// Says what an error means by the class of its SQLSTATE, which is the first two characters.
pub(super) fn fault_by_sqlstate(error: &dyn DatabaseError) -> Fault {
    let state = error.code().unwrap_or_default();
    match state.get(..2) {
        // The data is bad, or a constraint or a trigger has refused it.
        Some("21" | "22" | "23" | "44" | "45" | "P0") => Fault::Rejected,
        // The connection broke, or there was a deadlock, a lack of resources, a lock or a timeout.
        Some("08" | "40" | "53" | "55" | "57" | "70") => Fault::NotApplied,
        _ => Fault::Broken,
    }
}
