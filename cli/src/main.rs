//! The `reach` command, built on the public API of `agent-reach` alone.

mod args;
mod batch_file;
mod command;
mod exit;
mod input;
mod live;
mod output;
mod session;

use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::FmtSpan;

#[tokio::main]
async fn main() -> ExitCode {
    let args = args::Args::parse();
    let filter = EnvFilter::try_from_env("REACH_LOG").unwrap_or_else(|_| EnvFilter::new("agent_reach=warn,reach=warn"));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(std::io::stderr)
        .init();
    let code = command::run(args).await.unwrap_or_else(|failure| {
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
