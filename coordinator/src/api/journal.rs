use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use reach_shared::id::{ItemId, RunId};
use reach_shared::journal::state::{CallStage, RunState};
use reach_shared::topology::Seed;
use reach_shared::{json, time};
use reach_store::{Erased, Forgotten, RunQuery, Seeding, Store};

use crate::lifecycle::engine::POLL;
use crate::reports::stats::{self, Stats};
use crate::{AuditEntry, Error, Event, InboxItem, Outcome, RunSummary, Status, Task, Topology};

/// The record of all runs in one store. It needs no model or tool, and works beside other processes.
#[derive(Debug, Clone)]
pub struct Journal {
    pub(crate) store: Store,
    pub(crate) topology: Topology,
}

/// Which runs to list. The default is the newest 50.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunFilter {
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only those of this conversation.
    pub conversation: Option<String>,
    /// Only those of this [client](crate::Request::client).
    pub client: Option<String>,
    /// Only those whose context has all these keys and values.
    pub context: Vec<(String, String)>,
    /// Only those with this text in their id, request or context.
    pub search: Option<String>,
    /// Only the latest run of each conversation.
    pub latest_turns: bool,
    /// Only those that arrived before the run with this id, for the next page.
    pub before: Option<String>,
    /// At most so many.
    pub limit: Option<u32>,
}

/// Which inbox items to list. The default is all.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct InboxFilter {
    /// Only those of this conversation.
    pub conversation: Option<String>,
    /// Only those after the one with this id, for the next page.
    pub after: Option<String>,
    /// At most so many.
    pub limit: Option<u32>,
}

/// Which writes to list. The default is all.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct AuditFilter {
    /// Only this run's.
    pub run: Option<String>,
    /// Only this worker's.
    pub worker: Option<String>,
    /// Only this tool's.
    pub tool: Option<String>,
    /// Only those with this status.
    pub status: Option<crate::WriteStatus>,
    /// Only those whose context has all these keys and values.
    pub context: Vec<(String, String)>,
    /// Only those from this moment on.
    pub since: Option<SystemTime>,
    /// Only those before this moment.
    pub until: Option<SystemTime>,
}

impl AuditFilter {
    fn admits(&self, entry: &AuditEntry) -> bool {
        let texts = [(&self.worker, &entry.worker), (&self.tool, &entry.tool)];
        texts
            .iter()
            .all(|(wanted, text)| wanted.as_ref().is_none_or(|wanted| wanted == *text))
            && self.context.iter().all(|(key, wanted)| {
                entry
                    .context
                    .get(key)
                    .is_some_and(|value| json::text(value) == *wanted)
            })
            && self.status.is_none_or(|status| entry.status == status)
            && self.since.is_none_or(|since| entry.at >= since)
            && self.until.is_none_or(|until| entry.at < until)
    }
}

impl Journal {
    /// Opens a topology's store without starting a runtime. It adds those of the topology's `[[cards]]` that are new.
    pub async fn open(topology: &Topology) -> Result<Self, Error> {
        Self::open_seeding(topology, Seeding::Add).await
    }

    pub(crate) async fn open_seeding(topology: &Topology, how: Seeding) -> Result<Self, Error> {
        let store = Store::open(&topology.0.store_url()).await?;
        store
            .cards()
            .seed_cards(
                topology.0.file.cards.iter().map(Seed::card),
                how,
                time::now(),
            )
            .await?;
        Ok(Self {
            store,
            topology: topology.clone(),
        })
    }

    /// Leaves a SQLite store whole in its one file, unless another process is using it just then.
    /// [`Runtime::shutdown`](crate::Runtime::shutdown) does so too. Nothing is lost without it.
    pub async fn close(self) {
        self.store.fold_log().await;
    }

    pub(crate) async fn load(&self, run: &str) -> Result<RunState, Error> {
        self.store
            .events()
            .load(&run.into())
            .await?
            .ok_or_else(|| Error::no_run(run))
    }

