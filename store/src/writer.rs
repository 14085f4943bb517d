//! The one writer. Whatever queues up during a commit goes into the next, so a busy store syncs rarely.

use std::collections::{BTreeMap, HashMap};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::Instant;

use crate::append::{Append, Release, RequestKey};
use crate::db::{Arg, Db, Pool, for_rows, insert_all, sql};
use crate::error::{Result, StoreError};
use crate::lease::Lease;
use crate::marks::marks;
use crate::owners::Owner;
use crate::record;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::RunState;

const MAX_BATCH: usize = 1024;
/// How long events that nobody waits for may wait for company.
const LINGER: Duration = Duration::from_millis(50);
/// While commits have this many appends, they begin no closer together than [`PACE`]. Much of a commit's
/// cost is fixed, and a run that waits on models does not notice.
const BUSY: usize = 8;
const PACE: Duration = Duration::from_millis(10);
/// How long a batch is tried again while the database is away, so that a restart costs no write its result.
const OUTAGE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Job {
    target: Target,
    append: Append,
    done: Option<oneshot::Sender<Result<Option<Lease>>>>,
}

#[derive(Debug)]
enum Target {
    New(Box<NewRun>),
    Owned(Lease),
}

#[derive(Debug)]
struct NewRun {
    id: String,
    conversation: Option<String>,
    client: Option<String>,
    owner: String,
    key: Option<RequestKey>,
}

/// Resolves once an append is on disk: to `None` if it was refused, and nothing was written.
#[derive(Debug)]
pub struct Commit(oneshot::Receiver<Result<Option<Lease>>>);

impl Future for Commit {
    type Output = Result<Option<Lease>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0)
            .poll(context)
            .map(|sent| sent.unwrap_or(Err(StoreError::Failed("its writer has stopped".into()))))
    }
}

impl Commit {
    /// Takes a refusal for what it means to anyone but a settling owner: the run has been lost.
    pub async fn owned(self) -> Result<Lease> {
        self.await?.ok_or(StoreError::Fenced)
    }
}

/// Appends to the journal. It commits the appends of all runs in batches.
#[derive(Debug, Clone)]
pub struct Writer {
    jobs: mpsc::UnboundedSender<Job>,
    /// Somebody waits for one of them.
    awaited: Arc<Notify>,
    commits: watch::Receiver<()>,
}

impl Writer {
    /// Starts the task that writes. It ends when the last handle is dropped.
    pub(crate) fn start(pool: Pool) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        let (committed, commits) = watch::channel(());
        let awaited = Arc::new(Notify::new());
        tokio::spawn(write(pool, queue, awaited.clone(), committed));
        Self {
            jobs,
            awaited,
            commits,
        }
    }

    /// Changes after each commit by this process.
    pub fn commits(&self) -> watch::Receiver<()> {
        let mut commits = self.commits.clone();
        commits.mark_unchanged();
        commits
    }

    /// Stores a new run with its first events, owned by `owner`. It is refused if its key is taken.
    pub fn create(
        &self,
        owner: &Owner,
        mut append: Append,
        state: &RunState,
        needs: &str,
        key: Option<RequestKey>,
    ) -> Commit {
        let (conversation, client) = (
            state.arrival.conversation.clone().map(String::from),
            state.arrival.client.clone(),
        );
        append.needs = Some(needs.into());
        self.queue(
            Target::New(
                NewRun {
                    id: state.id.to_string(),
                    conversation,
                    client,
                    owner: owner.id().into(),
                    key,
                }
                .into(),
            ),
            append,
        )
    }

    /// Queues an append. It is refused if the lease is stale or an earlier append was lost, so a journal has no gaps.
    pub fn append(&self, lease: Lease, append: Append) -> Commit {
        self.queue(Target::Owned(lease), append)
    }

    /// Queues an append that nobody waits for.
    pub fn append_later(&self, lease: Lease, append: Append) {
        let _ = self.jobs.send(Job {
            target: Target::Owned(lease),
            append,
            done: None,
        });
    }

    fn queue(&self, target: Target, append: Append) -> Commit {
        let (done, commit) = oneshot::channel();
        // If the writer is gone, the job is dropped and the commit says so.
        let _ = self.jobs.send(Job {
            target,
            append,
            done: Some(done),
        });
        self.awaited.notify_one();
        Commit(commit)
    }
}

/// The jobs of one transaction. One that nobody waits for takes its run's next in.
#[derive(Default)]
struct Batch {
    jobs: Vec<Job>,
    open: HashMap<Lease, usize>,
    is_awaited: bool,
}

