//! Finds out from the server which type each argument of a statement has.
//!
//! The server usually tells when it prepares the statement. It gives up if the first place that
//! names an argument says nothing of its type, as in `:id IS NULL OR id = :id`. Each argument is
//! then asked about alone, with `NULL` in the other places, which fits any type.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;
use reach_shared::topology::Statement;
use sqlx::postgres::PgStatement;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row, SqlSafeStr, Statement as _};

/// What the server can tell of a statement before it runs.
#[derive(Clone)]
pub(super) struct Inferred {
    /// The name of each argument's type, in the order in which the arguments are first named.
    pub types: Vec<Option<String>>,
    pub may_return_rows: bool,
}

/// Remembers the statements that had to be asked about piece by piece, by their text. That takes
/// many requests, and leaves errors in the server's log.
#[derive(Default)]
pub(super) struct Types(Mutex<HashMap<String, Inferred>>);

impl Types {
    /// Asks about a statement whose arguments are `names`. This must be done outside a transaction.
    pub(super) async fn infer(
        &self,
        connection: &mut PgConnection,
        statement: &Statement,
        names: &IndexSet<&str>,
    ) -> Inferred {
        let number = |name: &str| names.get_index_of(name).unwrap_or_default() + 1;
        let numbered = statement.text(|name| format!("${}", number(name)));
        let remembered = self.lock().get(&numbered).cloned();
        if let Some(remembered) = remembered {
            return remembered;
        }
        if let Ok(prepared) = prepare(connection, numbered.clone()).await {
            return Inferred {
                types: type_names(connection, &prepared).await,
                may_return_rows: !prepared.columns().is_empty(),
            };
        }

        let mut inferred = Inferred {
            types: Vec::new(),
            may_return_rows: true,
        };
        for name in names {
            let own_type = type_alone(connection, statement, name).await;
            inferred.types.push(own_type);
        }
        if inferred.types.iter().any(Option::is_some) {
            self.lock().insert(numbered, inferred.clone());
        }
        inferred
    }

    /// Forgets all that it knows, since a table may have been changed.
    pub(super) fn forget(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Inferred>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Has the server prepare a statement.
pub(super) async fn prepare(
    connection: &mut PgConnection,
    text: String,
) -> sqlx::Result<PgStatement> {
    connection.prepare(AssertSqlSafe(text).into_sql_str()).await
}

/// The type that one of the places of the argument `name` gives it.
///
/// A place that says nothing may be taken for text, so any other type counts for more.
async fn type_alone(
    connection: &mut PgConnection,
    statement: &Statement,
    name: &str,
) -> Option<String> {
    let arguments: Vec<&str> = statement.arguments().collect();
    let mut found = None;
    for (place, argument) in arguments.into_iter().enumerate().rev() {
        if argument != name {
            continue;
        }
        let Ok(prepared) = prepare(connection, with_one_placeholder(statement, place)).await else {
            continue;
        };
        found = type_names(connection, &prepared).await.pop().flatten();
        if found.as_deref() != Some("text") {
            break;
        }
    }
    found
}

/// The statement with `$1` in one of its places, and `NULL` in all others.
fn with_one_placeholder(statement: &Statement, place: usize) -> String {
    let mut places = 0..;
    statement.text(|_| {
        let is_chosen = places.next() == Some(place);
        if is_chosen { "$1" } else { "NULL" }.into()
    })
}

/// The names of the types of a statement's placeholders, or none if the server does not say.
async fn type_names(connection: &mut PgConnection, prepared: &PgStatement) -> Vec<Option<String>> {
    let parameters = prepared.parameters().and_then(|either| either.left());
    let mut ids = Vec::new();
    for info in parameters.unwrap_or_default() {
        ids.extend(info.oid().map(|id| id.0.to_string()));
    }
    if ids.is_empty() {
        return Vec::new();
    }
    let ask = format!(
        "SELECT format_type(kind, -1) \
         FROM unnest(ARRAY[{}]::oid[]) WITH ORDINALITY AS types (kind, place) ORDER BY place",
        ids.join(",")
    );
    let rows = sqlx::raw_sql(AssertSqlSafe(ask))
        .fetch_all(connection)
        .await;
    let rows = rows.unwrap_or_default();
    rows.iter().map(|row| row.try_get(0).ok()).collect()
}
