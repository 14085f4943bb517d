//! Moves a SQLite store into PostgreSQL.

use futures::TryStreamExt;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Row};

use crate::database::Database;
use crate::db::{Arg, Connection, insert_all, sql};
use crate::error::{Result, StoreError};
use crate::memories::floats;
use crate::owners::is_locked;
use crate::sqlite::{MOVED, failed};

/// Each before those that refer to it.
const TABLES: [&str; 16] = [
    "runs",
    "events",
    "marks",
    "inbox",
    "once",
    "joins",
    "request_keys",
    "takeovers",
    "deliveries",
    "schedules",
    "figures",
    "memories",
    "memory_terms",
    "cards",
    "card_terms",
    "track_records",
];

fn arg(row: &SqliteRow, index: usize, declared: &str) -> sqlx::Result<Arg> {
    Ok(match declared {
        "INTEGER" => Arg::Int(row.try_get(index)?),
        "BOOLEAN" => Arg::Flag(row.try_get(index)?),
        "TEXT" => Arg::Text(row.try_get(index)?),
        "BLOB" => Arg::Vector(
            row.try_get::<Option<&[u8]>, _>(index)?
                .map(|bytes| floats(bytes).collect()),
        ),
        _ => Arg::Real(row.try_get(index)?),
    })
}

/// Copies everything in one transaction, and then closes this store for good. Returns the number of runs.
pub(crate) async fn move_all(source: &Database, target: &Database) -> Result<u64> {
    let refuse = |cause: &str| Err(StoreError::Failed(format!("{cause}, so nothing was moved")));
    let (Some(locks), true) = (&source.locks, target.locks.is_none()) else {
        return refuse("a move is from SQLite to PostgreSQL");
    };
    let (mut from, mut to) = (
        source.pool.begin().await?,
        target.pool.begin_alone("migration").await?.patient(),
    );
    let mut owners = std::fs::read_dir(locks)
        .into_iter()
        .flatten()
        .map(|file| Ok(file?.file_name()));
    if owners
        .try_fold(false, |found, name: std::io::Result<_>| {
            Ok(found || is_locked(locks, &name?.to_string_lossy()))
        })
        .map_err(failed)?
    {
        return refuse("another process is using the store; stop it first");
    }
    to.script("SET LOCAL idle_in_transaction_session_timeout = 0")
        .await?;
    to.script(&format!("LOCK TABLE {}", TABLES.join(", ")))
        .await?;
    let used = "SELECT EXISTS (SELECT 1 FROM runs) OR EXISTS (SELECT 1 FROM memories) OR EXISTS (SELECT 1 FROM cards WHERE seed IS NULL)";
    if sql(used).value(&mut to).await? == Some(true) {
        return refuse("the PostgreSQL database holds a store already");
    }
    // A node that has been started on it has left seeds and schedules.
    to.script("DELETE FROM cards; DELETE FROM schedules")
        .await?;
    for table in TABLES {
        let columns: Vec<(String, String)> = sql("SELECT name, type FROM pragma_table_info($1)")
            .bind(table)
            .all(&mut from)
            .await?;
        let into = format!(
            "{table} ({})",
            Vec::from_iter(columns.iter().map(|(name, _)| name.as_str())).join(", ")
        );
        let Connection::Sqlite(connection) = &mut from.connection else {
            continue;
        };
        let mut chunks = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")))
            .fetch(&mut **connection)
            .try_chunks(64);
        while let Some(rows) = chunks.try_next().await.map_err(|error| error.1)? {
            let args = rows.iter().flat_map(|row| {
                columns
                    .iter()
                    .enumerate()
                    .map(|(index, (_, declared))| arg(row, index, declared))
            });
            let args = args.collect::<sqlx::Result<_>>()?;
            insert_all(&mut to, &into, columns.len(), args).await?;
        }
    }
    // The journal names memories and cards by number, deleted ones too, so no number may be given out again.
    for (table, last) in sql("SELECT name, seq FROM sqlite_sequence")
        .all::<(String, i64)>(&mut from)
        .await?
    {
        let column = if table == "runs" { "n" } else { "id" };
        sql("SELECT setval(pg_get_serial_sequence($1, $2), $3 + 1, FALSE)")
            .bind(table)
            .bind(column)
            .bind(last)
            .run(&mut to)
            .await?;
    }
    let runs: Option<i64> = sql("SELECT count(*) FROM runs").value(&mut to).await?;
    from.script(&format!("PRAGMA application_id = {MOVED}"))
        .await?;
    to.commit().await?;
    from.commit().await?;
    Ok(runs.unwrap_or(0).unsigned_abs())
}
