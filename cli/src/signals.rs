//! Ctrl-C and SIGTERM, which stop, and SIGHUP, which reloads.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

#[cfg(unix)]
pub(crate) struct Signals(Vec<Signal>);

#[cfg(unix)]
impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self(vec![
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ]))
    }

    pub(crate) fn hangups() -> io::Result<Self> {
        Ok(Self(vec![signal(SignalKind::hangup())?]))
    }
}

#[cfg(windows)]
pub(crate) struct Signals(Vec<tokio::signal::windows::CtrlC>);

#[cfg(windows)]
impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self(vec![tokio::signal::windows::ctrl_c()?]))
    }

    pub(crate) fn hangups() -> io::Result<Self> {
        Ok(Self(Vec::new()))
    }
}

impl Signals {
    pub(crate) async fn next(&mut self) {
        std::future::poll_fn(|context| {
            match self
                .0
                .iter_mut()
                .any(|signal| signal.poll_recv(context).is_ready())
            {
                true => std::task::Poll::Ready(()),
                false => std::task::Poll::Pending,
            }
        })
        .await;
    }
}
