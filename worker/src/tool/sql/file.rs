//! The file of a SQLite database, which is created when a call first needs it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reach_shared::private;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};
use tempfile::NamedTempFile;
use tokio::sync::OnceCell;

/// How long a connection waits for another's lock before it fails.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What a missing database is made from.
pub(super) enum Origin {
    /// The SQL script at this path is run on an empty database.
    Script(PathBuf),
    /// The database at this path is copied.
    Copy(PathBuf),
}

/// Where a SQLite database is, or is to be.
pub(super) struct DatabaseFile {
    path: PathBuf,
    /// Without one, a missing file is an error.
    origin: Option<Origin>,
    /// This is set once the file is known to exist. After a failure the next call tries again.
    exists: OnceCell<()>,
}

impl DatabaseFile {
    pub(super) fn new(path: PathBuf, origin: Option<Origin>) -> Self {
        Self {
            path,
            origin,
            exists: OnceCell::new(),
        }
    }

    pub(super) fn connect_options(&self) -> SqliteConnectOptions {
        connect_options(&self.path)
    }

    /// Makes sure that the file exists, and creates it from its origin if it does not.
    pub(super) async fn ensure_exists(&self) -> Result<(), String> {
        let create = || self.create_if_missing();
        match self.exists.get_or_try_init(create).await {
            Ok(()) => Ok(()),
            Err(cause) => Err(format!("cannot open {}: {cause}", self.path.display())),
        }
    }

    /// Builds the database aside and moves it into place, so that no process ever sees half of it.
    pub(super) async fn create_if_missing(&self) -> Result<(), BoxError> {
        if tokio::fs::try_exists(&self.path).await? {
            return Ok(());
        }
        let built = match &self.origin {
            Some(Origin::Script(script)) => self.build_from_script(script).await?,
            Some(Origin::Copy(original)) => self.build_copy(original).await?,
            None => {
                return Err("there is no such file; correct `url`, or name an `init` file".into());
            }
        };
        match built.persist_noclobber(&self.path) {
            Ok(_) => Ok(()),
            // Another process was quicker, and its database is as good as this one.
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            Err(failure) => Err(failure.error.into()),
        }
    }

    async fn build_from_script(&self, script: &Path) -> Result<NamedTempFile, BoxError> {
        let script = tokio::fs::read_to_string(script).await?;
        let file = self.temporary_file()?;
        let mut connection = connect_options(file.path()).connect().await?;
        sqlx::raw_sql(AssertSqlSafe(script.trim_start_matches('\u{feff}')))
            .execute(&mut connection)
            .await?;
        connection.close().await?;
        Ok(file)
    }

    /// SQLite makes the copy itself, so that it is whole even while the original is being written.
    async fn build_copy(&self, original: &Path) -> Result<NamedTempFile, BoxError> {
        let mut connection = connect_options(original).read_only(true).connect().await?;
        let file = self.temporary_file()?;
        sqlx::query("VACUUM INTO ?")
            .bind(file.path().to_string_lossy())
            .execute(&mut connection)
            .await?;
        connection.close().await?;
        Ok(file)
    }

    /// Creates an empty file in the database's own folder, from where one rename puts it in place.
    /// Only its owner can read it.
    fn temporary_file(&self) -> io::Result<NamedTempFile> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        private::create_database_folder(folder)?;
        NamedTempFile::new_in(folder)
    }
}

fn connect_options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(BUSY_TIMEOUT)
        .disable_statement_logging()
}