impl Batch {
    fn add(&mut self, job: Job) {
        self.is_awaited |= job.done.is_some();
        let Target::Owned(lease) = job.target else {
            return self.jobs.push(job);
        };
        // A settling may be refused, and must not take other events with it.
        let may_join = !matches!(job.append.release, Some(Release::Settled { .. }));
        let index = match self.open.remove(&lease).filter(|index| {
            may_join && self.jobs[*index].append.last_seq == job.append.seq_before()
        }) {
            Some(index) => {
                self.jobs[index].append.absorb(job.append);
                self.jobs[index].done = job.done;
                index
            }
            None => {
                self.jobs.push(job);
                self.jobs.len() - 1
            }
        };
        self.open
            .extend(self.jobs[index].done.is_none().then_some((lease, index)));
    }
}

pub(crate) async fn write(
    pool: Pool,
    mut queue: mpsc::UnboundedReceiver<Job>,
    awaited: Arc<Notify>,
    committed: watch::Sender<()>,
) {
    let mut earliest = Instant::now();
    while let Some(first) = queue.recv().await {
        let (mut batch, latest) = (Batch::default(), Instant::now() + LINGER);
        batch.add(first);
        loop {
            while batch.jobs.len() < MAX_BATCH
                && let Ok(next) = queue.try_recv()
            {
                batch.add(next);
            }
            if batch.jobs.len() >= MAX_BATCH
                || Instant::now() >= if batch.is_awaited { earliest } else { latest }
            {
                break;
            }
            match batch.is_awaited {
                true => tokio::time::sleep_until(earliest).await,
                false => drop(tokio::time::timeout_at(latest, awaited.notified()).await),
            }
        }
        earliest = Instant::now()
            + if batch.jobs.len() >= BUSY {
                PACE
            } else {
                Duration::ZERO
            };
        let leases = loop {
            match commit(&pool, &batch.jobs).await {
                // If it had gone through after all, the second try is refused, and its runs are read back from the journal.
                Err(StoreError::Away(_)) if latest.elapsed() < OUTAGE => {
                    tokio::time::sleep(LINGER * 4).await
                }
                leases => break leases,
            }
        };
        for (index, job) in batch.jobs.into_iter().enumerate() {
            let lease = leases
                .as_ref()
                .map(|leases| leases[index])
                .map_err(Clone::clone);
            match (&lease, job.append.release, job.append.loss) {
                (Ok(Some(_)), ..) | (Ok(None), Some(Release::Settled { .. }), _) | (.., None) => {}
                (Ok(None), _, Some(loss)) => drop(loss.set(StoreError::Fenced)),
                (Err(error), _, Some(loss)) => drop(loss.set(error.clone())),
            }
            job.done
                .into_iter()
                .for_each(|done| drop(done.send(lease.clone())));
        }
        committed.send_replace(());
    }
}

async fn commit(pool: &Pool, batch: &[Job]) -> Result<Vec<Option<Lease>>> {
    let mut db = pool.begin().await?;
    let (mut leases, mut marked, mut followed) = (vec![None; batch.len()], Vec::new(), Vec::new());
    let mut events = Vec::with_capacity(
        batch
            .iter()
            .map(|job| job.append.events.len() * record::COLUMNS)
            .sum(),
    );
    create(&mut db, batch, &mut leases).await?;
    advance(&mut db, batch, &mut leases).await?;
    for (Job { append, .. }, lease) in batch.iter().zip(&leases) {
        let Some(Lease { n, .. }) = *lease else {
            continue;
        };
        for event in &append.events {
            events.extend(record::row(n, event)?);
        }
        marked.extend(marks(&append.context).flat_map(|mark| [n.into(), mark.into()]));
        followed.extend(append.wakes_followers.then_some(n));
        index(&mut db, n, append).await?;
    }
    if !followed.is_empty() {
        let wake = sql(
            "UPDATE runs SET attention = attention + 1 WHERE n IN (SELECT follower FROM joins WHERE first = ANY($1))",
        );
        wake.bind(followed).run(&mut db).await?;
    }
    insert_all(&mut db, "events", record::COLUMNS, events).await?;
    insert_all(&mut db, "marks", 2, marked).await?;
    db.commit().await?;
    Ok(leases)
}

