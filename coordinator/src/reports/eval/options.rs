//! How an evaluation is run.

use std::num::NonZeroU32;

use reach_worker::Canned;

use super::recording::Recording;

/// How to evaluate.
///
/// ```
/// # use agent_reach::example::customer;
/// use std::num::NonZeroU32;
/// use agent_reach::eval::{Case, Options};
/// use agent_reach::Topology;
///
/// # agent_reach::example::build("", async |builder| {
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
/// let mut options = Options::default();
/// options.trials = NonZeroU32::try_from(2)?;
/// assert_eq!(builder.evaluate(&[case], options, |_| ()).await?.cases[0].passes, 2);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// How often each case is run. The default is 1.
    pub trials: NonZeroU32,
    /// How many trials run at once. The default is 1.
    pub concurrency: NonZeroU32,
    /// Each trial starts with a copy of the store's cards and the topology's. The default is true.
    /// A recording and its playback have only the topology's, since the store goes on changing.
    pub cards: bool,
    /// Writes are really sent, at every trial. The default is false: a write that does not go to
    /// the trial's own SQLite databases or exports then gets an empty success instead.
    pub send_writes: bool,
    /// Results that calls of every case get in place of their tools' own. A case's own come first.
    pub canned: Vec<Canned>,
    /// Whether the evaluation is recorded or played back. The default is neither.
    pub mode: Mode,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            trials: NonZeroU32::MIN,
            concurrency: NonZeroU32::MIN,
            cards: true,
            send_writes: false,
            canned: Vec::new(),
            mode: Mode::Live,
        }
    }
}

/// Where the replies of models and the results of tools come from.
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
/// # let builder = agent_reach::example::builder()?;
/// options.mode = Mode::Playback(recording);
/// assert_eq!(builder.evaluate(&[case], options, |_| ()).await?.completion_rate, 1.0);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Mode {
    /// From the models and tools themselves.
    Live,
    /// The same, and [`Report::recording`](super::Report::recording) keeps them.
    Record,
    /// From a recording. No model, tool or MCP server is contacted, so the topology may be one from
    /// [`Topology::load_for_records`](crate::Topology::load_for_records), which needs no keys.
    Playback(Recording),
}
