//! What a test takes from outside itself: `REACH_TEST_*` variables and the repository's files.

use std::path::{Path, PathBuf};

/// The address of a service that `.ci/services` has started, from `REACH_TEST_<name>`.
pub(crate) fn service(name: &str) -> String {
    std::env::var(format!("REACH_TEST_{name}")).expect("run this test under .ci/services")
}

/// A size or a seed, which `REACH_TEST_<name>` may change for a longer or a different run.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    match std::env::var(format!("REACH_TEST_{name}")) {
        Ok(value) => value.parse().unwrap(),
        Err(_) => default,
    }
}

/// The absolute form of a path that is given from the repository's root.
pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
