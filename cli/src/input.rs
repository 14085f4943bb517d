//! Reads the files that commands are given, and reports a mistake in one with its line.

use std::path::Path;

use agent_reach::file::{ReadError, read_text};
use agent_reach::quote_long_numbers;
use serde::de::DeserializeOwned;

use crate::exit::{Failure, Result};

const MAX_FILE_MIB: u64 = 256;

/// A value that was read from a file, and where it stands there.
pub(crate) struct Numbered<T> {
    /// Its line, or its place in a JSON array. Both count from 1.
    pub number: usize,
    pub value: T,
}

/// What is wrong on one line of a file.
pub(crate) struct LineError {
    line: usize,
    cause: String,
}

/// The result of parsing text, before the name of its file is known.
pub(crate) type Parsed<T> = std::result::Result<T, LineError>;

impl LineError {
    pub(crate) fn new(line: usize, cause: impl ToString) -> Self {
        Self {
            line,
            cause: cause.to_string(),
        }
    }

    /// The failure that names the file and the line.
    pub(crate) fn in_file(self, path: &Path) -> Failure {
        let Self { line, cause } = self;
        Failure::wrong_input(format!("{}, line {line}: {cause}", path.display()))
    }
}

/// A file's text, with `\n` between its lines whatever system wrote it.
pub(crate) fn text(path: &Path) -> Result<String> {
    let name = path.display();
    match read_text(path, MAX_FILE_MIB) {
        Ok(text) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        Err(ReadError::TooLarge { max_mib }) => Err(Failure::wrong_input(format!(
            "{name} is larger than {max_mib} MiB; split it"
        ))),
        Err(ReadError::NotText { line }) => {
            let cause = "this is not UTF-8 text; save the file as UTF-8 (in Excel: \"CSV UTF-8\")";
            Err(LineError::new(line, cause).in_file(path))
        }
        Err(error) => Err(Failure::wrong_input(format!("cannot read {name}: {error}"))),
    }
}

/// Parses each line that is not empty as a JSON object. An error shows `sample` as what a line
/// should look like.
pub(crate) fn json_lines<T: DeserializeOwned>(
    text: &str,
    sample: &str,
) -> Parsed<Vec<Numbered<T>>> {
    let mut values = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.trim();
        if !line.is_empty() {
            let value = json_object(line, sample).map_err(|cause| LineError::new(number, cause))?;
            values.push(Numbered { number, value });
        }
    }
    Ok(values)
}

fn json_object<T: DeserializeOwned>(line: &str, sample: &str) -> std::result::Result<T, String> {
    let not_an_object = || format!("each line must be one whole JSON object, such as {sample}");
    if !line.starts_with('{') {
        return Err(not_an_object());
    }
    serde_json::from_str(&quote_long_numbers(line)).map_err(|error| {
        if error.is_eof() {
            not_an_object()
        } else {
            // The parser saw this line alone, so its own line number would mislead.
            error
                .to_string()
                .replace(" at line 1 column ", " at column ")
        }
    })
}
