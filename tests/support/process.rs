//! The `reach` binary, and what a process leaves behind when it ends.

use serde_json::Value;
use tokio::process::Child;

/// The path of the `reach` binary that Cargo built for these tests.
pub(crate) const REACH: &str = env!("CARGO_BIN_EXE_reach");

/// A process that has ended.
pub(crate) struct Finished {
    /// The exit code, which is `None` if a signal ended the process.
    pub code: Option<i32>,
    /// All that it wrote to standard output.
    pub out: String,
    /// All that it wrote to standard error.
    pub err: String,
}

impl Finished {
    /// Reads standard output as one JSON value a line.
    pub(crate) fn lines(&self) -> Vec<Value> {
        self.out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Reads standard output as one JSON value. If it is none, the panic shows both streams.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        match serde_json::from_str(&self.out) {
            Ok(value) => value,
            Err(_) => panic!("exit {:?}: {}{}", self.code, self.out, self.err),
        }
    }
}

/// Waits for a process to end, and collects its output.
pub(crate) async fn finish(child: Child) -> Finished {
    let output = child.wait_with_output().await.unwrap();
    Finished {
        code: output.status.code(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}
