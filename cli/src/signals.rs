//! The signals that the command obeys: Ctrl-C and SIGTERM stop it, and SIGHUP reloads a server.
//!
//! From the moment that a [`Signals`] is made, its signals no longer end the process, and none of
//! them is missed between two calls of [`Signals::next`].

use std::io;
use std::task::Poll;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC as Signal, ctrl_c};

/// Listens for several signals that mean the same.
pub(crate) struct Signals(Vec<Signal>);

impl Signals {
    /// Ctrl-C, and SIGTERM where there is one.
    pub(crate) fn stops() -> io::Result<Self> {
        #[cfg(unix)]
        let signals = vec![
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ];
        #[cfg(windows)]
        let signals = vec![ctrl_c()?];
        Ok(Self(signals))
    }

    /// SIGHUP. Windows has none, so there it never comes.
    pub(crate) fn hangups() -> io::Result<Self> {
        #[cfg(unix)]
        let signals = vec![signal(SignalKind::hangup())?];
        #[cfg(windows)]
        let signals = Vec::new();
        Ok(Self(signals))
    }

    /// Waits for any of the signals.
    pub(crate) async fn next(&mut self) {
        std::future::poll_fn(|context| {
            for signal in &mut self.0 {
                if signal.poll_recv(context).is_ready() {
                    return Poll::Ready(());
                }
            }
            Poll::Pending
        })
        .await;
    }
}
