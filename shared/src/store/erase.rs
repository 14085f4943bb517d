//! The two ways in which anything leaves the journal.

use super::{Result, Store, StoreError};
use crate::id::RunId;
use crate::time::Millis;

#[derive(Debug, Clone)]
pub enum Forgotten {
    Runs(u64),
    /// Nothing was erased, because this run is under way.
    Busy(RunId),
}

impl Store {
    /// Erases the payloads of every run with this context value, and of the runs in their conversations that
    /// belong to nobody else, such as those before a sign-in. What was learnt from them goes too.
    pub async fn forget(&self, key: &str, value: &str) -> Result<Forgotten> {
        let mut transaction = self.begin_write().await?;
        let find = "WITH theirs AS (SELECT run FROM contexts WHERE key = ?1 AND value = ?2)
            SELECT n, id, owner FROM runs WHERE n IN theirs OR (
                conversation IN (SELECT conversation FROM runs WHERE n IN theirs)
                AND NOT EXISTS (SELECT 1 FROM contexts WHERE run = n AND key = ?1))";
        let runs: Vec<(i64, String, Option<String>)> =
            sqlx::query_as(find).bind(key).bind(value).fetch_all(&mut *transaction).await?;
        if let Some((_, id, _)) = runs.iter().find(|(_, _, owner)| self.is_alive(owner.as_deref())) {
            return Ok(Forgotten::Busy(id.as_str().into()));
        }
        let erase = "UPDATE events SET payload = NULL WHERE run = ?1;
            DELETE FROM contexts WHERE run = ?1;
            DELETE FROM inbox WHERE run = ?1;
            DELETE FROM once WHERE run = ?1;
            UPDATE runs SET attention = attention + 1 WHERE status != 'erased' AND n IN (SELECT follower FROM joins WHERE first = ?1);
            DELETE FROM joins WHERE first = ?1 OR follower = ?1;
            UPDATE runs SET status = 'erased', conversation = NULL, owner = NULL, epoch = epoch + 1, attention = 0, has_writes = FALSE, learner = NULL WHERE n = ?1";
        for (n, ..) in &runs {
            sqlx::query(erase).bind(n).execute(&mut *transaction).await?;
        }
        let ids = serde_json::to_string(&Vec::from_iter(runs.iter().map(|(_, id, _)| id)))?;
        let memories = "DELETE FROM memories WHERE run IN (SELECT value FROM json_each(?))
            OR EXISTS (SELECT 1 FROM json_each(context) WHERE key = ? AND value = ?)";
        sqlx::query(memories).bind(&ids).bind(key).bind(value).execute(&mut *transaction).await?;
        super::cards::erase(&mut transaction, key, value, &ids).await?;
        transaction.commit().await?;
        self.compact().await?;
        Ok(Forgotten::Runs(runs.len() as u64))
    }

    /// Deletes the runs that ended before `before`, except those that something still depends on: an open item,
    /// a `once` key in force, a follower, or a conversation that has been active since.
    pub async fn prune(&self, before: Millis, now: Millis) -> Result<u64> {
        let prune = "WITH kept AS (
                SELECT n, conversation FROM runs WHERE updated_at > ?1 OR attention > 0
                    OR status IN ('queued', 'running', 'waiting', 'escalated') OR n IN (SELECT run FROM inbox))
            DELETE FROM runs WHERE n NOT IN (SELECT n FROM kept)
                AND (conversation IS NULL OR conversation NOT IN (SELECT conversation FROM kept WHERE conversation IS NOT NULL))
                AND n NOT IN (SELECT first FROM joins WHERE follower IN (SELECT n FROM kept))
                AND NOT EXISTS (SELECT 1 FROM once WHERE run = n AND updated_at + within_ms > ?2)";
        let pruned = sqlx::query(prune).bind(before).bind(now).execute(&self.pool).await?.rows_affected();
        if pruned > 0 {
            self.compact().await?;
        }
        Ok(pruned)
    }

    /// Rewrites the file and empties its log, since both keep the bytes of what was deleted.
    async fn compact(&self) -> Result<()> {
        sqlx::raw_sql("VACUUM").execute(&self.pool).await?;
        let busy: bool = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&self.pool).await?;
        if busy {
            return Err(StoreError::Failed(
                "another reader keeps deleted data in the store's log; run the command again".into(),
            ));
        }
        Ok(())
    }
}
