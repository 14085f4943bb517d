//! The backend of a tool with `sql.tables`.
//!
//! Whatever is wrong with a statement is the model's to correct, a timeout too. So such a failure is
//! a rejection, which is not tried again and does not count against the database.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::oneshot;

use super::spelling::quoted_name;
use super::statement::{self, Checked};
use super::warehouse::{TOO_SLOW, Warehouse, no_such_table};
use crate::tool::attempt::{Attempt, Fault};
use crate::tool::backend::{ToolBackend, early_deadline};
use crate::tool::invocation::Invocation;
use crate::tool::sql::query::Query;
use crate::tool::sql::rows::Rows;

/// This is enough for the longest chain of operators that a statement can have. Only the part that
/// is used takes memory.
const PARSER_STACK_BYTES: usize = 64 << 20;

/// Runs a model's statements on some tables of one database.
pub(in crate::tool::sql) struct WrittenQueryTool {
    pub warehouse: Arc<dyn Warehouse>,
    pub tables: Arc<[String]>,
    /// The tool's limits. It has no statements of its own.
    pub limits: Query,
}

impl WrittenQueryTool {
    async fn run(&self, written: &str) -> Result<Attempt, Attempt> {
        let deadline = early_deadline(self.limits.timeout);
        let mut rows = Rows::new(&self.limits);
        let work = async {
            let statement = self.check(written).await?;
            let zone = self.limits.timezone;
            self.warehouse
                .select(&statement, &self.tables, &mut rows, deadline, zone)
                .await?;
            Ok::<_, Attempt>(statement)
        };
        let statement = match tokio::time::timeout_at(deadline, work).await {
            Ok(finished) => finished?,
            Err(_) => return Err(Attempt::failed(Fault::Rejected, TOO_SLOW)),
        };
        Ok(Attempt {
            is_echo: !statement.reads_a_table(),
            ..rows.into_attempt()
        })
    }

    async fn check(&self, written: &str) -> Result<Checked, Attempt> {
        let written = written.to_owned();
        let dialect = self.warehouse.dialect();
        let tables = self.tables.clone();
        let (sender, receiver) = oneshot::channel();
        std::thread::Builder::new()
            .stack_size(PARSER_STACK_BYTES)
            .spawn(move || drop(sender.send(statement::check(&written, dialect, &tables))))
            .map_err(|error| Attempt::not_sent(&error.to_string()))?;
        let checked = receiver
            .await
            .unwrap_or_else(|_| Err("The statement cannot be read.".into()));
        checked.map_err(|cause| Attempt::failed(Fault::Rejected, cause))
    }

    /// A line for each table, such as `signups(day TEXT, heads INTEGER)`.
    async fn describe_tables(&self) -> Result<String, Attempt> {
        let dialect = self.warehouse.dialect().name();
        let mut text = format!("Runs one {dialect} SELECT on these tables:");
        for table in self.tables.iter() {
            let mut columns = Vec::new();
            for column in self.warehouse.columns(table).await? {
                let described = format!("{} {}", as_written(&column.name), column.about);
                columns.push(described.trim_end().to_owned());
            }
            if columns.is_empty() {
                return Err(no_such_table(table));
            }
            let parts: Vec<String> = table.split('.').map(as_written).collect();
            text += &format!("\n{}({})", parts.join("."), columns.join(", "));
        }
        Ok(text)
    }
}

/// A name as the model must write it: between quotes, unless it is in lower case and has no spaces.
fn as_written(name: &str) -> String {
    let is_plain = |c: char| (c.is_alphanumeric() && !c.is_uppercase()) || c == '_';
    if name.chars().all(is_plain) && !name.starts_with(char::is_numeric) {
        name.to_owned()
    } else {
        quoted_name(name)
    }
}

impl ToolBackend for WrittenQueryTool {
    fn describe(&self) -> Option<BoxFuture<'_, Result<String, Attempt>>> {
        Some(Box::pin(self.describe_tables()))
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(async {
            let written = invocation.args["query"].as_str().unwrap_or_default();
            match self.run(written).await {
                Ok(answered) => answered,
                // The numbers in an error are the statement's own, or places in it.
                Err(failed) => Attempt {
                    is_echo: true,
                    ..failed
                },
            }
        })
    }
}
