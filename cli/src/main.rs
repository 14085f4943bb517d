//! The `reach` command, built on the public API of `agent-reach` alone.

mod args;
mod batch_file;
mod command;
mod exit;
mod input;
mod live;
mod output;
mod session;
mod signals;
mod telemetry;

use std::process::ExitCode;

use clap::Parser;

/// A run makes many small allocations, and frees them on other threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each run in flight has a connection, and shells commonly start programs with room for 1,024.
#[cfg(unix)]
fn allow_more_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(1 << 16);
    let current = limit.current.map(|current| current.max(wanted));
    let _stays_as_it_was = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}

fn main() -> ExitCode {
    #[cfg(unix)]
    allow_more_connections();
    let args = args::Args::parse();
    let _telemetry = telemetry::Telemetry::start(
        matches!(args.command, args::Command::Serve { .. }),
        args.json,
    );
    let runtime = tokio::runtime::Runtime::new().map_err(Into::into);
    let code = runtime
        .and_then(|runtime| runtime.block_on(command::run(args)))
        .unwrap_or_else(|failure| {
            if !failure.message.is_empty() {
                output::note(format_args!(
                    "{} {}",
                    console::style("error:").red().bold().for_stderr(),
                    output::plain(&failure.message)
                ));
            }
            failure.code
        });
    ExitCode::from(code)
}
