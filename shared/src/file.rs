//! Files that people save and open with their own tools.
//!
//! [`read_text`] reads every text file that a user names, and [`guard_cell`] prepares every cell
//! of a CSV file that a user will open in a spreadsheet.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MIB: u64 = 1 << 20;

/// Why a file could not be read as text. The message is written to follow the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file could not be opened or read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file holds more than the caller allows.
    #[error("it is larger than {max_mib} MiB")]
    TooLarge {
        /// The cap that the caller gave.
        max_mib: u64,
    },
    /// The file is binary, or in an encoding such as GBK or Latin-1.
    #[error(
        "line {line} is not UTF-8 text, nor UTF-16 with a byte order mark; save the file as UTF-8"
    )]
    NotText {
        /// The first line that cannot be decoded, counted from 1.
        line: usize,
    },
}

/// Reads a text file of at most `max_mib` mebibytes.
///
/// The file is UTF-8, or UTF-16 with a byte order mark, which is what Excel and PowerShell write.
/// The mark is not part of the returned text. Reading stops at the first byte over the cap, so a
/// pipe that never ends is refused like a file that is too large.
pub fn read_text(path: &Path, max_mib: u64) -> Result<String, ReadError> {
    let max_bytes = max_mib.saturating_mul(MIB);
    let mut bytes = Vec::new();
    File::open(path)?
        .take(max_bytes.saturating_add(1))
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(ReadError::TooLarge { max_mib });
    }

    // A byte order mark overrides the encoding that is named here.
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let intact = text
            .chars()
            .take_while(|c| *c != char::REPLACEMENT_CHARACTER);
        let line = intact.filter(|c| *c == '\n').count() + 1;
        return Err(ReadError::NotText { line });
    }
    Ok(text.into_owned())
}

/// Makes text safe as a cell of a CSV file.
///
/// A spreadsheet would run text that starts like a formula, so such text gets an apostrophe in
/// front. A number such as `-5` stays as it is, so that it can still be summed.
pub fn guard_cell(text: &str) -> Cow<'_, str> {
    let starts_like_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if starts_like_formula && text.parse::<serde_json::Number>().is_err() {
        Cow::Owned(format!("'{text}"))
    } else {
        Cow::Borrowed(text)
    }
}
