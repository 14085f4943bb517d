//! Finds the rows in a tool's result, and writes rows as CSV.
//!
//! Services wrap a list in a page, as in `{"items": […], "next": null}`, and put lists inside a
//! record, as in `{"id": 7, "tags": []}`. Where it is unclear which an object is, it is a record,
//! since one row with all its fields loses nothing.

use indexmap::IndexSet;
use serde_json::Value;

use crate::file::guard_cell;
use crate::json::{self, Object};

/// Without this mark at a file's start, Excel reads Chinese text in the local code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The fields that describe a page and not its rows, in lower case and without punctuation.
#[rustfmt::skip]
const ABOUT_A_PAGE: &[&str] = &[
    "code", "count", "currentpage", "cursor", "error", "errors", "hasmore", "hasnext", "limit",
    "links", "message", "meta", "metadata", "msg", "next", "nextcursor", "nextpage",
    "nextpagetoken", "object", "offset", "ok", "page", "pages", "pagesize", "pagination", "paging",
    "perpage", "prev", "previous", "requestid", "rowsaffected", "size", "status", "success",
    "total", "totalcount", "totalpages", "truncated", "url", "warnings",
];

/// The usual names of a page's own list, for a page that has several.
const ITEMS: [&str; 5] = ["items", "data", "results", "records", "rows"];

/// Returns a list itself, a page's items, or a record as one row. The error is for the model.
pub fn of(result: &Value) -> Result<&[Value], &'static str> {
    match result {
        Value::Array(rows) => Ok(rows),
        Value::Object(fields) => Ok(items_of_page(fields).unwrap_or(std::slice::from_ref(result))),
        _ => Err("The result is not a table."),
    }
}

/// Returns the items of an object, if it is a page.
fn items_of_page(fields: &Object) -> Option<&[Value]> {
    if fields.keys().any(|name| name.eq_ignore_ascii_case("id")) {
        return None;
    }
    // An empty list is a page's only if the object has nothing else to say.
    let mut content = fields.iter().filter(|(name, _)| !is_about_a_page(name));
    if let (Some((_, only)), None) = (content.next(), content.next())
        && let Some(items) = records(only)
    {
        return Some(items);
    }
    let filled = |list| records(list).filter(|items| !items.is_empty());
    let lists: Vec<&[Value]> = fields.values().filter_map(filled).collect();
    match lists[..] {
        [only] => Some(only),
        _ => ITEMS.iter().find_map(|name| filled(fields.get(*name)?)),
    }
}

/// Returns the items of a list that holds nothing but records.
fn records(value: &Value) -> Option<&[Value]> {
    let items = value.as_array()?;
    items.iter().all(Value::is_object).then_some(items)
}

fn is_about_a_page(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    ABOUT_A_PAGE.contains(&name.as_str())
}

/// Writes rows as CSV. The header has every key that occurs in any row.
pub fn to_csv(rows: &[Value]) -> String {
    const IN_MEMORY: &str = "text that is written to memory cannot fail, and stays text";

    let columns: IndexSet<&String> = rows
        .iter()
        .filter_map(Value::as_object)
        .flat_map(|row| row.keys())
        .collect();
    let mut writer = csv::WriterBuilder::new()
        .flexible(true)
        .from_writer(Vec::from(BYTE_ORDER_MARK));
    if !columns.is_empty() {
        let header = columns.iter().map(|name| guard_cell(name).into_owned());
        writer.write_record(header).expect(IN_MEMORY);
    }
    for row in rows {
        let cells: Vec<String> = match row {
            Value::Object(_) => columns.iter().map(|name| cell(&row[*name])).collect(),
            Value::Array(values) => values.iter().map(cell).collect(),
            single => vec![cell(single)],
        };
        writer.write_record(cells).expect(IN_MEMORY);
    }
    String::from_utf8(writer.into_inner().expect(IN_MEMORY)).expect(IN_MEMORY)
}

fn cell(value: &Value) -> String {
    if value.is_null() {
        return String::new();
    }
    guard_cell(&json::text(value)).into_owned()
}
