//! Runs the trials of an evaluation.
//!
//! Each trial has a runtime of its own in a temporary folder, so that none sees what another wrote
//! or learnt. They share only the models, so that a local one is loaded once.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use reach_shared::journal::state::RunState;
use reach_shared::topology::{DatabaseUrl, Topology};
use reach_store::{History, Seeding, Store, StoreError};
use reach_worker::learning::card::StoredCard;
use reach_worker::{Agents, OnProgress, Sandbox, Services};

use super::case::{Case, Miss};
use super::report::{Report, Scores};
use crate::conversation::history;
use crate::error::Error;
use crate::lifecycle::activations::Activations;
use crate::lifecycle::intake;
use crate::lifecycle::setup::{self, Connected};
use crate::records;

/// How to evaluate.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// How often each case is run. The default is 1.
    pub trials: NonZeroU32,
    /// How many trials run at once. The default is 1.
    pub concurrency: NonZeroU32,
    /// Each trial starts with a copy of the store's cards and the topology's. The default is true.
    pub cards: bool,
    /// Writes are really sent, at every trial. The default is false: a write that does not go to
    /// the trial's own SQLite databases or exports then gets an empty success instead.
    pub send_writes: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            trials: NonZeroU32::MIN,
            concurrency: NonZeroU32::MIN,
            cards: true,
            send_writes: false,
        }
    }
}

/// One run of one case.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Trial {
    /// The case's place among those given, from 0.
    pub case: usize,
    /// What happened instead, unless it met its `expect`.
    pub miss: Option<Miss>,
}

/// A trial, with the run that its figures come from.
struct Tried {
    trial: Trial,
    run: RunState,
}

/// Runs each case as often as the options say, and tells `each` how every trial went.
pub(crate) async fn evaluate(
    connected: Connected,
    progress: OnProgress,
    cases: &[Case],
    options: Options,
    each: impl Fn(&Trial),
) -> Result<Report, Error> {
    let Connected { services, topology } = connected;
    let mut cards = None;
    if options.cards {
        cards = Some(stored_cards(&topology).await?);
    }
    let evaluation = Evaluation {
        topology,
        services,
        cards,
        send_writes: options.send_writes,
        progress,
        cases,
    };

    let groups = group_by_conversation(cases);
    let count = options.trials.get() as usize * groups.len();
    // They go by number, since a closure over references would keep this future from being `Send`.
    let trials = (0..count).map(|number| evaluation.run(&groups[number % groups.len()], &each));
    let mut trials = futures::stream::iter(trials).buffered(options.concurrency.get() as usize);

    let mut scores = Scores::new(cases);
    while let Some(group) = trials.try_next().await? {
        for Tried { trial, run } in group {
            scores.add(trial.case, &run, trial.miss);
        }
    }
    evaluation.services.close().await;
    Ok(scores.report(options.trials.get()))
}

/// The cards of the topology's real store. An evaluation does not create that store.
async fn stored_cards(topology: &Topology) -> Result<Vec<StoredCard>, Error> {
    let url = topology.store_url();
    if let DatabaseUrl::Sqlite(path) = &url
        && !path.exists()
    {
        return Ok(Vec::new());
    }
    Ok(Store::open(&url).await?.cards().list().await?)
}

/// The places of the cases that share a runtime: those of one conversation, or else one alone.
fn group_by_conversation(cases: &[Case]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut group_of = HashMap::new();
    for (place, case) in cases.iter().enumerate() {
        let group = match &case.request.arrival.conversation {
            Some(conversation) => *group_of.entry(conversation).or_insert(groups.len()),
            None => groups.len(),
        };
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push(place);
    }
    groups
}

/// What all trials share.
struct Evaluation<'a> {
    topology: Arc<Topology>,
    services: Services,
    /// It is `None` if trials run without any cards, even the topology's.
    cards: Option<Vec<StoredCard>>,
    send_writes: bool,
    progress: OnProgress,
    cases: &'a [Case],
}

impl Evaluation<'_> {
    /// Runs the cases at these places one after the other, on one new runtime.
    async fn run(&self, places: &[usize], each: &impl Fn(&Trial)) -> Result<Vec<Tried>, Error> {
        let folder = tempfile::tempdir()
            .map_err(|error| StoreError::Failed(format!("no temporary folder: {error}")))?;
        let activations = self.start_runtime(folder.path()).await?;
        let resources = activations.resources();
        let _shutdown_on_drop = resources.draining.clone().drop_guard();

        let mut tried = Vec::new();
        for &place in places {
            let case = &self.cases[place];
            let activation = intake::submit(&activations, case.request.clone()).await?;
            let outcome = activation.outcome().await?;
            // A reflection is part of what a run costs.
            activations.idle().await;

            let run = records::load(&resources.store, &activation.run).await?;
            let ledger = history::ledger_of(&self.topology, run, History::default());
            let trial = Trial {
                case: place,
                miss: case.judge(&ledger, outcome),
            };
            each(&trial);
            tried.push(Tried {
                trial,
                run: ledger.run,
            });
        }
        Ok(tried)
    }

    async fn start_runtime(&self, folder: &Path) -> Result<Arc<Activations>, Error> {
        let sandbox = Sandbox {
            folder,
            sends_writes: self.send_writes,
        };
        let agents =
            Agents::new(&self.topology, &self.services, Some(sandbox)).map_err(Error::Setup)?;
        let store = Store::open(&DatabaseUrl::Sqlite(folder.join("trial.db"))).await?;
        if let Some(cards) = &self.cards {
            store.cards().copy(cards).await?;
            setup::seed_cards(&store, &self.topology, Seeding::Match).await?;
        }
        setup::start(self.topology.clone(), agents, store, self.progress.clone()).await
    }
}
