//! The SQLite databases that SQL tools work on, and how they come to exist.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqlitePool};
use tokio::sync::OnceCell;

/// What a missing database is made from.
pub(super) enum Origin {
    None,
    Script(PathBuf),
    Copy(PathBuf),
}

pub(super) struct File {
    path: PathBuf,
    /// Opened read-only, so that the database itself stops a read tool from writing.
    pub readers: SqlitePool,
    pub writer: SqlitePool,
    origin: Origin,
    exists: OnceCell<()>,
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(Duration::from_secs(2))
        .disable_statement_logging()
}

impl File {
    pub(super) fn new(path: PathBuf, origin: Origin) -> Self {
        let pool = |size, options| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .connect_lazy_with(options)
        };
        let readers = pool(4, options(&path).read_only(true).pragma("query_only", "ON"));
        Self {
            readers,
            writer: pool(1, options(&path)),
            path,
            origin,
            exists: OnceCell::new(),
        }
    }

    pub(super) async fn ensure(&self) -> Result<(), String> {
        let created = self
            .exists
            .get_or_try_init(|| self.create_if_missing())
            .await;
        created
            .map(drop)
            .map_err(|cause| format!("cannot open {}: {cause}", self.path.display()))
    }

    /// Builds the database aside and moves it into place, so that no process ever sees half of it.
    async fn create_if_missing(&self) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        if tokio::fs::try_exists(&self.path).await? {
            return Ok(());
        }
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let draft = async || {
            tokio::fs::create_dir_all(folder).await?;
            tempfile::NamedTempFile::new_in(folder)
        };
        let (draft, connection) = match &self.origin {
            Origin::None => {
                return Err("there is no such file; correct `url`, or name an `init` file".into());
            }
            Origin::Script(script) => {
                let (script, draft) = (tokio::fs::read_to_string(script).await?, draft().await?);
                let mut connection = options(draft.path()).connect().await?;
                sqlx::raw_sql(AssertSqlSafe(script.trim_start_matches('\u{feff}')))
                    .execute(&mut connection)
                    .await?;
                (draft, connection)
            }
            Origin::Copy(original) => {
                let (mut connection, draft) = (
                    options(original).read_only(true).connect().await?,
                    draft().await?,
                );
                sqlx::query("VACUUM INTO ?")
                    .bind(draft.path().to_string_lossy())
                    .execute(&mut connection)
                    .await?;
                (draft, connection)
            }
        };
        connection.close().await?;
        match draft.persist_noclobber(&self.path) {
            Err(failure) if failure.error.kind() != std::io::ErrorKind::AlreadyExists => {
                Err(failure.error.into())
            }
            _ => Ok(()),
        }
    }
}
