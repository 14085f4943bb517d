//! The rows of the table `events`, and the two forms in which they are read.
//!
//! The runtime reads a row as a typed [`event::Event`], to fold it. Callers read it as an
//! [`Event`], whose payload is plain JSON, so that new types of event break none of their code.

use std::time::SystemTime;

use reach_shared::id::{Seq, TaskId};
use reach_shared::journal::event::{self, Ending, Payload};
use reach_shared::journal::outcome::{Phase, Status};
use reach_shared::time::{self, Millis};
use serde::Serialize;
use serde_json::Value;

use crate::arg::Arg;
use crate::bulk::{MAX_ROWS, insert_all};
use crate::db::Db;
use crate::error::Result;
use crate::payload;
use crate::row::row;

/// One event of a run's journal. New types and fields may be added.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// The version of its format.
    pub v: u32,
    /// Its number in the run, from 1.
    pub seq: u32,
    /// When it happened.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub at: SystemTime,
    /// Its type, such as `call_finished`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its task, unless it concerns the whole run.
    pub task: Option<u32>,
    /// Its phase, if it belongs to a worker's loop.
    pub phase: Option<Phase>,
    /// Its payload; null once erased.
    pub data: Value,
}

impl Event {
    /// The same event as the runtime folds it. An erased one has no such form.
    #[doc(hidden)]
    pub fn to_typed(&self) -> Result<Option<event::Event>> {
        if self.data.is_null() {
            return Ok(None);
        }
        Ok(Some(event::Event {
            seq: self.seq,
            at: time::from_system(self.at),
            task: self.task,
            payload: payload::join(&self.kind, &self.data.to_string())?,
        }))
    }
}

row! {
    /// An event as it is stored.
    pub(crate) struct EventRow {
        run: i64,
        seq: i64,
        v: i64,
        at: Millis,
        kind: String,
        task: Option<i64>,
        /// It is null once the run has been erased.
        payload: Option<String>,
    }
}

impl EventRow {
    /// The start of a statement that reads such rows, up to where its `WHERE` goes.
    pub(crate) const SELECT: &str =
        "SELECT run, seq, v, at, type AS kind, task, payload FROM events";

    /// The number of its run.
    pub(crate) fn run(&self) -> i64 {
        self.run
    }

    /// The size of its content.
    pub(crate) fn bytes(&self) -> usize {
        self.payload.as_ref().map_or(0, String::len)
    }

    /// The event to fold. An erased one reads as the end of its run.
    pub(crate) fn into_typed(self) -> Result<event::Event> {
        let seq = self.seq as Seq;
        let Some(content) = &self.payload else {
            return Ok(event::Event {
                seq,
                at: self.at,
                task: None,
                payload: Payload::RunSettled(Ending::new(Status::Erased)),
            });
        };
        Ok(event::Event {
            seq,
            at: self.at,
            task: self.task.map(|task| task as TaskId),
            payload: payload::join(&self.kind, content)?,
        })
    }

    /// The event as callers see it.
    pub(crate) fn into_public(self) -> Result<Event> {
        let data = match &self.payload {
            Some(content) => serde_json::from_str(content)?,
            None => Value::Null,
        };
        Ok(Event {
            v: self.v as u32,
            seq: self.seq as Seq,
            at: time::to_system(self.at),
            phase: event::phase(&self.kind),
            kind: self.kind,
            task: self.task.map(|task| task as TaskId),
            data,
        })
    }
}

/// Collects events of any runs, to insert them with as few statements as possible.
///
/// It holds the rows of only one statement, since all of a batch's would double its memory.
#[derive(Default)]
pub(crate) struct NewEvents {
    rows: Vec<Arg>,
}

impl NewEvents {
    const INTO: &str = "events (run, seq, v, at, type, task, payload)";
    const COLUMNS: usize = 7;

    /// Adds an event of the run with this number.
    pub(crate) async fn push(&mut self, db: &mut Db, run: i64, event: &event::Event) -> Result<()> {
        let payload = payload::split(&event.payload)?;
        let row: [Arg; Self::COLUMNS] = [
            run.into(),
            event.seq.into(),
            event::VERSION.into(),
            event.at.into(),
            payload.kind.into(),
            event.task.map(i64::from).into(),
            payload.content.into(),
        ];
        self.rows.extend(row);
        if self.rows.len() == MAX_ROWS * Self::COLUMNS {
            let next = Vec::with_capacity(self.rows.len());
            let full = std::mem::replace(&mut self.rows, next);
            insert_all(db, Self::INTO, Self::COLUMNS, full).await?;
        }
        Ok(())
    }

    /// Inserts the events that are left.
    pub(crate) async fn finish(self, db: &mut Db) -> Result<()> {
        insert_all(db, Self::INTO, Self::COLUMNS, self.rows).await
    }
}
