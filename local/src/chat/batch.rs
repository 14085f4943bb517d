//! Writes several replies at once.
//!
//! A pass for one token spends its time fetching the weights, so the replies that are under way
//! share each pass. A request joins between two passes, and leaves as soon as its reply has ended.

use std::collections::VecDeque;
use std::time::Instant;

use reach_shared::model::message::{ModelReply, ModelRequest, Progress};
use tokio::sync::oneshot;
use tracing::Span;

use super::engine::Engine;
use super::generation::{Generation, Stage};
use super::grammar::Calls;
use super::reply::only_repeats;
use super::sampling::Sampling;
use crate::caller::Caller;
use crate::error::Result;
use crate::math::sequence::LANES;
use crate::model_thread::{Loaded, OnProgress, catching_panics};

/// The tokens in one pass: enough to pay for fetching the weights, and few enough that a reply
/// which is being written does not wait long for another's prompt.
const TOKENS_PER_PASS: usize = 128;
/// The most replies under way. More would gain little, and each holds its own keys and values.
const MAX_REPLIES: usize = 8;

/// A request, from its arrival to its answer.
struct Job {
    request: ModelRequest,
    sampling: Sampling,
    calls: Calls,
    /// The tokens of a first reply that was thrown away.
    wasted_tokens: u64,
    progress: OnProgress,
    answer: oneshot::Sender<Result<ModelReply>>,
    span: Span,
}

/// A job whose reply is under way.
struct Active {
    job: Job,
    generation: Generation,
    /// How many tokens of its prompt were already computed.
    cached_tokens: usize,
    /// Whether the fixed part of its prompt has been read and kept.
    has_fixed_part: bool,
    started: Instant,
    prompt_read: Option<Instant>,
}

/// A chat model with the requests that wait for it.
pub(crate) struct Batch {
    pub engine: Engine,
    waiting: VecDeque<Job>,
    active: Vec<Active>,
}

impl Loaded for Batch {
    fn is_busy(&self) -> bool {
        !self.waiting.is_empty() || !self.active.is_empty()
    }

    fn step(&mut self) {
        self.admit();
        if let Err(error) = catching_panics(|| self.read()) {
            for active in std::mem::take(&mut self.active) {
                self.end(active, Err(error.clone()));
            }
        }
        for active in std::mem::take(&mut self.active) {
            self.carry_on(active);
        }
    }
}

