//! Refuses a `[define]` table that is too long, before the time is spent to compile it.

use toml::de::DeTable;

use crate::topology::load::report::Problem;

const MOST_DEFINITIONS: usize = 1000;

pub(crate) fn check_count(table: &DeTable<'_>) -> Result<(), Vec<Problem>> {
    let Some(definitions) = table.get("define") else {
        return Ok(());
    };
    let count = definitions.get_ref().as_table().map_or(0, DeTable::len);
    if count <= MOST_DEFINITIONS {
        return Ok(());
    }
    Err(vec![Problem {
        span: Some(definitions.span()),
        message: format!("[define] has {count} names, and may have at most {MOST_DEFINITIONS}"),
        fix: "keep a table of values in one definition, or have a tool give it".into(),
    }])
}
