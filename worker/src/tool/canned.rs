//! Results that a test case gives in place of a tool's own.

use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};

use reach_shared::json::{self, Object};
use reach_shared::text::suggest;
use reach_shared::topology::File;
use serde::Deserialize;
use serde_json::{Value, json};

/// A result that a tool's calls get in an evaluation, without reaching its backend.
///
/// The calls still pass the gate, and the result is judged as the tool's own would be.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"an object such as {"tool": "…", "result": …}"#
)]
#[must_use]
pub struct Canned {
    tool: String,
    #[serde(default)]
    args: Object,
    #[serde(default = "empty_result")]
    pub(super) result: Value,
    pub(super) status: Option<u16>,
    #[serde(default)]
    pub(super) timeout: bool,
    times: Option<NonZeroU32>,
}

fn empty_result() -> Value {
    json!({})
}

impl Canned {
    /// Answers every call of the tool with this result.
    pub fn new(tool: impl Into<String>, result: Value) -> Self {
        Self {
            tool: tool.into(),
            args: Object::new(),
            result,
            status: None,
            timeout: false,
            times: None,
        }
    }

    /// Answers only the calls in which this argument has this value. It may be a bound one.
    pub fn when(mut self, argument: impl Into<String>, value: impl Into<Value>) -> Self {
        self.args.insert(argument.into(), value.into());
        self
    }

    /// Has the result count as an HTTP reply with this status would, whatever the tool's backend.
    pub fn status(mut self, status: u16) -> Self {
        self.status = Some(status);
        self
    }

    /// Has the call time out at once, so that nobody knows whether it took effect.
    pub fn timeout(mut self) -> Self {
        self.timeout = true;
        self
    }

    /// Answers only so many calls, and then leaves them to the next that fits.
    pub fn times(mut self, times: NonZeroU32) -> Self {
        self.times = Some(times);
        self
    }

    /// The tool that it stands in for.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// Refuses a name that no call could have, since such a call would then be made for real.
    #[doc(hidden)]
    pub fn check(&self, file: &File) -> Result<(), String> {
        let name = &self.tool;
        if let Some(status) = self.status
            && !(200..600).contains(&status)
        {
            return Err(format!(
                "a canned result of `{name}` has the status {status}; use 200 to 599"
            ));
        }
        let Some(tool) = file.tools.get(name) else {
            let fix = suggest(name, file.tools.keys().map(String::as_str));
            return Err(format!(
                "there is no tool `{name}` to can a result for; {fix}"
            ));
        };
        let Some(parameters) = &tool.parameters else {
            return Ok(());
        };
        let mut known: Vec<&str> = parameters.properties().collect();
        if known.is_empty() {
            return Ok(());
        }
        known.extend(tool.bind.keys().map(String::as_str));
        for argument in self.args.keys() {
            if !known.contains(&argument.as_str()) {
                let fix = suggest(argument, known);
                return Err(format!(
                    "the tool `{name}` has no argument `{argument}`; {fix}"
                ));
            }
        }
        Ok(())
    }

    fn fits(&self, tool: &str, args: &Value) -> bool {
        let mut wanted = self.args.iter();
        self.tool == tool && wanted.all(|(name, value)| json::same_ids(&args[name], value))
    }
}

/// The canned results of one trial that have calls left to answer.
#[derive(Debug, Default)]
pub struct CannedResults(Mutex<Vec<Canned>>);

impl CannedResults {
    /// Adds results, which go before those that are there already.
    pub fn put_first(&self, canned: &[Canned]) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.splice(..0, canned.iter().cloned());
    }

    /// The first that fits a call, which counts as one of its `times`.
    pub(super) fn take(&self, tool: &str, args: &Value) -> Option<Canned> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = all.iter().position(|canned| canned.fits(tool, args))?;
        if let Some(times) = all[index].times {
            match NonZeroU32::new(times.get() - 1) {
                Some(left) => all[index].times = Some(left),
                None => return Some(all.remove(index)),
            }
        }
        Some(all[index].clone())
    }
}
