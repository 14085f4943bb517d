//! Connections to a SQLite file, and where their statements run.
//!
//! Most statements take microseconds, which is less than handing them to another thread would. So
//! those run on the caller's own. Whatever could block goes to one of tokio's blocking threads: a
//! commit, a wait for another process's lock, and work that grows with the store.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::Value;
use rusqlite::{ErrorCode, OpenFlags};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::arg::Arg;
use crate::error::{Result, StoreError};

/// How long a statement waits for another transaction to end.
pub(crate) const LOCK_WAIT: Duration = Duration::from_secs(30);
/// How long a caller waits for a free connection.
const ACQUIRE_WITHIN: Duration = Duration::from_secs(300);
/// The statements that each connection keeps prepared.
const PREPARED_STATEMENTS: usize = 200;

const SETTINGS: &str = "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL";

/// Some connections to one file. They are made only when they are first needed.
#[derive(Debug)]
pub(crate) struct Connections {
    path: Box<Path>,
    idle: Mutex<Vec<rusqlite::Connection>>,
    permits: Arc<Semaphore>,
}

impl Connections {
    pub(crate) fn new(path: &Path, most: usize) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            idle: Mutex::default(),
            permits: Arc::new(Semaphore::new(most)),
        })
    }

    /// Waits for a free connection. With `is_patient`, none of its statements run on this thread.
    pub(crate) async fn take(self: &Arc<Self>, is_patient: bool) -> Result<Connection> {
        let acquired = tokio::time::timeout(ACQUIRE_WITHIN, self.permits.clone().acquire_owned());
        let Ok(Ok(permit)) = acquired.await else {
            return Err(StoreError::Away("none of its connections came free".into()));
        };
        let idle = lock(&self.idle).pop();
        let held = Held {
            connection: idle,
            home: self.clone(),
            is_unsynced: false,
            could_not_write: false,
            _permit: permit,
        };
        Ok(Connection {
            held: Arc::new(Mutex::new(held)),
            is_patient,
            lock_wait: LOCK_WAIT,
        })
    }

    fn open(&self) -> rusqlite::Result<rusqlite::Connection> {
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
        let connection = rusqlite::Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(LOCK_WAIT)?;
        connection.set_prepared_statement_cache_capacity(PREPARED_STATEMENTS);
        // SQLite would otherwise plan by the values of a statement's arguments, and so prepare one
        // with a `LIMIT ?` again each time that it runs.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.execute_batch(SETTINGS)?;
        Ok(connection)
    }
}

/// A connection that is in use.
pub(crate) struct Connection {
    /// A statement on another thread shares it, and so may outlast a caller that has gone.
    held: Arc<Mutex<Held>>,
    /// Whether its statements may take as long as the store is large.
    pub is_patient: bool,
    pub lock_wait: Duration,
}

struct Held {
    /// It is `None` until it has been opened.
    connection: Option<rusqlite::Connection>,
    home: Arc<Connections>,
    is_unsynced: bool,
    /// A connection that SQLite has opened on a read-only file stays so after the file is mended.
    could_not_write: bool,
    _permit: OwnedSemaphorePermit,
}

/// What a statement gave.
#[derive(Default)]
pub(crate) struct Table {
    /// The names of its columns, if it has any rows.
    pub columns: Vec<String>,
    /// Its values, row after row.
    pub values: Vec<Value>,
    /// The number of rows that it changed.
    pub changed: u64,
}

impl Connection {
    /// Runs one statement.
    pub(crate) async fn query(&self, text: String, args: Vec<Arg>) -> Result<Table> {
        // A loop of statements that never wait must still let other tasks run.
        tokio::task::coop::consume_budget().await;
        let here = self.try_here(|connection| {
            let mut statement = connection.prepare_cached(&text)?;
            // A write outside a transaction commits by itself.
            if connection.is_autocommit() && !statement.readonly() {
                return Ok(None);
            }
            read_table(connection, &mut statement, &args).map(Some)
        })?;
        if let Some(table) = here {
            return Ok(table);
        }
        self.on_another_thread(move |connection| {
            read_table(connection, &mut *connection.prepare_cached(&text)?, &args)
        })
        .await
    }

