//! Events as rows.

use std::time::SystemTime;

use serde::Serialize;
use serde_json::Value;

use super::Result;
use crate::event::{self, Event, Payload};
use crate::id::{Seq, TaskId};
use crate::time::{self, Millis};

/// One event of a run's journal. New types and fields may be added.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Record {
    /// The version of its format.
    pub v: u32,
    /// Its number in the run, from 1.
    pub seq: u32,
    /// When it happened.
    #[serde(serialize_with = "time::rfc3339")]
    pub at: SystemTime,
    /// Its type, such as `call_finished`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its task, unless it concerns the whole run.
    pub task: Option<u32>,
    /// `plan`, `act`, `observe` or `verify`, if it belongs to a worker's loop.
    pub phase: Option<&'static str>,
    /// Its payload; null once erased.
    pub data: Value,
}

/// `seq`, `v`, `at`, `type`, `task` and `payload`.
pub(super) type Row = (Seq, u32, Millis, String, Option<TaskId>, Option<String>);

/// A payload's `type` and the JSON of its content. serde writes the two as `{"type":content}`.
pub(super) fn encode(payload: &Payload) -> Result<(String, String)> {
    let tagged = serde_json::to_string(payload)?;
    let (kind, content) =
        tagged[2..tagged.len() - 1].split_once("\":").expect("every payload is a variant with content");
    Ok((kind.to_owned(), content.to_owned()))
}

/// The event, unless it was erased.
pub(super) fn decode((seq, _, at, kind, task, payload): Row) -> Result<Option<Event>> {
    let Some(payload) = payload else { return Ok(None) };
    Ok(Some(Event { seq, at, task, payload: serde_json::from_str(&format!("{{\"{kind}\":{payload}}}"))? }))
}

pub(super) fn record((seq, v, at, kind, task, payload): Row) -> Result<Record> {
    let data = payload.as_deref().map_or(Ok(Value::Null), serde_json::from_str)?;
    Ok(Record { v, seq, at: time::to_system(at), phase: event::phase(&kind), kind, task, data })
}
