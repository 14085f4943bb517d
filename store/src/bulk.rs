//! Statements that take many rows at once.
//!
//! The rows are given as one flat list of arguments. In the statement, `#` stands for a table of
//! them, whose columns are named `column1`, `column2` and so on.

use crate::arg::Arg;
use crate::db::{Db, sql};
use crate::error::Result;
use crate::row::Row;

/// The most rows in one statement.
pub(crate) const MAX_ROWS: usize = 64;

/// Runs a statement over rows of `width` arguments each, and collects what it returns.
///
/// Statements come in only a few sizes, so that they stay prepared. They are filled up with rows of
/// nulls, which the statement must ignore.
pub(crate) async fn for_rows<T: Row>(
    db: &mut Db,
    statement: &str,
    width: usize,
    args: Vec<Arg>,
) -> Result<Vec<T>> {
    let mut args = args.into_iter();
    let mut returned = Vec::new();
    while args.len() > 0 {
        let rows = (args.len() / width).min(MAX_ROWS).next_power_of_two();
        let size = rows * width;
        let mut chunk = Vec::with_capacity(size);
        chunk.extend(args.by_ref().take(size));
        for index in chunk.len()..size {
            chunk.push(chunk[index % width].blank());
        }
        let table = values_table(db, rows, width);
        let query = sql(statement.replace('#', &table)).with_args(chunk);
        returned.extend(query.all(db).await?);
    }
    Ok(returned)
}

/// A table of placeholders, such as `(VALUES ($1,$2),($3,$4)) AS given`.
fn values_table(db: &Db, rows: usize, width: usize) -> String {
    let values = if db.is_sqlite() {
        // SQLite numbers these itself, which spares it a lookup of each name.
        let row = vec!["?"; width].join(",");
        vec![row.as_str(); rows].join("),(")
    } else {
        let numbered: Vec<String> = (1..=rows * width).map(|n| format!("${n}")).collect();
        let rows: Vec<String> = numbered.chunks(width).map(|row| row.join(",")).collect();
        rows.join("),(")
    };
    format!("(VALUES ({values})) AS given")
}

/// Inserts rows of `width` arguments each, and leaves out those that are there already.
///
/// The first column must be a text or a number that is never null, since a null marks a filler.
pub(crate) async fn insert_all(
    db: &mut Db,
    into: &str,
    width: usize,
    args: Vec<Arg>,
) -> Result<()> {
    if args.is_empty() {
        return Ok(());
    }
    let insert = format!(
        "INSERT INTO {into}
         SELECT * FROM # WHERE column1 IS NOT NULL
         ON CONFLICT DO NOTHING"
    );
    for_rows::<()>(db, &insert, width, args).await?;
    Ok(())
}
