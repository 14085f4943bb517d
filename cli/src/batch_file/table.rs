//! Reads the rows of a CSV file as people save it from a spreadsheet.
//!
//! The separator may be any of four, titles may stand above the header, and a column's name may be
//! spelt loosely. What could make a request say something else than was meant is refused.

use std::cmp::Reverse;

use agent_reach::Topology;
use csv::StringRecord;
use serde_json::{Map, Value};

use super::quotes;
use super::row::{CASE_FIELDS, FIELDS, Purpose, Row};
use crate::args::parse_name;
use crate::input::{LineError, Numbered, Parsed};

/// How many rows of titles and notes may stand above the header.
const MAX_ROWS_ABOVE_HEADER: usize = 20;
/// Of equally good separators the last wins, so a file with one column is read with commas.
const SEPARATORS: [u8; 4] = [b'|', b'\t', b';', b','];
/// A column's name that is at most this many edits from `untrusted` is taken for a typing mistake.
const MAX_TYPO_DISTANCE: usize = 2;

/// Reads every row under the header, but for empty ones and repeats of the header.
pub(super) fn rows(
    text: &str,
    topology: &Topology,
    purpose: Purpose,
) -> Parsed<Vec<Numbered<Row>>> {
    let mut header = Header::find(text, "input");
    if header.is_none() && purpose == Purpose::Cases {
        header = Header::find(text, "customer");
    }
    let Some(header) = header else {
        return Err(LineError::new(
            1,
            "there is no header with a column named `input`",
        ));
    };
    let columns = Columns::new(&header.cells, topology, purpose)
        .map_err(|cause| LineError::new(header.line, cause))?;
    quotes::check(text, header.separator.into(), header.line)?;

    let mut rows = Vec::new();
    for Numbered { number, value } in records(text, header.separator) {
        if number <= header.line || value.iter().all(str::is_empty) || value == header.cells {
            continue;
        }
        let value = columns
            .row(&value)
            .map_err(|cause| LineError::new(number, cause))?;
        rows.push(Numbered { number, value });
    }
    Ok(rows)
}

/// The row that names the columns.
struct Header {
    separator: u8,
    line: usize,
    cells: StringRecord,
}

impl Header {
    /// Finds the header by one of its columns. The best separator finds it nearest the top, and then
    /// the most columns.
    fn find(text: &str, column: &str) -> Option<Self> {
        SEPARATORS
            .into_iter()
            .filter_map(|separator| Self::find_with(text, column, separator))
            .max_by_key(|header| (Reverse(header.line), header.cells.len()))
    }

    fn find_with(text: &str, column: &str, separator: u8) -> Option<Self> {
        let is_column = |cell: &str| cell.eq_ignore_ascii_case(column);
        let record = records(text, separator)
            .take(MAX_ROWS_ABOVE_HEADER + 1)
            .find(|record| record.value.iter().any(is_column))?;
        Some(Self {
            separator,
            line: record.number,
            cells: record.value,
        })
    }
}

/// Splits text into records, each with the line that it starts on.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Numbered<StringRecord>> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    // The text is valid UTF-8 and rows may differ in length, so reading cannot fail.
    let records = reader.into_records().map_while(Result::ok);
    records.map(move |record| Numbered {
        number: first_line(&record, text),
        value: record,
    })
}

/// A record's position is where the one before it ended, which may be above some empty lines.
fn first_line(record: &StringRecord, text: &str) -> usize {
    let Some(position) = record.position() else {
        return 0;
    };
    let rest = text.bytes().skip(position.byte() as usize);
    let empty_lines = rest.take_while(|byte| *byte == b'\n').count();
    position.line() as usize + empty_lines
}

/// What the cells of a row stand for.
struct Columns {
    /// Each is a field of [`Row`], a context key, or empty for a column that is ignored.
    names: Vec<String>,
    /// Whether the topology reads `context.id`, so that the column `id` is that as well.
    is_id_context: bool,
    purpose: Purpose,
}

impl Columns {
    fn new(header: &StringRecord, topology: &Topology, purpose: Purpose) -> Result<Self, String> {
        let mut names: Vec<String> = header
            .iter()
            .map(|cell| column_name(cell, topology))
            .collect();
        // A spreadsheet's trailing separator must not make room for a cell that has slipped.
        while names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        for (index, name) in names.iter().enumerate() {
            if !name.is_empty() && names[..index].contains(name) {
                return Err(format!("there are two columns named `{name}`"));
            }
        }
        // As a context value, a misspelt `untrusted` would be dropped without a word, and with it a
        // guard.
        for name in &names {
            let distance = strsim::damerau_levenshtein(&normalized(name), "untrusted");
            if (1..=MAX_TYPO_DISTANCE).contains(&distance) {
                return Err(format!(
                    "there is a column `{name}`; did you mean `untrusted`?"
                ));
            }
        }
        Ok(Self {
            names,
            is_id_context: topology.context_keys().any(|key| key == "id"),
            purpose,
        })
    }

