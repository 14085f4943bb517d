use std::io::{IsTerminal, Write};
use std::time::SystemTime;

use console::style;
use tokio::sync::mpsc;

use crate::args::Sender;
use crate::exit::{self, Result};
use crate::output;
use crate::session::Session;

pub(super) async fn chat(session: &Session, mut sender: Sender) -> Result {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let id = sender.conversation.get_or_insert_with(|| {
        format!(
            "chat-{:x}-{:x}",
            since_epoch.as_millis(),
            std::process::id()
        )
    });
    let interactive = std::io::stdin().is_terminal();
    output::note(
        style(format!(
            "Conversation {id}.{}",
            if interactive { " Ctrl-D ends it." } else { "" }
        ))
        .dim()
        .for_stderr(),
    );

    // A thread of our own, because tokio would not exit while its reader waits for a line.
    let (typed, mut lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        std::io::stdin()
            .lines()
            .try_for_each(|line| typed.blocking_send(line))
    });
    loop {
        if interactive {
            write!(std::io::stderr(), "\n{} ", style(">").bold().for_stderr())?;
        }
        let line = tokio::select! {
            biased;
            () = session.stopping() => return Ok(exit::INTERRUPTED),
            line = lines.recv() => line,
        };
        let Some(line) = line.transpose()? else {
            return Ok(exit::OK);
        };
        let text = line.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        super::run::one(session, sender.request(text)).await?;
    }
}
