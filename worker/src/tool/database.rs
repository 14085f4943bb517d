//! The SQLite databases that SQL tools work on, and how they come to exist.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reach_shared::outcome::Permission;
use reach_shared::topology::{SqlBackend, Topology};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqlitePool};
use tokio::sync::OnceCell;

/// Each database once, however many tools name it.
pub(crate) struct Databases {
    folder: PathBuf,
    by_path: HashMap<PathBuf, Arc<Database>>,
}

impl Databases {
    /// In a `sandbox`, a database is made anew from its `init`, or else copied if any tool may write to it.
    pub(crate) fn new(topology: &Topology, sandbox: Option<&Path>) -> Self {
        let mut uses = HashMap::<PathBuf, (Option<PathBuf>, bool)>::new();
        for (tool, sql) in topology.file.tools.values().filter_map(|tool| Some((tool, tool.sql.as_ref()?))) {
            let (init, written) = uses.entry(topology.folder.join(&sql.url.0)).or_default();
            *init = init.take().or(sql.init.as_ref().map(|init| topology.folder.join(init)));
            *written |= tool.permission > Permission::Read;
        }
        let open = |(number, (path, (init, written))): (usize, (PathBuf, (Option<PathBuf>, bool)))| {
            let database = match (sandbox.map(|folder| folder.join(format!("{number}.db"))), init) {
                (Some(copy), Some(init)) => Database::new(copy, Origin::Script(init)),
                (Some(copy), None) if written => Database::new(copy, Origin::Copy(path.clone())),
                (_, init) => Database::new(path.clone(), init.map_or(Origin::None, Origin::Script)),
            };
            (path, Arc::new(database))
        };
        Self { folder: topology.folder.clone(), by_path: uses.into_iter().enumerate().map(open).collect() }
    }

    pub(super) fn of(&self, tool: &SqlBackend) -> Arc<Database> {
        self.by_path[&self.folder.join(&tool.url.0)].clone()
    }
}

/// What a missing database is made from.
enum Origin {
    None,
    Script(PathBuf),
    Copy(PathBuf),
}

pub(super) struct Database {
    path: PathBuf,
    /// Opened read-only, so that the database itself stops a read tool from writing.
    pub readers: SqlitePool,
    pub writer: SqlitePool,
    origin: Origin,
    exists: OnceCell<()>,
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(path).busy_timeout(Duration::from_secs(2)).disable_statement_logging()
}

impl Database {
    fn new(path: PathBuf, origin: Origin) -> Self {
        let pool = |size, options| SqlitePoolOptions::new().max_connections(size).connect_lazy_with(options);
        let readers = pool(4, options(&path).read_only(true).pragma("query_only", "ON"));
        Self { readers, writer: pool(1, options(&path)), path, origin, exists: OnceCell::new() }
    }

    pub(super) async fn ensure(&self) -> Result<(), String> {
        let created = self.exists.get_or_try_init(|| self.create_if_missing()).await;
        created.map(drop).map_err(|cause| format!("cannot open {}: {cause}", self.path.display()))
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
            Origin::None => return Err("there is no such file; correct `url`, or name an `init` file".into()),
            Origin::Script(script) => {
                let (script, draft) = (tokio::fs::read_to_string(script).await?, draft().await?);
                let mut connection = options(draft.path()).connect().await?;
                sqlx::raw_sql(AssertSqlSafe(script.trim_start_matches('\u{feff}'))).execute(&mut connection).await?;
                (draft, connection)
            }
            Origin::Copy(original) => {
                let (mut connection, draft) = (options(original).read_only(true).connect().await?, draft().await?);
                sqlx::query("VACUUM INTO ?").bind(draft.path().to_string_lossy()).execute(&mut connection).await?;
                (draft, connection)
            }
        };
        connection.close().await?;
        match draft.persist_noclobber(&self.path) {
            Err(failure) if failure.error.kind() != std::io::ErrorKind::AlreadyExists => Err(failure.error.into()),
            _ => Ok(()),
        }
    }
}
