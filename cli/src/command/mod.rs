//! The subcommands. [`dispatch`] picks one, and each returns its exit code.

mod audit;
mod batch;
mod cards;
mod chat;
mod check;
mod decide;
mod dispatch;
mod eval;
mod frame;
mod init;
mod memories;
mod quality;
mod records;
mod replay;
mod run;
mod search;
mod serve;
mod show;
mod stats;
mod switches;
mod trace;

pub(crate) use dispatch::dispatch;