impl Batch {
    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            engine,
            waiting: VecDeque::new(),
            active: Vec::new(),
        }
    }

    /// Queues a request. Dropping what this returns stops its work.
    pub(crate) fn add(
        &mut self,
        request: ModelRequest,
        sampling: Sampling,
        progress: OnProgress,
    ) -> oneshot::Receiver<Result<ModelReply>> {
        let (answer, answered) = oneshot::channel();
        self.waiting.push_back(Job {
            request,
            sampling,
            calls: Calls::Allowed,
            wasted_tokens: 0,
            progress,
            answer,
            span: Span::current(),
        });
        answered
    }

    /// Begins the replies for which the next pass has room.
    fn admit(&mut self) {
        while self.has_room()
            && let Some(job) = self.waiting.pop_front()
        {
            if job.answer.is_closed() {
                continue;
            }
            let started = Instant::now();
            match catching_panics(|| self.engine.begin(&job.request, job.calls, job.sampling)) {
                Ok(generation) => self.carry_on(Active {
                    job,
                    cached_tokens: generation.sequence.tokens.len(),
                    generation,
                    has_fixed_part: false,
                    started,
                    prompt_read: None,
                }),
                Err(error) => drop(job.answer.send(Err(error))),
            }
        }
    }

    /// A request waits while a fixed part is being read, since it most likely has the same one.
    fn has_room(&self) -> bool {
        let unread = self.active.iter().map(|active| active.generation.unread());
        self.active.len() < MAX_REPLIES
            && unread.sum::<usize>() < TOKENS_PER_PASS
            && self.active.iter().all(|active| active.has_fixed_part)
    }

    /// Makes one pass. Those with least to read go first, so a long prompt holds no reply up.
    fn read(&mut self) -> Result<()> {
        self.active.sort_by_key(|active| active.generation.unread());
        let mut room = TOKENS_PER_PASS;
        let mut parts = Vec::new();
        let mut answers = Vec::new();
        for active in &mut self.active {
            answers.push(&active.job.answer);
            if room > 0 {
                let part = active.generation.part(room);
                room -= part.tokens.len();
                parts.push(part);
            }
        }
        if parts.is_empty() {
            return Ok(());
        }
        let everyone = Caller {
            gone: &|| answers.iter().all(|answer| answer.is_closed()),
            progress: &|_| (),
        };
        let mut scores = self.engine.llama.pass(&mut parts, &everyone)?.into_iter();

        let mut of_each_part = Vec::new();
        for part in parts {
            let own: Vec<_> = scores.by_ref().take(part.wanted).collect();
            of_each_part.push((part.tokens.len(), own));
        }
        for (active, (count, scores)) in self.active.iter_mut().zip(of_each_part) {
            active.generation.take_scores(count, scores);
            if active.generation.unread() == 0 {
                active.prompt_read.get_or_insert_with(Instant::now);
            }
        }
        Ok(())
    }

    /// Writes as much of a reply as the scores allow, and keeps it active unless it has ended.
    fn carry_on(&mut self, mut active: Active) {
        let stage = catching_panics(|| {
            if !active.has_fixed_part {
                active.report_fixed_part(active.generation.sequence.tokens.len());
                let generation = &active.generation;
                if generation.sequence.tokens.len() >= generation.prompt.fixed_length {
                    self.engine.keep_fixed_part(generation);
                    active.has_fixed_part = true;
                }
            }
            active.generation.advance()
        });
        match stage {
            Ok(Stage::Waiting) if !active.job.answer.is_closed() => self.active.push(active),
            stage => self.end(active, stage),
        }
    }

    /// Answers a job. A reply that only repeats this turn's calls is replaced by an answer.
    fn end(&mut self, active: Active, stage: Result<Stage>) {
        let reply = catching_panics(|| {
            if !active.has_fixed_part {
                // This ends the activity for whoever shows it.
                active.report_fixed_part(active.generation.prompt.fixed_length);
            }
            let stage = stage?;
            if stage != Stage::Waiting {
                active.log();
            }
            let request = &active.job.request;
            Ok(self.engine.read_reply(request, &active.generation, stage))
        });
        self.engine.keep(active.generation);

        let mut job = active.job;
        match reply {
            Ok(reply)
                if matches!(job.calls, Calls::Allowed) && only_repeats(&job.request, &reply) =>
            {
                job.calls = Calls::Forbidden;
                job.wasted_tokens = reply.usage.output_tokens;
                self.waiting.push_front(job);
            }
            Ok(mut reply) => {
                reply.usage.output_tokens += job.wasted_tokens;
                // Sending fails only if the caller is gone.
                let _ = job.answer.send(Ok(reply));
            }
            Err(error) => drop(job.answer.send(Err(error))),
        }
    }
}

impl Active {
    /// Shows how much of a long fixed part is computed, in bytes of keys and values, when `read`
    /// tokens of the prompt are. Only a worker's first request has such a wait.
    fn report_fixed_part(&self, read: usize) {
        let fixed = self.generation.prompt.fixed_length;
        let total = fixed.saturating_sub(self.cached_tokens);
        if total > TOKENS_PER_PASS {
            let done = read.min(fixed) - self.cached_tokens;
            let bytes =
                |tokens| (tokens * self.generation.sequence.bytes_per_page() / LANES) as u64;
            let activity = "Reading a worker's instructions for the first time";
            (self.job.progress)(Progress::new(activity, bytes(done), bytes(total)));
        }
    }

    fn log(&self) {
        let prompt_read = self.prompt_read.unwrap_or_else(Instant::now);
        tracing::debug!(
            parent: &self.job.span,
            prompt_tokens = self.generation.prompt.tokens.len(),
            cached_tokens = self.cached_tokens,
            generated_tokens = self.generation.reply().len(),
            passes = self.generation.passes,
            prompt_ms = (prompt_read - self.started).as_millis(),
            generate_ms = prompt_read.elapsed().as_millis(),
            "the local model replied"
        );
    }
}
