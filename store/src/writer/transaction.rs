//! Writes one batch in one transaction.
//!
//! First the row of each job's run is made or moved on, which is where ownership is checked. Only
//! the jobs that pass have their events and indexes written. Jobs share statements wherever they
//! can, because on a busy runtime each statement waits for a turn.

use std::collections::{BTreeMap, HashMap};

use reach_shared::journal::event::Payload;
use reach_shared::journal::outcome::Status;

use super::job::{Job, NewRun, Target};
use crate::append::{Append, OpenItem, Release};
use crate::arg::Arg;
use crate::bulk::{for_rows, insert_all};
use crate::chat::outgoing;
use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::lease::{FIRST_EPOCH, Lease};
use crate::marks::marks;
use crate::record::NewEvents;
use crate::row::row;
use crate::{caps, deliveries, photos, request_keys};

/// Commits the jobs, and returns for each its lease, or `None` if it was refused.
pub(super) async fn commit(pool: &Pool, jobs: &[Job]) -> Result<Vec<Option<Lease>>> {
    let mut db = pool.begin().await?;
    let mut leases = vec![None; jobs.len()];
    create_runs(&mut db, jobs, &mut leases).await?;
    advance_runs(&mut db, jobs, &mut leases).await?;

    let mut events = NewEvents::default();
    let mut mark_rows = Vec::new();
    let mut followed_runs = Vec::new();
    for (Job { append, .. }, lease) in jobs.iter().zip(&leases) {
        let Some(lease) = lease else { continue };
        for event in &append.events {
            events.push(&mut db, lease.n, event).await?;
        }
        for mark in marks(&append.context) {
            mark_rows.extend([lease.n.into(), mark.into()]);
        }
        if append.wakes_followers {
            followed_runs.push(lease.n);
        }
        if let Some(items) = &append.items {
            replace_items(&mut db, lease.n, items).await?;
        }
        queue_deliveries(&mut db, lease.n, append).await?;
        caps::uncount(&mut db, lease.n, &append.uncounted).await?;
        if append.stops_following {
            stop_following(&mut db, lease.n).await?;
        }
    }

    wake_followers(&mut db, followed_runs).await?;
    events.finish(&mut db).await?;
    insert_all(&mut db, "marks (run, mark)", 2, mark_rows).await?;
    db.commit().await?;
    Ok(leases)
}

const NEW_RUN_COLUMNS: usize = 10;

row! {
    struct CreatedRow {
        id: String,
        n: i64,
        may_have_cards: bool,
    }
}

/// Makes the rows of the new runs whose keys are free, and gives their jobs a lease.
async fn create_runs(db: &mut Db, jobs: &[Job], leases: &mut [Option<Lease>]) -> Result<()> {
    let mut rows = Vec::new();
    let mut job_of_run = HashMap::new();
    for (index, job) in jobs.iter().enumerate() {
        let Target::New(run) = &job.target else {
            continue;
        };
        if let Some(key) = &run.key
            && !request_keys::take(db, key, &run.id).await?
        {
            continue;
        }
        rows.extend(new_run_row(run, &job.append));
        job_of_run.insert(run.id.as_str(), index);
    }
    let insert = "
        INSERT INTO runs
            (id, owner, status, conversation, client, needs, seq, created_at, updated_at, epoch)
        SELECT * FROM # WHERE column1 IS NOT NULL
        ON CONFLICT DO NOTHING
        RETURNING id, n, EXISTS (SELECT 1 FROM cards) AS may_have_cards";
    for created in for_rows::<CreatedRow>(db, insert, NEW_RUN_COLUMNS, rows).await? {
        leases[job_of_run[created.id.as_str()]] = Some(Lease {
            n: created.n,
            epoch: FIRST_EPOCH,
            may_have_cards: created.may_have_cards,
        });
    }
    Ok(())
}

fn new_run_row(run: &NewRun, append: &Append) -> [Arg; NEW_RUN_COLUMNS] {
    let at = append.events.last().map(|event| event.at);
    [
        run.id.as_str().into(),
        run.owner.as_str().into(),
        append.status.as_str().into(),
        run.conversation.as_deref().into(),
        run.client.as_deref().into(),
        append.needs.as_deref().into(),
        append.last_seq.into(),
        at.into(),
        at.into(),
        FIRST_EPOCH.into(),
    ]
}

/// The `UPDATE` of one run's row, in parts. In each clause, `?` stands for its argument.
#[derive(Default)]
struct Update {
    clauses: Vec<&'static str>,
    args: Vec<Arg>,
}

