//! Accepts connections, and closes those whose peer keeps the server waiting.
//!
//! Each connection holds a file descriptor, of which a process has only so many. So one that is
//! idle, half-sent or not being read is closed after a while, and sooner when there are too many.
//! One on which the server is at work is never closed, however long a run or a stream takes.
//!
//! [`accept`] has the loop. It learns what each connection waits for from a [`watch`], which the
//! wrappers of [`watched`] keep up to date.

pub(crate) mod accept;
mod watch;
mod watched;
