//! The subcommands. Each returns its exit code.

mod audit;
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

use crate::args::{Args, Command, Finding};
use crate::batch_file;
use crate::exit::Result;
use crate::session::Session;

pub(crate) async fn run(Args { config, json, command }: Args) -> Result {
    let topology = || Topology::load(&config);
    let journal = async || Result::Ok(Journal::open(&topology()?).await?);
    let decide = async |item, decision| {
        Session::with(topology()?, json, async |session| decide::decide(session, item, decision).await).await
    };
    match command {
        Command::Init => init::init(&config, json),
        Command::Check { live } => check::check(topology()?, &config, live, json).await,
        Command::Run(args) => {
            let topology = topology()?;
            if let Some(path) = &args.batch {
                let entries = batch_file::read(path, &args.sender, &topology)?;
                return Session::with(topology, json, async |session| {
                    run::batch(session, entries, args.concurrency).await
                })
                .await;
            }
            let request = args.sender.request(&args.text.unwrap_or_default());
            Session::with(topology, json, async |session| run::one(session, request).await).await
        }
        Command::Chat(sender) => {
            Session::with(topology()?, json, async |session| chat::chat(session, sender).await).await
        }
        Command::Resume { run } => {
            Session::with(topology()?, json, async |session| run::resume(session, run).await).await
        }
        Command::Cancel { run } => {
            Session::with(topology()?, json, async |session| decide::cancel(session, &run).await).await
        }
        Command::Approve { item, args } => {
            decide(item, args.map_or_else(Decision::approve, Decision::approve_with)).await
        }
        Command::Reject { item, reason } => decide(item, Decision::reject(reason)).await,
        Command::Resolve { item, finding: Some(Finding::Happened), .. } => decide(item, Decision::happened()).await,
        Command::Resolve { item, finding: Some(Finding::NotHappened), .. } => {
            decide(item, Decision::not_happened()).await
        }
        Command::Resolve { item, finding: None, answer } => {
            decide(item, Decision::answer(answer.unwrap_or_default())).await
        }
        Command::Serve { listen } => serve::serve(&config, &listen, json).await,
        Command::Migrate { to } => {
            let moved = journal().await?.move_to(&to).await?;
            crate::output::note("Set `url` under [store] to the new database. The SQLite file no longer opens.");
            records::count("moved", moved, json)
        }
        Command::Inbox => records::inbox(&journal().await?, json).await,
        Command::Runs(args) => records::runs(&journal().await?, args, json).await,
        Command::Trace { run } => records::trace(&journal().await?, &run, json).await,
        Command::Audit(args) => audit::audit(&journal().await?, args, json).await,
        Command::Stats(args) => stats::stats(&journal().await?, args, json).await,
        Command::Replay(args) => replay::replay(&journal().await?, args, json).await,
        Command::Eval(args) => eval::eval(topology()?, args, json).await,
        Command::Cards { command } => cards::cards(&topology()?, command, json).await,
        Command::Memories { command } => memories::memories(&journal().await?, command, json).await,
        Command::Forget { whose: (key, value) } => {
            records::count("erased", journal().await?.forget(&key, &value).await?, json)
        }
        Command::Prune { older_than } => records::count("pruned", journal().await?.prune(older_than).await?, json),
    }
}
