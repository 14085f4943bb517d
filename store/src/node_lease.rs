//! How an owner on PostgreSQL shows that it is alive: it keeps renewing a row that expires.
//!
//! The row expires by the database's clock, so the nodes' clocks need not agree. This is the lease
//! of `store.lease`, and covers all the runs of a node.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::db::{Pool, sql};
use crate::error::Result;

/// A lease is renewed this many times in its length, so that a few renewals may fail.
const RENEWALS_PER_LENGTH: u32 = 5;

/// A node's lease. It is renewed until it is given up or dropped.
#[derive(Debug)]
pub(crate) struct NodeLease {
    pool: Pool,
    owner: String,
    length: Duration,
    term: watch::Sender<Term>,
}

/// A lease as this machine's clock has it.
#[derive(Debug, Clone, Copy)]
struct Term {
    /// When it lapses. This is never later than in the database's view.
    until: Instant,
    /// After an outage every node's lease has lapsed. The others get until then to renew theirs.
    steady_from: Instant,
    is_given_up: bool,
}

impl NodeLease {
    /// Takes a lease, and starts the task that renews it.
    pub(crate) async fn take(pool: Pool, owner: &str, length: Duration) -> Result<Arc<Self>> {
        let term = Term {
            until: extend(&pool, owner, length).await?,
            steady_from: Instant::now(),
            is_given_up: false,
        };
        let lease = Arc::new(Self {
            pool,
            owner: owner.to_owned(),
            length,
            term: watch::Sender::new(term),
        });
        let pause = length / RENEWALS_PER_LENGTH;
        tokio::spawn(keep_renewing(Arc::downgrade(&lease), pause));
        Ok(lease)
    }

    /// Whether it has not lapsed.
    pub(crate) fn holds(&self) -> bool {
        Instant::now() < self.term.borrow().until
    }

    /// Resolves once it [`holds`](Self::holds).
    pub(crate) async fn until_held(&self) {
        let mut term = self.term.subscribe();
        // This cannot fail, because `self` has the sender.
        let _ = term.wait_for(|term| Instant::now() < term.until).await;
    }

    /// Whether it holds, and the other nodes have had time to renew theirs since it last lapsed.
    pub(crate) fn is_steady(&self) -> bool {
        self.holds() && self.term.borrow().steady_from <= Instant::now()
    }

    /// Ends it at once. The rows that dead nodes left long ago are deleted with it.
    pub(crate) async fn give_up(&self) -> Result<()> {
        self.term.send_modify(|term| {
            term.is_given_up = true;
            term.until = Instant::now();
        });
        sql("DELETE FROM owners WHERE id = $1 OR expires_at < now() - interval '1 day'")
            .bind(self.owner.as_str())
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    async fn renew(&self) {
        let half = self.length / 2;
        match tokio::time::timeout(half, extend(&self.pool, &self.owner, self.length)).await {
            Ok(Ok(until)) => self.term.send_modify(|term| {
                let had_lapsed = term.until < Instant::now();
                if had_lapsed {
                    term.steady_from = Instant::now() + half;
                }
                term.until = until;
            }),
            Ok(Err(error)) => tracing::warn!(%error, "this node's lease was not renewed"),
            Err(_) => {
                tracing::warn!("this node's lease was not renewed: the store does not answer")
            }
        }
    }
}

async fn keep_renewing(lease: Weak<NodeLease>, pause: Duration) {
    loop {
        tokio::time::sleep(pause).await;
        let Some(lease) = lease.upgrade() else { return };
        if lease.term.borrow().is_given_up {
            return;
        }
        lease.renew().await;
    }
}

/// Makes an owner's row last for `length`, and returns the moment until which it surely does.
async fn extend(pool: &Pool, owner: &str, length: Duration) -> Result<Instant> {
    let extend = "INSERT INTO owners VALUES ($1, clock_timestamp() + make_interval(secs => $2))
                  ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at";
    let asked_at = Instant::now();
    sql(extend)
        .bind(owner)
        .bind(length.as_secs_f64())
        .run(&mut pool.get().await?)
        .await?;
    Ok(asked_at + length)
}

/// Those of these owners whose leases have not lapsed.
pub(crate) async fn holders(pool: &Pool, owners: &[String]) -> Result<Vec<String>> {
    sql("SELECT id FROM owners WHERE id = ANY($1) AND expires_at > clock_timestamp()")
        .bind(owners.to_vec())
        .column(&mut pool.get().await?)
        .await
}