    /// Begins a transaction that will write. Unless it `syncs`, its commit does not wait for the disk.
    pub(crate) async fn begin(&self, syncs: bool) -> Result<()> {
        lock(&self.held).is_unsynced = !syncs;
        let begin = move |connection: &rusqlite::Connection| {
            if !syncs {
                connection.execute_batch("PRAGMA synchronous = NORMAL")?;
            }
            connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])
        };
        if self
            .try_here(|connection| begin(connection).map(Some))?
            .is_none()
        {
            self.on_another_thread(begin).await?;
        }
        Ok(())
    }

    /// Runs one or more statements that have no arguments.
    pub(crate) async fn script(&self, text: &str) -> Result<()> {
        let text = text.to_owned();
        self.on_another_thread(move |connection| {
            let mut statements = rusqlite::Batch::new(connection, &text);
            while let Some(mut statement) = FallibleIterator::next(&mut statements)? {
                read_table(connection, &mut statement, &[])?;
            }
            Ok(())
        })
        .await
    }

    /// Does `work` on this thread. It gives `None` if that would block, which `work` may say too.
    fn try_here<T>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<Option<T>>,
    ) -> Result<Option<T>> {
        let Ok(mut held) = self.held.try_lock() else {
            return Ok(None);
        };
        if self.is_patient || held.connection.is_none() {
            return Ok(None);
        }
        match held.with(Duration::ZERO, work) {
            Ok(done) => Ok(done),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
            Err(error) => Err(held.note(error)),
        }
    }

    /// Does `work` where it may block.
    pub(crate) async fn on_another_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let held = self.held.clone();
        let lock_wait = self.lock_wait;
        let done = tokio::task::spawn_blocking(move || {
            let mut held = lock(&held);
            let done = held.with(lock_wait, work);
            done.map_err(|error| held.note(error))
        });
        done.await
            .map_err(|error| StoreError::Failed(error.to_string()))?
    }
}

impl Held {
    fn with<T>(
        &mut self,
        lock_wait: Duration,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            unopened => unopened.insert(self.home.open()?),
        };
        connection.busy_timeout(lock_wait)?;
        work(connection)
    }

    fn note(&mut self, error: rusqlite::Error) -> StoreError {
        let error = StoreError::from(error);
        self.could_not_write |= matches!(error, StoreError::Unwritable(_));
        error
    }
}

/// A connection that is still in a transaction is closed, which rolls that back.
impl Drop for Held {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take()
            && connection.is_autocommit()
            && !self.could_not_write
            && (!self.is_unsynced
                || connection
                    .execute_batch("PRAGMA synchronous = FULL")
                    .is_ok())
        {
            lock(&self.home.idle).push(connection);
        }
    }
}

fn read_table(
    connection: &rusqlite::Connection,
    statement: &mut rusqlite::Statement,
    args: &[Arg],
) -> rusqlite::Result<Table> {
    for (number, arg) in (1..=statement.parameter_count()).zip(args) {
        statement.raw_bind_parameter(number, arg)?;
    }
    let mut table = Table::default();
    let mut rows = statement.raw_query();
    while let Some(row) = rusqlite::Rows::next(&mut rows)? {
        if table.columns.is_empty() {
            let names = row.as_ref().column_names();
            table.columns = names.into_iter().map(String::from).collect();
        }
        for index in 0..table.columns.len() {
            table.values.push(row.get(index)?);
        }
    }
    table.changed = connection.changes();
    Ok(table)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;

    #[test]
    fn a_statement_with_a_bound_limit_is_prepared_once() {
        let connection = Connections::new(":memory:".as_ref(), 1).open().unwrap();
        let text = "SELECT name FROM sqlite_schema ORDER BY name LIMIT ?1";
        let mut statement = connection.prepare(text).unwrap();
        for limit in [1_i64, 2, 1] {
            read_table(&connection, &mut statement, &[limit.into()]).unwrap();
        }
        assert_eq!(statement.get_status(StatementStatus::RePrepare), 0);
    }
}
