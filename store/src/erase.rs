//! The two ways in which anything leaves the journal: a customer is forgotten, or old runs are
//! pruned.
//!
//! Forgetting keeps the rows of a run's events and empties their payloads, so that numbering and
//! statistics stay whole. Pruning deletes the rows. Both count the runs for the statistics first.
//! The deleted bytes stay in the database until it is compacted, which must follow either.

use std::collections::HashSet;

use reach_shared::customer::CustomerKeys;
use reach_shared::id::RunId;
use reach_shared::journal::outcome::WriteStatus;
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;
use reach_shared::topology::Topology;
use reach_worker::learning::card::StoredCard;
use reach_worker::learning::memory::Memory;

use crate::chat::held::HeldChat;
use crate::db::{Db, Pool, sql};
use crate::error::{Result, StoreError};
use crate::events::Events;
use crate::figures::Figures;
use crate::marks::{mark, mark_pattern};
use crate::owners::Owners;
use crate::row::row;
use crate::turns::Turns;
use crate::{caps, cards, chat, memories, once_keys};

/// The statements that erase runs. In each, `$1` is the list of their numbers.
const ERASE: &[&str] = &[
    "UPDATE events SET payload = NULL WHERE run = ANY($1)",
    "DELETE FROM marks WHERE run = ANY($1)",
    "DELETE FROM inbox WHERE run = ANY($1)",
    "DELETE FROM outbox WHERE run = ANY($1)",
    "DELETE FROM feedback WHERE run = ANY($1)",
    "DELETE FROM turn_notes WHERE run = ANY($1)",
    "DELETE FROM request_keys WHERE run IN (SELECT id FROM runs WHERE n = ANY($1))",
    // A person may still be talking to another customer in the same conversation.
    "DELETE FROM takeovers
     WHERE conversation IN (SELECT conversation FROM runs WHERE n = ANY($1))
        AND NOT EXISTS (
            SELECT 1 FROM runs
            WHERE runs.conversation = takeovers.conversation AND NOT (n = ANY($1))
        )",
    // A run that has joined one of their writes must find out that no result will come.
    "UPDATE runs SET attention = attention + 1
     WHERE status != 'erased' AND n IN (SELECT follower FROM joins WHERE first = ANY($1))",
    "DELETE FROM joins WHERE first = ANY($1) OR follower = ANY($1)",
    // The new epoch fences an owner that was taken for dead, and is not.
    "UPDATE runs
     SET status = 'erased', conversation = NULL, owner = NULL, epoch = epoch + 1, attention = 0,
         has_writes = FALSE, learner = NULL, counted = seq
     WHERE n = ANY($1)",
];

/// Deletes the runs that were last changed before `$1`, and that nothing depends on. `$2` is the
/// time. A conversation that has a run to keep stays whole if `$3`, and otherwise from that run on,
/// since a gap could make two visitors pass for one.
const PRUNE: &str = "
    WITH kept AS MATERIALIZED (
        SELECT n, conversation FROM runs
        WHERE updated_at > $1
            OR attention > 0
            OR status IN ('queued', 'running', 'waiting', 'escalated')
            OR n IN (SELECT run FROM inbox)
            OR n IN (SELECT run FROM outbox WHERE attempts > 0 OR chat IS NOT NULL)
    ),
    going_on AS MATERIALIZED (
        SELECT conversation, min(n) AS first_kept FROM kept GROUP BY conversation
    ),
    old AS (
        SELECT n FROM runs
        EXCEPT SELECT n FROM kept
        EXCEPT SELECT n FROM runs JOIN going_on USING (conversation) WHERE $3 OR n > first_kept
        EXCEPT SELECT first FROM joins WHERE follower IN (SELECT n FROM kept)
        EXCEPT SELECT n FROM once JOIN runs ON n = run WHERE updated_at + within_ms > $2
    )
    DELETE FROM runs WHERE n IN (SELECT n FROM old) AND attention = 0 AND owner IS NULL";

/// How much was erased.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Erased {
    /// The runs whose content is gone.
    pub runs: u64,
    /// The memories.
    pub memories: u64,
    /// The cards.
    pub cards: u64,
    /// The chats of channels, each with its messages and photos.
    pub chats: u64,
    /// The paths of the files that those runs exported. They are not deleted, since an export of
    /// the same rows for someone else shares its file, and people may have worked on it since.
    pub exports: Vec<String>,
}

/// What is stored of one customer.
#[derive(Debug, Clone)]
pub struct Held {
    /// The ids of their runs, oldest first.
    pub runs: Vec<String>,
    /// Their chats on channels.
    pub chats: Vec<HeldChat>,
    /// The ids of their photos.
    pub photos: Vec<String>,
    /// Their memories.
    pub memories: Vec<Memory>,
    /// The cards that were learnt from them.
    pub cards: Vec<StoredCard>,
    /// The paths of the files that their runs exported.
    pub exports: Vec<String>,
}

