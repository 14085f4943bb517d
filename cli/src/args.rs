//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use agent_reach::Status;
use chrono::{DateTime, Local, NaiveDate, NaiveTime};
use clap::{ArgGroup, Parser, Subcommand, ValueEnum};
use serde_json::Value;

/// Lets LLM agents do real work in real systems.
#[derive(Parser)]
#[command(name = "reach", version)]
pub(crate) struct Args {
    /// The topology
    #[arg(short, long, global = true, value_name = "FILE", default_value = "agents.toml")]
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
    Init,
    /// Check the topology, and show what each worker may do
    Check,
    /// Run one request, or a file of them
    Run(Run),
    /// Hold a conversation in the terminal
    Chat(Sender),
    /// Carry on one run, or all that were interrupted
    Resume { run: Option<String> },
    /// List what waits for a person
    Inbox,
    /// Let a drafted call run
    Approve {
        #[command(flatten)]
        item: Item,
        /// Run it with these arguments in place of the model's
        #[arg(long, value_name = "JSON", value_parser = json)]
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
    /// List runs, newest first
    Runs(Runs),
    /// Show every event of a run
    Trace { run: String },
    /// List every write that was sent or drafted
    Audit(Audit),
    /// Erase everything stored about one customer
    Forget {
        /// Their context value, such as customer_id=c-1
        #[arg(value_name = "KEY=VALUE", value_parser = pair)]
        whose: (String, String),
    },
    /// Delete old finished runs; waiting ones stay
    Prune {
        /// How long ago they must have ended
        #[arg(long, value_name = "AGE", default_value = "30d", value_parser = humantime::parse_duration)]
        older_than: Duration,
    },
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("what").required(true)))]
pub(crate) struct Run {
    /// The customer's message
    #[arg(group = "what")]
    pub text: Option<String>,
    /// One request per JSON line {"input", "context"?} or CSV row; the other flags are defaults for each
    #[arg(long, value_name = "FILE", group = "what")]
    pub batch: Option<PathBuf>,
    /// Requests of a batch to run at once
    #[arg(long, value_name = "N", default_value = "4", conflicts_with = "text")]
    pub concurrency: NonZeroUsize,
    #[command(flatten)]
    pub sender: Sender,
}

/// All of a request but its text.
#[derive(Clone, clap::Args)]
pub(crate) struct Sender {
    /// A fact that you vouch for, such as customer_id=c-1
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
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
}

#[derive(clap::Args)]
pub(crate) struct Item {
    /// The id from `reach inbox`
    pub id: String,
    /// Who decides, for the audit [default: your login name]
    #[arg(long, value_name = "NAME")]
    pub by: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Finding {
    Happened,
    NotHappened,
}

#[derive(clap::Args)]
pub(crate) struct Runs {
    /// Only those with this status
    #[arg(long, value_parser = status)]
    pub status: Option<Status>,
    /// Only those of this conversation
    #[arg(long, value_name = "ID")]
    pub conversation: Option<String>,
    /// Only those that arrived before this run
    #[arg(long, value_name = "RUN")]
    pub before: Option<String>,
    /// At most so many
    #[arg(long, value_name = "N", default_value = "50")]
    pub limit: u32,
}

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
    /// Only those with this status
    #[arg(long, value_parser = ["applied", "failed", "unknown", "pending", "not_sent"])]
    pub status: Option<String>,
    /// Only those of runs with this context value
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub context: Vec<(String, String)>,
    /// From this moment on: an age (24h), a local date (2026-01-31) or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub since: Option<SystemTime>,
    /// Before this moment
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub until: Option<SystemTime>,
    /// Print CSV for a spreadsheet
    #[arg(long)]
    pub csv: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE, such as customer_id=c-1")
}

fn json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text)
}

fn status(text: &str) -> serde_json::Result<Status> {
    serde_json::from_value(text.into())
}

fn moment(text: &str) -> Result<SystemTime, &'static str> {
    let midnight = |date: NaiveDate| date.and_time(NaiveTime::MIN).and_local_timezone(Local).earliest();
    (humantime::parse_duration(text).ok().and_then(|age| SystemTime::now().checked_sub(age)))
        .or_else(|| text.parse().ok().and_then(midnight).map(Into::into))
        .or_else(|| DateTime::parse_from_rfc3339(text).ok().map(Into::into))
        .ok_or("write an age such as 24h, a date such as 2026-01-31, or a time such as 2026-01-31T09:00:00+08:00")
}
