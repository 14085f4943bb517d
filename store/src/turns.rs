//! Reads the turns of a conversation, for one customer at a time.
//!
//! Every public method takes a [`Speaker`], and gives only that customer's turns. Who owns which
//! turn is decided by [`reach_shared::visit`]. No owner is stored, since the topology says which
//! keys name a customer and may say otherwise tomorrow. So each turn's row is read with the context
//! that it came with, and only the turns that are wanted are read whole.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use reach_shared::customer::{Customer, CustomerKeys};
use reach_shared::id::{ConversationId, RunId, Seq};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::RunState;
use reach_shared::json::{self, Object};
use reach_shared::time::Millis;
use reach_shared::topology::is_same_topology;
use reach_shared::visit::{self, Visit};
use serde::Deserialize;

use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::events::{Events, NumberedRun};
use crate::marks::mark;
use crate::old_turns::OldTurns;
use crate::row::row;

/// The turns of a conversation that matter, oldest first. Those are the latest `$3` up to the run
/// `$2`, all after it, all from the number `$5` on, and the older ones that still wait for anyone or
/// have a write. `$4` holds the marks of the keys that name a customer.
const RECENT_TURNS: &str = "
    WITH latest AS (
        SELECT coalesce(min(n), 0) AS first_n FROM (
            SELECT n FROM runs
            WHERE conversation = $1
                AND n <= coalesce((SELECT n FROM runs WHERE id = $2), 9223372036854775807)
            ORDER BY n DESC LIMIT $3
        ) numbers
    )
    SELECT n, id, runs.seq AS seq, status, has_writes, attention > 0 AS has_signal,
        n < (SELECT first_n FROM latest) AS is_old, started.at AS started_at, accepted.payload,
        (SELECT count(*) FROM marks WHERE marks.run = n AND mark = ANY($4)) AS keys_in_context
    FROM runs
    JOIN events accepted ON accepted.run = n AND accepted.seq = 1
    LEFT JOIN events started ON started.run = n AND started.seq = 2
    WHERE n IN (
        SELECT n FROM runs WHERE conversation = $1 AND n >= (SELECT first_n FROM latest)
        UNION ALL SELECT n FROM runs WHERE conversation = $1 AND n >= $5
        UNION ALL SELECT n FROM runs
            WHERE conversation = $1 AND status IN ('waiting', 'escalated', 'queued')
        UNION ALL SELECT n FROM runs WHERE conversation = $1 AND attention > 0
        UNION ALL SELECT n FROM runs WHERE conversation = $1 AND has_writes
    )
    ORDER BY n";

/// When too few of the turns that were read are the customer's, so many times as many are read.
const WIDENING: u32 = 4;

/// So many of the latest waiting turns stay in the history, however far back they are.
const WAITING_TURNS_SHOWN: usize = 20;

/// Who is speaking in a conversation.
#[derive(Debug)]
pub struct Speaker<'a> {
    /// The conversation.
    pub conversation: &'a ConversationId,
    /// The keys by which the other turns' customers are identified.
    pub keys: &'a CustomerKeys,
    /// The customer as the host has named them. A sign-in by a tool is found in their turns.
    pub customer: Customer,
    /// The topology that they speak to. What they said to another is no part of their history.
    pub topology: Option<&'a str>,
}

/// The other turns of a run's customer, oldest first.
#[derive(Debug, Default)]
pub struct History {
    /// Those that arrived before the run.
    pub earlier: Vec<RunState>,
    /// Those that took their turn while it waited.
    pub later: Vec<RunState>,
    /// Those that are wanted, but are neither among the latest nor the latest that wait.
    pub beyond: Vec<RunState>,
}

/// Which of a customer's turns a run needs. Those that wait, are escalated or have a write are
/// always among them.
#[derive(Debug, Clone, Copy)]
pub struct Wanted {
    /// So many of the latest.
    pub latest: u32,
    /// All the others too.
    pub all: bool,
    /// They are read as they stood at this moment.
    pub at: Millis,
}

row! {
    /// A row of [`RECENT_TURNS`].
    struct TurnRow {
        n: i64,
        id: String,
        seq: i64,
        status: String,
        has_writes: bool,
        has_signal: bool,
        is_old: bool,
        started_at: Option<Millis>,
        /// The content of its first event.
        payload: String,
        /// How many of the keys that name a customer it has, from the host or from a tool.
        keys_in_context: i64,
    }
}

