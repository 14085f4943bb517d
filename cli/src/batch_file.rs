//! Reads a batch or a file of cases, as JSON Lines or CSV. The whole file is checked before any of it runs.

use std::path::Path;

use agent_reach::{Depth, Request, Topology};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::args::{Sender, named};
use crate::exit::{Failure, Result};
use crate::input::{self, Fault};

/// How many rows of titles and notes may stand above a CSV file's header.
const ROWS_ABOVE_HEADER: usize = 20;

pub(crate) struct Entry {
    pub request: Request,
    pub conversation: Option<String>,
    pub line: usize,
    pub id: Option<Value>,
    pub expect: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"input": "…"}"#)]
struct Row {
    input: String,
    context: Option<Map<String, Value>>,
    conversation: Option<String>,
    worker: Option<String>,
    #[serde(default)]
    untrusted: bool,
    depth: Option<Depth>,
    id: Option<Value>,
    expect: Option<Value>,
}

pub(crate) fn read(path: &Path, defaults: &Sender, topology: &Topology) -> Result<Vec<Entry>> {
    let (name, at_line, text) = (path.display(), input::at_line(path), input::text(path)?);
    let is_json = match path
        .extension()
        .map(|extension| extension.to_string_lossy().to_lowercase())
        .as_deref()
    {
        Some("csv" | "tsv") => false,
        Some("jsonl" | "ndjson" | "json") => true,
        _ => text.trim_start().starts_with('{'),
    };
    let rows = if is_json {
        input::json_lines(&text, r#"{"input": "…"}"#)
    } else {
        csv_rows(&text, topology)
    }
    .map_err(at_line)?;
    if rows.is_empty() {
        return Err(Failure::wrong_input(format!("{name} holds no request")));
    }
    let entry = |(line, row): (usize, Row)| {
        let sender = Sender {
            context: defaults.context.clone(),
            conversation: row.conversation.or(defaults.conversation.clone()),
            worker: row.worker.or(defaults.worker.clone()),
            untrusted: row.untrusted || defaults.untrusted,
            depth: row.depth.or(defaults.depth),
        };
        let request = row
            .context
            .into_iter()
            .flatten()
            .fold(sender.request(&row.input), |request, (key, value)| {
                request.context(key, value)
            });
        topology
            .check_request(&request)
            .map_err(|error| at_line((line, error.to_string())))?;
        Ok(Entry {
            request,
            conversation: sender.conversation,
            line,
            id: row.id,
            expect: row.expect,
        })
    };
    rows.into_iter().map(entry).collect()
}

/// A column's name without the case, spaces and dashes that people vary.
fn folded(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = (usize, csv::StringRecord)> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    // The text is valid UTF-8 and rows may differ in length, so reading cannot fail.
    reader
        .into_records()
        .map_while(std::result::Result::ok)
        .map(move |record| {
            // A record's position is where the one before it ended, which may be above some empty lines.
            let (line, byte) = record
                .position()
                .map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
            (
                line + text
                    .bytes()
                    .skip(byte)
                    .take_while(|byte| *byte == b'\n')
                    .count(),
                record,
            )
        })
}

fn csv_rows(text: &str, topology: &Topology) -> std::result::Result<Vec<(usize, Row)>, Fault> {
    let header_with = |separator| {
        let mut top = records(text, separator).take(ROWS_ABOVE_HEADER + 1);
        top.find(|(_, record)| record.iter().any(|cell| cell.eq_ignore_ascii_case("input")))
            .map(|(line, header)| (separator, line, header))
    };
    // Of equally good separators the last wins, so a file with one column is read with commas.
    let found = [b'|', b'\t', b';', b',']
        .into_iter()
        .filter_map(header_with)
        .max_by_key(|(_, line, header)| (std::cmp::Reverse(*line), header.len()));
    let (separator, header_line, header) = found.ok_or((
        1,
        "there is no header with a column named `input`".to_owned(),
    ))?;
    let mut columns: Vec<String> = header.iter().map(|name| column(name, topology)).collect();
    // A spreadsheet's trailing separator makes no room for a cell that has slipped.
    while columns.pop_if(|name| name.is_empty()).is_some() {}
    if let Some((_, twice)) = columns
        .iter()
        .enumerate()
        .find(|(index, name)| !name.is_empty() && columns[..*index].contains(name))
    {
        return Err((
            header_line,
            format!("there are two columns named `{twice}`"),
        ));
    }

    // As a context value, this one would be dropped without a word, and with it a guard.
    if let Some(name) = columns
        .iter()
        .find(|name| (1..=2).contains(&strsim::damerau_levenshtein(&folded(name), "untrusted")))
    {
        return Err((
            header_line,
            format!("there is a column `{name}`; did you mean `untrusted`?"),
        ));
    }
    // The reader takes an unclosed quote to run to the end of the file, where it would swallow this last row.
    let text = format!("{text}\n\0");
    let mut records: Vec<_> = records(&text, separator)
        .filter(|(line, _)| *line > header_line)
        .collect();
    if let Some((line, _)) = records.pop().filter(|(_, last)| last.as_slice() != "\0") {
        return Err((
            line,
            "a quote that opens in this row is never closed".into(),
        ));
    }
    let filled = records
        .into_iter()
        .filter(|(_, record)| record.iter().any(|cell| !cell.is_empty()) && *record != header);
    filled
        .map(|(line, record)| {
            csv_row(
                &columns,
                &record,
                topology.context_keys().any(|key| key == "id"),
            )
            .map(|row| (line, row))
            .map_err(|cause| (line, cause))
        })
        .collect()
}

/// The name that a column stands for: a field of a request, a context key that the topology reads, or itself.
fn column(name: &str, topology: &Topology) -> String {
    let name = name.strip_prefix("context.").unwrap_or(name);
    let mut known = [
        "input",
        "context",
        "conversation",
        "worker",
        "untrusted",
        "depth",
        "expect",
        "id",
    ]
    .into_iter()
    .chain(topology.context_keys());
    known
        .find(|known| folded(known) == folded(name))
        .unwrap_or(name)
        .to_owned()
}

fn csv_row(
    columns: &[String],
    record: &csv::StringRecord,
    reads_id: bool,
) -> std::result::Result<Row, String> {
    if record.len() == 1 && columns.len() > 1 {
        return Err(
            "this row has no separator, so it may be a note; remove it, or end it with one".into(),
        );
    }
    let (mut row, mut context) = (Row::default(), Map::new());
    for (index, cell) in record
        .iter()
        .enumerate()
        .filter(|(_, cell)| !cell.is_empty())
    {
        match columns.get(index).map(String::as_str) {
            None => {
                return Err(
                    "this row has more cells than the header; put text that holds the separator in quotes".into()
                );
            }
            Some("") => {}
            Some("input") => row.input = cell.into(),
            Some("id") => {
                row.id = Some(cell.into());
                context.extend(reads_id.then(|| ("id".into(), cell.into())));
            }
            Some("conversation") => row.conversation = Some(cell.into()),
            Some("worker") => row.worker = Some(cell.into()),
            Some("expect") => row.expect = Some(cell.into()),
            Some("depth") => {
                row.depth = Some(named(cell).map_err(|error| format!("`depth`: {error}"))?)
            }
            Some("untrusted") => {
                row.untrusted = cell
                    .to_lowercase()
                    .parse()
                    .map_err(|_| "`untrusted` must be true or false")?
            }
            Some("context") => context.extend(
                serde_json::from_str::<Map<_, _>>(cell)
                    .map_err(|_| "`context` must be a JSON object")?,
            ),
            Some(key) => drop(context.insert(key.into(), cell.into())),
        }
    }
    Ok(Row {
        context: Some(context),
        ..row
    })
}
