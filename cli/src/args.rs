//! The command line, as clap declares it.
//!
//! Doc comments on the variants and fields here are the text of `--help`. The functions at the end
//! parse the values of flags.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use agent_reach::desk::Shortfall;
use agent_reach::stats::Period;
use agent_reach::{CardStatus, Depth, Request, Status, WriteStatus};
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use clap::{ArgGroup, Parser, Subcommand, ValueEnum};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::moment::Moment;
use crate::presets::PRESETS;

/// Lets LLM agents do real work in real systems.
#[derive(Parser)]
#[command(name = "reach", version)]
pub(crate) struct Args {
    /// The topology
    #[arg(
        short,
        long,
        global = true,
        value_name = "FILE",
        default_value = "agents.toml"
    )]
    pub config: PathBuf,
    /// Print results as JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a working topology: a small shop's customer service
    Init {
        /// Write it for this provider, in place of the local model
        #[arg(long, value_name = "NAME", value_parser = provider_names())]
        provider: Option<String>,
        /// The provider's name for the model, in place of the default
        #[arg(long, value_name = "NAME", requires = "provider")]
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        model: Option<String>,
    },
    /// Check the topology, and show what each worker may do
    Check {
        /// Also ask each model for a short reply, each MCP server for its tools, and each database
        /// server to prepare its queries
        #[arg(long)]
        live: bool,
    },
    /// Run one request, or a file of them
    Run(Run),
    /// Hold a conversation in the terminal
    Chat(RequestOptions),
    /// Show what a tool finds in its help articles
    Search(Search),
    /// Serve the HTTP API and the console, and run the schedules; with --json, log as JSON
    Serve {
        /// An address that other machines can reach needs keys under [server]
        #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7400")]
        listen: String,
    },
    /// Carry on one run, or all that were interrupted
    Resume { run: Option<String> },
    /// Let a drafted call run
    Approve {
        #[command(flatten)]
        item: Item,
        /// Run it with these arguments in place of the model's
        #[arg(long, value_name = "JSON", value_parser = parse_json)]
        args: Option<Value>,
    },
    /// Refuse a drafted call
    Reject {
        #[command(flatten)]
        item: Item,
        /// What the model is told
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Say what became of a write, or answer an escalation
    #[command(group(ArgGroup::new("how").required(true)))]
    Resolve {
        #[command(flatten)]
        item: Item,
        /// Whether the write took effect; if it did not, it is sent again
        #[arg(long = "as", group = "how")]
        finding: Option<Finding>,
        /// What to tell the customer
        #[arg(long, value_name = "TEXT", group = "how")]
        answer: Option<String>,
    },
    /// Stop a run, and void its drafts
    Cancel { run: String },
    #[command(flatten)]
    Records(Records),
    /// Run test cases, each in a fresh store and with fresh databases
    Eval(Eval),
    /// Move the SQLite store, whole, into an empty PostgreSQL database
    Migrate {
        /// Such as postgres://user:password@host/name
        #[arg(long, value_name = "URL")]
        to: String,
    },
}

