//! Reads the files that commands are given.

use std::path::Path;

use agent_reach::file::{ReadError, read_text};
use serde::de::DeserializeOwned;

use crate::exit::{Failure, Result};

const MAX_MIB: u64 = 256;

/// A line number and what is wrong there.
pub(crate) type Fault = (usize, String);

pub(crate) fn at_line(path: &Path) -> impl Fn(Fault) -> Failure + Copy {
    move |(line, cause)| Failure::wrong_input(format!("{}, line {line}: {cause}", path.display()))
}

/// A file's text, with `\n` between its lines.
pub(crate) fn text(path: &Path) -> Result<String> {
    let name = path.display();
    let text = read_text(path, MAX_MIB).map_err(|error| match error {
        ReadError::TooLarge { max_mib } => {
            Failure::wrong_input(format!("{name} is larger than {max_mib} MiB; split it"))
        }
        ReadError::NotText { line } => at_line(path)((
            line,
            "this is not UTF-8 text; save the file as UTF-8 (in Excel: \"CSV UTF-8\")".into(),
        )),
        other => Failure::wrong_input(format!("cannot read {name}: {other}")),
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Each line that is not empty, with its number. `sample` shows what one should look like.
pub(crate) fn json_lines<T: DeserializeOwned>(
    text: &str,
    sample: &str,
) -> std::result::Result<Vec<(usize, T)>, Fault> {
    let lines = (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty());
    let row = |(number, line): (usize, &str)| match serde_json::from_str(line) {
        Ok(row) if line.starts_with('{') => Ok((number, row)),
        Err(error) if line.starts_with('{') && !error.is_eof() => Err((
            number,
            error
                .to_string()
                .replace(" at line 1 column ", " at column "),
        )),
        _ => Err((
            number,
            format!("each line must be one whole JSON object, such as {sample}"),
        )),
    };
    lines.map(row).collect()
}
