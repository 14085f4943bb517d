//! Stands between the tools of an evaluation's trial and the real world.
//!
//! A call is answered by the first of these that applies:
//!
//! 1. A canned result of the case.
//! 2. In a playback, the recorded result.
//! 3. For a write that must not be sent, an empty success.
//! 4. The tool's backend, unless this is a playback. SQLite databases and exports are then in the
//!    trial's own folder.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use reach_shared::privacy::{self, Kind};
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{Backend, DatabaseUrl, Permission, Tool, Topology};
use serde_json::{Value, json};

use super::attempt::{Attempt, Fault};
use super::backend::{ToolBackend, dropped_kinds};
use super::canned::{Canned, CannedResults};
use super::http::{RequestKind, with_status};
use super::invocation::Invocation;
use crate::recording::{RecordedCall, Recorder};

/// The status of an HTTP tool's canned result that names none.
const HTTP_OK: u16 = 200;

/// What one trial has in place of the real world.
#[derive(Clone, Copy)]
pub struct Sandbox<'a> {
    /// The folder that takes its SQLite databases and its exports.
    pub folder: &'a Path,
    /// Whether its other writes are really sent.
    pub sends_writes: bool,
    /// The results that its cases give in place of the tools' own.
    pub canned: &'a Arc<CannedResults>,
    /// What records it or plays it back, if anything does.
    pub recorder: Option<&'a Arc<Recorder>>,
}

impl Sandbox<'_> {
    /// Puts the backend of the tool `name` behind this sandbox.
    pub(super) fn enclose(
        self,
        name: &str,
        policy: &Tool,
        topology: &Topology,
        timeout: Duration,
        backend: Box<dyn ToolBackend>,
    ) -> Box<dyn ToolBackend> {
        let stays_in_folder = match policy.backend() {
            Backend::Sql(sql) => matches!(sql.url, DatabaseUrl::Sqlite(_)),
            Backend::Export(_) => true,
            _ => false,
        };
        let is_write = policy.permission > Permission::Read;
        Box::new(Sandboxed {
            name: name.into(),
            backend,
            timeout,
            is_write,
            is_withheld: is_write && !stays_in_folder && !self.sends_writes,
            is_http: matches!(policy.backend(), Backend::Http(_)),
            query: policy.sql.as_ref().map(|sql| sql.query.clone()),
            canned: self.canned.clone(),
            recorder: self.recorder.cloned(),
            redactor: topology.redactor.clone(),
            dropped: dropped_kinds(policy, topology),
        })
    }
}

/// A backend in a trial. To the gate it is the same as the real one.
struct Sandboxed {
    name: String,
    backend: Box<dyn ToolBackend>,
    timeout: Duration,
    is_write: bool,
    /// Whether its calls must not be sent.
    is_withheld: bool,
    is_http: bool,
    query: Option<String>,
    canned: Arc<CannedResults>,
    recorder: Option<Arc<Recorder>>,
    /// A recording has neither the topology's secrets nor the data that `[privacy]` drops.
    redactor: Redactor,
    dropped: Vec<Kind>,
}

impl Sandboxed {
    async fn answer(&self, invocation: &Invocation) -> Attempt {
        if let Some(canned) = self.canned.take(&self.name, &invocation.args) {
            return self.canned_attempt(canned, invocation);
        }
        match &self.recorder {
            Some(recorder) if recorder.is_playing() => self.play(recorder, invocation),
            _ if self.is_withheld => empty_success(),
            Some(recorder) => self.record(recorder, invocation).await,
            None => self.backend.call(invocation).await,
        }
    }

    fn canned_attempt(&self, canned: Canned, invocation: &Invocation) -> Attempt {
        if canned.timeout {
            return Attempt::timed_out(self.timeout);
        }
        let attempt = Attempt::answered(canned.result);
        if canned.status.is_none() && !self.is_http {
            return attempt;
        }
        let kind = RequestKind {
            is_write: self.is_write,
            has_fixed_url: self.backend.has_fixed_url(invocation),
        };
        with_status(attempt, canned.status.unwrap_or(HTTP_OK), kind)
    }

    async fn record(&self, recorder: &Recorder, invocation: &Invocation) -> Attempt {
        let mut attempt = self.backend.call(invocation).await;
        self.redactor.value(&mut attempt.value);
        privacy::remove_from_value(&mut attempt.value, &self.dropped);
        recorder.add_result(self.recorded_call(invocation), json!(attempt));
        attempt
    }

    fn play(&self, recorder: &Recorder, invocation: &Invocation) -> Attempt {
        let call = self.recorded_call(invocation);
        if let Some(recorded) = recorder.play_result(&call)
            && let Ok(attempt) = serde_json::from_value(recorded)
        {
            return attempt;
        }
        if self.is_withheld {
            return empty_success();
        }
        Attempt::failed(Fault::Broken, recorder.lacks_result(&call))
    }

    fn recorded_call(&self, invocation: &Invocation) -> RecordedCall {
        let mut args = Value::clone(&invocation.args);
        self.redactor.value(&mut args);
        RecordedCall {
            tool: self.name.clone(),
            args,
            query: self.query.clone(),
        }
    }
}

/// This is not the tool's own answer, so `ok_when` and `retry_when` have no say.
fn empty_success() -> Attempt {
    Attempt {
        answered: false,
        ..Attempt::answered(json!({}))
    }
}

impl ToolBackend for Sandboxed {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.backend.vet(args)
    }

    fn recipients(&self, args: &Value) -> Vec<String> {
        self.backend.recipients(args)
    }

    fn describe(&self) -> Option<BoxFuture<'_, Result<String, Attempt>>> {
        let Some(recorder) = &self.recorder else {
            return self.backend.describe();
        };
        if recorder.is_playing() {
            let description = recorder.play_description(&self.name)?;
            return Some(Box::pin(std::future::ready(Ok(description))));
        }
        let lookup = self.backend.describe()?;
        Some(Box::pin(async move {
            let description = lookup.await?;
            recorder.add_description(&self.name, description.clone());
            Ok(description)
        }))
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(self.answer(invocation))
    }
}
