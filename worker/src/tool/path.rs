//! Tells whether an argument would lead out of the folder that a command or a URL puts it in.
//!
//! Nothing says which arguments a program or a service reads as paths, or on which system. So this
//! goes by the text alone, and takes both kinds of slash for separators.

const SEPARATORS: [char; 2] = ['/', '\\'];

/// Counts the parts of a path that are `..`.
pub(super) fn steps_up(path: &str) -> usize {
    let parts = path.split(SEPARATORS);
    parts.filter(|part| part.trim() == "..").count()
}

/// Says whether a path starts at a root or a drive, or is the URL of a file.
pub(super) fn is_absolute(path: &str) -> bool {
    let Some((start, rest)) = path.split_once(':') else {
        return path.starts_with(SEPARATORS);
    };
    let is_drive = start.len() == 1 && start.starts_with(char::is_alphabetic);
    let names_root = is_drive || start.eq_ignore_ascii_case("file");
    start.starts_with(SEPARATORS) || (names_root && rest.starts_with(SEPARATORS))
}
