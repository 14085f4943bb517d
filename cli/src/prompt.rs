//! Reads what the user types, a line at a time.

use std::io::{self, IsTerminal, Write};

use console::style;
use tokio::sync::mpsc;

use crate::session::Session;

/// Standard input, with a prompt where it is a terminal.
pub(crate) struct Prompt {
    lines: mpsc::Receiver<io::Result<String>>,
}

/// What came of waiting for a line.
pub(crate) enum Typed {
    /// A line without the space around it, which may leave nothing.
    Line(String),
    /// The input has ended.
    End,
    /// The user has asked to stop.
    Stop,
}

impl Prompt {
    /// Starts to read on a thread of its own, because tokio would not exit while its own reader
    /// waits for a line.
    pub(crate) fn open() -> Self {
        let (sender, lines) = mpsc::channel(1);
        std::thread::spawn(move || {
            for line in io::stdin().lines() {
                if sender.blocking_send(line).is_err() {
                    break;
                }
            }
        });
        Self { lines }
    }

    pub(crate) async fn next(&mut self, session: &Session) -> io::Result<Typed> {
        if io::stdin().is_terminal() {
            write!(io::stderr(), "\n{} ", style(">").bold().for_stderr())?;
        }
        // After a signal no further turn starts, even if its line is there already.
        let line = tokio::select! {
            biased;
            () = session.stop_requested() => return Ok(Typed::Stop),
            line = self.lines.recv() => line,
        };
        let Some(line) = line.transpose()? else {
            // Ctrl-D ends no line, so the shell's prompt would follow this one's.
            if io::stdin().is_terminal() {
                writeln!(io::stderr())?;
            }
            return Ok(Typed::End);
        };
        // A file that is piped in may start with a byte order mark.
        let text = line.trim_start_matches('\u{feff}').trim();
        Ok(Typed::Line(text.into()))
    }
}