/// What is known of a turn without reading its journal.
struct Turn {
    run: NumberedRun,
    /// The number of its last event.
    seq: Seq,
    status: Status,
    has_writes: bool,
    has_signal: bool,
    /// It comes before the latest turns that were asked for.
    is_old: bool,
    /// It is `None` while it has never had its turn.
    started_at: Option<Millis>,
    /// Its customer as the host named them.
    named: Customer,
    /// A tool has set a key that names a customer, in this turn or in one that it inherited from.
    is_signed_in_by_a_tool: bool,
    topology: Option<String>,
}

impl Turn {
    /// Whether it may have a draft or a write that a later turn could repeat or withdraw.
    fn waits(&self) -> bool {
        self.has_signal || matches!(self.status, Status::Waiting | Status::Queued)
    }

    /// Whether the gate or the coordinator needs it, however far back it is.
    fn still_matters(&self) -> bool {
        self.waits() || self.has_writes || self.status == Status::Escalated
    }
}

/// The part of a run's first event that says who sent it.
#[derive(Deserialize)]
struct Accepted {
    #[serde(default)]
    context: Object,
    topology: Option<String>,
}

/// The turns of conversations.
#[derive(Debug, Clone)]
pub struct Turns {
    pub(crate) pool: Pool,
    pub(crate) events: Events,
    pub(crate) old_turns: Arc<OldTurns>,
}

impl Turns {
    /// The speaker's turns around one of their runs. The one just before the run always counts as
    /// one of the latest.
    pub async fn history(
        &self,
        speaker: &Speaker<'_>,
        run: &RunId,
        wanted: Wanted,
    ) -> Result<History> {
        let Wanted { latest, all, at } = wanted;
        let least = if all { u32::MAX } else { latest };
        let own = self.own_turns(speaker, Some(run), least, at).await?;
        let has_started = |turn: &Turn| turn.started_at.is_some_and(|started| started <= at);
        let earlier: Vec<Turn> = own.earlier.into_iter().filter(has_started).collect();
        let later: Vec<Turn> = own.later.into_iter().filter(has_started).collect();

        let first_recent = (earlier.len() + later.len()).saturating_sub(latest as usize);
        let is_recent = |index: usize| index >= first_recent || index + 1 == earlier.len();
        let mut recent = Vec::new();
        let mut old = Vec::new();
        for (index, turn) in earlier.iter().chain(&later).enumerate() {
            if is_recent(index) {
                recent.push(turn);
            } else if all || turn.still_matters() {
                old.push(turn);
            }
        }
        let mut states = self.load_turns(&recent, &old, at).await?;

        let mut history = History::default();
        let mut waiting_left = earlier
            .iter()
            .chain(&later)
            .filter(|turn| turn.waits())
            .count();
        for (index, turn) in earlier.iter().chain(&later).enumerate() {
            let is_latest_waiting = turn.waits() && waiting_left <= WAITING_TURNS_SHOWN;
            if turn.waits() {
                waiting_left -= 1;
            }
            let Some(state) = states.remove(&turn.run.n) else {
                continue;
            };
            // A draft for the customer gives way to the next of its tool, so there are only a few.
            let asks_the_customer = || turn.waits() && !state.drafts_for_the_customer().is_empty();
            if !is_recent(index) && !is_latest_waiting && !asks_the_customer() {
                history.beyond.push(state);
            } else if index < earlier.len() {
                history.earlier.push(state);
            } else {
                history.later.push(state);
            }
        }
        Ok(history)
    }

    /// Folds these turns by their numbers, with one statement for all that are not in memory.
    async fn load_turns(
        &self,
        recent: &[&Turn],
        old: &[&Turn],
        at: Millis,
    ) -> Result<HashMap<i64, RunState>> {
        let is_now = at == Millis::MAX;
        let mut states = HashMap::new();
        let mut unread: Vec<&NumberedRun> = recent.iter().map(|turn| &turn.run).collect();
        let mut to_keep = HashSet::new();
        for turn in old {
            if is_now && let Some(state) = self.old_turns.get(turn.run.n, turn.seq) {
                states.insert(turn.run.n, state);
            } else {
                unread.push(&turn.run);
                to_keep.insert(turn.run.n);
            }
        }
        for (n, folded) in self.events.load_all(&unread, at).await? {
            if is_now && to_keep.contains(&n) {
                self.old_turns.put(n, &folded);
            }
            states.insert(n, folded.state);
        }
        Ok(states)
    }

