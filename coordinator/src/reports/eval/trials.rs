//! Runs the trials of an evaluation.
//!
//! Each trial has a runtime of its own in a temporary folder, so that none sees what another wrote
//! or learnt. They share only the models, so that a local one is loaded once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use reach_shared::clock::Clock;
use reach_shared::time;
use reach_shared::topology::{DatabaseUrl, Topology};
use reach_store::{Seeding, Store, StoreError};
use reach_worker::learning::card::StoredCard;
use reach_worker::{
    Agents, Canned, CannedResults, OnProgress, Recorder, Sandbox, Services, SimulatedCustomer,
    Supplied,
};

use super::case::Case;
use super::dialogue::Dialogue;
use super::options::{Mode, Options};
use super::recording::{Recording, TimedTrial};
use super::report::{Report, Scores};
use super::trial::{Trial, TrialRuntime, Tried};
use crate::error::Error;
use crate::lifecycle::setup::{self, Connected};

/// Runs each case as often as the options say, and tells `each` how every trial went.
pub(crate) async fn evaluate(
    topology: Arc<Topology>,
    supplied: Supplied,
    progress: OnProgress,
    cases: &[Case],
    options: Options,
    each: impl Fn(&Trial),
) -> Result<Report, Error> {
    let Connected { services, topology } = connect(topology, supplied, cases, &options).await?;
    let evaluation = Evaluation {
        topology,
        services,
        progress,
        cases,
        options,
    };
    let report = evaluation.run_all(&each).await;
    evaluation.services.close().await;
    report
}

/// Connects to the services that the evaluation needs. A playback needs none.
async fn connect(
    mut topology: Arc<Topology>,
    mut supplied: Supplied,
    cases: &[Case],
    options: &Options,
) -> Result<Connected, Error> {
    for canned in all_canned(cases, options) {
        supplied.stand_in_for_tool(&topology, canned.tool());
    }
    if let Mode::Playback(recording) = &options.mode {
        if options.trials > recording.trials() {
            return Err(Error::Invalid(format!(
                "the recording has too few trials of each case: {}",
                recording.trials()
            )));
        }
        supplied.for_playback(&topology, recording.listings());
        let offline = Arc::make_mut(&mut topology);
        offline.lacks = None;
        offline.file.embeddings = None;
    }
    setup::connect(topology, supplied).await
}

fn all_canned<'a>(cases: &'a [Case], options: &'a Options) -> Vec<&'a Canned> {
    let of_cases = cases.iter().flat_map(|case| &case.canned);
    of_cases.chain(&options.canned).collect()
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
    progress: OnProgress,
    cases: &'a [Case],
    options: Options,
}

/// One trial of one group of cases, before it is run.
struct Planned<'a> {
    /// The group's place among all groups.
    group: usize,
    /// The places of its cases.
    places: &'a [usize],
    /// What it plays back, if it does and the recording has it.
    recorded: Option<&'a TimedTrial>,
    /// The cards that it takes over from the real store.
    cards: &'a [StoredCard],
}

/// The same once it has been run.
struct Finished {
    group: usize,
    tried: Vec<Tried>,
    /// What was said in it, if the evaluation is being recorded.
    recorded: Option<TimedTrial>,
}

