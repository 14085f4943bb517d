//! Has each SQL tool's database prepare its statements, so that a wrong one is found by
//! `reach check` and not by a customer. Nothing is run, and no database is created or changed.

use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use indexmap::IndexMap;
use reach_shared::json;
use reach_shared::topology::{DatabaseUrl, SqlBackend, Statement, Tool, Topology};
use serde_json::{Value, json};

use super::database::Database;
use super::file::{DatabaseFile, Origin};
#[cfg(feature = "mysql")]
use super::mysql::MysqlDatabase;
#[cfg(feature = "postgres")]
use super::postgres::PostgresDatabase;
use super::sqlite::SqliteDatabase;
use super::written::quoted_table;
#[cfg(not(all(feature = "mysql", feature = "postgres")))]
use crate::tool::feature::needs_feature;

/// This is longer than a server may take to accept a connection, so that one which is down is
/// named as such.
const TIMEOUT: Duration = Duration::from_secs(15);

/// A statement that starts with one of these may make what the later ones of its tool need.
const DEFINING_VERBS: [&str; 4] = ["create", "alter", "attach", "use"];

/// How one tool's statements were received.
pub(crate) struct Rehearsed<'a> {
    pub tool: &'a str,
    pub result: Result<(), String>,
}

/// One SQL tool of the topology.
struct SqlEntry<'a> {
    name: &'a str,
    policy: &'a Tool,
    sql: &'a SqlBackend,
}

/// Tries the tools on SQLite databases that exist or have an `init`, and with `is_live` all others.
pub(crate) async fn rehearse(topology: &Topology, is_live: bool) -> Vec<Rehearsed<'_>> {
    let mut by_url = IndexMap::<DatabaseUrl, Vec<SqlEntry<'_>>>::new();
    for (name, policy) in &topology.file.tools {
        if let Some(sql) = &policy.sql {
            let tools = by_url.entry(sql.url.within(&topology.folder)).or_default();
            tools.push(SqlEntry { name, policy, sql });
        }
    }
    let mut rehearsed = Vec::new();
    for (url, tools) in &by_url {
        rehearsed.extend(match url {
            DatabaseUrl::Sqlite(path) => on_sqlite(path, tools, &topology.folder, is_live).await,
            _ if !is_live => Vec::new(),
            #[cfg(feature = "postgres")]
            DatabaseUrl::Postgres(url) => on(PostgresDatabase::new(url.expose()), tools).await,
            #[cfg(not(feature = "postgres"))]
            DatabaseUrl::Postgres(_) => all_failed(tools, &needs_feature("postgres")),
            #[cfg(feature = "mysql")]
            DatabaseUrl::Mysql(url) => on(MysqlDatabase::new(url.expose()), tools).await,
            #[cfg(not(feature = "mysql"))]
            DatabaseUrl::Mysql(_) => all_failed(tools, &needs_feature("mysql")),
        });
    }
    rehearsed
}

/// A database that has yet to be made from its `init` is made in a temporary folder.
async fn on_sqlite<'a>(
    path: &Path,
    tools: &[SqlEntry<'a>],
    folder: &Path,
    is_live: bool,
) -> Vec<Rehearsed<'a>> {
    let init = tools.iter().find_map(|tool| tool.sql.init.as_ref());
    if !path.exists() {
        if let Some(init) = init {
            let scratch = match tempfile::tempdir() {
                Ok(scratch) => scratch,
                Err(error) => return all_failed(tools, &error.to_string()),
            };
            let origin = Origin::Script(folder.join(init));
            let file = DatabaseFile::new(scratch.path().join("init.db"), Some(origin));
            if let Err(cause) = file.create_if_missing().await {
                return all_failed(tools, &format!("{}: {cause}", init.display()));
            }
            return on(Ok(SqliteDatabase::new(file)), tools).await;
        }
        // A topology is often checked on another machine than the one that has its data.
        if !is_live {
            return Vec::new();
        }
    }
    let file = DatabaseFile::new(path.into(), None);
    on(Ok(SqliteDatabase::new(file)), tools).await
}

async fn on<'a>(
    database: Result<impl Database, String>,
    tools: &[SqlEntry<'a>],
) -> Vec<Rehearsed<'a>> {
    let database = match database {
        Ok(database) => database,
        Err(cause) => return all_failed(tools, &cause),
    };
    let mut rehearsals = Vec::new();
    for tool in tools {
        rehearsals.push(rehearse_tool(&database, tool));
    }
    join_all(rehearsals).await
}

fn all_failed<'a>(tools: &[SqlEntry<'a>], cause: &str) -> Vec<Rehearsed<'a>> {
    let failed = |tool: &SqlEntry<'a>| Rehearsed {
        tool: tool.name,
        result: Err(cause.to_owned()),
    };
    tools.iter().map(failed).collect()
}

async fn rehearse_tool<'a>(database: &impl Database, tool: &SqlEntry<'a>) -> Rehearsed<'a> {
    let result = match tokio::time::timeout(TIMEOUT, prepare_all(database, tool)).await {
        Ok(result) => result,
        Err(_) => Err(format!("the database did not answer within {TIMEOUT:?}")),
    };
    Rehearsed {
        tool: tool.name,
        result,
    }
}

async fn prepare_all(database: &impl Database, tool: &SqlEntry<'_>) -> Result<(), String> {
    for statement in statements_of(tool.sql)? {
        let args = sample_args(&statement, tool.policy);
        if let Err(failed) = database.prepare(&statement, &args).await {
            return Err(json::text(&failed.value).into());
        }
        if is_definition(&statement) {
            break;
        }
    }
    Ok(())
}

/// Where the model writes the statements, all that can be tried is that its tables may be read.
fn statements_of(sql: &SqlBackend) -> Result<Vec<Statement>, String> {
    let mut sql = sql.clone();
    for table in &sql.tables {
        sql.query += &format!("SELECT * FROM {};", quoted_table(table));
    }
    sql.statements()
}

fn is_definition(statement: &Statement) -> bool {
    let text = statement.text(str::to_owned).to_lowercase();
    let verb = text.split_whitespace().next().unwrap_or_default();
    DEFINING_VERBS.contains(&verb)
}

/// Arguments of the declared types, by which a placeholder gets its type where the query has none.
fn sample_args(statement: &Statement, policy: &Tool) -> Value {
    let mut args = json!({});
    let Some(parameters) = &policy.parameters else {
        return args;
    };
    for name in statement.arguments() {
        let declared = &parameters.source()["properties"][name]["type"];
        let kind = json::leaves(declared).find(|kind| *kind != "null");
        args[name] = match kind.and_then(Value::as_str) {
            Some("integer" | "number") => json!(0),
            Some("boolean") => json!(false),
            Some("array") => json!([]),
            Some("object") => json!({}),
            _ => json!(""),
        };
    }
    args
}
