//! Moves a SQLite store into PostgreSQL.
//!
//! Both schemas have the same tables and columns, so rows are copied without being understood.

use std::path::Path;

use tokio::sync::mpsc;

use crate::arg::{Arg, vector_from_blob};
use crate::bulk::{MAX_ROWS, insert_all};
use crate::database::Database;
use crate::db::{Db, sql};
use crate::error::{Result, StoreError};
use crate::lock_file::is_locked;
use crate::postgres::MIGRATION_LOCK;
use crate::row::row;
use crate::sqlite::MOVED;

/// The tables to copy. Each comes before those that refer to it.
const TABLES: &[&str] = &[
    "runs",
    "events",
    "marks",
    "inbox",
    "once",
    "joins",
    "request_keys",
    "takeovers",
    "chats",
    "messages",
    "photos",
    "spending",
    "channel_notes",
    "outbox",
    "schedules",
    "figures",
    "memories",
    "memory_terms",
    "cards",
    "card_terms",
    "track_records",
    "cap_counts",
    "switches",
    "feedback",
    "turn_notes",
    "stand_in_seed",
];

const WRONG_DIRECTION: &str = "a move is from SQLite to PostgreSQL";

fn refusal(cause: &str) -> StoreError {
    StoreError::Failed(format!("{cause}, so nothing was moved"))
}

/// Copies everything in one transaction, closes the source for good, and counts the runs.
pub(crate) async fn move_all(source: &Database, target: &Database) -> Result<u64> {
    let (Some(locks), None) = (&source.locks, &target.locks) else {
        return Err(refusal(WRONG_DIRECTION));
    };
    let mut from = source.pool.begin().await?.patient();
    let mut to = target.pool.begin_alone(MIGRATION_LOCK).await?.patient();
    if has_live_owner(locks)? {
        return Err(refusal("another process is using the store; stop it first"));
    }

    prepare_target(&mut to).await?;
    for table in TABLES {
        copy_table(&mut from, &mut to, table).await?;
    }
    copy_sequences(&mut from, &mut to).await?;
    let runs: Option<i64> = sql("SELECT count(*) FROM runs").value(&mut to).await?;

    from.script(&format!("PRAGMA application_id = {MOVED}"))
        .await?;
    // The target commits first, so that a failure between the two loses nothing.
    to.commit().await?;
    from.commit().await?;
    Ok(runs.unwrap_or(0).unsigned_abs())
}

fn has_live_owner(locks: &Path) -> Result<bool> {
    // There is no such folder until the store has had an owner.
    let Ok(files) = std::fs::read_dir(locks) else {
        return Ok(false);
    };
    for file in files {
        if is_locked(locks, &file?.file_name().to_string_lossy()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Locks the target's tables, and makes sure that they are empty.
async fn prepare_target(to: &mut Db) -> Result<()> {
    to.script("SET LOCAL idle_in_transaction_session_timeout = 0")
        .await?;
    to.script(&format!("LOCK TABLE {}", TABLES.join(", ")))
        .await?;
    let is_used = "SELECT EXISTS (SELECT 1 FROM runs)
                       OR EXISTS (SELECT 1 FROM memories)
                       OR EXISTS (SELECT 1 FROM cards WHERE seed IS NULL)";
    if sql(is_used).value(to).await? == Some(true) {
        return Err(refusal("the PostgreSQL database holds a store already"));
    }
    // A node that has been started on it has left seeds, schedules and channels' notes, and its
    // migration a seed for stand-ins.
    to.script("DELETE FROM channel_notes").await?;
    to.script("DELETE FROM cards; DELETE FROM schedules; DELETE FROM stand_in_seed")
        .await
}

row! {
    struct Column {
        name: String,
        declared_type: String,
    }
}

async fn copy_table(from: &mut Db, to: &mut Db, table: &str) -> Result<()> {
    let columns: Vec<Column> = sql("SELECT name, type AS declared_type FROM pragma_table_info($1)")
        .bind(table)
        .all(from)
        .await?;
    let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    let into = format!("{table} ({})", names.join(", "));

    let Db::Sqlite(connection) = from else {
        return Err(refusal(WRONG_DIRECTION));
    };
    let width = columns.len();
    let rows_at_once = if table == "photos" { 1 } else { MAX_ROWS };
    let select = format!("SELECT * FROM {table}");

    // A table may not fit into memory, so its rows are passed on a few at a time.
    let (sender, mut chunks) = mpsc::channel(1);
    let reading = connection.on_another_thread(move |connection| {
        let mut statement = connection.prepare(&select)?;
        let mut rows = statement.raw_query();
        let mut args = Vec::new();
        while let Some(row) = rows.next()? {
            for (index, column) in columns.iter().enumerate() {
                args.push(read_value(row, index, &column.declared_type)?);
            }
            let is_full = args.len() == rows_at_once * width;
            // Sending fails only once the writing has, whose error is then reported.
            if is_full && sender.blocking_send(std::mem::take(&mut args)).is_err() {
                break;
            }
        }
        Ok(args)
    });
    let writing = async {
        while let Some(args) = chunks.recv().await {
            insert_all(to, &into, width, args).await?;
        }
        Ok(())
    };
    let (rest, ()) = tokio::try_join!(reading, writing)?;
    insert_all(to, &into, width, rest).await
}

fn read_value(row: &rusqlite::Row, index: usize, declared_type: &str) -> rusqlite::Result<Arg> {
    Ok(match declared_type {
        "INTEGER" => Arg::Int(row.get(index)?),
        "BOOLEAN" => Arg::Flag(row.get(index)?),
        "TEXT" => Arg::Text(row.get(index)?),
        "BYTEA" => Arg::Bytes(row.get(index)?),
        "BLOB" => {
            let blob: Option<Vec<u8>> = row.get(index)?;
            Arg::Vector(blob.map(|blob| vector_from_blob(&blob).collect()))
        }
        _ => Arg::Real(row.get(index)?),
    })
}

row! {
    /// The last number that a table has given out.
    struct Sequence {
        name: String,
        seq: i64,
    }
}

/// Has the target go on numbering where the source left off.
///
/// The journal names memories and cards by number, deleted ones too, so no number may be given out
/// again.
async fn copy_sequences(from: &mut Db, to: &mut Db) -> Result<()> {
    let sequences: Vec<Sequence> = sql("SELECT name, seq FROM sqlite_sequence")
        .all(from)
        .await?;
    for Sequence { name, seq } in sequences {
        let column = if name == "runs" { "n" } else { "id" };
        sql("SELECT setval(pg_get_serial_sequence($1, $2), $3 + 1, FALSE)")
            .bind(name)
            .bind(column)
            .bind(seq)
            .run(to)
            .await?;
    }
    Ok(())
}
