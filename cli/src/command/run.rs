//! `reach run` with one request, and `reach resume`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::SystemTime;

use agent_reach::{Approver, Error, Outcome};

use crate::args::RequestOptions;
use crate::exit::{self, Failure, Result};
use crate::prompt::{Prompt, Typed};
use crate::session::Session;
use crate::{live, output};

/// Runs a request, and prints its outcome. A confirmation is asked for at once on a terminal, and
/// otherwise left to a command that is printed.
pub(super) async fn one(
    session: &Session,
    config: &Path,
    mut options: RequestOptions,
    text: &str,
) -> Result {
    if session.as_json {
        return Ok(exit::code(&turn(session, &options, text).await?));
    }
    // The answer to a question is the next turn of its conversation.
    if options.conversation.is_none() && session.runtime.topology().asks_customers() {
        options.conversation = Some(new_conversation_id());
    }
    let mut outcome = turn(session, &options, text).await?;

    if asks_to_confirm(&outcome) && io::stdin().is_terminal() && io::stdout().is_terminal() {
        let mut prompt = Prompt::open();
        while asks_to_confirm(&outcome) {
            match prompt.next(session).await? {
                Typed::Line(text) if text.is_empty() => {}
                Typed::Line(text) => outcome = turn(session, &options, &text).await?,
                Typed::End | Typed::Stop => break,
            }
        }
    }
    if asks_to_confirm(&outcome) {
        output::line("\nTo confirm (or with `no`, to decline):")?;
        output::line(format!("  {}", command_to_confirm(config, &options)))?;
    }
    Ok(exit::code(&outcome))
}

/// Runs one message of whoever sits at the terminal, and prints its outcome.
pub(super) async fn turn(
    session: &Session,
    options: &RequestOptions,
    text: &str,
) -> Result<Outcome> {
    let run = session.runtime.submit(options.request(text)).await?;
    if session.as_json {
        let outcome = run.outcome().await?;
        output::json(&outcome)?;
        return Ok(outcome);
    }
    let outcome = live::watch(&session.runtime.journal(), &run).await?;
    // The answer has the question, and the next message decides it, so its items are not shown.
    let mut shown = outcome.clone();
    shown
        .pending
        .retain(|item| item.approver != Approver::Customer);
    output::outcome(&shown)?;
    Ok(outcome)
}

fn asks_to_confirm(outcome: &Outcome) -> bool {
    let mut items = outcome.pending.iter();
    items.any(|item| item.approver == Approver::Customer)
}

/// The command line that says yes as the same customer.
fn command_to_confirm(config: &Path, options: &RequestOptions) -> String {
    let mut words = vec!["reach".to_owned()];
    if config != Path::new("agents.toml") {
        words.push(option("-c", &config.to_string_lossy()));
    }
    words.push("run yes".into());
    if let Some(conversation) = &options.conversation {
        words.push(option("--conversation", conversation));
    }
    for (key, value) in &options.context {
        words.push(format!("--context {}={}", quoted(key), quoted(value)));
    }
    words.join(" ")
}

/// A value that starts with a dash would be taken for another flag, unless it is joined to its own.
fn option(flag: &str, value: &str) -> String {
    let joint = if value.starts_with('-') { '=' } else { ' ' };
    format!("{flag}{joint}{}", quoted(value))
}

/// A word as a shell must be given it. Only a NUL cannot be quoted, and no argument has one.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

pub(super) fn new_conversation_id() -> String {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!(
        "chat-{:x}-{:x}",
        since_epoch.as_millis(),
        std::process::id()
    )
}

/// Carries on the named run, or without a name all that were interrupted.
pub(super) async fn resume(session: &Session, run: Option<String>) -> Result {
    match run {
        Some(run) => session.report(&session.runtime.resume(&run).await?),
        None => resume_all(session).await,
    }
}

/// One run's error does not keep the others from being reported. The highest exit code wins.
async fn resume_all(session: &Session) -> Result {
    let runs = session.runtime.resume_all().await?;
    if runs.is_empty() {
        output::note("No run was interrupted.");
    }
    let mut code = exit::OK;
    for run in runs {
        match run.outcome().await {
            Ok(outcome) => {
                output::json_or(session.as_json, &outcome, output::outcome_line)?;
                code = code.max(exit::code(&outcome));
            }
            // Another process is carrying it on, which is no failure.
            Err(busy @ Error::Busy(_)) => output::note(busy),
            Err(error) => {
                output::note(format!("{}: {error}", run.id()));
                code = code.max(Failure::from(error).code);
            }
        }
    }
    Ok(code)
}
