//! Opens a store in a SQLite file. The file's `user_version` counts the migrations applied.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reach_shared::private;

use crate::database::{Database, pending};
use crate::db::{Db, Pool, sql};
use crate::error::{Result, StoreError};
use crate::row::row;
use crate::sqlite_connection::Connections;

const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/sqlite/1.sql"),
    include_str!("../migrations/sqlite/2.sql"),
    include_str!("../migrations/sqlite/3.sql"),
    include_str!("../migrations/sqlite/4.sql"),
    include_str!("../migrations/sqlite/5.sql"),
];

/// Follows the file's name in the name of the folder that holds its owners' locks.
const LOCKS: &str = "-locks";

const OTHER_CONNECTIONS: usize = 4;
const REPORT_CONNECTIONS: usize = 3;
const MOST_SCAN_CONNECTIONS: usize = 4;

/// The `application_id` of a store whose runs have been moved elsewhere. It no longer opens,
/// because carrying them on here too would repeat their writes.
pub(crate) const MOVED: i64 = 1;

/// Opens the file at `path`, and creates or migrates it as needed.
pub(crate) async fn open(path: &Path) -> Result<Database> {
    private::create_database_folder(path.parent().unwrap_or(path))?;
    let writing = Connections::new(path, 1);
    let pool = |own, is_patient| Pool::Sqlite {
        own,
        writing: writing.clone(),
        is_patient,
    };
    let quick = |most| pool(Connections::new(path, most), false);
    let patient = |most| pool(Connections::new(path, most), true);
    let writer = pool(writing.clone(), false);
    // This first query also creates the file, which must exist for its locks to be found.
    let applied = applied_migrations(&mut writer.get().await?).await?;
    let is_current = pending(MIGRATIONS, applied)?.is_empty();
    // Links are resolved, so that processes which reach one file by different ones agree on it.
    let file = path.canonicalize()?;
    let locks = beside(&file, LOCKS);
    // A new file is still empty here, and SQLite gives the files beside it the same permissions.
    for suffix in ["", "-wal", "-shm", LOCKS] {
        private::restrict(&beside(&file, suffix));
    }
    if !is_current {
        migrate(&writer, locks.clone()).await?;
    }
    Ok(Database {
        pool: quick(OTHER_CONNECTIONS),
        watcher: quick(1),
        reports: patient(REPORT_CONNECTIONS),
        scans: patient(scan_connections()),
        trial: patient(1),
        writer,
        locks: Some(locks.into()),
        has_pgvector: false,
    })
}

/// A scan keeps one of this machine's processors busy, so scans get at most half of them.
fn scan_connections() -> usize {
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    (processors / 2).clamp(1, MOST_SCAN_CONNECTIONS)
}

/// The path of what is named after the store's file.
fn beside(file: &Path, suffix: &str) -> PathBuf {
    let mut path = file.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

row! {
    #[derive(Default)]
    struct HeaderRow {
        user_version: i64,
        application_id: i64,
    }
}

async fn applied_migrations(db: &mut Db) -> Result<i64> {
    let find = "SELECT user_version, application_id
                FROM pragma_user_version, pragma_application_id";
    let header: HeaderRow = sql(find).one(db).await?.unwrap_or_default();
    if header.application_id == MOVED {
        return Err(StoreError::Failed("it has been moved to PostgreSQL".into()));
    }
    Ok(header.user_version)
}

async fn migrate(pool: &Pool, locks: PathBuf) -> Result<()> {
    // SQLite does not wait for a busy database when it switches to WAL, so processes that start
    // together queue here.
    let _lock = tokio::task::spawn_blocking(move || lock_for_migration(&locks))
        .await
        .map_err(io::Error::other)??;
    pool.get()
        .await?
        .script("PRAGMA journal_mode = WAL")
        .await?;

    let mut db = pool.begin().await?;
    // Another process may have migrated while this one queued.
    let applied = applied_migrations(&mut db).await?;
    for migration in pending(MIGRATIONS, applied)? {
        db.script(migration).await?;
    }
    db.script(&format!("PRAGMA user_version = {}", MIGRATIONS.len()))
        .await?;
    db.commit().await
}

/// Blocks until no other process migrates. The lock lasts as long as the file is open.
fn lock_for_migration(locks: &Path) -> io::Result<File> {
    private::create_folder(locks)?;
    let path = locks.join("migration");
    let file = File::create(&path)?;
    private::restrict(&path);
    file.lock()?;
    Ok(file)
}

/// Moves the log into the database's file and empties it, without waiting for other connections.
pub(crate) async fn fold_log(pool: &Pool) -> Result<()> {
    let mut db = pool.get().await?.waiting_at_most(Duration::ZERO);
    db.script("PRAGMA wal_checkpoint(TRUNCATE)").await
}
