//! The files that an evaluation writes when it ends.
//!
//! An evaluation takes time and money, so whether a file can be written is found out before it runs.

use std::io;
use std::path::Path;

use crate::exit::{Failure, Result};

/// Refuses a path that cannot be written, or whose file is not of the kind that would replace it.
/// A slip on the command line then costs nobody their cases.
pub(super) fn check(path: &Path, kind: &str, is_of_kind: impl Fn(&str) -> bool) -> Result<()> {
    let name = path.display();
    let unwritable = |error| Failure::wrong_input(format!("cannot write {name}: {error}"));
    if path.is_dir() {
        return Err(unwritable(io::ErrorKind::IsADirectory.into()));
    }
    if path.is_file() {
        let content = std::fs::read(path).map_err(unwritable)?;
        let text = String::from_utf8_lossy(&content);
        let text = text.trim_start_matches('\u{feff}').trim();
        if !text.is_empty() && !is_of_kind(text) {
            return Err(Failure::wrong_input(format!(
                "{name} exists and is not {kind}; name another file, or remove it"
            )));
        }
    }
    let is_new = !path.exists();
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(unwritable)?;
    }
    let mut options = std::fs::OpenOptions::new();
    options.append(true).create(true);
    options.open(path).map_err(unwritable)?;
    if is_new {
        std::fs::remove_file(path).map_err(unwritable)?;
    }
    Ok(())
}

pub(super) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(path, content)
        .map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display())))
}
