//! Gives each subcommand what it needs, and calls it.
//!
//! A subcommand that starts or carries on runs gets a [`Session`]. One that only reads or tidies
//! the store gets a [`Journal`], and so starts no model and no tool, and needs none of their keys.

use std::path::Path;

use agent_reach::{Decision, Journal, Topology};

use super::{
    audit, batch, cards, chat, check, decide, eval, init, memories, quality, records, replay, run,
    search, serve, show, stats, switches, trace,
};
use crate::args::{Args, Cards, Command, Finding, Item, Memories, Records, Run};
use crate::batch_file;
use crate::exit::{Failure, Result};
use crate::session::Session;

/// Carries out a command line.
pub(crate) async fn dispatch(args: Args) -> Result {
    let config = args.config.as_path();
    let as_json = args.json;
    match args.command {
        Command::Init { provider, model } => {
            init::init(config, provider.as_deref(), model.as_deref(), as_json)
        }
        Command::Check { live } => {
            check::check(Topology::load(config)?, config, live, as_json).await
        }
        Command::Run(args) => run_requests(config, args, as_json).await,
        Command::Chat(options) => {
            let work = async |session: &Session| chat::chat(session, options).await;
            Session::run(Topology::load(config)?, as_json, work).await
        }
        Command::Resume { run } => {
            let work = async |session: &Session| run::resume(session, run).await;
            Session::run(Topology::load(config)?, as_json, work).await
        }
        Command::Cancel { run } => {
            let work = async |session: &Session| decide::cancel(session, &run).await;
            Session::run(Topology::load(config)?, as_json, work).await
        }
        Command::Approve { item, args } => {
            let decision = match args {
                Some(args) => Decision::approve_with(args),
                None => Decision::approve(),
            };
            decide_item(config, item, decision, as_json).await
        }
        Command::Reject { item, reason } => {
            decide_item(config, item, Decision::reject(reason), as_json).await
        }
        Command::Resolve {
            item,
            finding,
            answer,
        } => {
            // The command line has exactly one of `--as` and `--answer`.
            let decision = match finding {
                Some(Finding::Happened) => Decision::happened(),
                Some(Finding::NotHappened) => Decision::not_happened(),
                None => Decision::answer(answer.unwrap_or_default()),
            };
            decide_item(config, item, decision, as_json).await
        }
        Command::Search(args) => search::search(Topology::load(config)?, args, as_json).await,
        Command::Serve { listen } => serve::serve(config, &listen, as_json).await,
        Command::Migrate { to } => {
            records::migrate(&Topology::load_for_records(config)?, &to, as_json).await
        }
        Command::Eval(args) => eval::eval(config, args, as_json).await,
        Command::Records(command) => {
            let topology = Topology::load_for_records(config)?;
            let journal = Journal::open(&topology).await?;
            let code = on_records(&journal, &topology, command, as_json).await;
            journal.close().await;
            code
        }
    }
}

/// Runs one request or a batch. A batch file is checked before a runtime is started for it.
async fn run_requests(config: &Path, args: Run, as_json: bool) -> Result {
    let topology = Topology::load(config)?;
    if let Some(path) = &args.batch {
        let entries = batch_file::read_batch(path, &args.options, &topology, config)?;
        let work = async |session: &Session| batch::batch(session, entries, &args).await;
        Session::run(topology, as_json, work).await
    } else {
        let text = args.text.unwrap_or_default();
        let work = async |session: &Session| run::one(session, config, args.options, &text).await;
        Session::run(topology, as_json, work).await
    }
}

async fn decide_item(config: &Path, item: Item, decision: Decision, as_json: bool) -> Result {
    let work = async |session: &Session| decide::decide(session, item, decision).await;
    Session::run(Topology::load(config)?, as_json, work).await
}

async fn on_records(
    journal: &Journal,
    topology: &Topology,
    command: Records,
    as_json: bool,
) -> Result {
    match command {
        Records::Inbox => records::inbox(journal, as_json).await,
        Records::Hold { which, reason } => switches::hold(journal, which, reason, as_json).await,
        Records::Release(which) => switches::release(journal, which, as_json).await,
        Records::Holds => switches::list(journal, as_json).await,
        Records::Unanswered(args) => quality::unanswered(journal, args, as_json).await,
        Records::Export { whose } => {
            let (key, value) = whose;
            records::export(journal, &key, &value, as_json).await
        }
        Records::Runs(args) => records::runs(journal, args, as_json).await,
        Records::Show { run, save } => show::show(journal, &run, save.as_deref(), as_json).await,
        Records::Trace { run } => trace::trace(journal, &run, as_json).await,
        Records::Audit(args) => audit::audit(journal, args, as_json).await,
        Records::Stats(args) => stats::stats(journal, topology, args, as_json).await,
        Records::Replay(args) => replay::replay(journal, args, as_json).await,
        Records::Cards { command, list } => {
            let command = subcommand_or_list(command, list, Cards::List)?;
            cards::cards(journal, topology, command, as_json).await
        }
        Records::Memories { command, list } => {
            let command = subcommand_or_list(command, list, Memories::List)?;
            memories::memories(journal, command, as_json).await
        }
        Records::Forget { whose } => {
            let (key, value) = whose;
            records::forget(journal, &key, &value, as_json).await
        }
        Records::Prune { older_than } => records::prune(journal, older_than, as_json).await,
    }
}

/// `reach cards` and `reach memories` mean `list` when they have no subcommand, and then take its
/// flags. Before a subcommand those flags are refused, since they would be dropped without a word.
fn subcommand_or_list<Subcommand, Flags: Default + PartialEq>(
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
