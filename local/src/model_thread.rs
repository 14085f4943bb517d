//! The thread that a model runs on, so that it blocks none of tokio's.
//!
//! The thread owns the model, and takes jobs from a queue one at a time. A job may leave work with
//! the model, which goes on whenever no job waits. The thread starts with the first job, which also
//! loads the model, and ends when its [`ModelThread`] is dropped.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;

use reach_shared::model::message::Progress;
use tokio::sync::oneshot;

use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::settings::Settings;

/// A callback that is told how far a model has got with getting ready.
pub(crate) type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// A model that is ready.
pub(crate) trait Loaded: 'static {
    /// Whether jobs have left it work to do.
    fn is_busy(&self) -> bool {
        false
    }

    /// Does a little of that work.
    fn step(&mut self) {}
}

/// Loads a model, which may first have to be downloaded.
type Open<M> = fn(&Settings, &Caller) -> Result<M>;

/// Work for the thread. It is given the model, or `None` if no job has loaded it yet.
type Job<M> = Box<dyn FnOnce(&mut Option<M>) + Send>;

/// A handle to the thread of one model of type `M`.
pub(crate) struct ModelThread<M> {
    settings: Arc<Settings>,
    open: Open<M>,
    /// The thread's queue, or `None` until the first job.
    queue: Mutex<Option<mpsc::Sender<Job<M>>>>,
    /// Whether the model is known to be loaded, so that preparing need not wait in the queue.
    is_loaded: AtomicBool,
}

impl<M: Loaded> ModelThread<M> {
    pub(crate) fn new(settings: Settings, open: Open<M>) -> Self {
        Self {
            settings: Arc::new(settings),
            open,
            queue: Mutex::new(None),
            is_loaded: AtomicBool::new(false),
        }
    }

    /// Loads the model, unless it is loaded.
    pub(crate) async fn prepare(&self, progress: OnProgress) -> Result<()> {
        if self.is_loaded.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.run_reporting(progress, |_model, _caller| Ok(())).await
    }

    /// Does `work` on the thread, first loading the model if needed. A panic becomes an error.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut M, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_reporting(Arc::new(|_progress| ()), work).await
    }

    async fn run_reporting<T: Send + 'static>(
        &self,
        progress: OnProgress,
        work: impl FnOnce(&mut M, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (result_sender, result) = oneshot::channel();
        let settings = self.settings.clone();
        let open = self.open;
        let span = tracing::Span::current();
        self.submit(Box::new(move |loaded| {
            let _entered = span.enter();
            let caller = Caller {
                gone: &|| result_sender.is_closed(),
                progress: &*progress,
            };
            let outcome = catching_panics(|| {
                caller.check()?;
                let model = match loaded {
                    Some(model) => model,
                    None => loaded.insert(open(&settings, &caller)?),
                };
                work(model, &caller)
            });
            // This fails only if the caller is gone.
            let _ = result_sender.send(outcome);
        }))?;

        let value = result.await.map_err(Error::internal)??;
        self.is_loaded.store(true, Ordering::Relaxed);
        Ok(value)
    }

    fn submit(&self, job: Job<M>) -> Result<()> {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let sender = match &mut *queue {
            Some(sender) => sender,
            None => queue.insert(start_thread()?),
        };
        sender.send(job).map_err(Error::internal)
    }
}

/// Starts a thread that does jobs until the returned end of its queue is dropped.
fn start_thread<M: Loaded>() -> Result<mpsc::Sender<Job<M>>> {
    let (sender, jobs) = mpsc::channel::<Job<M>>();
    thread::Builder::new()
        .name("reach-local".into())
        .spawn(move || {
            let mut model = None;
            for job in &jobs {
                job(&mut model);
                while model.as_ref().is_some_and(M::is_busy) {
                    if let Ok(job) = jobs.try_recv() {
                        job(&mut model);
                    } else if let Some(model) = &mut model {
                        model.step();
                    }
                }
            }
        })
        .map_err(Error::internal)?;
    Ok(sender)
}

/// Turns a panic into an error. The model stays sound, because a request works on its own copy of
/// the cached keys and values.
pub(crate) fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome,
        Err(panic) => Err(Error::internal(reach_shared::panic_message(&*panic))),
    }
}
