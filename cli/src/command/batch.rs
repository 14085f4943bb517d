//! `reach run --batch`: runs a file's requests side by side, and prints their outcomes in order.
//!
//! A slow request holds up the printing of those behind it, but not their running. At the first
//! error no further request is started, and the user is told which lines are left.
//!
//! Each request has an idempotency key. A line that has been sent before gets the outcome of that
//! run, so a batch that was stopped or killed is finished by running it again.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use agent_reach::{Error, Outcome, Request, Runtime};
use futures::StreamExt;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::args::Run;
use crate::batch_file::Entry;
use crate::exit::{self, Failure, Result};
use crate::output;
use crate::session::Session;

pub(super) async fn batch(session: &Session, mut entries: Vec<Entry>, args: &Run) -> Result {
    let journal = session.runtime.journal();
    // The new runs take the same keys, so a batch that is run anew can be finished like any other.
    if args.anew {
        let requests: Vec<_> = entries.iter().map(|entry| &entry.request).collect();
        journal.free_keys(&requests).await?;
    }
    let mut requests: Vec<_> = entries.iter_mut().map(|entry| &mut entry.request).collect();
    let earlier_runs = journal.earlier_runs(&mut requests).await?;

    let progress = Progress::new(&entries, earlier_runs);
    progress.report(
        |line| line.earlier_run.is_some(),
        "These lines were sent before, so their outcomes are those of the earlier runs \
         (--anew runs every line again)",
    );
    let mut locks = ConversationLocks::default();
    let runs = entries
        .into_iter()
        .take_while(|_| !progress.is_stopped())
        .enumerate()
        .map(|(index, mut entry)| {
            let lock = locks.of(entry.conversation.take());
            run_entry(&session.runtime, &progress, index, entry, lock)
        });
    let mut runs = futures::stream::iter(runs).buffer_unordered(args.concurrency.get());

    let mut printer = Printer::new(&progress, session.as_json);
    while let Some(ended) = runs.next().await {
        printer.add(ended);
    }
    printer.finish()
}

/// What became of one entry.
struct Ended {
    /// The entry's place in the batch.
    index: usize,
    id: Option<Value>,
    /// There is none if the batch stopped before the entry's turn came.
    result: Option<std::result::Result<Outcome, Error>>,
}

/// Runs one entry, once those before it in its conversation have ended.
async fn run_entry(
    runtime: &Runtime,
    progress: &Progress,
    index: usize,
    entry: Entry,
    conversation_lock: Rc<Mutex<()>>,
) -> Ended {
    let _turn = conversation_lock.lock().await;
    let result = if progress.is_stopped() {
        None
    } else {
        Some(run_request(runtime, progress, index, entry.request).await)
    };
    if let Some(Err(_)) = result {
        progress.stop();
    }
    Ended {
        index,
        id: entry.id,
        result,
    }
}

async fn run_request(
    runtime: &Runtime,
    progress: &Progress,
    index: usize,
    request: Request,
) -> std::result::Result<Outcome, Error> {
    if let Some(run) = &progress.lines[index].earlier_run {
        match Box::pin(runtime.resume(run)).await {
            // Another process has the run. Submitting the request again waits for its outcome.
            Err(Error::Busy(_)) => {}
            resumed => return resumed,
        }
    }
    // It is boxed, so that what accepting needs is not kept for as long as the run takes.
    let run = Box::pin(runtime.submit(request)).await?;
    run.outcome().await
}

/// Keeps the lines of each conversation in order.
///
/// A line may answer the one before it, so it is sent only once that has been answered. Tokio's
/// mutex is fair, so lines get their lock in the order in which they asked for it.
#[derive(Default)]
struct ConversationLocks(HashMap<String, Rc<Mutex<()>>>);

impl ConversationLocks {
    /// The lock that a line must hold while it runs. One outside any conversation gets its own.
    fn of(&mut self, conversation: Option<String>) -> Rc<Mutex<()>> {
        match conversation {
            Some(conversation) => self.0.entry(conversation).or_default().clone(),
            None => Rc::default(),
        }
    }
}