// These subcommands need the store, and no runtime. A doc comment here would replace the first line
// of `reach --help`.
#[derive(Subcommand)]
pub(crate) enum Records {
    /// List what waits for a person
    Inbox,
    /// Make every write, or one tool's, wait for an operator, at once and on all nodes
    Hold {
        #[command(flatten)]
        which: SwitchChoice,
        /// What the inbox tells those who decide the held calls
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Undo a `hold`; the calls that it has held stay in the inbox
    Release(SwitchChoice),
    /// List the holds that are on
    Holds,
    /// List runs, newest first
    Runs(Runs),
    /// Show a run's outcome, or save the tables and charts of its answer
    Show {
        run: String,
        /// Write each table as CSV, and each chart as SVG too, into this folder
        #[arg(long, value_name = "FOLDER")]
        save: Option<PathBuf>,
    },
    /// Show every event of a run
    Trace { run: String },
    /// List every write that was sent or drafted
    Audit(Audit),
    /// Show success, duration, failures and cost, by worker, tool and period
    Stats(Stats),
    /// List the questions that were not answered well, in groups of similar ones
    Unanswered(Unanswered),
    /// Go through a run frame by frame, or try another topology on recorded calls; nothing is
    /// called
    Replay(Replay),
    /// List and review the lessons that workers use
    Cards {
        #[command(subcommand)]
        command: Option<Cards>,
        #[command(flatten)]
        list: CardList,
    },
    /// List or delete what workers remember
    Memories {
        #[command(subcommand)]
        command: Option<Memories>,
        #[command(flatten)]
        list: MemoryList,
    },
    /// Print everything stored about one customer, as JSON
    Export {
        /// Their context value, such as customer_id=c-1
        #[arg(value_name = "KEY=VALUE", value_parser = parse_pair)]
        whose: (String, String),
    },
    /// Erase everything stored about one customer
    Forget {
        /// Their context value, such as customer_id=c-1
        #[arg(value_name = "KEY=VALUE", value_parser = parse_pair)]
        whose: (String, String),
    },
    /// Delete old finished runs; waiting ones stay
    Prune {
        /// How long ago they must have ended
        #[arg(long, value_name = "AGE", default_value = "30d")]
        #[arg(value_parser = humantime::parse_duration)]
        older_than: Duration,
    },
}

/// The arguments of `reach run`.
#[derive(clap::Args)]
#[command(group(ArgGroup::new("what").required(true)))]
pub(crate) struct Run {
    /// The customer's message
    #[arg(group = "what")]
    pub text: Option<String>,
    /// One request per JSON line {"input", "context"?} or CSV row; other flags are defaults, but
    /// --untrusted holds for all
    #[arg(long, value_name = "FILE", group = "what")]
    pub batch: Option<PathBuf>,
    /// Requests of a batch to run at once
    #[arg(long, value_name = "N", default_value = "4", conflicts_with = "text")]
    pub concurrency: NonZeroUsize,
    /// Run every row of the batch again, also those that have run before, and repeat their writes
    #[arg(long, conflicts_with = "text")]
    pub anew: bool,
    #[command(flatten)]
    pub options: RequestOptions,
}

/// All of a request but its text.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct RequestOptions {
    /// A fact that you vouch for, such as customer_id=c-1
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    pub context: Vec<(String, String)>,
    /// Continue this conversation, or begin it
    #[arg(long, value_name = "ID")]
    pub conversation: Option<String>,
    /// Go straight to one worker
    #[arg(long, value_name = "NAME")]
    pub worker: Option<String>,
    /// An outsider wrote the text: it grounds nothing, and writes are held
    #[arg(long)]
    pub untrusted: bool,
    /// How much thought its tasks get: react, reflect, ralph or auto
    #[arg(long, value_parser = parse_name::<Depth>)]
    pub depth: Option<Depth>,
}

impl RequestOptions {
    /// A request with these options and this text.
    pub(crate) fn request(&self, text: &str) -> Request {
        let mut request = Request::new(text);
        for (key, value) in &self.context {
            request = request.context(key, value.as_str());
        }
        if let Some(conversation) = &self.conversation {
            request = request.conversation(conversation);
        }
        if let Some(worker) = &self.worker {
            request = request.worker(worker);
        }
        if let Some(depth) = self.depth {
            request = request.depth(depth);
        }
        if self.untrusted {
            request = request.untrusted();
        }
        request
    }
}

/// The inbox item that a decision is about, and who makes it.
#[derive(clap::Args)]
pub(crate) struct Item {
    /// The id from `reach inbox`
    pub id: String,
    /// Who decides, for the audit [default: your login name]
    #[arg(long, value_name = "NAME")]
    pub by: Option<String>,
}

/// What a person found out about a write whose outcome was unknown.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Finding {
    Happened,
    NotHappened,
}

/// The switch that `reach hold` or `reach release` is about, and who turns it.
#[derive(clap::Args)]
pub(crate) struct SwitchChoice {
    /// Only this tool's writes
    pub tool: Option<String>,
    /// Who does so [default: your login name]
    #[arg(long, value_name = "NAME")]
    pub by: Option<String>,
}

/// The arguments of `reach unanswered`.
#[derive(clap::Args)]
pub(crate) struct Unanswered {
    /// From this moment on: an age (24h), a local date (2026-01-31) or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    pub since: Option<Moment>,
    /// Only for this cause: thumbs_down, no_article, declined, handed_over or failed
    #[arg(long, value_parser = parse_name::<Shortfall>)]
    pub cause: Option<Shortfall>,
    /// List nothing, and print this run as a case that fails until it is answered better
    #[arg(long, value_name = "RUN", conflicts_with_all = ["since", "cause"])]
    pub case: Option<String>,
}

