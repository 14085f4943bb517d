//! An exhibit as the journal keeps it and as callers get it, and the files that it is saved as.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chart::{self, Mark};
use super::series::Plot;
use crate::id::{CallId, TaskId};
use crate::{rows, text};

/// Every outcome of the run carries the rows, so there must not be many.
const MAX_ROWS: usize = 1000;

/// The form of an exhibit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExhibitKind {
    /// The rows as they are.
    #[default]
    Table,
    /// A group of bars for each value of the first column.
    Bar,
    /// Lines along the values of the first column.
    Line,
}

/// Which result an answer shows, and how. It is part of events, and is stored for good like them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    /// The task that made the call.
    pub task: TaskId,
    /// The call whose result has the rows.
    pub call: CallId,
    /// The form.
    pub kind: ExhibitKind,
    /// The columns to show. With none, all are shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
}

/// A table or a chart that the runtime has drawn from a tool's result.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Exhibit {
    /// Its form.
    pub kind: ExhibitKind,
    /// The tool whose result it shows.
    pub tool: String,
    /// The arguments of that call.
    pub args: Value,
    /// The names of its columns.
    pub columns: Vec<String>,
    /// Its rows, each with a value for each column.
    pub rows: Vec<Vec<Value>>,
    /// A chart as an SVG document, which has no script and refers to nothing outside itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub svg: Option<String>,
}

/// One file of an exhibit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExhibitFile {
    /// Its name, such as `exhibit-1.csv`.
    pub name: String,
    /// Its media type.
    pub media_type: &'static str,
    /// Its text.
    pub content: String,
}

impl Exhibit {
    /// Draws the `result` of a call. The error is worded for the model.
    pub(crate) fn draw(
        shown: &Shown,
        tool: &str,
        args: &Value,
        result: &Value,
    ) -> Result<Self, String> {
        let records = rows::of(result)?;
        if records.len() > MAX_ROWS {
            return Err(format!("At most {MAX_ROWS} rows can be shown."));
        }
        let columns = choose_columns(records, &shown.columns)?;
        let mut rows = Vec::new();
        for record in records {
            rows.push(columns.iter().map(|name| record[name].clone()).collect());
        }
        let svg = match shown.kind {
            ExhibitKind::Table => None,
            ExhibitKind::Bar => Some(chart::svg(&Plot::of(&columns, &rows)?, Mark::Bar)),
            ExhibitKind::Line => Some(chart::svg(&Plot::of(&columns, &rows)?, Mark::Line)),
        };
        Ok(Self {
            kind: shown.kind,
            tool: tool.to_owned(),
            args: args.clone(),
            columns,
            rows,
            svg,
        })
    }

    /// The files of an answer's exhibits: the rows of each as CSV, and each chart as SVG.
    pub fn files(exhibits: &[Self]) -> Vec<ExhibitFile> {
        let mut files = Vec::new();
        for (number, exhibit) in (1..).zip(exhibits) {
            files.push(ExhibitFile {
                name: format!("exhibit-{number}.csv"),
                media_type: "text/csv; charset=utf-8",
                content: exhibit.to_csv(),
            });
            if let Some(svg) = &exhibit.svg {
                files.push(ExhibitFile {
                    name: format!("exhibit-{number}.svg"),
                    media_type: "image/svg+xml",
                    content: svg.clone(),
                });
            }
        }
        files
    }

    fn to_csv(&self) -> String {
        let mut lines = vec![Value::from(self.columns.clone())];
        lines.extend(self.rows.iter().cloned().map(Value::from));
        rows::to_csv(&lines)
    }
}

/// The columns that are asked for, or else all that the records have.
fn choose_columns(records: &[Value], asked: &[String]) -> Result<Vec<String>, String> {
    let objects = records.iter().filter_map(Value::as_object);
    let known: IndexSet<&String> = objects.flat_map(|record| record.keys()).collect();
    if known.is_empty() {
        return Err("The result has no rows to show.".into());
    }
    if asked.is_empty() {
        return Ok(known.into_iter().cloned().collect());
    }
    let mut chosen = IndexSet::new();
    for name in asked {
        if !known.contains(name) {
            let fix = text::suggest(name, known.iter().map(|name| name.as_str()));
            return Err(format!("The result has no column `{name}`; {fix}"));
        }
        chosen.insert(name.clone());
    }
    Ok(chosen.into_iter().collect())
}
