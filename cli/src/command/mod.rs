//! The subcommands. Each returns its exit code.

mod audit;
mod batch;
mod cards;
mod chat;
mod check;
mod decide;
mod eval;
mod init;
mod memories;
mod records;
mod replay;
mod run;
mod serve;
mod stats;

use agent_reach::{Decision, Journal, Topology};

use crate::args::{Args, Cards, Command, Finding, Memories, Records};
use crate::batch_file;
use crate::exit::{Failure, Result};
use crate::session::Session;

pub(crate) async fn run(
    Args {
        config,
        json,
        command,
    }: Args,
) -> Result {
    let topology = || Topology::load(&config);
    let decide = async |item, decision| {
        Session::with(topology()?, json, async |session| {
            decide::decide(session, item, decision).await
        })
        .await
    };
    match command {
        Command::Init => init::init(&config, json),
        Command::Check { live } => check::check(topology()?, &config, live, json).await,
        Command::Run(args) => {
            let topology = topology()?;
            if let Some(path) = &args.batch {
                let entries = batch_file::read(path, &args.sender, &topology)?;
                return Session::with(topology, json, async |session| {
                    batch::batch(session, entries, args.concurrency).await
                })
                .await;
            }
            let request = args.sender.request(&args.text.unwrap_or_default());
            Session::with(topology, json, async |session| {
                run::one(session, request).await
            })
            .await
        }
        Command::Chat(sender) => {
            Session::with(topology()?, json, async |session| {
                chat::chat(session, sender).await
            })
            .await
        }
        Command::Resume { run } => {
            Session::with(topology()?, json, async |session| {
                run::resume(session, run).await
            })
            .await
        }
        Command::Cancel { run } => {
            Session::with(topology()?, json, async |session| {
                decide::cancel(session, &run).await
            })
            .await
        }
        Command::Approve { item, args } => {
            decide(
                item,
                args.map_or_else(Decision::approve, Decision::approve_with),
            )
            .await
        }
        Command::Reject { item, reason } => decide(item, Decision::reject(reason)).await,
        Command::Resolve {
            item,
            finding: Some(Finding::Happened),
            ..
        } => decide(item, Decision::happened()).await,
        Command::Resolve {
            item,
            finding: Some(Finding::NotHappened),
            ..
        } => decide(item, Decision::not_happened()).await,
        Command::Resolve {
            item,
            finding: None,
            answer,
        } => decide(item, Decision::answer(answer.unwrap_or_default())).await,
        Command::Serve { listen } => serve::serve(&config, &listen, json).await,
        Command::Migrate { to } => {
            let moved = Journal::open(&topology()?).await?.move_to(&to).await?;
            crate::output::note(
                "Set `url` under [store] to the new database. The SQLite file no longer opens.",
            );
            records::count("moved", moved, json)
        }
        Command::Eval(args) => eval::eval(topology()?, args, json).await,
        Command::Records(command) => {
            let topology = topology()?;
            let journal = Journal::open(&topology).await?;
            let code = on_records(&journal, &topology, command, json).await;
            journal.close().await;
            code
        }
    }
}

async fn on_records(
    journal: &Journal,
    topology: &Topology,
    command: Records,
    json: bool,
) -> Result {
    match command {
        Records::Inbox => records::inbox(journal, json).await,
        Records::Runs(args) => records::runs(journal, args, json).await,
        Records::Trace { run } => records::trace(journal, &run, json).await,
        Records::Audit(args) => audit::audit(journal, args, json).await,
        Records::Stats(args) => stats::stats(journal, args, json).await,
        Records::Replay(args) => replay::replay(journal, args, json).await,
        Records::Cards { command, list } => {
            cards::cards(
                journal,
                topology,
                or_list(command, list, Cards::List)?,
                json,
            )
            .await
        }
        Records::Memories { command, list } => {
            memories::memories(journal, or_list(command, list, Memories::List)?, json).await
        }
        Records::Forget {
            whose: (key, value),
        } => records::erased(&journal.forget(&key, &value).await?, json),
        Records::Prune { older_than } => {
            records::count("pruned", journal.prune(older_than).await?, json)
        }
    }
}

/// The flags of `list` may stand without it. Before a subcommand they would be dropped without a word.
fn or_list<Subcommand, Flags: Default + PartialEq>(
    given: Option<Subcommand>,
    flags: Flags,
    list: fn(Flags) -> Subcommand,
) -> Result<Subcommand> {
    match given {
        None => Ok(list(flags)),
        Some(given) if flags == Flags::default() => Ok(given),
        Some(_) => Err(Failure::wrong_input("put the flags after the subcommand")),
    }
}
