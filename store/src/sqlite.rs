//! Opens a store in a SQLite file. Its `user_version` counts the migrations applied.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};

use crate::database::{Database, pending};
use crate::db::{Db, Pool, sql};
use crate::error::{Result, StoreError};

const MIGRATIONS: &[&str] = &[include_str!("../migrations/sqlite/1.sql")];
const BUSY: Duration = Duration::from_secs(30);
/// The `application_id` of a store whose runs now live elsewhere. Carrying them on here too would repeat their writes.
pub(crate) const MOVED: i64 = 1;

pub(crate) fn failed(error: io::Error) -> StoreError {
    StoreError::Failed(error.to_string())
}

async fn version(db: &mut Db) -> Result<i64> {
    match sql("SELECT * FROM pragma_user_version, pragma_application_id")
        .one(db)
        .await?
        .unwrap_or((0, 0))
    {
        (_, MOVED) => Err(StoreError::Failed("it has been moved to PostgreSQL".into())),
        (version, _) => Ok(version),
    }
}

pub(crate) async fn open(path: &Path) -> Result<Database> {
    std::fs::create_dir_all(path.parent().unwrap_or(path)).map_err(failed)?;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(BUSY)
        .disable_statement_logging();
    let pool = |size| {
        let settings = SqlitePoolOptions::new()
            .max_connections(size)
            .test_before_acquire(false);
        Pool::Sqlite(
            settings
                .acquire_timeout(Duration::from_secs(300))
                .connect_lazy_with(options.clone()),
        )
    };
    let writer = pool(1);
    let is_current = pending(MIGRATIONS, version(&mut writer.get().await?).await?)?.is_empty();
    // Processes that reach one file by different links must agree on where its locks are.
    let mut locks = path.canonicalize().map_err(failed)?.into_os_string();
    locks.push("-locks");
    let locks = PathBuf::from(locks);
    if !is_current {
        migrate(&writer, locks.clone()).await?;
    }
    Ok(Database {
        pool: pool(4),
        writer,
        locks: Some(locks.into()),
        has_pgvector: false,
    })
}

async fn migrate(pool: &Pool, locks: PathBuf) -> Result<()> {
    // SQLite does not wait for a busy database when it switches to WAL, so processes that start together queue here.
    let lock = tokio::task::spawn_blocking(move || {
        std::fs::create_dir_all(&locks)?;
        let file = std::fs::File::create(locks.join("migration"))?;
        file.lock().map(|()| file)
    });
    let _lock = lock
        .await
        .map_err(io::Error::other)
        .flatten()
        .map_err(failed)?;
    pool.get()
        .await?
        .script("PRAGMA journal_mode = WAL")
        .await?;
    let mut db = pool.begin().await?;
    for migration in pending(MIGRATIONS, version(&mut db).await?)? {
        db.script(migration).await?;
    }
    db.script(&format!("PRAGMA user_version = {}", MIGRATIONS.len()))
        .await?;
    db.commit().await
}

/// Moves the log into the database's file and empties it, without waiting for other connections.
pub(crate) async fn fold_log(pool: &Pool) -> Result<()> {
    let fold = format!(
        "PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = {}",
        BUSY.as_millis()
    );
    pool.get().await?.script(&fold).await
}