    /// Figures on runs as they last ended or waited. They name no customer, and outlive runs that
    /// are erased or pruned.
    pub async fn stats(&self, filter: stats::Filter) -> Result<Stats, Error> {
        stats::compute(&self.store, filter).await
    }

    /// Lists runs, newest first.
    pub async fn runs(&self, filter: RunFilter) -> Result<Vec<RunSummary>, Error> {
        let RunFilter {
            status,
            conversation,
            client,
            context,
            search,
            latest_turns,
            before,
            limit,
        } = filter;
        let limit = limit.unwrap_or(50);
        Ok(self
            .store
            .runs()
            .runs(&RunQuery {
                run: None,
                status,
                conversation,
                client,
                context,
                search,
                latest_turns,
                before,
                limit,
            })
            .await?)
    }

    /// One run's line of that list.
    pub async fn summary(&self, run: &str) -> Result<RunSummary, Error> {
        let query = RunQuery {
            run: Some(run.into()),
            limit: 1,
            ..RunQuery::default()
        };
        self.store
            .runs()
            .runs(&query)
            .await?
            .pop()
            .ok_or_else(|| Error::no_run(run))
    }

    /// What a run has come to so far.
    pub async fn outcome(&self, run: &str) -> Result<Outcome, Error> {
        self.outcome_of(&self.load(run).await?).await
    }

    /// A run that joined another's write waits on that run's item, so it lists that too.
    pub(crate) async fn outcome_of(&self, state: &RunState) -> Result<Outcome, Error> {
        let mut outcome = state.outcome();
        let joined = state
            .calls()
            .filter(|(_, call)| call.stage == CallStage::Joined)
            .filter_map(|(_, call)| call.joined.clone().zip(Some(call.args())));
        for (first, args) in joined
            .filter(|(first, _)| first.run != state.id)
            .collect::<Vec<_>>()
        {
            let Some(other) = self.store.events().load(&first.run).await? else {
                continue;
            };
            let seq = other
                .call(first.task, first.call)
                .and_then(|call| call.item());
            let item = other
                .open_items()
                .into_iter()
                .find(|item| Some(item.seq) == seq)
                .map(|item| other.inbox_item(item));
            if let Some(mut item) = item {
                // With `once`, the other run may be another customer's.
                item.conversation = state.arrival.conversation.clone().map(String::from);
                (item.input, item.context, item.tried) =
                    (state.arrival.input.clone(), state.context(), Vec::new());
                (item.args, item.why) = (
                    Some(args.clone()),
                    "it is the same as an earlier write, which waits".into(),
                );
                outcome.pending.push(item);
            }
        }
        Ok(outcome)
    }

    /// A run's task tree, parents before their children.
    pub async fn tasks(&self, run: &str) -> Result<Vec<Task>, Error> {
        Ok(self.load(run).await?.tree())
    }

    /// A run's events so far.
    pub async fn trace(&self, run: &str) -> Result<Vec<Event>, Error> {
        Some(self.store.events().records(&run.into(), 0).await?)
            .filter(|events| !events.is_empty())
            .ok_or_else(|| Error::no_run(run))
    }

    /// Follows a run's events after number `after`, each once it is on disk. A slow reader holds nothing up.
    pub fn events(&self, run: &str, after: u32) -> Events {
        Events {
            store: self.store.clone(),
            run: run.into(),
            after,
            read: VecDeque::new(),
        }
    }

    /// Lists what waits for a person, in order of its run's arrival.
    pub async fn inbox(&self, filter: InboxFilter) -> Result<Vec<InboxItem>, Error> {
        let parse = |id: String| {
            ItemId::parse(&id)
                .ok_or_else(|| Error::Invalid(format!("`{id}` is not an inbox item's id")))
        };
        let (after, limit) = (
            filter.after.map(parse).transpose()?,
            filter.limit.unwrap_or(u32::MAX),
        );
        let undecided = self
            .store
            .inbox()
            .undecided(filter.conversation.as_deref(), after.as_ref(), limit)
            .await?;
        let mut items = Vec::new();
        for of_one_run in Vec::from_iter(undecided.chunk_by(|a, b| a.run == b.run)) {
            let Some(state) = self.store.events().load(&of_one_run[0].run).await? else {
                continue;
            };
            let open = state
                .open_items()
                .into_iter()
                .filter(|item| of_one_run.iter().any(|id| id.seq == item.seq));
            items.extend(open.map(|item| state.inbox_item(item)));
        }
        Ok(items)
    }

