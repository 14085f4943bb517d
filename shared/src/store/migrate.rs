//! Brings a store up to this release's format. SQLite's `user_version` counts the migrations applied.

use std::path::Path;

use sqlx::{Connection, SqliteConnection};

use super::{Result, StoreError};

/// Append only: a released migration never changes.
const MIGRATIONS: &[&str] =
    &[include_str!("../../migrations/sqlite/1_journal.sql"), include_str!("../../migrations/sqlite/2_learning.sql")];

pub(super) async fn migrate(connection: &mut SqliteConnection, path: &Path) -> Result<()> {
    if version(connection, path).await? == MIGRATIONS.len() {
        return Ok(());
    }
    // SQLite does not wait for a busy database when it switches to WAL, so processes that start together queue here.
    let folder = super::lock_folder(path);
    let lock = tokio::task::spawn_blocking(move || {
        std::fs::create_dir_all(&folder)?;
        let file = std::fs::File::create(folder.join("migration"))?;
        file.lock().map(|()| file)
    });
    let _lock =
        lock.await.map_err(std::io::Error::other).flatten().map_err(|error| StoreError::Failed(error.to_string()))?;

    sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&mut *connection).await?;
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    for migration in &MIGRATIONS[version(&mut transaction, path).await?..] {
        sqlx::raw_sql(*migration).execute(&mut *transaction).await?;
    }
    let stamp = format!("PRAGMA user_version = {}", MIGRATIONS.len());
    sqlx::raw_sql(sqlx::AssertSqlSafe(stamp)).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

async fn version(connection: &mut SqliteConnection, path: &Path) -> Result<usize> {
    let version: u32 = sqlx::query_scalar("PRAGMA user_version").fetch_one(connection).await?;
    Some(version as usize).filter(|version| *version <= MIGRATIONS.len()).ok_or(StoreError::Newer { path: path.into() })
}
