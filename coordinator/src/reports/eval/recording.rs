//! The recording of a whole evaluation, and how a playback finds each case in it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use reach_shared::json::Object;
use reach_shared::time::Millis;
use reach_worker::{Listings, RecordedListing, RecordedTrial};
use serde::{Deserialize, Serialize};

use super::case::Case;
use crate::error::Error;

/// The version of the file's form.
const FORMAT: u32 = 1;

/// All that models and tools said in an evaluation, for [`Mode::Playback`](super::Mode::Playback).
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::eval::{Case, Options, Mode, Recording};
/// use agent_reach::Topology;
///
/// # agent_reach::example::build("", async |builder| {
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
/// let mut options = Options::default();
/// options.mode = Mode::Record;
/// let report = builder.evaluate(&[case.clone()], options.clone(), |_| ()).await?;
/// let recording = report.recording.unwrap();
/// std::fs::write("recording.json", recording.to_json())?;
/// Recording::from_json(&std::fs::read_to_string("recording.json")?)?;
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Recording(Stored);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Stored {
    format: u32,
    trials: NonZeroU32,
    /// The tools of each MCP server.
    mcp: BTreeMap<String, Vec<RecordedListing>>,
    cases: Vec<RecordedCase>,
}

/// What every form of the file has.
#[derive(Deserialize)]
#[serde(expecting = "an object with `format`")]
struct Versioned {
    format: u32,
}

/// The trials of one case. The cases of one conversation go by the first of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct RecordedCase {
    name: String,
    context: Object,
    trials: Vec<TimedTrial>,
}

/// One trial, with the time at which it began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct TimedTrial {
    pub began_at: Millis,
    pub said: RecordedTrial,
}

impl Recording {
    /// Reads what [`Recording::to_json`] has written.
    ///
    /// ```
    /// use agent_reach::eval::Recording;
    ///
    /// assert!(Recording::from_json("This is no recording.").is_err());
    /// ```
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let unreadable = |error| Error::Invalid(format!("this is not a recording ({error})"));
        let Versioned { format } = serde_json::from_str(text).map_err(unreadable)?;
        if format != FORMAT {
            return Err(Error::Invalid(format!(
                "this recording has the format {format}, and this release reads only {FORMAT}"
            )));
        }
        Ok(Self(serde_json::from_str(text).map_err(unreadable)?))
    }

    /// Its text for a file. That is indented, so that version control shows what has changed.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::eval::{Case, Options, Mode};
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let topology = Topology::load("agents.toml")?;
    /// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
    /// let mut options = Options::default();
    /// options.mode = Mode::Record;
    /// let report = builder.evaluate(&[case.clone()], options.clone(), |_| ()).await?;
    /// let recording = report.recording.unwrap();
    /// assert!(recording.to_json().contains("refund"));
    /// # Ok(()) });
    /// ```
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self.0))
    }

    /// How often each case was run.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::eval::{Case, Options, Mode};
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let topology = Topology::load("agents.toml")?;
    /// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
    /// let mut options = Options::default();
    /// options.mode = Mode::Record;
    /// let report = builder.evaluate(&[case.clone()], options.clone(), |_| ()).await?;
    /// let recording = report.recording.unwrap();
    /// assert_eq!(recording.trials(), options.trials);
    /// # Ok(()) });
    /// ```
    pub fn trials(&self) -> NonZeroU32 {
        self.0.trials
    }

    /// A recording of these cases that has no trial yet.
    pub(super) fn new(cases: &[&Case], trials: NonZeroU32, listings: Listings) -> Self {
        let mut mcp = BTreeMap::new();
        for (server, tools) in listings {
            mcp.insert(server, tools.into_iter().map(Into::into).collect());
        }
        let untried = |case: &&Case| RecordedCase {
            name: case.name.clone(),
            context: case.request.arrival.context.clone(),
            trials: Vec::new(),
        };
        Self(Stored {
            format: FORMAT,
            trials,
            mcp,
            cases: cases.iter().map(untried).collect(),
        })
    }

    /// Adds the next trial of the case at this place.
    pub(super) fn add(&mut self, place: usize, trial: TimedTrial) {
        self.0.cases[place].trials.push(trial);
    }

    pub(super) fn listings(&self) -> Listings {
        let mut listings = Listings::new();
        for (server, tools) in &self.0.mcp {
            listings.insert(
                server.clone(),
                tools.iter().cloned().map(Into::into).collect(),
            );
        }
        listings
    }

    /// The recorded trials of each of these cases. One that was not recorded has none.
    ///
    /// A case is known by its name and context, so that others may be added, moved or removed.
    /// Those that have both in common go by their order.
    pub(super) fn trials_of(&self, cases: &[&Case]) -> Vec<&[TimedTrial]> {
        let mut unused: Vec<&RecordedCase> = self.0.cases.iter().collect();
        let mut found = Vec::new();
        for case in cases {
            let is_same = |recorded: &&RecordedCase| {
                recorded.name == case.name && recorded.context == case.request.arrival.context
            };
            match unused.iter().position(is_same) {
                Some(place) => found.push(unused.remove(place).trials.as_slice()),
                None => found.push(&[]),
            }
        }
        found
    }
}