impl Update {
    /// A column that is named has its indexes rewritten, so this names only those that change.
    fn of(lease: Lease, append: &Append) -> Self {
        let mut update = Self::default();
        update.add("UPDATE runs SET seq = ?", append.last_seq);
        if let Some(event) = append.events.last() {
            update.add(", updated_at = ?", event.at);
        }
        // While a run is owned, its status says whether it has its conversation's turn. Only
        // settling takes that away.
        if append.settles() || append.status == Status::Running {
            update.add(", status = ?", append.status.as_str());
        }
        if let Some(needs) = &append.needs {
            update.add(", needs = ?", needs.as_str());
        }
        if append.has_writes {
            update.add(", has_writes = ?", true);
        }
        if let Some(Release::Settled { unlearned, .. }) = append.release {
            let clause = ", attention = 0, learner = CASE WHEN ? THEN owner END";
            update.add(clause, unlearned);
        }
        if append.release.is_some() {
            update.add(", owner = ?", Arg::Text(None));
        }

        update.add(" FROM # WHERE n = ?", lease.n);
        update.add(" AND epoch = ?", lease.epoch);
        update.add(" AND seq = ?", append.seq_before());
        if let Some(Release::Settled { attention, .. }) = append.release {
            update.add(" AND attention = ?", attention);
        }
        update
    }

    fn add(&mut self, clause: &'static str, arg: impl Into<Arg>) {
        self.clauses.push(clause);
        self.args.push(arg.into());
    }
}

/// Updates of the same shape share a statement. Statements run in the order of their shapes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    /// How many jobs of the same run come before, so that a run's updates keep their order.
    round: usize,
    clauses: Vec<&'static str>,
}

impl Shape {
    fn statement(&self) -> String {
        let mut statement = String::new();
        for (index, clause) in self.clauses.iter().enumerate() {
            statement += &clause.replace('?', &format!("column{}", index + 1));
        }
        statement + " RETURNING n"
    }
}

/// The updates that share one statement.
#[derive(Default)]
struct SharedUpdate {
    rows: Vec<Arg>,
    /// The job that each is for, by the number of its run.
    jobs: HashMap<i64, LeasedJob>,
}

struct LeasedJob {
    index: usize,
    lease: Lease,
}

row! {
    struct AdvancedRow {
        n: i64,
    }
}

/// Moves on the rows of the runs that exist, and confirms the lease of each job whose row matched.
async fn advance_runs(db: &mut Db, jobs: &[Job], leases: &mut [Option<Lease>]) -> Result<()> {
    let mut statements: BTreeMap<Shape, SharedUpdate> = BTreeMap::new();
    let mut jobs_seen: HashMap<i64, usize> = HashMap::new();
    for (index, job) in jobs.iter().enumerate() {
        let Target::Owned(lease) = job.target else {
            continue;
        };
        let seen = jobs_seen.entry(lease.n).or_default();
        let round = *seen;
        *seen += 1;

        let Update { clauses, args } = Update::of(lease, &job.append);
        let shared = statements.entry(Shape { round, clauses }).or_default();
        shared.rows.extend(args);
        shared.jobs.insert(lease.n, LeasedJob { index, lease });
    }
    for (shape, shared) in statements {
        let width = shape.clauses.len();
        for row in for_rows::<AdvancedRow>(db, &shape.statement(), width, shared.rows).await? {
            let job = &shared.jobs[&row.n];
            leases[job.index] = Some(job.lease);
        }
    }
    Ok(())
}

/// Makes a run's rows of the inbox these items. One that is there already keeps its ruling.
async fn replace_items(db: &mut Db, run: i64, items: &[OpenItem]) -> Result<()> {
    let open: Vec<i64> = items.iter().map(|item| item.seq.into()).collect();
    sql("DELETE FROM inbox WHERE run = $1 AND NOT (seq = ANY($2))")
        .bind(run)
        .bind(open)
        .run(db)
        .await?;
    let mut rows = Vec::new();
    for item in items {
        rows.extend([run.into(), item.seq.into(), item.expires_at.into()]);
    }
    insert_all(db, "inbox (run, seq, expires_at)", 3, rows).await
}

/// Stores what leaves for the outside, and gives a new run the photos that came with it.
async fn queue_deliveries(db: &mut Db, run: i64, append: &Append) -> Result<()> {
    for delivery in &append.deliveries {
        deliveries::queue_notification(db, run, delivery.seq.into(), &delivery.target).await?;
    }
    if let Some(update) = &append.chat {
        outgoing::apply(db, update).await?;
    }
    if let Some(first) = append.events.first()
        && let Payload::RunAccepted(arrival) = &first.payload
    {
        photos::give_to_run(db, run, &arrival.photos).await?;
    }
    Ok(())
}

async fn stop_following(db: &mut Db, run: i64) -> Result<()> {
    sql("DELETE FROM joins WHERE follower = $1")
        .bind(run)
        .run(db)
        .await?;
    Ok(())
}

/// Signals the runs that have joined a write of one of these.
async fn wake_followers(db: &mut Db, runs: Vec<i64>) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    let wake = "UPDATE runs SET attention = attention + 1
                WHERE n IN (SELECT follower FROM joins WHERE first = ANY($1))";
    sql(wake).bind(runs).run(db).await?;
    Ok(())
}