/// The arguments of `reach runs`.
#[derive(clap::Args)]
pub(crate) struct Runs {
    /// Only those with this status
    #[arg(long, value_parser = parse_name::<Status>)]
    pub status: Option<Status>,
    /// Only those that ended, or wait, for this reason, such as tool_failed
    #[arg(long)]
    pub reason: Option<String>,
    /// Only those of this conversation
    #[arg(long, value_name = "ID")]
    pub conversation: Option<String>,
    /// Only those with all these words and ids in their request, context, conversation or id
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// Only those with this context value
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    pub context: Vec<(String, String)>,
    /// Only those that arrived before this run
    #[arg(long, value_name = "RUN")]
    pub before: Option<String>,
    /// At most so many
    #[arg(long, value_name = "N", default_value = "50")]
    pub limit: u32,
}

/// The arguments of `reach audit`.
#[derive(clap::Args)]
pub(crate) struct Audit {
    /// Only this run's
    #[arg(long)]
    pub run: Option<String>,
    /// Only this worker's
    #[arg(long, value_name = "NAME")]
    pub worker: Option<String>,
    /// Only this tool's
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
    /// Only those with this status: applied, failed, doubtful, unknown, pending or not_sent
    #[arg(long, value_parser = parse_name::<WriteStatus>)]
    pub status: Option<WriteStatus>,
    /// Only those of runs with this context value
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    pub context: Vec<(String, String)>,
    /// From this moment on: an age (24h), a local date (2026-01-31) or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    pub since: Option<Moment>,
    /// Before this moment
    #[arg(long, value_name = "WHEN")]
    pub until: Option<Moment>,
    /// Print CSV for a spreadsheet
    #[arg(long)]
    pub csv: bool,
}

/// The arguments of `reach stats`.
#[derive(clap::Args)]
pub(crate) struct Stats {
    /// From the hour of this moment on: an age (24h), a date in the shop's time zone (2026-01-31)
    /// or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    pub since: Option<Moment>,
    /// Up to the end of the hour of this moment
    #[arg(long, value_name = "WHEN")]
    pub until: Option<Moment>,
    /// hour, day, week or month
    #[arg(long, default_value = "day", value_parser = parse_name::<Period>)]
    pub period: Period,
    /// Count conversations in place of runs: how many needed a person, and how they were rated
    #[arg(long, conflicts_with = "period")]
    pub conversations: bool,
}

/// The arguments of `reach replay`.
#[derive(clap::Args)]
pub(crate) struct Replay {
    /// With --against, the default is every run
    #[arg(required_unless_present = "against")]
    pub run: Option<String>,
    /// Show one frame, with the messages and results that the model saw
    #[arg(long, value_name = "N", group = "view")]
    pub frame: Option<u32>,
    /// Compare prompt, plan and reflection of two Ralph iterations, or of two frames in a run
    /// without any
    #[arg(long, num_args = 2, value_names = ["A", "B"], group = "view")]
    #[arg(action = clap::ArgAction::Set)]
    pub diff: Vec<u32>,
    /// List the recorded calls that this topology would decide differently
    #[arg(long, value_name = "FILE", group = "view")]
    pub against: Option<PathBuf>,
}

/// The arguments of `reach search`.
#[derive(clap::Args)]
pub(crate) struct Search {
    /// A tool with `knowledge`
    pub tool: String,
    /// A question, or its key words
    #[arg(required_unless_present = "batch")]
    pub query: Option<String>,
    /// Search for each line of a file, and print one JSON list a line
    #[arg(long, value_name = "FILE", conflicts_with = "query")]
    pub batch: Option<PathBuf>,
}

/// The arguments of `reach eval`.
#[derive(clap::Args)]
pub(crate) struct Eval {
    /// One case per CSV row or JSON line: {"input" or "customer", "context"?, "canned"?, "expect"}
    #[arg(required_unless_present = "from_run")]
    pub file: Option<PathBuf>,
    /// How often to run each case [default: 1, or as often as in the recording]
    #[arg(long, value_name = "K")]
    pub trials: Option<NonZeroU32>,
    /// Trials to run at once
    #[arg(long, value_name = "N", default_value = "1")]
    pub concurrency: NonZeroU32,
    /// An earlier report from --json: exit 1 if completion is lower, or cost over 10% higher with
    /// no gain
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Exit 1 if a smaller share of the trials pass
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub fail_under: Option<f64>,
    /// Results that every case's calls get in place of the tools' own, as JSON
    #[arg(long, value_name = "FILE")]
    pub canned: Option<PathBuf>,
    /// Save what the models and tools say, for --playback
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Take what they say from a recording, with no key; exit 1 if a case fails or no longer fits
    #[arg(long, value_name = "FILE", conflicts_with_all = ["record", "send_writes"])]
    pub playback: Option<PathBuf>,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Start each trial without any cards
    #[arg(long)]
    pub no_cards: bool,
    /// Really send every trial's writes; without it, only its own SQLite copies and exports change
    #[arg(long)]
    pub send_writes: bool,
    /// Run nothing, and print a recorded run as a case
    #[arg(
        long,
        value_name = "RUN",
        conflicts_with_all = ["file", "baseline", "fail_under", "canned", "record", "playback", "junit"]
    )]
    pub from_run: Option<String>,
}

