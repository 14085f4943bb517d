//! Child processes that leave nothing behind.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

/// A program in a process group of its own. Dropping it kills all that it has started, and a Ctrl-C at the terminal
/// does not reach it in the middle of a write.
pub(super) struct Process {
    child: Child,
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
}

pub(super) type Pipes = (ChildStdin, ChildStdout, ChildStderr);

impl Process {
    /// The program is looked up in this process's `PATH`, and gets only `env`. It runs in `folder`.
    pub(super) fn start(
        words: &[String],
        env: impl Iterator<Item = (String, String)>,
        folder: &Path,
    ) -> Result<(Self, Pipes), String> {
        let cannot =
            |cause: &dyn std::fmt::Display| format!("cannot start `{}`: {cause}", words[0]);
        let program = which::which_in(&words[0], std::env::var_os("PATH"), folder)
            .map_err(|_| cannot(&"there is no such program; install it, or give its path"))?;
        let mut command = Command::new(program);
        command
            .args(&words[1..])
            .env_clear()
            .envs(env)
            .current_dir(folder)
            .kill_on_drop(true);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn().map_err(|error| cannot(&error))?;
        let ((stdin, stdout), stderr) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .zip(child.stderr.take())
            .expect("all three are piped");
        let process = Self {
            #[cfg(unix)]
            group: child
                .id()
                .and_then(|id| rustix::process::Pid::from_raw(id.cast_signed())),
            child,
        };
        Ok((process, (stdin, stdout, stderr)))
    }

    /// Waits for the program itself, and then kills what it has left running.
    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await;
        self.kill_group();
        status
    }

    fn kill_group(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.group.take() {
            let _already_gone =
                rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }

    /// For a program whose input has been closed: gives it a moment to end, then asks it to, then makes it.
    #[cfg(feature = "mcp")]
    pub(super) async fn stop(&mut self) {
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);
        if tokio::time::timeout(PATIENCE, self.wait()).await.is_err() {
            #[cfg(unix)]
            let _already_gone = self.group.map(|group| {
                rustix::process::kill_process_group(group, rustix::process::Signal::TERM)
            });
            let _ = tokio::time::timeout(PATIENCE, self.wait()).await;
            self.kill_group();
            let _ = self.child.kill().await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
    }
}