/// How far one line has got.
struct LineProgress {
    /// The line's number in the file.
    number: usize,
    /// The run that it became when it was sent before.
    earlier_run: Option<String>,
    is_printed: Cell<bool>,
}

/// How far the batch has got. When it is dropped it says which lines are left, so the user learns
/// that however the batch ends, also at a second Ctrl-C.
struct Progress {
    lines: Vec<LineProgress>,
    stopped: Cell<bool>,
}

impl Progress {
    fn new(entries: &[Entry], earlier_runs: Vec<Option<String>>) -> Self {
        let unstarted = |(entry, earlier_run): (&Entry, _)| LineProgress {
            number: entry.line,
            earlier_run,
            is_printed: Cell::new(false),
        };
        Self {
            lines: entries.iter().zip(earlier_runs).map(unstarted).collect(),
            stopped: Cell::new(false),
        }
    }

    /// Lets no further line start.
    fn stop(&self) {
        self.stopped.set(true);
    }

    fn is_stopped(&self) -> bool {
        self.stopped.get()
    }

    /// Names the lines that `is_meant` picks, such as `2, 5 to 9`, if there are any.
    fn report(&self, is_meant: impl Fn(&LineProgress) -> bool, advice: &str) {
        let mut ranges = Vec::new();
        for neighbours in self.lines.chunk_by(|a, b| is_meant(a) == is_meant(b)) {
            match neighbours {
                [only] if is_meant(only) => ranges.push(only.number.to_string()),
                [first, .., last] if is_meant(first) => {
                    ranges.push(format!("{} to {}", first.number, last.number));
                }
                _ => {}
            }
        }
        if !ranges.is_empty() {
            output::note(format!("{advice}: {}", ranges.join(", ")));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.report(
            |line| !line.is_printed.get(),
            "These lines have no outcome yet; to finish them, run the file again without --anew",
        );
    }
}

/// An outcome as `--json` prints it, with the `id` that its line had.
#[derive(Serialize)]
struct JsonLine<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    sent_before: bool,
    #[serde(flatten)]
    outcome: &'a Outcome,
}

/// Takes entries as they end, and prints them in the file's order.
struct Printer<'a> {
    progress: &'a Progress,
    as_json: bool,
    /// The index of the entry to print next.
    next: usize,
    /// The entries that have ended before their turn to be printed.
    waiting: BTreeMap<usize, Ended>,
    highest_code: u8,
    first_failure: Option<Failure>,
}

impl<'a> Printer<'a> {
    fn new(progress: &'a Progress, as_json: bool) -> Self {
        Self {
            progress,
            as_json,
            next: 0,
            waiting: BTreeMap::new(),
            highest_code: exit::OK,
            first_failure: None,
        }
    }

    fn add(&mut self, ended: Ended) {
        self.waiting.insert(ended.index, ended);
        while let Some(ended) = self.waiting.remove(&self.next) {
            if let Err(failure) = self.print(ended) {
                self.progress.stop();
                self.first_failure.get_or_insert(failure);
            }
            self.next += 1;
        }
    }

    fn print(&mut self, ended: Ended) -> Result<()> {
        let Some(result) = ended.result else {
            return Ok(());
        };
        let outcome = &result?;
        let line = &self.progress.lines[ended.index];
        if self.as_json {
            output::json(&JsonLine {
                id: ended.id,
                sent_before: line.earlier_run.is_some(),
                outcome,
            })?;
        } else {
            output::outcome_line(outcome)?;
        }
        self.highest_code = self.highest_code.max(exit::code(outcome));
        line.is_printed.set(true);
        Ok(())
    }

    /// The highest exit code of the batch's runs, or else why it stopped.
    fn finish(self) -> Result {
        let Some(Failure { message, code }) = self.first_failure else {
            return Ok(self.highest_code);
        };
        // A closed pipe is the one failure that has no message. Here it needs one, since lines are
        // left undone.
        let cause = if message.is_empty() {
            "its output was closed"
        } else {
            &message
        };
        Err(Failure {
            message: format!("the batch stopped: {cause}"),
            code,
        })
    }
}
