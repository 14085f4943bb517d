//! The two ways in which anything leaves the journal.

use crate::cards;
use crate::db::{Pool, sql};
use crate::error::{Result, StoreError};
use crate::events::Events;
use crate::figures::Figures;
use crate::marks::mark;
use crate::owners::Owners;
use reach_shared::id::RunId;
use reach_shared::journal::outcome::WriteStatus;
use reach_shared::time::Millis;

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
}

#[derive(Debug, Clone)]
pub enum Forgotten {
    Erased(Erased),
    /// Nothing was erased, because nobody knows yet what became of a write of this run.
    InDoubt(RunId),
    /// Nothing was erased, because this run is under way.
    Busy(RunId),
}

/// `$1` is the list of runs.
const ERASE: [&str; 10] = [
    "UPDATE events SET payload = NULL WHERE run = ANY($1)",
    "DELETE FROM marks WHERE run = ANY($1)",
    "DELETE FROM inbox WHERE run = ANY($1)",
    "DELETE FROM once WHERE run = ANY($1)",
    "DELETE FROM deliveries WHERE run = ANY($1)",
    "DELETE FROM request_keys WHERE run IN (SELECT id FROM runs WHERE n = ANY($1))",
    "DELETE FROM takeovers WHERE conversation IN (SELECT conversation FROM runs WHERE n = ANY($1))",
    "UPDATE runs SET attention = attention + 1 WHERE status != 'erased' AND n IN (SELECT follower FROM joins WHERE first = ANY($1))",
    "DELETE FROM joins WHERE first = ANY($1) OR follower = ANY($1)",
    "UPDATE runs SET status = 'erased', conversation = NULL, owner = NULL, epoch = epoch + 1, attention = 0, has_writes = FALSE,
        learner = NULL, counted = seq WHERE n = ANY($1)",
];

/// Erases a customer's records, and deletes old runs.
#[derive(Debug, Clone)]
pub struct Eraser {
    pub(crate) pool: Pool,
    pub(crate) events: Events,
    pub(crate) figures: Figures,
    pub(crate) owners: Owners,
}

impl Eraser {
    /// Erases the payloads of every run with this context value, and of the runs in their conversations that
    /// belong to nobody else, such as those before a sign-in. What was learnt from them goes too.
    pub async fn forget(&self, key: &str, value: &str) -> Result<Forgotten> {
        self.figures.count().await?;
        let (mut db, theirs) = (
            self.pool.begin_alone(cards::LOCK).await?.patient(),
            mark(key, Some(value)),
        );
        let find = "WITH theirs AS (SELECT run FROM marks WHERE mark = $1)
            SELECT n, id, owner FROM runs WHERE n IN (SELECT run FROM theirs) OR (
                conversation IN (SELECT conversation FROM runs WHERE n IN (SELECT run FROM theirs))
                AND NOT EXISTS (SELECT 1 FROM marks WHERE run = n AND mark = $2)) FOR UPDATE";
        let runs: Vec<(i64, String, Option<String>)> = sql(find)
            .bind(&*theirs)
            .bind(mark(key, None))
            .all(&mut db)
            .await?;
        let dead = self
            .owners
            .dead(
                runs.iter()
                    .filter_map(|(.., owner)| owner.clone())
                    .collect(),
                None,
            )
            .await?;
        if let Some((_, id, _)) = runs
            .iter()
            .find(|(.., owner)| owner.as_ref().is_some_and(|owner| !dead.contains(owner)))
        {
            return db
                .roll_back()
                .await
                .map(|()| Forgotten::Busy(id.as_str().into()));
        }
        let (numbers, ids): (Vec<_>, Vec<_>) = runs.into_iter().map(|(n, id, _)| (n, id)).unzip();
        let with_writes = sql("SELECT id FROM runs WHERE n = ANY($1) AND has_writes");
        for id in with_writes
            .bind(numbers.clone())
            .column::<String>(&mut db)
            .await?
        {
            let run = self.events.load(&id.as_str().into()).await?;
            if let Some(run) = run.filter(|run| {
                run.audit()
                    .iter()
                    .any(|write| write.status == WriteStatus::Unknown)
            }) {
                return db.roll_back().await.map(|()| Forgotten::InDoubt(run.id));
            }
        }
        for statement in ERASE {
            sql(statement).bind(numbers.clone()).run(&mut db).await?;
        }
        let memories = sql("DELETE FROM memories WHERE run = ANY($1) OR marks LIKE $2")
            .bind(ids.clone())
            .bind(format!("%{theirs}%"))
            .run(&mut db)
            .await?;
        let cards = cards::erase(&mut db, key, value, &ids).await?;
        db.commit().await?;
        self.compact().await?;
        Ok(Forgotten::Erased(Erased {
            runs: ids.len() as u64,
            memories,
            cards,
        }))
    }

    /// Deletes the runs that ended before `before`, except those that something still depends on: an open item, a
    /// notification, a `once` key in force, a follower, or a conversation that has been active since.
    pub async fn prune(&self, before: Millis, now: Millis) -> Result<u64> {
        self.figures.count().await?;
        let prune = "WITH kept AS MATERIALIZED (
                SELECT n, conversation FROM runs WHERE updated_at > $1 OR attention > 0 OR status IN ('queued', 'running', 'waiting', 'escalated')
                    OR n IN (SELECT run FROM inbox) OR n IN (SELECT run FROM deliveries WHERE attempts > 0)),
            old AS (
                SELECT n FROM runs EXCEPT SELECT n FROM kept
                EXCEPT SELECT n FROM runs WHERE conversation IN (SELECT conversation FROM kept)
                EXCEPT SELECT first FROM joins WHERE follower IN (SELECT n FROM kept)
                EXCEPT SELECT n FROM once JOIN runs ON n = run WHERE updated_at + within_ms > $2)
            DELETE FROM runs WHERE n IN (SELECT n FROM old) AND attention = 0 AND owner IS NULL";
        let mut db = self.pool.begin().await?.patient();
        let pruned = sql(prune).bind(before).bind(now).run(&mut db).await?;
        sql("DELETE FROM request_keys WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = run)")
            .run(&mut db)
            .await?;
        db.commit().await?;
        if pruned > 0 {
            self.compact().await?;
        }
        Ok(pruned)
    }

    /// On SQLite, rewrites the file and empties its log, since both keep the bytes of what was deleted.
    async fn compact(&self) -> Result<()> {
        let mut db = self.pool.get().await?.patient();
        if !db.is_sqlite() {
            return db
                .script("VACUUM events, memories, memory_terms, cards, card_terms, runs")
                .await;
        }
        db.script("VACUUM").await?;
        match sql("PRAGMA wal_checkpoint(TRUNCATE)")
            .value(&mut db)
            .await?
        {
            Some(true) => Err(StoreError::Failed(
                "another reader keeps deleted data in the store's log; run the command again"
                    .into(),
            )),
            _ => Ok(()),
        }
    }
}
