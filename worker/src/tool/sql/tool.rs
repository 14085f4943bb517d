//! One attempt at a call of a SQL tool: run its statements, and then commit if it is a write.
//!
//! Until the commit, every failure rolls the transaction back, so nothing has been applied. Only a
//! failure of the commit itself can leave the outcome unknown.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use super::database::Database;
use super::query::Query;
use super::rows::{Rows, no_row_matches};
use crate::tool::attempt::{Attempt, Fault};
use crate::tool::backend::{ToolBackend, early_deadline};
use crate::tool::invocation::Invocation;

/// The backend that runs one query on one database.
pub(super) struct SqlTool<D> {
    database: Arc<D>,
    query: Query,
}

impl<D: Database> SqlTool<D> {
    pub(super) fn new(database: Arc<D>, query: Query) -> Self {
        Self { database, query }
    }

    async fn transact(&self, args: &Value) -> Result<Rows, Attempt> {
        let query = &self.query;
        let mut rows = Rows::new(query);
        let deadline = early_deadline(query.timeout);
        let running = self.database.run(query, args, &mut rows, deadline);
        let transaction = match tokio::time::timeout_at(deadline, running).await {
            Ok(uncommitted) => uncommitted?,
            Err(_) => {
                let cause = format!("the database did not answer within {:?}", query.timeout);
                return Err(Attempt::failed(Fault::NotApplied, cause));
            }
        };
        if query.must_change && rows.touched_nothing() && query.reports_all_changes() {
            return Err(no_row_matches());
        }
        if query.is_write {
            transaction.commit().await.map_err(Self::failed_commit)?;
        }
        Ok(rows)
    }

    /// Sorts an error of the commit. Only the database's own refusal proves that it did not happen.
    fn failed_commit(error: sqlx::Error) -> Attempt {
        let was_refused = is_refusal(&error);
        let failed = D::failure(error);
        // An error that is `Broken` is one whose meaning is not known, so it proves nothing either.
        if was_refused && failed.fault != Some(Fault::Broken) {
            failed
        } else {
            failed.with_fault(Fault::Uncertain)
        }
    }
}

impl<D: Database> ToolBackend for SqlTool<D> {
    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(async {
            match self.transact(&invocation.marked_args).await {
                Ok(rows) => rows.into_attempt(),
                Err(failed) => failed,
            }
        })
    }
}

/// Says whether the database said no, as opposed to being cut off while it worked.
fn is_refusal(error: &sqlx::Error) -> bool {
    /// The SQLSTATEs for a server that shuts down, a lost connection and a killed query start so.
    const INTERRUPTIONS: [&str; 3] = ["57P", "08", "70100"];
    let Some(said) = error.as_database_error() else {
        return false;
    };
    let state = said.code().unwrap_or_default();
    !INTERRUPTIONS.iter().any(|start| state.starts_with(start))
}
