//! Keeps the files that hold customers' data to the user who runs the program, and out of Git.
//!
//! Where a system has no Unix permissions, files keep those that their folder gives them.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// The folder beside a topology that is the runtime's own, whoever has made it.
pub(crate) const STATE_FOLDER: &str = ".reach";

/// Makes a folder that only its owner can enter. One that exists is the user's and stays as it is,
/// unless it is the [`STATE_FOLDER`].
pub fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;

    // Exports are often in a folder just inside it.
    for own in folder.ancestors().take(2) {
        if own.ends_with(STATE_FOLDER) {
            restrict(own);
            keep_out_of_git(own);
        }
    }
    Ok(())
}

/// As [`create_folder`], for a database. Git ignores a folder that had to be made for one.
pub fn create_database_folder(folder: &Path) -> io::Result<()> {
    let is_new = !folder.try_exists()?;
    create_folder(folder)?;
    if is_new {
        keep_out_of_git(folder);
    }
    Ok(())
}

/// Takes all rights to a file or folder from everyone but its owner, if it exists.
///
/// Only the owner may do so. Anyone else was let in on purpose, and is merely warned.
pub fn restrict(path: &Path) {
    if let Err(error) = remove_others_rights(path)
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!(path = %path.display(), %error, "other users may be able to read this");
    }
}

#[cfg(unix)]
fn remove_others_rights(path: &Path) -> io::Result<()> {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    const OTHERS_RIGHTS: u32 = 0o077;
    let mode = fs::metadata(path)?.permissions().mode();
    if mode & OTHERS_RIGHTS != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode & !OTHERS_RIGHTS))?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn remove_others_rights(_path: &Path) -> io::Result<()> {
    Ok(())
}

/// Gives a folder a `.gitignore` that covers all of it, unless it has one.
fn keep_out_of_git(folder: &Path) {
    let path = folder.join(".gitignore");
    match File::create_new(&path).and_then(|mut file| file.write_all(b"*\n")) {
        Ok(()) => restrict(&path),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => tracing::warn!(path = %path.display(), %error, "Git may take this folder"),
    }
}