/// What came of a request to forget a customer.
#[derive(Debug, Clone)]
pub enum Forgotten {
    /// All of it is gone.
    Erased(Erased),
    /// Nothing was erased, because nobody knows yet what became of a write of this run.
    InDoubt(RunId),
    /// Nothing was erased, because this run is under way.
    Busy(RunId),
}

row! {
    /// A run that has the context value, and is a turn of a conversation.
    struct MarkedTurn {
        id: String,
        conversation: String,
    }
}

row! {
    /// A run that is about to be erased.
    struct RunToErase {
        n: i64,
        id: String,
        owner: Option<String>,
        has_writes: bool,
    }
}

/// Erases a customer's records, and deletes old runs.
#[derive(Debug, Clone)]
pub struct Eraser {
    pub(crate) pool: Pool,
    pub(crate) events: Events,
    pub(crate) figures: Figures,
    pub(crate) owners: Owners,
    pub(crate) turns: Turns,
}

impl Eraser {
    /// Erases every run with this context value, and its customer's turns in the same conversation
    /// that lack the key, such as those before a sign-in. What was learnt from them goes too.
    pub async fn forget(&self, topology: &Topology, key: &str, value: &str) -> Result<Forgotten> {
        let keys = &topology.customer_keys;
        self.figures.count().await?;
        let mut db = self.pool.begin_alone(cards::LOCK).await?.patient();
        let runs = self.runs_to_erase(&mut db, keys, key, value).await?;
        if let Some(busy) = self.under_way(&runs).await? {
            db.roll_back().await?;
            return Ok(Forgotten::Busy(busy));
        }

        let mut exports = Vec::new();
        for run in runs.iter().filter(|run| run.has_writes) {
            let Some(state) = self.events.load(&run.id.as_str().into()).await? else {
                continue;
            };
            // Erasing such a run would give its write up without anyone knowing.
            if is_in_doubt(&state) {
                db.roll_back().await?;
                return Ok(Forgotten::InDoubt(state.id));
            }
            once_keys::outlive(&mut db, run.n, &state).await?;
            exports.extend(exported_files(topology, &state));
        }
        exports.sort();
        exports.dedup();

        let numbers: Vec<i64> = runs.iter().map(|run| run.n).collect();
        let ids: Vec<String> = runs.iter().map(|run| run.id.clone()).collect();
        let chats = chat::erase::forget(&mut db, &numbers, key, value).await?;
        for &statement in ERASE {
            sql(statement).bind(numbers.clone()).run(&mut db).await?;
        }
        // Memories and cards outlive pruned runs, so they are also found by their own context.
        let memories = sql("DELETE FROM memories WHERE run = ANY($1) OR marks LIKE $2")
            .bind(ids.clone())
            .bind(mark_pattern(key, Some(value)))
            .run(&mut db)
            .await?;
        let cards = cards::erase(&mut db, key, value, &ids).await?;
        db.commit().await?;

        Ok(Forgotten::Erased(Erased {
            runs: runs.len() as u64,
            memories,
            cards,
            chats,
            exports,
        }))
    }

    /// Deletes the runs that ended before `before`, and returns their number.
    ///
    /// It keeps those that something still depends on: an open item, a notification, a `once` key
    /// in force, a run that has joined one of their writes, or a conversation that has been active
    /// since.
    pub async fn prune(&self, before: Millis, now: Millis) -> Result<u64> {
        self.figures.count().await?;
        let mut db = self.pool.begin().await?.patient();
        let keeps_conversations_whole = true;
        let prune = sql(PRUNE)
            .bind(before)
            .bind(now)
            .bind(keeps_conversations_whole);
        let pruned = prune.run(&mut db).await?;
        prune_the_rest(db, before, now).await?;
        Ok(pruned)
    }

    /// Deletes what a limit on keeping data does not allow, and returns the number of records.
    ///
    /// That is more than [`Self::prune`] deletes. Memories go too, and so do the old turns and
    /// messages of a conversation that goes on, since a customer may keep one chat for years.
    pub async fn expire(&self, before: Millis, now: Millis) -> Result<u64> {
        self.figures.count().await?;
        let mut db = self.pool.begin().await?.patient();
        let keeps_conversations_whole = false;
        let prune = sql(PRUNE)
            .bind(before)
            .bind(now)
            .bind(keeps_conversations_whole);
        let mut deleted = prune.run(&mut db).await?;
        deleted += chat::erase::expire(&mut db, before).await?;
        deleted += sql("DELETE FROM memories WHERE created_at < $1")
            .bind(before)
            .run(&mut db)
            .await?;
        prune_the_rest(db, before, now).await?;
        Ok(deleted)
    }