impl Evaluation<'_> {
    async fn run_all(&self, each: &impl Fn(&Trial)) -> Result<Report, Error> {
        let options = &self.options;
        for canned in all_canned(self.cases, options) {
            canned.check(&self.topology.file).map_err(Error::Invalid)?;
        }
        let groups = group_by_conversation(self.cases);
        let firsts: Vec<&Case> = groups.iter().map(|group| &self.cases[group[0]]).collect();

        let mut cards = Vec::new();
        let mut recording = None;
        let mut played = Vec::new();
        match &options.mode {
            Mode::Live if options.cards => cards = stored_cards(&self.topology).await?,
            Mode::Live => {}
            Mode::Record => {
                let listings = self.services.listings(&self.topology).await;
                let listings = listings.map_err(Error::Setup)?;
                recording = Some(Recording::new(&firsts, options.trials, listings));
            }
            Mode::Playback(recording) => played = recording.trials_of(&firsts),
        }
        if self.cases.iter().any(|case| case.is_simulated)
            && let Some(customer) = SimulatedCustomer::new(&self.topology, &self.services, None)
        {
            customer.prepare(&self.progress).await?;
        }

        let count = options.trials.get() as usize * groups.len();
        // They go by number, since a closure over references would keep this future from being `Send`.
        let trials = (0..count).map(|number| {
            let group = number % groups.len();
            let round = number / groups.len();
            let planned = Planned {
                group,
                places: &groups[group],
                recorded: played.get(group).and_then(|trials| trials.get(round)),
                cards: &cards,
            };
            self.run(planned, each)
        });
        let mut trials = futures::stream::iter(trials).buffered(options.concurrency.get() as usize);

        let mut scores = Scores::new(self.cases);
        while let Some(finished) = trials.try_next().await? {
            for tried in finished.tried {
                scores.add(tried);
            }
            if let Some(recording) = &mut recording
                && let Some(trial) = finished.recorded
            {
                recording.add(finished.group, trial);
            }
        }
        Ok(scores.report(options.trials.get(), recording))
    }

    /// Runs the cases of one group one after the other, on one new runtime.
    async fn run(&self, planned: Planned<'_>, each: &impl Fn(&Trial)) -> Result<Finished, Error> {
        let folder = tempfile::tempdir()
            .map_err(|error| StoreError::Failed(format!("no temporary folder: {error}")))?;
        let began_at = time::now();
        let mut runtime = self.start_runtime(folder.path(), &planned).await?;
        let draining = runtime.activations.resources().draining.clone();
        let _shutdown_on_drop = draining.drop_guard();

        let mut all_tried = Vec::new();
        for &place in planned.places {
            let tried = runtime.play(&self.cases[place], place).await?;
            each(&tried.trial);
            all_tried.push(tried);
        }
        let mut recorded = None;
        if let (Mode::Record, Some(recorder)) = (&self.options.mode, &runtime.recorder) {
            let said = recorder.take_trial();
            recorded = Some(TimedTrial { began_at, said });
        }
        Ok(Finished {
            group: planned.group,
            tried: all_tried,
            recorded,
        })
    }

    async fn start_runtime(
        &self,
        folder: &Path,
        planned: &Planned<'_>,
    ) -> Result<TrialRuntime<'_>, Error> {
        let recorder = match &self.options.mode {
            Mode::Live => None,
            Mode::Record => Some(Arc::new(Recorder::recording())),
            Mode::Playback(_) => {
                let said = planned.recorded.map(|trial| trial.said.clone());
                Some(Arc::new(Recorder::playing(said)))
            }
        };
        let canned = Arc::new(CannedResults::default());
        canned.put_first(&self.options.canned);
        let sandbox = Sandbox {
            folder,
            sends_writes: self.options.send_writes,
            canned: &canned,
            recorder: recorder.as_ref(),
        };
        let agents =
            Agents::new(&self.topology, &self.services, Some(sandbox)).map_err(Error::Setup)?;

        // A recorded order must not grow too old for a rule that reads `now`.
        let clock = match planned.recorded {
            Some(trial) => Clock::starting_at(time::to_system(trial.began_at)),
            None => Clock::default(),
        };
        let store = Store::open(&DatabaseUrl::Sqlite(folder.join("trial.db"))).await?;
        let store = store.with_clock(clock);
        if self.options.cards {
            store.cards().copy(planned.cards).await?;
            setup::seed_cards(&store, &self.topology, Seeding::Match).await?;
        }
        let progress = self.progress.clone();
        Ok(TrialRuntime {
            activations: setup::start(self.topology.clone(), agents, store, progress).await?,
            customer: SimulatedCustomer::new(&self.topology, &self.services, recorder.as_ref()),
            canned,
            recorder,
            dialogue: Dialogue::default(),
        })
    }
}
