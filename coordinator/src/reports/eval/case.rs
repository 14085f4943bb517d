//! A request or a simulated customer, with what is expected to come of it.

use std::num::NonZeroU32;

use reach_shared::text;
use reach_worker::{CUSTOMER_MODEL, Canned};

use super::expectation::Expectation;
use crate::error::Error;
use crate::request::Request;
use crate::topology::Topology;

/// A case that has no name of its own goes by this much of its text.
const NAME_CHARS: usize = 200;
const DEFAULT_MAX_TURNS: u32 = 10;
/// The conversation of a simulated customer whose case names none. A trial's store has no other.
const CONVERSATION: &str = "simulated";

/// What a customer says, and a rule that the outcome must meet.
///
/// ```
/// use agent_reach::eval::{Canned, Case};
/// use agent_reach::{Request, Topology};
/// use serde_json::json;
///
/// let source = r#"
///     models.default.provider = "custom"
///     models.customer.provider = "custom"
///     workers.desk.tools = ["stock"]
///     tools.stock.permission = "read"
/// "#;
/// let topology = Topology::parse(source, "agents.toml")?;
/// let customer = Request::new("You want three kettles, if they are in stock.");
/// let case = Case::simulated(&topology, customer, "answer.contains('2') && turns <= 3")?
///     .canned(&topology, [Canned::new("stock", json!({"units": 2}))])?;
/// # Ok::<(), agent_reach::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Case {
    pub(super) name: String,
    /// For a simulated customer, its text describes them, and each of their messages has the rest.
    pub(super) request: Request,
    pub(super) is_simulated: bool,
    pub(super) max_turns: u32,
    pub(super) canned: Vec<Canned>,
    pub(super) expect: Expectation,
}

impl Case {
    /// A case of one message.
    ///
    /// `expect` is CEL over `status`, `reason`, `answer`, `answers`, `turns`, `actions`, `pending`
    /// and the variables of every rule. Its `calls`, `actions` and `pending` are this run's alone.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::eval::Case;
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let topology = Topology::load("agents.toml")?;
    /// assert!(Case::new(&topology, customer("Hello"), "status == 'done'").is_ok());
    /// assert!(Case::new(&topology, customer("Hello"), "state == 'done'").is_err());
    /// # Ok(()) });
    /// ```
    pub fn new(topology: &Topology, request: Request, expect: &str) -> Result<Self, Error> {
        topology.check_request(&request)?;
        Ok(Self {
            name: text::head(&request.arrival.input, NAME_CHARS).into(),
            expect: Expectation::new(expect, &topology.0.file).map_err(Error::Invalid)?,
            request,
            is_simulated: false,
            max_turns: DEFAULT_MAX_TURNS,
            canned: Vec::new(),
        })
    }

    /// A dialogue whose messages the model `customer` writes.
    ///
    /// The request's text says who the customer is, what they know and what they want. No worker
    /// sees it. `expect` reads the `calls`, `actions` and `pending` of the whole conversation.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use std::num::NonZeroU32;
    /// use agent_reach::eval::{Case, Options};
    /// use agent_reach::model::{ModelReply, ScriptedModel};
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::build(agent_reach::example::CUSTOMER, async |builder| {
    /// let topology = Topology::load("agents.toml")?;
    /// let ada = customer("You are Ada, and you wait for the order A-1.");
    /// let case = Case::simulated(&topology, ada, "calls[0].tool == 'track'")?;
    /// let script = ["Where is A-1?", "###STOP###"].map(ModelReply::text);
    /// let mut options = Options::default();
    /// options.trials = NonZeroU32::MIN;
    /// let builder = builder.model("customer", ScriptedModel::new(script));
    /// assert_eq!(builder.evaluate(&[case], options, |_| ()).await?.completion_rate, 1.0);
    /// # Ok(()) });
    /// ```
    pub fn simulated(topology: &Topology, customer: Request, expect: &str) -> Result<Self, Error> {
        if !topology.0.file.models.contains_key(CUSTOMER_MODEL) {
            return Err(Error::Invalid(format!(
                "a simulated customer needs a model to write their messages; \
                 add `[models.{CUSTOMER_MODEL}]` to the topology"
            )));
        }
        let mut case = Self::new(topology, customer, expect)?;
        case.is_simulated = true;
        Ok(case)
    }

    /// Names it in the report and in a recording. The default is the start of its text.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::eval::{Case, Options};
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let topology = Topology::load("agents.toml")?;
    /// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
    /// let report = builder.evaluate(&[case.named("small refund")], Options::default(), |_| ()).await?;
    /// assert_eq!(report.cases[0].name, "small refund");
    /// # Ok(()) });
    /// ```
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Sets how many messages a simulated customer writes at most. The default is 10.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use std::num::NonZeroU32;
    /// use agent_reach::eval::{Case, Options};
    /// use agent_reach::model::{ModelReply, ScriptedModel};
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::build(agent_reach::example::CUSTOMER, async |builder| {
    /// let topology = Topology::load("agents.toml")?;
    /// let case = Case::simulated(&topology, customer("You never stop."), "turns == 2")?;
    /// let case = case.max_turns(NonZeroU32::try_from(2)?);
    /// let builder = builder.model("customer", ScriptedModel::from_fn(|_| Ok(ModelReply::text("Hello"))));
    /// assert_eq!(builder.evaluate(&[case], Options::default(), |_| ()).await?.completion_rate, 1.0);
    /// # Ok(()) });
    /// ```
    #[must_use]
    pub fn max_turns(mut self, turns: NonZeroU32) -> Self {
        self.max_turns = turns.get();
        self
    }

    /// Adds results that calls get in place of their tools' own. The first that fits a call counts.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::eval::{Case, Options, Canned};
    /// use agent_reach::Topology;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let lost = Canned::new("track", json!({"state": "lost"}));
    /// let topology = Topology::load("agents.toml")?;
    /// let case = Case::new(&topology, customer("Where is A-1?"), "calls[0].result.state == 'lost'")?;
    /// let report = builder.evaluate(&[case.canned(&topology, [lost])?], Options::default(), |_| ()).await?;
    /// assert_eq!(report.completion_rate, 1.0);
    /// # Ok(()) });
    /// ```
    pub fn canned(
        mut self,
        topology: &Topology,
        results: impl IntoIterator<Item = Canned>,
    ) -> Result<Self, Error> {
        let file = &topology.0.file;
        for canned in results {
            // An MCP server's tools are known only once the evaluation has started.
            if file.servers_behind(canned.tool()).next().is_none() {
                canned.check(file).map_err(Error::Invalid)?;
            }
            self.canned.push(canned);
        }
        Ok(self)
    }

    /// The request for one of a simulated customer's messages. Any photos go with the first.
    pub(super) fn request_for(&self, message: String, is_first: bool) -> Request {
        let mut request = Request::new("");
        request.arrival = self.request.arrival.clone();
        request.arrival.input = message;
        let conversation = &mut request.arrival.conversation;
        conversation.get_or_insert_with(|| CONVERSATION.into());
        if is_first {
            request.photos = self.request.photos.clone();
        }
        request
    }
}
