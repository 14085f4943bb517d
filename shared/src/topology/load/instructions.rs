//! Reads the instructions that workers and the coordinator keep in files of their own.

use std::path::Path;

use crate::file::read_text;
use crate::topology::fault::Faults;
use crate::topology::keys::file::File;

/// The cap on the topology and on each file of instructions. It is far above any hand-written file.
pub(crate) const MAX_FILE_MIB: u64 = 8;

/// Leaves everyone's instructions under `instructions`, wherever they were written.
pub(crate) fn read_all(file: &mut File, folder: &Path, faults: &mut Faults<'_>) {
    if let Some(coordinator) = &mut file.coordinator {
        let faults = &mut faults.under(&["coordinator", "instructions_file"]);
        if let Some(path) = &coordinator.instructions_file {
            read_into(&mut coordinator.instructions, folder, path, faults);
        }
        normalise(&mut coordinator.instructions);
    }
    for (name, worker) in &mut file.workers {
        let faults = &mut faults.under(&["workers", name, "instructions_file"]);
        if let Some(path) = &worker.instructions_file {
            read_into(&mut worker.instructions, folder, path, faults);
        }
        normalise(&mut worker.instructions);
    }
}

fn read_into(instructions: &mut String, folder: &Path, path: &Path, faults: &mut Faults<'_>) {
    if !instructions.is_empty() {
        faults.add(
            &[],
            "there are `instructions` as well",
            "keep one of the two",
        );
        return;
    }
    match read_text(&folder.join(path), MAX_FILE_MIB) {
        Ok(text) if text.trim().is_empty() => {
            let message = format!("{} is empty", path.display());
            faults.add(&[], message, "write the instructions into it");
        }
        Ok(text) => *instructions = text,
        Err(error) => {
            let message = format!("cannot read {}: {error}", path.display());
            faults.add(&[], message, "name a UTF-8 file, relative to this one");
        }
    }
}

/// Makes the prompt the same whichever editor saved the file.
fn normalise(instructions: &mut String) {
    *instructions = instructions.trim().replace("\r\n", "\n");
}
