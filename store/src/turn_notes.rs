//! What was out of the ordinary in each run, for the figures on conversations and the list of
//! unanswered questions.
//!
//! A run's note is written when the run is counted, so those reports fold no journal. Most runs
//! have nothing to note, and cost no row.

use std::ops::Range;

use reach_shared::journal::event::{Choice, Ending, Event, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::RunState;
use reach_shared::text;
use reach_shared::time::Millis;
use serde::{Deserialize, Serialize};

use crate::db::{Db, Pool, sql};
use crate::error::Result;
use crate::feedback::Rating;
use crate::payload;
use crate::row::row;
use crate::sums::Sums;

/// How much of the wording of a reason is kept.
const REASON_CHARS: usize = 200;

/// The runs that arrived from `$1` up to `$2`, without those of schedules, which nobody asked for.
const TURNS: &str = "
    SELECT id, conversation, status, created_at, note, is_up
    FROM runs
    LEFT JOIN turn_notes ON turn_notes.run = n
    LEFT JOIN feedback ON feedback.run = n
    WHERE created_at >= $1 AND created_at < $2 AND status != 'erased'
      AND coalesce(client, '') NOT LIKE 'schedule:%'";

/// Why a task was handed over or declined.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotedReason {
    /// The short name of the cause, such as `tool_failed`.
    pub cause: String,
    /// The words of the worker or the stage, if it was their choice.
    pub text: Option<String>,
}

/// What is noted of one run. It is stored as JSON, so fields may only be added.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnNote {
    /// It is what a person on the team wrote unasked, and no request.
    pub is_staff_message: bool,
    /// Someone on the team had to decide something in it, or had its conversation.
    pub needed_a_person: bool,
    /// When it was first handed over.
    pub handed_over_at: Option<Millis>,
    /// When a person first wrote to the customer in it.
    pub person_replied_at: Option<Millis>,
    /// Why its tasks were handed over.
    pub hand_overs: Vec<NotedReason>,
    /// Why its tasks were declined.
    pub declines: Vec<NotedReason>,
    /// The tools that it called, and that gave it nothing but empty lists.
    pub found_nothing: Vec<String>,
}

impl TurnNote {
    /// The note of a run with these events, which `run` has folded and `sums` has counted.
    pub(crate) fn of(events: &[Event], run: &RunState, sums: &Sums) -> Self {
        let is_staff_message = run.arrival.reply.is_some();
        let has_a_person = is_staff_message || run.taken_over_by.is_some();
        let mut note = Self {
            is_staff_message,
            needed_a_person: has_a_person || sums.runs.get("interventions") > 0.0,
            found_nothing: run.tools_that_found_nothing(),
            ..Self::default()
        };

        // The state no longer has the ending of a task that a person has answered since.
        for event in events {
            match &event.payload {
                Payload::TaskFinished(ending) => {
                    let task = event.task.and_then(|task| run.task(task));
                    if !task.is_some_and(|task| run.made_up_for(task)) {
                        note.add_ending(ending, event.at);
                    }
                }
                Payload::PlanRevised { added, .. } => {
                    let own = added.iter().filter(|node| !node.carried);
                    for ending in own.filter_map(|node| node.ended.as_ref()) {
                        note.add_ending(ending, event.at);
                    }
                }
                Payload::RunAccepted(_) if is_staff_message => {
                    note.person_replied_at = Some(event.at);
                }
                Payload::ItemDecided { ruling, .. } => {
                    if matches!(&ruling.choice, Choice::Answered { answer } if !answer.is_empty()) {
                        note.person_replied_at.get_or_insert(event.at);
                    }
                }
                _ => {}
            }
        }
        note
    }

    fn add_ending(&mut self, ending: &Ending, at: Millis) {
        let reason = |words: Option<&str>| NotedReason {
            cause: ending.reason.clone().unwrap_or_default(),
            text: words.map(|words| text::head(words, REASON_CHARS).to_owned()),
        };
        if ending.status == Status::Escalated {
            self.handed_over_at.get_or_insert(at);
            // Any other cause has an error for its words, which differs each time.
            let words = if ending.was_handed_over() {
                ending.error.as_deref()
            } else {
                None
            };
            self.hand_overs.push(reason(words));
        } else if ending.reason.as_deref() == Some("declined") {
            self.declines.push(reason(ending.answer.as_deref()));
        }
    }