/// The subcommands of `reach cards`.
#[derive(Subcommand)]
pub(crate) enum Cards {
    /// List cards (the default)
    List(CardList),
    /// Add a card, or merge it into one that says the same
    Add(CardFields),
    /// Change what a card says
    Edit(CardChanges),
    /// Vouch for a card; every customer's runs are then shown it
    Verify { id: i64 },
    /// Stop a card from being shown
    Retire { id: i64 },
    /// Put a verified card into the pool that all workers see
    Share { id: i64 },
    /// Add the cards of a file that `export` or `list --json` wrote
    Import { file: PathBuf },
    /// Print every card as JSON Lines
    Export,
}

/// The arguments of `reach cards add`.
#[derive(clap::Args)]
pub(crate) struct CardFields {
    /// The situation that it is for
    #[arg(long)]
    pub scene: String,
    /// What to do
    #[arg(long)]
    pub rule: String,
    /// When the rule does not hold
    #[arg(long)]
    pub counterexample: String,
    /// A few words to know it by
    #[arg(long)]
    pub title: Option<String>,
    /// The worker that sees it [default: all]
    #[arg(long, value_name = "NAME")]
    pub worker: Option<String>,
    /// You vouch for it
    #[arg(long)]
    pub verified: bool,
}

/// The arguments of `reach cards edit`.
#[derive(clap::Args)]
pub(crate) struct CardChanges {
    pub id: i64,
    /// The situation that it is for
    #[arg(long)]
    pub scene: Option<String>,
    /// What to do
    #[arg(long)]
    pub rule: Option<String>,
    /// When the rule does not hold
    #[arg(long)]
    pub counterexample: Option<String>,
    /// A few words to know it by
    #[arg(long)]
    pub title: Option<String>,
}

/// The arguments of `reach cards list`.
#[derive(Default, PartialEq, clap::Args)]
pub(crate) struct CardList {
    /// Only those with this status: candidate, verified or retired
    #[arg(long, value_parser = parse_name::<CardStatus>)]
    pub status: Option<CardStatus>,
    /// Only this worker's, and the pool's
    #[arg(long, value_name = "NAME")]
    pub worker: Option<String>,
}

/// The subcommands of `reach memories`.
#[derive(Subcommand)]
pub(crate) enum Memories {
    /// List memories, newest first (the default)
    List(MemoryList),
    /// Delete one memory
    Delete { id: i64 },
}

/// The arguments of `reach memories list`.
#[derive(Default, PartialEq, clap::Args)]
pub(crate) struct MemoryList {
    /// Only this worker's
    #[arg(long, value_name = "NAME")]
    pub worker: Option<String>,
    /// Only those of runs with this context value
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    pub context: Vec<(String, String)>,
    /// Only those with all these words and ids in their text or context
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// Only those older than this one
    #[arg(long, value_name = "ID")]
    pub before: Option<i64>,
    /// At most so many [default: 50]
    #[arg(long, value_name = "N")]
    pub limit: Option<u32>,
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("write KEY=VALUE, such as customer_id=c-1"),
    }
}

fn provider_names() -> PossibleValuesParser {
    PossibleValuesParser::new(PRESETS.iter().map(|preset| preset.name))
}

fn parse_json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(&agent_reach::quote_long_numbers(text))
}

/// Parses a variant of an enum by its name in JSON, in any case and with `-` for `_`.
pub(crate) fn parse_name<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_value(text.to_lowercase().replace('-', "_").into())
}

fn parse_percent(text: &str) -> Result<f64, String> {
    match text.trim_end_matches('%').parse() {
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent),
        _ => Err("write a number from 0 to 100".into()),
    }
}