    /// The speaker's latest turn, if it waits or has ended with a question. It is for a message that
    /// is not yet a run.
    pub async fn last_if_asking(&self, speaker: &Speaker<'_>) -> Result<Option<RunId>> {
        let mut own = self.own_turns(speaker, None, 1, Millis::MAX).await?;
        match own.earlier.pop() {
            Some(last) if matches!(last.status, Status::Waiting | Status::NeedsInput) => {
                Ok(Some(last.run.id))
            }
            _ => Ok(None),
        }
    }

    /// The turns of a conversation that have the same owner as any of these runs.
    pub(crate) async fn of_same_owners(
        &self,
        db: &mut Db,
        conversation: &ConversationId,
        keys: &CustomerKeys,
        runs: &HashSet<RunId>,
    ) -> Result<Vec<RunId>> {
        let turns = recent(db, conversation, keys, None, u32::MAX, None).await?;
        let visits = self.visits(&turns, keys, Millis::MAX).await?;
        let owners = visit::owners(&visits.list);
        let owner_of = |turn: usize| owners[visits.of_turn[turn]];

        let mut wanted = Vec::new();
        for (index, turn) in turns.iter().enumerate() {
            if runs.contains(&turn.run.id) && !wanted.contains(&owner_of(index)) {
                wanted.push(owner_of(index));
            }
        }
        let mut theirs = Vec::new();
        for (index, turn) in turns.iter().enumerate() {
            if wanted.contains(&owner_of(index)) {
                theirs.push(turn.run.id.clone());
            }
        }
        Ok(theirs)
    }

    /// The speaker's turns around a run, or before a new message if there is no run. Others' turns
    /// take no room from theirs: at least `least` earlier ones are found, if there are as many.
    async fn own_turns(
        &self,
        speaker: &Speaker<'_>,
        run: Option<&RunId>,
        least: u32,
        at: Millis,
    ) -> Result<OwnTurns> {
        let mut limit = least.saturating_add(1);
        loop {
            let turns = self.read_around(speaker, run, limit).await?;
            let old_count = turns.iter().filter(|turn| turn.is_old).count();
            let mut visits = self.visits(&turns, speaker.keys, at).await?;
            let position = turns.iter().position(|turn| Some(&turn.run.id) == run);
            let own_visit = match position {
                Some(position) => visits.of_turn[position],
                None => visits.for_next_turn(&speaker.customer),
            };
            let position = position.unwrap_or(turns.len());

            let visible = visit::visible_from(&visits.list, own_visit);
            let mut own = OwnTurns::default();
            for (index, turn) in turns.into_iter().enumerate() {
                let is_own = visible[visits.of_turn[index]]
                    && is_same_topology(turn.topology.as_deref(), speaker.topology);
                if !is_own || index == position {
                    continue;
                }
                if index < position {
                    own.earlier.push(turn);
                } else {
                    own.later.push(turn);
                }
            }

            // Turns may have been passed over among the old ones, so those count for nothing here.
            let has_read_all = position + 1 - old_count < limit as usize || limit == u32::MAX;
            let latest_count = own.earlier.iter().filter(|turn| !turn.is_old).count();
            // A visitor has no turns before their own visit.
            let first_visit = visits.of_turn.get(old_count).copied().unwrap_or(0);
            let has_read_visit =
                own_visit > first_visit && !visits.list[own_visit].customer.is_known();
            if latest_count >= least as usize || has_read_all || has_read_visit {
                return Ok(own);
            }
            limit = limit.saturating_mul(WIDENING);
        }
    }

