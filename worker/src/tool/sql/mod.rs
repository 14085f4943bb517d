//! SQL tools. Arguments are always bound, never spliced in, and a call is one transaction.

mod file;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use reach_shared::topology::Permission;
use reach_shared::topology::{DatabaseUrl, SqlBackend, Statement, Tool, Topology};
use serde_json::{Value, json};
use sqlx::Transaction;
use tokio::time::Instant;

use self::file::Origin;
use super::attempt::{Attempt, Fault, MAX_RESULT_BYTES};
use super::backend::{ToolBackend, early};
use crate::tool::invocation::Invocation;

/// One kind of database.
trait Database: Send + Sync + 'static {
    type Driver: sqlx::Database;

    /// Runs a query's statements, and leaves their transaction open.
    fn run(
        &self,
        query: &Query,
        args: &Value,
        rows: &mut Rows,
        deadline: Instant,
    ) -> impl Future<Output = Result<Transaction<'static, Self::Driver>, Attempt>> + Send;

    /// What an error of the database itself means.
    fn fault(error: &dyn sqlx::error::DatabaseError) -> Fault;

    /// For an error before the commit, when nothing has been applied.
    fn failure(error: sqlx::Error) -> Attempt {
        match &error {
            sqlx::Error::Database(said) => Attempt::failed(Self::fault(&**said), said.message()),
            sqlx::Error::PoolTimedOut => Attempt::failed(
                Fault::NotApplied,
                "no connection to the database; check that it is up, and `sql.url`",
            ),
            sqlx::Error::Io(_) => Attempt::failed(Fault::NotApplied, error.to_string()),
            _ => Attempt::failed(Fault::Broken, error.to_string()),
        }
    }
}

struct Query {
    statements: Vec<Statement>,
    write: bool,
    /// Touching no row is then a refusal, as when the order is another customer's.
    must_change: bool,
    max_rows: usize,
    timeout: Duration,
}

#[derive(Default)]
struct Rows {
    kept: Vec<Value>,
    bytes: usize,
    affected: u64,
    truncated: bool,
}

impl Rows {
    /// Says whether to read on. A write must run to its end, however many rows it returns.
    fn add(&mut self, row: Value, query: &Query) -> Result<bool, Attempt> {
        self.truncated |= self.kept.len() == query.max_rows;
        if !self.truncated {
            self.bytes += row.to_string().len();
            self.kept.push(row);
        }
        if self.bytes > MAX_RESULT_BYTES {
            return Err(Attempt::failed(
                Fault::Rejected,
                "the result is larger than 8 MiB; ask for fewer rows",
            ));
        }
        Ok(query.write || !self.truncated)
    }

    /// The mark comes first, where a model that sees only the start sees it.
    fn result(self, write: bool) -> Value {
        match (write, self.truncated) {
            (false, false) => self.kept.into(),
            (false, true) => json!({"truncated": true, "rows": self.kept}),
            (true, false) => json!({"rows_affected": self.affected, "rows": self.kept}),
            (true, true) => {
                json!({"truncated": true, "rows_affected": self.affected, "rows": self.kept})
            }
        }
    }
}

/// One row. In a join a name may recur, and `id` is then followed by `id_2`.
fn record<'a>(
    columns: impl Iterator<Item = sqlx::Result<(&'a str, Value)>>,
) -> sqlx::Result<Value> {
    let mut fields = reach_shared::json::Object::new();
    for column in columns {
        let (name, value) = column?;
        let mut names = [name.to_owned()]
            .into_iter()
            .chain((2..).map(|number| format!("{name}_{number}")));
        fields.extend(
            names
                .find(|name| !fields.contains_key(name))
                .map(|name| (name, value)),
        );
    }
    Ok(fields.into())
}

struct SqlTool<D>(Arc<D>, Query);

impl<D: Database> SqlTool<D> {
    async fn transact(&self, args: &Value) -> Result<Value, Attempt> {
        let (Self(database, query), mut rows) = (self, Rows::default());
        let deadline = early(query.timeout);
        let uncommitted =
            tokio::time::timeout_at(deadline, database.run(query, args, &mut rows, deadline)).await;
        let late = |_| {
            Attempt::failed(
                Fault::NotApplied,
                format!("the database did not answer within {:?}", query.timeout),
            )
        };
        let transaction = uncommitted.map_err(late)??;
        if query.must_change && rows.affected == 0 && rows.kept.is_empty() {
            return Err(Attempt::failed(
                Fault::Rejected,
                "no row matches, so nothing was changed",
            ));
        }
        if query.write {
            transaction.commit().await.map_err(|error| {
                // Only the database's own refusal proves that the commit did not happen.
                let was_refused = error.as_database_error().is_some_and(|said| {
                    !said.code().is_some_and(|code| {
                        code.starts_with("57P") || code.starts_with("08") || code == "70100"
                    })
                });
                let failed = D::failure(error);
                if was_refused && failed.fault != Some(Fault::Broken) {
                    failed
                } else {
                    Attempt {
                        fault: Some(Fault::Uncertain),
                        ..failed
                    }
                }
            })?;
        }
        Ok(rows.result(query.write))
    }
}

