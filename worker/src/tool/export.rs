//! The `export` backend, which writes an earlier result to a CSV file.
//!
//! The rows come from the journal, so no model copies or changes them. The model only names the
//! file.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use reach_shared::{private, rows};
use serde_json::{Value, json};

use super::attempt::{Attempt, Fault};
use super::backend::ToolBackend;
use super::invocation::Invocation;

/// This leaves room for a number and the extension within the 255 bytes of a file's name.
const MAX_STEM_BYTES: usize = 200;

/// The backend that writes files into one folder.
pub(super) struct ExportTool {
    folder: PathBuf,
}

impl ExportTool {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    async fn export(&self, invocation: &Invocation) -> Result<Value, Attempt> {
        let rejected = |cause| Attempt::failed(Fault::Rejected, cause);
        let stem = file_stem(&invocation.args).map_err(rejected)?.to_owned();
        let source = invocation.source_value();
        // A service may also say itself that it has left rows out.
        let is_cut = invocation.source.as_ref().is_some_and(|result| result.cut);
        if is_cut || source["truncated"] == true {
            return Err(rejected(
                "The result was cut at its limit, so the file would be incomplete. \
                 Ask for fewer rows.",
            ));
        }
        let rows = rows::of(&source).map_err(rejected)?;
        let file = self.write(stem, rows).await.map_err(|error| {
            let cause = format!("cannot write to `export.folder`: {error}");
            Attempt::failed(Fault::Broken, cause)
        })?;
        Ok(json!({"file": file, "rows": rows.len()}))
    }

    /// Writes `rows` to a file, and returns the name that it got.
    async fn write(&self, stem: String, rows: &[Value]) -> io::Result<String> {
        let content = rows::to_csv(rows).into_bytes();
        let folder = self.folder.clone();
        tokio::task::spawn_blocking(move || save(&folder, &stem, &content))
            .await
            .map_err(io::Error::other)?
    }
}

impl ToolBackend for ExportTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        file_stem(args)?;
        Ok(())
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(async { Attempt::of_result(self.export(invocation).await) })
    }
}

/// Returns the argument `name` without its extension, provided that it cannot leave the folder.
fn file_stem(args: &Value) -> Result<&str, &'static str> {
    let name = args["name"].as_str().unwrap_or_default().trim();
    let stem = name.trim_end_matches(".csv").trim_end_matches(".CSV");
    let is_allowed = |c: char| c.is_alphanumeric() || " -_.".contains(c);
    let is_plain = stem.starts_with(char::is_alphanumeric) && stem.chars().all(is_allowed);
    if !is_plain || stem.len() > MAX_STEM_BYTES {
        return Err(
            "`name` must be a short file name of letters, digits, `-` and `_`, with no folder.",
        );
    }
    Ok(stem)
}

/// Saves `content` as `stem.csv`, or else `stem-2.csv` and so on, and returns the name that it
/// took.
///
/// No file is ever replaced. One that has this very content is taken to be this export, which makes
/// it harmless to send the call again.
fn save(folder: &Path, stem: &str, content: &[u8]) -> io::Result<String> {
    private::create_folder(folder)?;
    // Only its owner can read a temporary file, and it stays so under its name.
    let mut unnamed = tempfile::NamedTempFile::new_in(folder)?;
    unnamed.write_all(content)?;
    unnamed.as_file().sync_all()?;

    let mut name = format!("{stem}.csv");
    let mut number = 1;
    loop {
        let path = folder.join(&name);
        let Err(failure) = unnamed.persist_noclobber(&path) else {
            return Ok(name);
        };
        if failure.error.kind() != io::ErrorKind::AlreadyExists {
            return Err(failure.error);
        }
        if fs::read(&path).is_ok_and(|existing| existing == content) {
            return Ok(name);
        }
        unnamed = failure.file;
        number += 1;
        name = format!("{stem}-{number}.csv");
    }
}