    /// Whether runtimes on other machines may share it.
    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// Moves this SQLite store, whole, into an empty PostgreSQL database, and returns the number of runs. No runtime may
    /// be using it, and afterwards it refuses to open, so that no run is carried on in both.
    #[cfg(feature = "postgres")]
    pub async fn move_to(self, url: &str) -> Result<u64, Error> {
        let url = reach_shared::topology::DatabaseUrl::try_from(url.to_owned())
            .ok()
            .filter(|url| matches!(url, reach_shared::topology::DatabaseUrl::Postgres(_)));
        let url = url.ok_or_else(|| {
            Error::Invalid("write the target like postgres://user:password@host/name".into())
        })?;
        Ok(self.store.move_to(&Store::open(&url).await?).await?)
    }

    /// Every write that was sent or drafted, oldest first.
    pub async fn audit(&self, filter: AuditFilter) -> Result<Vec<AuditEntry>, Error> {
        let mut entries = Vec::new();
        for run in self
            .store
            .runs()
            .with_writes(
                filter.since.map_or(0, time::from_system),
                filter.run.as_deref(),
            )
            .await?
        {
            let state = self.store.events().load(&run.as_str().into()).await?;
            entries.extend(
                state
                    .iter()
                    .flat_map(RunState::audit)
                    .filter(|entry| filter.admits(entry)),
            );
        }
        entries.sort_by_key(|entry| entry.at);
        Ok(entries)
    }

    /// Erases the content of every run with this context value, and of their conversations, from the store's files.
    /// Their inbox items, audit entries, memories and cards go too. It is refused while one of them is under
    /// way, or has a write whose outcome is unknown.
    pub async fn forget(&self, key: &str, value: &str) -> Result<Erased, Error> {
        match self.store.eraser().forget(key, value).await? {
            Forgotten::Erased(erased) => Ok(erased),
            Forgotten::InDoubt(run) => Err(Error::Busy(format!(
                "{run} has a write whose outcome is unknown, so nothing was erased; settle it with `reach resume` and `reach resolve`, then try again"
            ))),
            Forgotten::Busy(run) => Err(Error::Busy(format!(
                "{run} is under way, so nothing was erased; let it end or cancel it, then try again"
            ))),
        }
    }

    /// Deletes the runs that ended longer ago than `age`, and returns their number. Waiting runs stay, and so do
    /// conversations that have been active since.
    pub async fn prune(&self, age: Duration) -> Result<u64, Error> {
        let now = time::now();
        Ok(self
            .store
            .eraser()
            .prune(now.saturating_sub(time::millis(age)), now)
            .await?)
    }
}

/// A run's events as they happen.
#[derive(Debug)]
pub struct Events {
    store: Store,
    run: RunId,
    after: u32,
    read: VecDeque<Event>,
}

impl Events {
    /// The next event, or `None` once there is none and nobody is carrying the run on. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        while self.read.is_empty() {
            let mut commits = self.store.writer().commits();
            // In this order: the last events are committed together with the release.
            let attended = self.store.claims().is_attended(&self.run).await?;
            self.read = self
                .store
                .events()
                .records(&self.run, self.after)
                .await?
                .into();
            match self.read.back() {
                Some(last) => self.after = last.seq,
                // Every run's commit wakes every reader, so on a busy store this must not look each time.
                None if attended => drop(tokio::join!(
                    tokio::time::timeout(POLL * 2, commits.changed()),
                    tokio::time::sleep(POLL / 4)
                )),
                None => {
                    return self
                        .store
                        .runs()
                        .status(&self.run)
                        .await?
                        .map(|_| None)
                        .ok_or_else(|| Error::no_run(&self.run));
                }
            }
        }
        Ok(self.read.pop_front())
    }
}
