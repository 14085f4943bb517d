//! The in-process model. Internal to `agent-reach`: nothing here is a stable API.

mod attention;
mod caller;
mod config;
mod download;
mod engine;
mod error;
mod grammar;
mod hadamard;
mod kv;
mod llama;
mod prefixes;
mod prompt;
mod quantise;
mod store;
#[cfg(test)]
mod tests;
mod vocabulary;
mod weights;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use reach_shared::message::{ModelReply, ModelRequest, Progress};
use tokio::sync::oneshot;

use crate::caller::Caller;
use crate::engine::Engine;
pub use crate::error::Error;
use crate::store::Settings;

/// The model used when none is named.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// Work for the model's thread, which owns the engine once it is loaded.
type Job = Box<dyn FnOnce(&mut Option<Engine>) + Send>;

/// A chat model that runs on this machine's CPU, on a thread of its own, one request at a time.
#[derive(Debug)]
pub struct LocalModel {
    settings: Arc<Settings>,
    /// The thread starts with the first job and ends when this is dropped.
    queue: Mutex<Option<mpsc::Sender<Job>>>,
    ready: AtomicBool,
}

impl LocalModel {
    /// Names a model: a Hugging Face id, or a folder with `config.json`, `tokenizer.json` and `*.safetensors`.
    /// Does no I/O.
    pub fn new(model: &str) -> Self {
        Self::with(Settings::from_env(model))
    }

    fn with(settings: Settings) -> Self {
        Self { settings: Arc::new(settings), queue: Mutex::new(None), ready: AtomicBool::new(false) }
    }

    /// Downloads, quantises and loads the model, skipping whatever is already done. May be retried after a failure.
    pub async fn prepare(&self, progress: Arc<dyn Fn(Progress) + Send + Sync>) -> Result<(), Error> {
        if self.ready.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.run(progress, |_, _| Ok(())).await
    }

    /// Replies to `request`, preparing first if needed. Dropping the future stops the work.
    ///
    /// A `temperature` of 0.1 or less always picks the likeliest token.
    pub async fn complete(
        &self,
        request: &ModelRequest,
        temperature: f64,
        max_tokens: u32,
    ) -> Result<ModelReply, Error> {
        let request = request.clone();
        self.run(Arc::new(|_| ()), move |engine, caller| {
            engine.complete(&request, temperature, max_tokens as usize, caller)
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        progress: Arc<dyn Fn(Progress) + Send + Sync>,
        work: impl FnOnce(&mut Engine, &Caller) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = oneshot::channel();
        let (settings, span) = (self.settings.clone(), tracing::Span::current());
        self.submit(Box::new(move |slot| {
            let _entered = span.enter();
            let caller = Caller { gone: &|| sender.is_closed(), progress: &*progress };
            // A request works on its own copy of the cache, so a panic leaves the engine sound.
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                caller.check()?;
                let engine = match slot {
                    Some(engine) => engine,
                    None => slot.insert(store::open(&settings, &caller)?),
                };
                work(engine, &caller)
            }));
            let _ = sender.send(outcome.unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                Err(Error::internal(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it panicked")))
            }));
        }))?;
        let value = receiver.await.map_err(Error::internal)??;
        self.ready.store(true, Ordering::Relaxed);
        Ok(value)
    }

    fn submit(&self, job: Job) -> Result<(), Error> {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let sender = match &mut *queue {
            Some(sender) => sender,
            None => {
                let (sender, jobs) = mpsc::channel::<Job>();
                let serve = move || {
                    let mut engine = None;
                    jobs.into_iter().for_each(|job| job(&mut engine));
                };
                std::thread::Builder::new().name("reach-local".into()).spawn(serve).map_err(Error::internal)?;
                queue.insert(sender)
            }
        };
        sender.send(job).map_err(Error::internal)
    }
}