    /// Stores it as the note of the run numbered `run`, if it says anything.
    pub(crate) async fn save(&self, db: &mut Db, run: i64) -> Result<()> {
        if *self == Self::default() {
            return Ok(());
        }
        let save = "INSERT INTO turn_notes VALUES ($1, $2)
                    ON CONFLICT (run) DO UPDATE SET note = excluded.note";
        sql(save)
            .bind(run)
            .bind(serde_json::to_string(self)?)
            .run(db)
            .await?;
        Ok(())
    }
}

/// A run with its note and its rating.
#[derive(Debug, Clone)]
pub struct NotedTurn {
    /// The run's id.
    pub run: String,
    /// Its conversation.
    pub conversation: Option<String>,
    /// Where it stands.
    pub status: Status,
    /// When it arrived.
    pub at: Millis,
    /// Its note, which is the default if there was nothing to note.
    pub note: TurnNote,
    /// Its customer's rating.
    pub rating: Option<Rating>,
}

/// What a customer asked in a run, and what they were last told.
#[derive(Debug, Clone)]
pub struct Exchange {
    /// The run's id.
    pub run: String,
    /// The request.
    pub input: String,
    /// The answer.
    pub answer: Option<String>,
}

row! {
    struct TurnRow {
        id: String,
        conversation: Option<String>,
        status: String,
        created_at: Millis,
        note: Option<String>,
        is_up: Option<bool>,
    }
}

row! {
    struct ExchangeRow {
        id: String,
        accepted: Option<String>,
        settled: Option<String>,
    }
}

/// Reads runs with their notes. Those are as of the last [count](crate::Figures::count).
#[derive(Debug, Clone)]
pub struct TurnNotes {
    pub(crate) pool: Pool,
}

impl TurnNotes {
    /// The runs that arrived within a time, with the turns of each conversation together and in
    /// order.
    pub async fn within(&self, time: Range<Millis>) -> Result<Vec<NotedTurn>> {
        self.read(format!("{TURNS} ORDER BY conversation, n"), time)
            .await
    }

    /// Those of them that have a note or a thumb down, or have not ended well, newest first.
    pub async fn unusual(&self, time: Range<Millis>) -> Result<Vec<NotedTurn>> {
        let find = format!(
            "{TURNS} AND (note IS NOT NULL OR NOT is_up OR status IN ('failed', 'incomplete'))
             ORDER BY n DESC"
        );
        self.read(find, time).await
    }

    async fn read(&self, find: String, time: Range<Millis>) -> Result<Vec<NotedTurn>> {
        let mut db = self.pool.get().await?.patient();
        let rows: Vec<TurnRow> = sql(find)
            .bind(time.start)
            .bind(time.end)
            .all(&mut db)
            .await?;
        let mut turns = Vec::with_capacity(rows.len());
        for row in rows {
            let note = match &row.note {
                Some(note) => serde_json::from_str(note)?,
                None => TurnNote::default(),
            };
            turns.push(NotedTurn {
                run: row.id,
                conversation: row.conversation,
                status: serde_json::from_value(row.status.into())?,
                at: row.created_at,
                note,
                rating: row.is_up.map(Rating::of_column),
            });
        }
        Ok(turns)
    }

    /// What was asked and answered in these runs, newest first. Erased ones are left out.
    pub async fn exchanges(&self, runs: Vec<String>) -> Result<Vec<Exchange>> {
        let find = "
            SELECT id,
                (SELECT payload FROM events WHERE run = n AND events.seq = 1) AS accepted,
                (SELECT payload FROM events WHERE run = n AND type = 'run_settled'
                 ORDER BY events.seq DESC LIMIT 1) AS settled
            FROM runs WHERE id = ANY($1) ORDER BY n DESC";
        let mut db = self.pool.get().await?.patient();
        let rows: Vec<ExchangeRow> = sql(find).bind(runs).all(&mut db).await?;

        let mut exchanges = Vec::with_capacity(rows.len());
        for row in rows {
            let mut answer = None;
            if let Some(content) = &row.settled
                && let Payload::RunSettled(ending) = payload::join("run_settled", content)?
            {
                answer = ending.answer;
            }
            if let Some(content) = &row.accepted
                && let Payload::RunAccepted(arrival) = payload::join("run_accepted", content)?
            {
                exchanges.push(Exchange {
                    run: row.id,
                    input: arrival.input,
                    answer,
                });
            }
        }
        Ok(exchanges)
    }
}
