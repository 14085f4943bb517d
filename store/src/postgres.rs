//! Opens a store on PostgreSQL.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor};

use crate::database::{Database, pending};
use crate::db::{Pool, sql};
use crate::error::{Result, StoreError};

const MIGRATIONS: &[&str] = &[include_str!("../migrations/postgres/1.sql")];
const CONNECT_WITHIN: Duration = Duration::from_secs(5);

/// A frozen node must not keep rows locked, and a commit must be durable whatever the server's default is.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '5s'; SET client_min_messages = error;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', FALSE) WHERE current_setting('synchronous_commit') = 'off'";

pub(crate) async fn open(url: &str) -> Result<Database> {
    let options = url
        .parse::<PgConnectOptions>()?
        .application_name("reach")
        .disable_statement_logging();
    // A pool would try again until its timeout, and then not say why.
    let first = tokio::time::timeout(CONNECT_WITHIN, options.connect()).await;
    first
        .map_err(|_| StoreError::Away("the server does not answer".into()))??
        .close()
        .await?;
    let pool = |size| {
        let settings = PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(CONNECT_WITHIN);
        let settings = settings.after_connect(|connection, _| {
            Box::pin(async { connection.execute(SESSION).await.map(drop) })
        });
        Pool::Postgres(settings.connect_lazy_with(options.clone()))
    };
    let (writer, pool) = (pool(2), pool(8));

    // Nodes that start together take turns here.
    let mut db = pool.begin().await?.patient();
    db.lock("migration").await?;
    db.script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")
        .await?;
    let version = sql("SELECT count(*) FROM migrations")
        .value(&mut db)
        .await?
        .unwrap_or(0);
    for (migration, version) in pending(MIGRATIONS, version)?.iter().zip(version + 1..) {
        db.script(migration).await?;
        sql("INSERT INTO migrations VALUES ($1)")
            .bind(version)
            .run(&mut db)
            .await?;
    }
    let has_pgvector = sql("SELECT to_regtype('vector') IS NOT NULL")
        .value(&mut db)
        .await?
        == Some(true);
    db.commit().await?;
    Ok(Database {
        pool,
        writer,
        locks: None,
        has_pgvector,
    })
}
