//! `reach show`: a recorded run's outcome, whose tables and charts it can save.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use agent_reach::{Exhibit, Journal, Outcome};

use crate::exit::{self, Failure, Result};
use crate::output;

pub(super) async fn show(
    journal: &Journal,
    run: &str,
    save: Option<&Path>,
    as_json: bool,
) -> Result {
    let outcome = journal.outcome(run).await?;
    match save {
        Some(folder) => save_exhibits(&outcome, folder, as_json)?,
        None => output::json_or(as_json, &outcome, output::outcome)?,
    }
    Ok(exit::OK)
}

/// The files are named after the run, so that one folder can hold those of many.
fn save_exhibits(outcome: &Outcome, folder: &Path, as_json: bool) -> Result<()> {
    if outcome.exhibits.is_empty() {
        return Err(Failure::new("this run's answer has no table or chart"));
    }
    let mut paths = Vec::new();
    for file in Exhibit::files(&outcome.exhibits) {
        let path = folder.join(format!("{}-{}", outcome.run, file.name));
        agent_reach::file::create_private_folder(folder)
            .and_then(|()| write_private(&path, &file.content))
            .map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display())))?;
        paths.push(path.display().to_string());
    }
    Ok(output::list(as_json, &paths, "", |path| {
        output::line(path)
    })?)
}

/// Like an export, the file can be read only by its owner.
fn write_private(path: &Path, content: &str) -> io::Result<()> {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.open(path)?.write_all(content.as_bytes())
}
