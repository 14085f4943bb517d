//! Reads a file of test cases, and one of canned results.

use std::num::NonZeroU32;
use std::path::Path;

use agent_reach::eval::{Canned, Case};
use agent_reach::{Topology, quote_long_numbers};
use serde_json::Value;

use crate::batch_file::{self, Entry};
use crate::exit::{Failure, Result};
use crate::input::{self, LineError};
use crate::output;

pub(super) fn read_cases(path: &Path, topology: &Topology) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for entry in batch_file::read_cases(path, topology)? {
        let line = entry.line;
        let case = to_case(entry, topology);
        cases.push(case.map_err(|failure| LineError::new(line, failure.message).in_file(path))?);
    }
    Ok(cases)
}

fn to_case(entry: Entry, topology: &Topology) -> Result<Case> {
    let Some(Value::String(expect)) = &entry.expect else {
        return Err(Failure::wrong_input(
            "a case needs `expect`: a rule in quotes, such as \"status == 'done'\"",
        ));
    };
    let mut case = if entry.is_simulated {
        Case::simulated(topology, entry.request, expect)?
    } else {
        Case::new(topology, entry.request, expect)?
    };
    if let Some(turns) = entry.max_turns {
        let Some(turns) = NonZeroU32::new(turns) else {
            return Err(Failure::wrong_input("`max_turns` must be at least 1"));
        };
        case = case.max_turns(turns);
    }
    if let Some(canned) = entry.canned {
        case = case.canned(topology, to_canned(canned).map_err(Failure::wrong_input)?)?;
    }
    if let Some(id) = &entry.id {
        case = case.named(output::unquoted(id));
    }
    Ok(case)
}

pub(super) fn read_canned(path: &Path) -> Result<Vec<Canned>> {
    let text = input::text(path)?;
    let wrong = |cause: String| Failure::wrong_input(format!("{}: {cause}", path.display()));
    let value = serde_json::from_str(&quote_long_numbers(&text))
        .map_err(|error| wrong(format!("this is not JSON ({error})")))?;
    to_canned(value).map_err(wrong)
}

/// Reads either form of `canned`: a result for each tool's name, or a list of entries.
fn to_canned(value: Value) -> std::result::Result<Vec<Canned>, String> {
    let mut all = Vec::new();
    match value {
        Value::Object(by_tool) => {
            for (tool, result) in by_tool {
                all.push(Canned::new(tool, result));
            }
        }
        Value::Array(entries) => {
            for (number, entry) in (1..).zip(entries) {
                let canned = serde_json::from_value(entry);
                all.push(canned.map_err(|error| format!("canned result {number}: {error}"))?);
            }
        }
        _ => {
            return Err(
                r#"write canned results as {"TOOL": RESULT} or as [{"tool": …, "result": …}]"#
                    .into(),
            );
        }
    }
    Ok(all)
}
