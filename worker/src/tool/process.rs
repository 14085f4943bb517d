//! Child processes that leave nothing behind. Commands and MCP servers both run as one.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

/// A running program in a process group of its own.
///
/// Dropping it kills all that the program has started. A Ctrl-C at the terminal does not reach the
/// group, so it cannot stop the program in the middle of a write.
pub(super) struct Process {
    child: Child,
    /// This is forgotten once it has been killed, since the system may reuse its id.
    #[cfg(unix)]
    group: Option<Pid>,
}

/// The standard streams of a [`Process`].
pub(super) struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Process {
    /// Starts the program `words[0]` in `folder`, with the other words as its arguments.
    ///
    /// The program is looked up in this process's `PATH`, but its own environment is only `env`.
    pub(super) fn start(
        words: &[String],
        env: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
        folder: &Path,
    ) -> Result<(Self, Pipes), String> {
        let name = &words[0];
        let Ok(program) = which::which_in(name, std::env::var_os("PATH"), folder) else {
            return Err(format!(
                "cannot start `{name}`: there is no such program; install it, or give its path"
            ));
        };
        let mut command = Command::new(program);
        command
            .args(&words[1..])
            .env_clear()
            .envs(env)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        // With 0, the new group takes the id of the child.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command
            .spawn()
            .map_err(|error| format!("cannot start `{name}`: {error}"))?;

        let pipes = Pipes {
            stdin: child.stdin.take().expect("stdin is piped"),
            stdout: child.stdout.take().expect("stdout is piped"),
            stderr: child.stderr.take().expect("stderr is piped"),
        };
        let process = Self {
            #[cfg(unix)]
            group: child.id().and_then(|id| Pid::from_raw(id.cast_signed())),
            child,
        };
        Ok((process, pipes))
    }

    /// Waits for the program itself, and then kills what it has left running.
    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await;
        self.kill_group();
        status
    }

    /// Stops a program whose input has been closed.
    ///
    /// It gets a moment to end by itself, is then asked to, and is killed after another moment.
    #[cfg(feature = "mcp")]
    pub(super) async fn stop(&mut self) {
        const MOMENT: std::time::Duration = std::time::Duration::from_secs(1);
        if tokio::time::timeout(MOMENT, self.wait()).await.is_ok() {
            return;
        }
        // These steps fail only if the program is gone already, which is their aim.
        #[cfg(unix)]
        if let Some(group) = self.group {
            let _ = kill_process_group(group, Signal::TERM);
        }
        let _ = tokio::time::timeout(MOMENT, self.wait()).await;
        self.kill_group();
        let _ = self.child.kill().await;
    }

    fn kill_group(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.group.take() {
            // This fails if the whole group has ended already.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
    }
}