    /// Finds all that [`Self::forget`] would erase.
    pub async fn held(&self, topology: &Topology, key: &str, value: &str) -> Result<Held> {
        let mut db = self.pool.get().await?.patient();
        let mut runs = self
            .runs_to_erase(&mut db, &topology.customer_keys, key, value)
            .await?;
        runs.sort_by_key(|run| run.n);
        let ids: Vec<String> = runs.iter().map(|run| run.id.clone()).collect();

        let find_memories = memories::select()
            .push("WHERE run = ANY($1) OR marks LIKE $2 ORDER BY id")
            .bind(ids.clone())
            .bind(mark_pattern(key, Some(value)));
        let numbers: Vec<i64> = runs.iter().map(|run| run.n).collect();
        let chats = chat::held::chats(&mut db, &numbers, key, value).await?;
        let mut held = Held {
            photos: chat::held::photos(&mut db, &numbers, &chats).await?,
            chats,
            memories: memories::read(&mut db, find_memories).await?,
            cards: cards::of_customer(&mut db, key, value, &ids).await?,
            runs: ids,
            exports: Vec::new(),
        };
        // Reading a run whole takes a connection of its own.
        drop(db);
        for run in runs.iter().filter(|run| run.has_writes) {
            if let Some(state) = self.events.load(&run.id.as_str().into()).await? {
                held.exports.extend(exported_files(topology, &state));
            }
        }
        held.exports.sort();
        held.exports.dedup();
        Ok(held)
    }

    /// Finds the runs that [`Self::forget`] erases, and locks their rows.
    async fn runs_to_erase(
        &self,
        db: &mut Db,
        keys: &CustomerKeys,
        key: &str,
        value: &str,
    ) -> Result<Vec<RunToErase>> {
        let with_value = mark(key, Some(value));
        let in_conversations = "
            SELECT id, conversation FROM runs
            WHERE conversation IS NOT NULL AND n IN (SELECT run FROM marks WHERE mark = $1)";
        let rows: Vec<MarkedTurn> = sql(in_conversations)
            .bind(with_value.as_str())
            .all(db)
            .await?;
        let mut marked = HashSet::new();
        let mut conversations = HashSet::new();
        for turn in rows {
            marked.insert(RunId::from(turn.id.as_str()));
            conversations.insert(turn.conversation.into());
        }
        let mut same_customers = Vec::new();
        for conversation in &conversations {
            let turns = self
                .turns
                .of_same_owners(db, conversation, keys, &marked)
                .await?;
            same_customers.extend(turns.iter().map(RunId::to_string));
        }

        let find = "
            SELECT n, id, owner, has_writes FROM runs
            WHERE n IN (SELECT run FROM marks WHERE mark = $1)
                OR (id = ANY($2) AND NOT EXISTS (SELECT 1 FROM marks WHERE run = n AND mark = $3))
            FOR UPDATE";
        sql(find)
            .bind(with_value)
            .bind(same_customers)
            .bind(mark(key, None))
            .all(db)
            .await
    }

    /// The first of these runs that has a living owner.
    async fn under_way(&self, runs: &[RunToErase]) -> Result<Option<RunId>> {
        let owners = runs.iter().filter_map(|run| run.owner.clone()).collect();
        let dead = self.owners.dead(owners, None).await?;
        for run in runs {
            if run
                .owner
                .as_ref()
                .is_some_and(|owner| !dead.contains(owner))
            {
                return Ok(Some(run.id.as_str().into()));
            }
        }
        Ok(None)
    }

    /// On SQLite this rewrites the file and empties its log, since both keep the bytes of what was
    /// deleted. On PostgreSQL it frees their space.
    ///
    /// It is due even when nothing was deleted just now, because the last try may have failed.
    pub async fn compact(&self) -> Result<()> {
        let mut db = self.pool.get().await?.patient();
        if !db.is_sqlite() {
            return db
                .script("VACUUM events, feedback, turn_notes, memories, memory_terms, cards, card_terms, runs, \
                     chats, messages, photos")
                .await;
        }
        db.script("VACUUM").await?;
        let was_blocked = sql("PRAGMA wal_checkpoint(TRUNCATE)")
            .value(&mut db)
            .await?;
        if was_blocked == Some(true) {
            let cause = "another reader keeps deleted data in the store's log";
            return Err(StoreError::Failed(cause.into()));
        }
        Ok(())
    }
}

/// Deletes what has no use without the runs that have just been pruned, and commits.
async fn prune_the_rest(mut db: Db, before: Millis, now: Millis) -> Result<()> {
    chat::erase::prune(&mut db, before, now).await?;
    sql("DELETE FROM request_keys WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = run)")
        .run(&mut db)
        .await?;
    caps::delete_lapsed(&mut db, now).await?;
    db.commit().await
}

fn is_in_doubt(run: &RunState) -> bool {
    let writes = run.audit();
    writes
        .iter()
        .any(|write| write.status == WriteStatus::Unknown)
}

/// The paths of the files that a run's calls to the topology's export tools wrote.
fn exported_files(topology: &Topology, run: &RunState) -> Vec<String> {
    let mut paths = Vec::new();
    for action in run.outcome().actions {
        if let Some(tool) = topology.file.tools.get(&action.tool)
            && let Some(export) = &tool.export
            && let Some(name) = action.result["file"].as_str()
        {
            let path = topology.folder.join(&export.folder).join(name);
            paths.push(path.display().to_string());
        }
    }
    paths
}
