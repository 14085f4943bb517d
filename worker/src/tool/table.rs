//! Finds the rows that an export writes in a tool's result.
//!
//! Services wrap a list in a page, as in `{"items": […], "next": null}`, and put lists inside a
//! record, as in `{"id": 7, "tags": []}`. Where it is unclear which an object is, it is a record,
//! since one row with all its fields loses nothing.

use reach_shared::json::Object;
use serde_json::Value;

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
pub(super) fn rows_of(result: &Value) -> Result<&[Value], &'static str> {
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
