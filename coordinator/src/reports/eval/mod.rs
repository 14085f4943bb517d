//! Running test cases many times over, each time in a world of its own.

mod case;
mod report;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use reach_shared::journal::state::RunState;
use reach_shared::time;
use reach_shared::topology::{DatabaseUrl, Seed};
use reach_store::{Seeding, Store, StoreError};
use reach_worker::learning::card::StoredCard;
use reach_worker::{Agents, OnProgress, Services};

pub use self::case::Case;
pub use self::report::{CaseReport, Miss, Report};
use crate::lifecycle::engine::Engine;
use crate::{Error, Runtime, RuntimeBuilder, Topology};

/// How to evaluate.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// How often each case is run. The default is 1.
    pub trials: NonZeroU32,
    /// Trials at once. The default is 1.
    pub concurrency: NonZeroU32,
    /// Each trial starts with a copy of the store's cards and the topology's. The default is true.
    pub cards: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            trials: NonZeroU32::MIN,
            concurrency: NonZeroU32::MIN,
            cards: true,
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

impl RuntimeBuilder {
    /// Runs each case, and tells `each` how every trial went.
    ///
    /// A trial has a temporary store, and SQLite tools get fresh databases: made from their `init`, or else copied.
    /// Other tools are called as they are. The cases of one conversation share a trial, in their order.
    pub async fn evaluate(
        self,
        cases: &[Case],
        options: Options,
        each: impl Fn(&Trial),
    ) -> Result<Report, Error> {
        let (topology, services) = self.topology.start_services(self.supplied).await?;
        let url = topology.0.store_url();
        let cards = match options.cards {
            true if matches!(&url, DatabaseUrl::Sqlite(path) if !path.exists()) => Some(Vec::new()),
            true => Some(Store::open(&url).await?.cards().cards().await?),
            false => None,
        };
        let lab = Lab {
            topology,
            services: services.into(),
            cards,
            progress: self.progress,
        };
        let stories = stories(cases);
        // By number, since a closure over references would keep this future from being `Send`.
        let trials = (0..options.trials.get() as usize * stories.len())
            .map(|n| lab.trial(&stories[n % stories.len()], &each));
        let mut trials = futures::stream::iter(trials).buffered(options.concurrency.get() as usize);
        let mut scores = report::Scores::new(cases);
        while let Some(tried) = trials.try_next().await? {
            tried
                .into_iter()
                .for_each(|(trial, run)| scores.add(trial.case, &run, trial.miss));
        }
        lab.services.close().await;
        Ok(scores.report(options.trials.get()))
    }
}

/// The cases that run in one world, with their places in the file.
type Story<'a> = Vec<(usize, &'a Case)>;

fn stories(cases: &[Case]) -> Vec<Story<'_>> {
    let (mut stories, mut by_conversation) = (Vec::<Story<'_>>::new(), HashMap::new());
    for (index, case) in cases.iter().enumerate() {
        let conversation = case.request.0.conversation.as_ref();
        let place = conversation.map_or(stories.len(), |id| {
            *by_conversation.entry(id).or_insert(stories.len())
        });
        stories.resize_with(stories.len().max(place + 1), Vec::new);
        stories[place].push((index, case));
    }
    stories
}

struct Lab {
    topology: Topology,
    services: Arc<Services>,
    cards: Option<Vec<StoredCard>>,
    progress: OnProgress,
}

impl Lab {
    async fn trial(
        &self,
        story: &Story<'_>,
        each: &impl Fn(&Trial),
    ) -> Result<Vec<(Trial, RunState)>, Error> {
        let folder = tempfile::tempdir()
            .map_err(|error| StoreError::Failed(format!("no temporary folder: {error}")))?;
        let agents = Agents::new(&self.topology.0, &self.services, Some(folder.path()))
            .map_err(Error::Setup)?;
        let store = Store::open(&DatabaseUrl::Sqlite(folder.path().join("trial.db"))).await?;
        if let Some(cards) = &self.cards {
            store.cards().copy_cards(cards).await?;
            store
                .cards()
                .seed_cards(
                    self.topology.0.file.cards.iter().map(Seed::card),
                    Seeding::Match,
                    time::now(),
                )
                .await?;
        }
        let engine = Engine::start(
            self.topology.clone(),
            self.services.clone(),
            agents,
            store,
            self.progress.clone(),
        )
        .await?;
        let (runtime, mut tried) = (Runtime::new(engine.clone()), Vec::new());
        for (index, case) in story {
            let outcome = runtime.run(case.request.clone()).await?;
            // A reflection is part of what a run costs.
            runtime.idle().await;
            let ledger = engine
                .ledger(engine.journal().load(&outcome.run).await?)
                .await?;
            let trial = Trial {
                case: *index,
                miss: case.judge(&ledger, outcome),
            };
            each(&trial);
            tried.push((trial, ledger.run));
        }
        Ok(tried)
    }
}
