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

fn main() -> ExitCode {
    let args = args::Args::parse();
    let _telemetry = telemetry::Telemetry::start(matches!(args.command, args::Command::Serve { .. }), args.json);
    let runtime = tokio::runtime::Runtime::new().map_err(Into::into);
    let code = runtime.and_then(|runtime| runtime.block_on(command::run(args))).unwrap_or_else(|failure| {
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
