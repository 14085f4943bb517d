//! Writes an earlier result to a CSV file. The rows come from the journal, so no model copies or changes them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use indexmap::IndexSet;
use reach_shared::file::guard_cell;
use reach_shared::json;
use serde_json::{Value, json};

use super::attempt::{Attempt, Fault};
use super::backend::ToolBackend;
use crate::tool::invocation::Invocation;

/// The folder.
pub(super) struct ExportTool(pub PathBuf);

fn stem(args: &Value) -> Result<String, String> {
    let name = json::text(&args["name"]);
    let stem = name
        .trim()
        .trim_end_matches(".csv")
        .trim_end_matches(".CSV");
    let is_plain = stem.starts_with(char::is_alphanumeric)
        && stem
            .chars()
            .all(|c| c.is_alphanumeric() || " -_.".contains(c));
    let fits = is_plain && stem.len() <= 200 && args["name"].is_string();
    fits.then(|| stem.to_owned()).ok_or_else(|| {
        "`name` must be a short file name of letters, digits, `-` and `_`, with no folder.".into()
    })
}

/// A list, the one list of records in an object such as `{"items": […]}`, or else a single row.
fn rows(result: &Value) -> Result<&[Value], &'static str> {
    if result["truncated"] == true {
        return Err(
            "The result was cut at its row limit, so the file would be incomplete. Ask for fewer rows.",
        );
    }
    let lists = result
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(_, field)| field.as_array());
    match (
        result,
        &Vec::from_iter(lists.filter(|list| list.iter().all(Value::is_object)))[..],
    ) {
        (Value::Array(rows), _) | (_, &[rows]) => Ok(rows),
        (Value::Object(_), _) => Ok(std::slice::from_ref(result)),
        _ => Err("The result is not a table."),
    }
}

fn table(rows: &[Value]) -> io::Result<Vec<u8>> {
    let columns: IndexSet<&String> = rows
        .iter()
        .filter_map(Value::as_object)
        .flat_map(|row| row.keys())
        .collect();
    // Without this mark Excel reads Chinese text in the local code page.
    let mut writer = csv::WriterBuilder::new()
        .flexible(true)
        .from_writer(Vec::from("\u{feff}"));
    if !columns.is_empty() {
        writer.write_record(columns.iter().map(|name| guard_cell(name).into_owned()))?;
    }
    for row in rows {
        let values = match row {
            Value::Object(_) => columns.iter().map(|name| &row[*name]).collect(),
            Value::Array(values) => values.iter().collect(),
            single => vec![single],
        };
        writer.write_record(values.into_iter().map(|value| {
            if value.is_null() {
                String::new()
            } else {
                guard_cell(&json::text(value)).into_owned()
            }
        }))?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// No file is ever replaced. One with this very content is taken for this export, which makes a resend harmless.
fn save(folder: &Path, stem: &str, content: &[u8]) -> io::Result<String> {
    std::fs::create_dir_all(folder)?;
    // An ordinary file's permissions, since others are to open it.
    let mut draft =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    let mut number = 1;
    loop {
        let name = if number == 1 {
            format!("{stem}.csv")
        } else {
            format!("{stem}-{number}.csv")
        };
        match draft.persist_noclobber(folder.join(&name)) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(failure.error);
            }
            Err(taken)
                if !std::fs::read(folder.join(&name)).is_ok_and(|known| known == content) =>
            {
                draft = taken.file
            }
            _ => return Ok(name),
        }
        number += 1;
    }
}

impl ExportTool {
    async fn export(&self, invocation: &Invocation) -> Result<Value, Attempt> {
        let rejected = |cause: &str| Attempt::failed(Fault::Rejected, cause);
        let stem = stem(&invocation.args).map_err(|cause| rejected(&cause))?;
        let source = invocation.source_value();
        let rows = rows(&source).map_err(rejected)?;
        let (folder, content) = (self.0.clone(), table(rows));
        let saved = tokio::task::spawn_blocking(move || save(&folder, &stem, &content?)).await;
        let saved = saved.map_err(io::Error::other).flatten();
        let file = saved.map_err(|error| {
            Attempt::failed(
                Fault::Broken,
                format!("cannot write to `export.folder`: {error}"),
            )
        })?;
        Ok(json!({"file": file, "rows": rows.len()}))
    }
}

impl ToolBackend for ExportTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        stem(args).map(drop)
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(async {
            self.export(invocation)
                .await
                .map_or_else(|failed| failed, Attempt::answered)
        })
    }
}