    fn row(&self, record: &StringRecord) -> Result<Row, String> {
        if record.len() == 1 && self.names.len() > 1 {
            return Err(
                "this row has no separator, so it may be a note; remove it, or end it with one"
                    .into(),
            );
        }
        let mut row = Row::default();
        for (index, cell) in record.iter().enumerate() {
            if cell.is_empty() {
                continue;
            }
            let name = self.names.get(index).ok_or(
                "this row has more cells than the header; put text that holds the separator in \
                 quotes",
            )?;
            self.set(&mut row, name, cell)?;
        }
        if self.purpose == Purpose::Cases {
            take_case_fields(&mut row, &self.names)?;
        }
        Ok(row)
    }

    /// Puts one cell into the row, as the column of this name.
    fn set(&self, row: &mut Row, name: &str, cell: &str) -> Result<(), String> {
        let context = row.context.get_or_insert_default();
        match name {
            "" => {}
            "input" => row.input = cell.into(),
            "conversation" => row.conversation = Some(cell.into()),
            "worker" => row.worker = Some(cell.into()),
            "expect" => row.expect = Some(cell.into()),
            "id" => {
                row.id = Some(cell.into());
                if self.is_id_context {
                    context.insert("id".into(), cell.into());
                }
            }
            "depth" => {
                let depth = parse_name(cell).map_err(|error| format!("`depth`: {error}"))?;
                row.depth = Some(depth);
            }
            "untrusted" => {
                let flag = cell.to_lowercase().parse();
                row.untrusted = flag.map_err(|_| "`untrusted` must be true or false")?;
            }
            "context" => {
                let values: Map<String, Value> =
                    serde_json::from_str(&agent_reach::quote_long_numbers(cell))
                        .map_err(|_| "`context` must be a JSON object")?;
                context.extend(values);
            }
            _ => {
                let key = name.strip_prefix(CONTEXT_PREFIX).unwrap_or(name);
                context.insert(key.into(), cell.into());
            }
        }
        Ok(())
    }
}

/// Moves the cells that only a test case has out of the row's context.
///
/// `customer` is also a likely key of the context, which it stays in a row that has an `input`.
fn take_case_fields(row: &mut Row, columns: &[String]) -> Result<(), String> {
    let context = row.context.get_or_insert_default();
    for column in columns {
        let mut fields = CASE_FIELDS.into_iter();
        let Some(field) = fields.find(|field| normalized(field) == normalized(column)) else {
            continue;
        };
        if field == "customer" && !row.input.is_empty() {
            continue;
        }
        let Some(Value::String(cell)) = context.shift_remove(column) else {
            continue;
        };
        match field {
            "customer" => row.customer = Some(cell),
            "max_turns" => {
                let turns = cell.parse().map_err(|_| "`max_turns` must be a number")?;
                row.max_turns = Some(turns);
            }
            _ => {
                let canned = serde_json::from_str(&agent_reach::quote_long_numbers(&cell));
                row.canned = Some(canned.map_err(|_| "`canned` must be JSON")?);
            }
        }
    }
    Ok(())
}

/// Marks a column as a key of the context, even if a field of a row has the same name.
const CONTEXT_PREFIX: &str = "context.";

/// The name that a cell of the header stands for: a field of a row, a context key that the topology
/// reads, or else itself.
fn column_name(cell: &str, topology: &Topology) -> String {
    let Some(key) = cell.strip_prefix(CONTEXT_PREFIX) else {
        let known = FIELDS.into_iter().chain(topology.context_keys());
        return as_known(cell, known).to_owned();
    };
    let key = as_known(key, topology.context_keys());
    let mut fields = FIELDS.into_iter().chain(CASE_FIELDS);
    if fields.any(|field| normalized(field) == normalized(key)) {
        return format!("{CONTEXT_PREFIX}{key}");
    }
    key.to_owned()
}

/// The known name that differs from this one only as people vary it, or else the name itself.
fn as_known<'a>(name: &'a str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    let wanted = normalized(name);
    let mut known = known.into_iter();
    known
        .find(|known| normalized(known) == wanted)
        .unwrap_or(name)
}

/// A column's name without the case, spaces and dashes that people vary.
fn normalized(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}
