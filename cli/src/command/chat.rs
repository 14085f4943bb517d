//! `reach chat`: each line of standard input is one turn of a conversation.

use std::io::{self, IsTerminal, Write};
use std::time::SystemTime;

use console::style;
use tokio::sync::mpsc;

use super::run;
use crate::args::RequestOptions;
use crate::exit::{self, Result};
use crate::output;
use crate::session::Session;

pub(super) async fn chat(session: &Session, mut options: RequestOptions) -> Result {
    let id = options.conversation.get_or_insert_with(new_conversation_id);
    let is_interactive = io::stdin().is_terminal();
    let hint = if is_interactive {
        " Ctrl-D ends it."
    } else {
        ""
    };
    output::note(
        style(format!("Conversation {id}.{hint}"))
            .dim()
            .for_stderr(),
    );

    let mut lines = read_lines();
    loop {
        if is_interactive {
            write!(io::stderr(), "\n{} ", style(">").bold().for_stderr())?;
        }
        // After a signal no further turn starts, even if its line is there already.
        let line = tokio::select! {
            biased;
            () = session.stop_requested() => return Ok(exit::INTERRUPTED),
            line = lines.recv() => line,
        };
        let Some(line) = line.transpose()? else {
            return Ok(exit::OK);
        };
        // A file that is piped in may start with a byte order mark.
        let text = line.trim_start_matches('\u{feff}').trim();
        if !text.is_empty() {
            run::one(session, options.request(text)).await?;
        }
    }
}

fn new_conversation_id() -> String {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!(
        "chat-{:x}-{:x}",
        since_epoch.as_millis(),
        std::process::id()
    )
}

/// Reads standard input on a thread of its own, because tokio would not exit while its own reader
/// waits for a line.
fn read_lines() -> mpsc::Receiver<io::Result<String>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        for line in io::stdin().lines() {
            if sender.blocking_send(line).is_err() {
                break;
            }
        }
    });
    receiver
}