    /// Reads the `limit` latest turns up to a run, those after it, and the older ones that matter.
    ///
    /// Who owns an old turn can depend on any turn since, so those are read too. That is spared
    /// where the host has named the speaker for each of the old ones.
    async fn read_around(
        &self,
        speaker: &Speaker<'_>,
        run: Option<&RunId>,
        limit: u32,
    ) -> Result<Vec<Turn>> {
        let Speaker {
            conversation, keys, ..
        } = speaker;
        let mut db = self.pool.get().await?;
        let turns = recent(&mut db, conversation, keys, run, limit, None).await?;
        let customer = &speaker.customer;
        let is_named = |turn: &Turn| customer.is_known() && turn.named == *customer;
        // A sign-in takes the turns before it along, so it matters which of those border on it.
        let signs_in = |turn: &Turn| {
            turn.named.is_sign_in_of(customer) || (is_named(turn) && turn.is_signed_in_by_a_tool)
        };
        let old = &turns[..turns.partition_point(|turn| turn.is_old)];
        if old.is_empty() || (old.iter().all(is_named) && !turns.iter().any(signs_in)) {
            return Ok(turns);
        }
        recent(
            &mut db,
            conversation,
            keys,
            run,
            limit,
            Some(turns[0].run.n),
        )
        .await
    }

    /// Divides turns into visits.
    async fn visits(&self, turns: &[Turn], keys: &CustomerKeys, at: Millis) -> Result<Visits> {
        let mut visits = Visits::default();
        let groups: Vec<&[Turn]> = turns.chunk_by(|a, b| a.named == b.named).collect();
        for group in groups {
            let named = group[0].named.clone();
            let mut customer = named.clone();
            // Context is handed on, so the latest such turn has all that tools have set.
            if let Some(turn) = group.iter().rfind(|turn| turn.is_signed_in_by_a_tool)
                && let Some(state) = self.load(&turn.run.id, at).await?
            {
                customer = keys.identify(&state.context());
            }
            visits
                .of_turn
                .extend(std::iter::repeat_n(visits.list.len(), group.len()));
            visits.list.push(Visit { named, customer });
        }
        Ok(visits)
    }

    async fn load(&self, run: &RunId, at: Millis) -> Result<Option<RunState>> {
        self.events.load_while(run, |event| event.at <= at).await
    }
}

/// Reads the rows of [`RECENT_TURNS`].
async fn recent(
    db: &mut Db,
    conversation: &ConversationId,
    keys: &CustomerKeys,
    run: Option<&RunId>,
    limit: u32,
    all_from: Option<i64>,
) -> Result<Vec<Turn>> {
    let names = keys.names();
    let key_marks: Vec<String> = names.iter().map(|key| mark(key, None)).collect();
    let rows: Vec<TurnRow> = sql(RECENT_TURNS)
        .bind(conversation.as_str())
        .bind(run.map(RunId::as_str))
        .bind(limit)
        .bind(key_marks)
        .bind(all_from.unwrap_or(i64::MAX))
        .all(db)
        .await?;

    let mut turns = Vec::with_capacity(rows.len());
    for row in rows {
        let Accepted { context, topology } = serde_json::from_str(&row.payload)?;
        let keys_from_host = names
            .iter()
            .filter(|key| context.get(**key).is_some_and(|id| !json::is_blank(id)))
            .count();
        turns.push(Turn {
            run: NumberedRun {
                n: row.n,
                id: row.id.as_str().into(),
            },
            seq: row.seq as Seq,
            status: serde_json::from_value(row.status.into())?,
            has_writes: row.has_writes,
            has_signal: row.has_signal,
            is_old: row.is_old,
            started_at: row.started_at,
            named: keys.identify(&context),
            is_signed_in_by_a_tool: row.keys_in_context as usize > keys_from_host,
            topology,
        });
    }
    Ok(turns)
}

/// One customer's turns before and after a run, oldest first.
#[derive(Default)]
struct OwnTurns {
    earlier: Vec<Turn>,
    later: Vec<Turn>,
}

/// The visits of some turns.
#[derive(Default)]
struct Visits {
    list: Vec<Visit>,
    /// For each turn, the index of its visit.
    of_turn: Vec<usize>,
}

impl Visits {
    /// The index of the visit that a further turn of this customer would belong to.
    fn for_next_turn(&mut self, named: &Customer) -> usize {
        if self.list.last().is_none_or(|last| last.named != *named) {
            self.list.push(Visit {
                named: named.clone(),
                customer: named.clone(),
            });
        }
        self.list.len() - 1
    }
}
