//! Writes a result for the Ralph loop, with its rows as a table.
//!
//! JSON repeats every column's name in every row. A table names each once, and so takes about half
//! the tokens:
//!
//! ```text
//! channel|signups
//! ads|252
//! search|615
//! ```

use reach_shared::json::{self, Object};
use reach_shared::text;
use serde_json::Value;

/// Records that all have the same fields.
pub(crate) struct Table<'a> {
    records: Vec<&'a Object>,
}

impl<'a> Table<'a> {
    /// The table that a value is, if it is one.
    fn of(value: &'a Value) -> Option<Self> {
        let items = value.as_array()?.iter();
        let records: Vec<&Object> = items.map(Value::as_object).collect::<Option<_>>()?;
        let first = records.first().filter(|first| !first.is_empty())?;
        if records.iter().all(|record| record.keys().eq(first.keys())) {
            Some(Self { records })
        } else {
            None
        }
    }

    /// The tables of a result: the result itself, or those of its fields.
    pub(crate) fn all_in(result: &'a Value) -> Vec<Self> {
        match result {
            Value::Object(fields) => fields.values().filter_map(Self::of).collect(),
            other => Self::of(other).into_iter().collect(),
        }
    }

    /// The line with the names of the columns.
    pub(crate) fn header(&self) -> String {
        let names = self.records[0].keys();
        let cells: Vec<String> = names.map(|name| cell(&name.as_str().into())).collect();
        cells.join("|")
    }

    /// Each record with its line.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (&'a Object, String)> {
        self.records.iter().map(|record| {
            let cells: Vec<String> = record.values().map(cell).collect();
            (*record, cells.join("|"))
        })
    }

    /// The header, and a line for each record.
    pub(crate) fn text(&self) -> String {
        let mut lines = vec![self.header()];
        lines.extend(self.rows().map(|(_, line)| line));
        lines.join("\n")
    }
}

/// A text that could pass for several cells or rows is quoted, as JSON quotes it.
fn cell(value: &Value) -> String {
    let text = json::text(value);
    if text.contains(['|', '\n', '\r']) {
        Value::from(text).to_string()
    } else {
        text.into_owned()
    }
}

/// A result as text. The fields of an object that are tables follow its other fields.
pub(crate) fn text_of(result: &Value) -> String {
    if let Some(table) = Table::of(result) {
        return table.text();
    }
    let Value::Object(fields) = result else {
        return json::text(result).into_owned();
    };
    let mut others = Object::new();
    let mut parts = Vec::new();
    for (name, field) in fields {
        match Table::of(field) {
            Some(table) => parts.push(format!("{name}:\n{}", table.text())),
            None => {
                others.insert(name.clone(), field.clone());
            }
        }
    }
    if parts.is_empty() || !others.is_empty() {
        parts.insert(0, json::write(&others.into()));
    }
    parts.join("\n")
}

/// At most the first `chars` characters. They end with a whole line if they can, since half a
/// number would read as another number.
pub(crate) fn whole_lines(text: &str, chars: usize) -> &str {
    let start = text::head(text, chars);
    match start.rfind('\n') {
        Some(end) if start.len() < text.len() && end >= start.len() / 2 => &start[..=end],
        _ => start,
    }
}
