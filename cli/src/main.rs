//! The `reach` command, built on the public API of `agent-reach` and `reach-server` alone.
//!
//! `args` declares the command line, `command` has a module for each subcommand, and `exit` turns
//! what they return into an exit code. The other modules are what several subcommands share.

mod args;
mod batch_file;
mod command;
mod exit;
mod input;
mod live;
mod moment;
mod output;
mod presets;
mod prompt;
mod session;
mod signals;
mod telemetry;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Args, Command};
use crate::telemetry::Telemetry;

/// A run makes many small allocations, and frees them on other threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(unix)]
    allow_more_connections();
    let args = Args::parse();
    let is_server = matches!(args.command, Command::Serve { .. });
    let _telemetry = Telemetry::start(is_server, args.json);
    match run(args) {
        Ok(code) => ExitCode::from(code),
        Err(failure) => {
            if !failure.message.is_empty() {
                output::note(output::error_text(&failure.message));
            }
            ExitCode::from(failure.code)
        }
    }
}

fn run(args: Args) -> exit::Result {
    tokio::runtime::Runtime::new()?.block_on(command::dispatch(args))
}

/// Raises the limit on open files. Each run in flight has a connection, and shells commonly start
/// programs with room for 1,024.
#[cfg(unix)]
fn allow_more_connections() {
    use rustix::process::{Resource, getrlimit, setrlimit};

    const ENOUGH_FILES: u64 = 1 << 16;

    // A limit of `None` means that there is none.
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(ENOUGH_FILES);
    limit.current = limit.current.map(|current| current.max(wanted));
    // If the system refuses, the old limit is enough for all but the largest loads.
    let _ = setrlimit(Resource::Nofile, limit);
}