impl<D: Database> ToolBackend for SqlTool<D> {
    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(async {
            self.transact(&invocation.args)
                .await
                .map_or_else(|failed| failed, Attempt::answered)
        })
    }
}

/// What an SQLSTATE means, on the databases that have them.
#[cfg(any(feature = "mysql", feature = "postgres"))]
fn by_state(error: &dyn sqlx::error::DatabaseError) -> Fault {
    match error.code().as_deref().and_then(|state| state.get(..2)) {
        // Bad data, a constraint, or a trigger's own refusal.
        Some("21" | "22" | "23" | "44" | "45" | "P0") => Fault::Rejected,
        // The connection, a deadlock, no resources, a lock, or a timeout.
        Some("08" | "40" | "53" | "55" | "57" | "70") => Fault::NotApplied,
        _ => Fault::Broken,
    }
}

type MakeTool = Box<dyn Fn(Query) -> Box<dyn ToolBackend>>;

fn maker(database: impl Database) -> MakeTool {
    let database = Arc::new(database);
    Box::new(move |query| Box::new(SqlTool(database.clone(), query)))
}

/// Each database once, however many tools name it.
pub(super) struct Databases {
    folder: PathBuf,
    by_url: HashMap<DatabaseUrl, Result<MakeTool, String>>,
}

impl Databases {
    /// In a `sandbox`, a SQLite database is made anew from its `init`, or else copied if any tool may write to it.
    pub(super) fn new(topology: &Topology, sandbox: Option<&Path>) -> Self {
        let mut databases = Self {
            folder: topology.folder.clone(),
            by_url: HashMap::new(),
        };
        let mut uses = HashMap::<DatabaseUrl, (Option<PathBuf>, bool)>::new();
        for (tool, sql) in topology
            .file
            .tools
            .values()
            .filter_map(|tool| Some((tool, tool.sql.as_ref()?)))
        {
            let (init, written) = uses.entry(sql.url.within(&topology.folder)).or_default();
            *init = init
                .take()
                .or(sql.init.as_ref().map(|init| topology.folder.join(init)));
            *written |= tool.permission > Permission::Read;
        }
        for (number, (url, (init, written))) in uses.into_iter().enumerate() {
            let made = match &url {
                DatabaseUrl::Sqlite(path) => Ok(maker(
                    match (
                        sandbox.map(|folder| folder.join(format!("{number}.db"))),
                        init,
                    ) {
                        (Some(copy), Some(init)) => file::File::new(copy, Origin::Script(init)),
                        (Some(copy), None) if written => {
                            file::File::new(copy, Origin::Copy(path.clone()))
                        }
                        (_, init) => {
                            file::File::new(path.clone(), init.map_or(Origin::None, Origin::Script))
                        }
                    },
                )),
                #[cfg(feature = "postgres")]
                DatabaseUrl::Postgres(url) => postgres::Server::new(url.expose()).map(maker),
                #[cfg(not(feature = "postgres"))]
                DatabaseUrl::Postgres(_) => Err(super::connections::needs_feature("postgres")),
                #[cfg(feature = "mysql")]
                DatabaseUrl::Mysql(url) => mysql::Server::new(url.expose()).map(maker),
                #[cfg(not(feature = "mysql"))]
                DatabaseUrl::Mysql(_) => Err(super::connections::needs_feature("mysql")),
            };
            databases.by_url.insert(url, made);
        }
        databases
    }

    pub(super) fn tool(
        &self,
        sql: &SqlBackend,
        policy: &Tool,
        timeout: Duration,
    ) -> Result<Box<dyn ToolBackend>, String> {
        let (statements, write) = (sql.statements()?, policy.permission > Permission::Read);
        let counts_rows = |statement: &Statement| {
            let text = statement
                .text(|_| String::new())
                .trim_start()
                .to_lowercase();
            ["insert", "update", "delete"]
                .iter()
                .any(|verb| text.starts_with(verb))
        };
        let must_change = write
            && !policy.idempotent
            && policy.ok_when.is_none()
            && statements.iter().all(counts_rows);
        let query = Query {
            statements,
            write,
            must_change,
            max_rows: sql.max_rows.map_or(1000, Into::into),
            timeout,
        };
        Ok(self.by_url[&sql.url.within(&self.folder)].as_ref()?(query))
    }
}
