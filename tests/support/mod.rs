//! What the tests share. A test file takes all of it with `use crate::support::*`.
//!
//! A typical test makes a [`World`], writes a topology with [`desk`] or [`worker`] and [`tool`],
//! gives it a model made by [`script`], and runs a request. It then checks the outcome, what the
//! model was shown, and what reached the world's server, which stands in for every backend.

mod assertions;
mod cases;
pub(crate) mod channels;
mod environment;
mod library;
pub(crate) mod node;
pub(crate) mod postgres;
mod process;
pub(crate) mod ralph;
mod requests;
mod runs;
mod scripted;
mod server;
mod smtp;
mod topology_text;
pub(crate) mod warehouse;
pub(crate) mod wire;
mod world;

pub(crate) use assertions::*;
pub(crate) use cases::*;
pub(crate) use environment::*;
pub(crate) use library::*;
pub(crate) use process::*;
pub(crate) use requests::*;
pub(crate) use runs::*;
pub(crate) use scripted::*;
pub(crate) use server::{Sent, reply};
pub(crate) use smtp::Smtp;
pub(crate) use topology_text::*;
pub(crate) use world::*;