/// Says whether the key was free.
pub(crate) async fn take_key(
    db: &mut Db,
    RequestKey { key, request }: &RequestKey,
    run: &str,
) -> Result<bool> {
    let take = sql("INSERT INTO request_keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
    Ok(take.bind(&**key).bind(run).bind(&**request).run(db).await? == 1)
}

/// Makes the rows of a batch's new runs, and gives their jobs a lease.
async fn create(db: &mut Db, batch: &[Job], leases: &mut [Option<Lease>]) -> Result<()> {
    let (mut rows, mut jobs) = (Vec::new(), HashMap::new());
    for (index, Job { target, append, .. }) in batch.iter().enumerate() {
        let Target::New(run) = target else { continue };
        if let Some(key) = &run.key
            && !take_key(db, key, &run.id).await?
        {
            continue;
        }
        let (at, names) = (
            append.events.last().map(|event| event.at),
            [&run.conversation, &run.client, &append.needs],
        );
        rows.extend([&*run.id, &run.owner, append.status.as_str()].map(Arg::from));
        rows.extend(names.map(|name| name.as_deref().into()));
        rows.extend([Some(append.last_seq.into()), at, at, Some(1)].map(Arg::Int));
        jobs.insert(run.id.as_str(), index);
    }
    let insert = "INSERT INTO runs (id, owner, status, conversation, client, needs, seq, created_at, updated_at, epoch) \
    SELECT * FROM # WHERE column1 IS NOT NULL ON CONFLICT DO NOTHING RETURNING id, n, EXISTS (SELECT 1 FROM cards)";
    for (id, n, may_have_cards) in for_rows::<(String, i64, bool)>(db, insert, 10, rows).await? {
        leases[jobs[id.as_str()]] = Some(Lease {
            n,
            epoch: 1,
            may_have_cards,
        });
    }
    Ok(())
}

/// Moves the rows of a batch's other runs on, which is where ownership is checked. Appends that change the same
/// columns share a statement, since on a busy runtime each statement waits for a turn.
async fn advance(db: &mut Db, batch: &[Job], leases: &mut [Option<Lease>]) -> Result<()> {
    let (mut statements, mut earlier) = (
        BTreeMap::<_, (Vec<Arg>, HashMap<_, _>)>::new(),
        HashMap::<_, usize>::new(),
    );
    for (index, Job { target, append, .. }) in batch.iter().enumerate() {
        let Target::Owned(lease) = *target else {
            continue;
        };
        // A run's second append goes into a later statement than its first.
        let round = *earlier
            .entry(lease.n)
            .and_modify(|round| *round += 1)
            .or_default();
        let (clauses, args): (Vec<_>, Vec<_>) = clauses(lease, append).unzip();
        let (rows, jobs) = statements.entry((round, clauses)).or_default();
        rows.extend(args);
        jobs.insert(lease.n, (index, lease));
    }
    for ((_, clauses), (rows, jobs)) in statements {
        let update = String::from_iter(
            (1..)
                .zip(&clauses)
                .map(|(number, clause)| clause.replace('?', &format!("column{number}"))),
        );
        for (n,) in for_rows(db, &(update + " RETURNING n"), clauses.len(), rows).await? {
            let (index, lease) = jobs[&n];
            leases[index] = Some(lease);
        }
    }
    Ok(())
}

/// The parts of an append's `UPDATE`, each with its argument.
fn clauses(lease: Lease, append: &Append) -> impl Iterator<Item = (&'static str, Arg)> {
    let settled = match append.release {
        Some(Release::Settled {
            attention,
            unlearned,
        }) => Some((attention, unlearned)),
        Some(Release::Interrupted) | None => None,
    };
    // While a run is owned, its row says whether it has its conversation's turn; only settling changes that.
    let status =
        Some(append.status).filter(|status| settled.is_some() || *status == Status::Running);
    // A column that is named here has its indexes rewritten, so most appends name few.
    let all = [
        ("UPDATE runs SET seq = ?", Some(append.last_seq.into())),
        (
            ", updated_at = ?",
            append.events.last().map(|event| event.at.into()),
        ),
        (", status = ?", status.map(|status| status.as_str().into())),
        (", needs = ?", append.needs.as_deref().map(Arg::from)),
        (", has_writes = ?", append.has_writes.then_some(true.into())),
        (
            ", attention = 0, learner = CASE WHEN ? THEN owner END",
            settled.map(|(_, unlearned)| unlearned.into()),
        ),
        (", owner = ?", append.release.map(|_| Arg::Text(None))),
        (" FROM # WHERE n = ?", Some(lease.n.into())),
        (" AND epoch = ?", Some(lease.epoch.into())),
        (" AND seq = ?", Some(append.seq_before().into())),
        (
            " AND attention = ?",
            settled.map(|(attention, _)| attention.into()),
        ),
    ];
    all.into_iter()
        .filter_map(|(clause, arg)| Some((clause, arg?)))
}

async fn index(db: &mut Db, run: i64, append: &Append) -> Result<()> {
    if let Some(items) = &append.items {
        let open = Vec::from_iter(items.iter().map(|(seq, _)| i64::from(*seq)));
        sql("DELETE FROM inbox WHERE run = $1 AND NOT (seq = ANY($2))")
            .bind(run)
            .bind(open)
            .run(db)
            .await?;
        let rows = items
            .iter()
            .flat_map(|(seq, expires_at)| [run.into(), (*seq).into(), Arg::Int(*expires_at)])
            .collect();
        insert_all(db, "inbox (run, seq, expires_at)", 3, rows).await?;
    }
    let rows = append
        .deliveries
        .iter()
        .flat_map(|(seq, target)| [run.into(), (*seq).into(), target.as_str().into()])
        .collect();
    insert_all(db, "deliveries (run, seq, target)", 3, rows).await?;
    if append.stops_following {
        sql("DELETE FROM joins WHERE follower = $1")
            .bind(run)
            .run(db)
            .await?;
    }
    Ok(())
}
