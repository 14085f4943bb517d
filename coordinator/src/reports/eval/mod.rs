//! Running test cases many times over, each time with a store and databases of its own.
//!
//! Make a [`Case`] for each request or simulated customer, and give them to
//! [`RuntimeBuilder::evaluate`](crate::RuntimeBuilder::evaluate).

mod case;
mod clauses;
mod dialogue;
mod expectation;
mod from_run;
mod miss;
mod options;
mod recording;
mod report;
mod trial;
mod trials;

pub use case::Case;
pub use dialogue::{CallMade, Turn};
pub use expectation::Unmet;
pub(crate) use from_run::cases_from_run;
pub use miss::Miss;
pub use options::{Mode, Options};
pub use recording::Recording;
pub use report::{CaseReport, Report};
pub use trial::Trial;
pub(crate) use trials::evaluate;

/// What [`Case::canned`] and [`Options::canned`] take.
///
/// ```
/// # use agent_reach::example::customer;
/// use std::num::NonZeroU32;
/// use agent_reach::eval::{Case, Options, Canned};
/// use agent_reach::Topology;
/// use serde_json::{Value, json};
///
/// # agent_reach::example::build("", async |builder| {
/// let lost = Canned::new("track", json!({"state": "lost"}))
///     .when("order_id", "A-1")
///     .times(NonZeroU32::MIN);
/// let missing = Canned::new("track", json!({"error": "no such order"})).status(404);
/// let silent = Canned::new("track", Value::Null).timeout();
/// assert_eq!(missing.tool(), silent.tool());
///
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Where is A-1?"), "calls[0].result.state == 'lost'")?;
/// let report = builder.evaluate(&[case.canned(&topology, [lost])?], Options::default(), |_| ()).await?;
/// assert_eq!(report.completion_rate, 1.0);
/// # Ok(()) });
/// ```
///
pub use reach_worker::Canned;

/// The `mismatch` of a [`Miss`].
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
///
/// let source = std::fs::read_to_string("agents.toml")?;
/// std::fs::write("agents.toml", source.replace("Help customers.", "Be brief."))?;
/// # let builder = agent_reach::example::builder()?;
/// options.mode = Mode::Playback(recording);
/// let report = builder.evaluate(&[case], options, |_| ()).await?;
/// let mismatch = report.cases[0].misses[0].mismatch.as_ref().unwrap();
/// assert!(mismatch.message.contains("desk"));
/// # Ok(()) });
/// ```
///
pub use reach_worker::Mismatch;

/// One of a [`Mismatch`]'s `differences`.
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
///
/// let source = std::fs::read_to_string("agents.toml")?;
/// std::fs::write("agents.toml", source.replace("Help customers.", "Be brief."))?;
/// # let builder = agent_reach::example::builder()?;
/// options.mode = Mode::Playback(recording);
/// let report = builder.evaluate(&[case], options, |_| ()).await?;
/// let mismatch = report.cases[0].misses[0].mismatch.as_ref().unwrap();
/// assert_eq!(mismatch.differences[0].part, "instructions");
/// # Ok(()) });
/// ```
///
pub use reach_worker::Difference;
