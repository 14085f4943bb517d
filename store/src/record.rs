//! Events as rows.

use std::time::SystemTime;

use serde::Serialize;
use serde_json::Value;

use crate::db::Arg;
use crate::error::Result;
use reach_shared::id::{Seq, TaskId};
use reach_shared::journal::event;
use reach_shared::journal::event::{Ending, Payload};
use reach_shared::journal::outcome::{Phase, Status};
use reach_shared::time;
use reach_shared::time::Millis;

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

/// `seq`, `v`, `at`, `type`, `task` and `payload`.
pub(crate) type Row = (i64, i64, Millis, String, Option<i64>, Option<String>);

/// Of a row with its run.
pub(crate) const COLUMNS: usize = 7;

pub(crate) fn row(run: i64, event: &event::Event) -> Result<[Arg; COLUMNS]> {
    // serde writes a payload as `{"type":content}`.
    let mut content = serde_json::to_string(&event.payload)?;
    let colon = content
        .find(':')
        .expect("every payload is a variant with content");
    let kind = content[2..colon - 1].to_owned();
    content.pop();
    content.drain(..=colon);
    let task = event.task.map(i64::from);
    Ok([
        run.into(),
        event.seq.into(),
        event::VERSION.into(),
        event.at.into(),
        kind.into(),
        task.into(),
        content.into(),
    ])
}

/// An erased event reads as the end of its run.
pub(crate) fn event((seq, _, at, kind, task, payload): Row) -> Result<event::Event> {
    let (seq, task) = (seq as Seq, task.map(|task| task as TaskId));
    Ok(match payload {
        Some(payload) => event::Event {
            seq,
            at,
            task,
            payload: serde_json::from_str(&format!("{{\"{kind}\":{payload}}}"))?,
        },
        None => event::Event {
            seq,
            at,
            task: None,
            payload: Payload::RunSettled(Ending::new(Status::Erased)),
        },
    })
}

pub(crate) fn record((seq, v, at, kind, task, payload): Row) -> Result<Event> {
    let data = payload
        .as_deref()
        .map_or(Ok(Value::Null), serde_json::from_str)?;
    let (v, seq, task) = (v as u32, seq as Seq, task.map(|task| task as TaskId));
    Ok(Event {
        v,
        seq,
        at: time::to_system(at),
        phase: event::phase(&kind),
        kind,
        task,
        data,
    })
}
