//! Opens a store on PostgreSQL. The table `migrations` has a row for each migration applied.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor};

use crate::database::{Database, pending};
use crate::db::{Db, Pool, sql};
use crate::error::{Result, StoreError};

const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/postgres/1.sql"),
    include_str!("../migrations/postgres/2.sql"),
    include_str!("../migrations/postgres/3.sql"),
    include_str!("../migrations/postgres/4.sql"),
    include_str!("../migrations/postgres/5.sql"),
];

/// The lock of a transaction that changes the schema or fills the store.
pub(crate) const MIGRATION_LOCK: &str = "migration";

const CONNECT_WITHIN: Duration = Duration::from_secs(5);
/// The writer needs one, and the renewal of the node's lease another.
const WRITER_CONNECTIONS: u32 = 2;
const OTHER_CONNECTIONS: u32 = 8;
const REPORT_CONNECTIONS: u32 = 2;
const SCAN_CONNECTIONS: u32 = 2;
/// How long a scan waits for the ones before it.
const SCAN_QUEUE: Duration = Duration::from_secs(30);

/// The settings of every connection. A frozen node must not keep rows locked, and a commit must be
/// durable whatever the server's default is.
const SESSION: &str = "
    SET idle_in_transaction_session_timeout = '5s';
    SET client_min_messages = error;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', FALSE)
    WHERE current_setting('synchronous_commit') = 'off'";

/// Opens the database at `url`, and creates or migrates the store in it as needed.
pub(crate) async fn open(url: &str) -> Result<Database> {
    let options = url
        .parse::<PgConnectOptions>()?
        .application_name("reach")
        // PgBouncer refuses a connection that sets this.
        .extra_float_digits(None)
        .disable_statement_logging();
    try_connection(&options).await?;
    let writer = pool(&options, WRITER_CONNECTIONS, CONNECT_WITHIN);
    let reports = pool(&options, REPORT_CONNECTIONS, CONNECT_WITHIN);
    let scans = pool(&options, SCAN_CONNECTIONS, SCAN_QUEUE);
    let pool = pool(&options, OTHER_CONNECTIONS, CONNECT_WITHIN);

    let mut db = pool.begin().await?.patient();
    // Nodes that start together take turns here.
    db.lock(MIGRATION_LOCK).await?;
    migrate(&mut db).await?;
    let has_pgvector = sql("SELECT to_regtype('vector') IS NOT NULL")
        .value(&mut db)
        .await?
        .unwrap_or(false);
    db.commit().await?;
    Ok(Database {
        watcher: pool.clone(),
        trial: pool.clone(),
        reports,
        scans,
        pool,
        writer,
        locks: None,
        has_pgvector,
    })
}

/// Connects once without a pool, which would try again until its timeout and then not say why.
async fn try_connection(options: &PgConnectOptions) -> Result<()> {
    let Ok(connection) = tokio::time::timeout(CONNECT_WITHIN, options.connect()).await else {
        return Err(StoreError::Away("the server does not answer".into()));
    };
    connection?.close().await?;
    Ok(())
}

fn pool(options: &PgConnectOptions, connections: u32, acquire_within: Duration) -> Pool {
    let pool = PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(acquire_within)
        .after_connect(|connection, _| {
            Box::pin(async {
                connection.execute(SESSION).await?;
                Ok(())
            })
        })
        .connect_lazy_with(options.clone());
    Pool::Postgres(pool)
}

async fn migrate(db: &mut Db) -> Result<()> {
    db.script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")
        .await?;
    let mut version: i64 = sql("SELECT count(*) FROM migrations")
        .value(db)
        .await?
        .unwrap_or(0);
    for migration in pending(MIGRATIONS, version)? {
        db.script(migration).await?;
        version += 1;
        sql("INSERT INTO migrations VALUES ($1)")
            .bind(version)
            .run(db)
            .await?;
    }
    Ok(())
}
