//! Turns a file's rows into requests that the topology would accept.

use std::path::Path;

use agent_reach::{Request, Topology};
use serde_json::Value;

use super::keys::Keys;
use super::row::{Purpose, Row};
use super::table;
use crate::args::RequestOptions;
use crate::exit::{Failure, Result};
use crate::input::{self, LineError, Numbered};

/// One request of a file.
pub(crate) struct Entry {
    pub request: Request,
    /// The request's conversation. The entries of one must run in order.
    pub conversation: Option<String>,
    pub line: usize,
    /// The user's own name for the entry, which comes back with its outcome.
    pub id: Option<Value>,
    /// For a test case, the rule that its outcome must meet.
    pub expect: Option<Value>,
    /// Whether the request's text describes a simulated customer, and is no message.
    pub is_simulated: bool,
    pub max_turns: Option<u32>,
    pub canned: Option<Value>,
}

/// Reads and checks every request of a batch that is to run under the topology at `config`.
/// `defaults` fills in what a row leaves out.
pub(crate) fn read_batch(
    path: &Path,
    defaults: &RequestOptions,
    topology: &Topology,
    config: &Path,
) -> Result<Vec<Entry>> {
    read(path, defaults, topology, Some(Keys::new(config)))
}

/// Reads and checks every request of a file of test cases. These have no idempotency keys.
pub(crate) fn read_cases(path: &Path, topology: &Topology) -> Result<Vec<Entry>> {
    read(path, &RequestOptions::default(), topology, None)
}

fn read(
    path: &Path,
    defaults: &RequestOptions,
    topology: &Topology,
    mut keys: Option<Keys>,
) -> Result<Vec<Entry>> {
    let purpose = match keys {
        Some(_) => Purpose::Batch,
        None => Purpose::Cases,
    };
    let text = input::text(path)?;
    let rows = if is_json(path, &text) {
        input::json_lines(&text, r#"{"input": "…"}"#)
    } else {
        table::rows(&text, topology, purpose)
    };
    let rows = rows.map_err(|error| error.in_file(path))?;
    if rows.is_empty() {
        return Err(Failure::wrong_input(format!(
            "{} holds no request",
            path.display()
        )));
    }

    let mut entries = Vec::with_capacity(rows.len());
    for Numbered { number, value } in rows {
        value
            .check(purpose)
            .map_err(|cause| LineError::new(number, cause).in_file(path))?;
        let key = keys.as_mut().map(|keys| keys.next(&value, defaults));
        let mut entry = Entry::new(number, value, defaults);
        if let Some(key) = key {
            entry.request = entry.request.idempotency_key(key);
        }
        topology
            .check_request(&entry.request)
            .map_err(|error| LineError::new(number, error).in_file(path))?;
        entries.push(entry);
    }
    Ok(entries)
}

/// The file's extension says which format it has. Failing that, its first character does.
fn is_json(path: &Path, text: &str) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match extension.to_str() {
        Some("csv" | "tsv") => false,
        Some("jsonl" | "ndjson" | "json") => true,
        _ => text.trim_start().starts_with('{'),
    }
}

impl Entry {
    fn new(line: usize, row: Row, defaults: &RequestOptions) -> Self {
        let options = RequestOptions {
            context: defaults.context.clone(),
            conversation: row.conversation.or_else(|| defaults.conversation.clone()),
            worker: row.worker.or_else(|| defaults.worker.clone()),
            // A row can add this guard, but cannot lift it.
            untrusted: row.untrusted || defaults.untrusted,
            depth: row.depth.or(defaults.depth),
        };
        let mut request = options.request(row.customer.as_ref().unwrap_or(&row.input));
        for (key, value) in row.context.unwrap_or_default() {
            request = request.context(key, value);
        }
        Self {
            request,
            conversation: options.conversation,
            line,
            id: row.id,
            expect: row.expect,
            is_simulated: row.customer.is_some(),
            max_turns: row.max_turns,
            canned: row.canned,
        }
    }
}
