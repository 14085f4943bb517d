//! The databases that a topology's SQL tools name, each opened once however many tools name it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reach_shared::topology::{DatabaseUrl, Permission, SqlBackend, Tool, Topology, Zone};

use super::database::Database;
use super::file::{DatabaseFile, Origin};
#[cfg(feature = "mysql")]
use super::mysql::MysqlDatabase;
#[cfg(feature = "postgres")]
use super::postgres::PostgresDatabase;
use super::query::Query;
use super::sqlite::SqliteDatabase;
use super::tool::SqlTool;
#[cfg(feature = "postgres")]
use super::written::PostgresWarehouse;
use super::written::{SqliteWarehouse, Warehouse, WrittenQueryTool};
use crate::tool::backend::ToolBackend;
#[cfg(not(all(feature = "mysql", feature = "postgres")))]
use crate::tool::feature::needs_feature;

/// Makes the backend for a query on one database, whatever its kind.
type MakeTool = Box<dyn Fn(Query) -> Box<dyn ToolBackend>>;

/// One database, and the two kinds of tool that it can have.
struct Opened {
    make_tool: MakeTool,
    /// What runs a model's own statements. MySQL has none.
    warehouse: Option<Arc<dyn Warehouse>>,
}

/// Every database of a topology. None is connected to before a call needs it.
pub(in crate::tool) struct Databases {
    /// The topology's folder, which relative paths start from.
    folder: PathBuf,
    shops_zone: Zone,
    /// An error is kept until a tool is set up on that database, since no worker may hold one.
    by_url: HashMap<DatabaseUrl, Result<Opened, String>>,
}

/// What all the tools that name one database say about it.
#[derive(Default)]
struct Usage {
    /// The first `init` script that one of them names.
    init: Option<PathBuf>,
    /// Whether any of them may write.
    is_written: bool,
}

impl Databases {
    /// With a `sandbox` folder, no tool changes the topology's own SQLite files.
    pub(in crate::tool) fn new(topology: &Topology, sandbox: Option<&Path>) -> Self {
        let mut by_url = HashMap::new();
        for (number, (url, usage)) in usages(topology).into_iter().enumerate() {
            let sandbox_path = sandbox.map(|folder| folder.join(format!("{number}.db")));
            let opened = open(&url, usage, sandbox_path);
            by_url.insert(url, opened);
        }
        Self {
            folder: topology.folder.clone(),
            shops_zone: topology.file.locale.timezone,
            by_url,
        }
    }

    /// Returns the backend for one of the topology's SQL tools.
    pub(in crate::tool) fn tool(
        &self,
        sql: &SqlBackend,
        policy: &Tool,
        timeout: Duration,
    ) -> Result<Box<dyn ToolBackend>, String> {
        let query = Query::new(sql, policy, timeout, self.shops_zone)?;
        let opened = self.by_url[&sql.url.within(&self.folder)].as_ref()?;
        match &opened.warehouse {
            Some(warehouse) if sql.is_written_by_model() => Ok(Box::new(WrittenQueryTool {
                warehouse: warehouse.clone(),
                tables: sql.tables.clone().into(),
                limits: query,
            })),
            _ => Ok((opened.make_tool)(query)),
        }
    }
}

fn usages(topology: &Topology) -> HashMap<DatabaseUrl, Usage> {
    let mut usages = HashMap::<DatabaseUrl, Usage>::new();
    for tool in topology.file.tools.values() {
        let Some(sql) = &tool.sql else {
            continue;
        };
        let usage = usages.entry(sql.url.within(&topology.folder)).or_default();
        if usage.init.is_none() {
            usage.init = sql.init.as_ref().map(|init| topology.folder.join(init));
        }
        if tool.permission > Permission::Read {
            usage.is_written = true;
        }
    }
    usages
}

fn open(url: &DatabaseUrl, usage: Usage, sandbox_path: Option<PathBuf>) -> Result<Opened, String> {
    match url {
        DatabaseUrl::Sqlite(path) => {
            let file = sqlite_file(path, usage, sandbox_path);
            let database = Arc::new(SqliteDatabase::new(file));
            Ok(Opened {
                warehouse: Some(Arc::new(SqliteWarehouse::new(database.clone()))),
                make_tool: tools_on(database),
            })
        }
        #[cfg(feature = "postgres")]
        DatabaseUrl::Postgres(url) => {
            let database = Arc::new(PostgresDatabase::new(url.expose())?);
            Ok(Opened {
                warehouse: Some(Arc::new(PostgresWarehouse::new(database.clone()))),
                make_tool: tools_on(database),
            })
        }
        #[cfg(not(feature = "postgres"))]
        DatabaseUrl::Postgres(_) => Err(needs_feature("postgres")),
        #[cfg(feature = "mysql")]
        DatabaseUrl::Mysql(url) => Ok(Opened {
            warehouse: None,
            make_tool: tools_on(Arc::new(MysqlDatabase::new(url.expose())?)),
        }),
        #[cfg(not(feature = "mysql"))]
        DatabaseUrl::Mysql(_) => Err(needs_feature("mysql")),
    }
}

/// Chooses the file that tools work on for the SQLite database at `path`.
///
/// In a sandbox, the database is made anew from its `init`. Without one it is copied if any tool
/// may write to it, and is otherwise read where it is.
fn sqlite_file(path: &Path, usage: Usage, sandbox_path: Option<PathBuf>) -> DatabaseFile {
    if let Some(init) = usage.init {
        let path = sandbox_path.unwrap_or_else(|| path.into());
        return DatabaseFile::new(path, Some(Origin::Script(init)));
    }
    match sandbox_path {
        Some(copy) if usage.is_written => DatabaseFile::new(copy, Some(Origin::Copy(path.into()))),
        _ => DatabaseFile::new(path.into(), None),
    }
}

fn tools_on(database: Arc<impl Database>) -> MakeTool {
    Box::new(move |query| Box::new(SqlTool::new(database.clone(), query)))
}
