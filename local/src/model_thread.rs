//! The thread that a model runs on, so that it blocks none of tokio's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use reach_shared::model::message::Progress;
use tokio::sync::oneshot;

use crate::cache::chat_model::Settings;
use crate::caller::Caller;
use crate::error::Error;

/// Work for the thread, which owns the engine once it is loaded.
type Job<E> = Box<dyn FnOnce(&mut Option<E>) + Send>;

pub(crate) struct Host<E> {
    settings: Arc<Settings>,
    open: fn(&Settings, &Caller) -> Result<E, Error>,
    /// The thread starts with the first job and ends when this is dropped.
    queue: Mutex<Option<mpsc::Sender<Job<E>>>>,
    ready: AtomicBool,
}

impl<E> std::fmt::Debug for Host<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.settings.fmt(f)
    }
}

impl<E: 'static> Host<E> {
    pub(crate) fn new(
        settings: Settings,
        open: fn(&Settings, &Caller) -> Result<E, Error>,
    ) -> Self {
        Self {
            settings: Arc::new(settings),
            open,
            queue: Mutex::new(None),
            ready: AtomicBool::new(false),
        }
    }

    pub(crate) async fn prepare(
        &self,
        progress: Arc<dyn Fn(Progress) + Send + Sync>,
    ) -> Result<(), Error> {
        if self.ready.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.run(progress, |_, _| Ok(())).await
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        progress: Arc<dyn Fn(Progress) + Send + Sync>,
        work: impl FnOnce(&mut E, &Caller) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = oneshot::channel();
        let (settings, open, span) = (self.settings.clone(), self.open, tracing::Span::current());
        self.submit(Box::new(move |slot| {
            let _entered = span.enter();
            let caller = Caller {
                gone: &|| sender.is_closed(),
                progress: &*progress,
            };
            // A request works on its own copy of the cache, so a panic leaves the engine sound.
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                caller.check()?;
                let engine = match slot {
                    Some(engine) => engine,
                    None => slot.insert(open(&settings, &caller)?),
                };
                work(engine, &caller)
            }));
            let _ = sender.send(outcome.unwrap_or_else(|panic| {
                Err(Error::internal(reach_shared::panic_message(&*panic)))
            }));
        }))?;
        let value = receiver.await.map_err(Error::internal)??;
        self.ready.store(true, Ordering::Relaxed);
        Ok(value)
    }

    fn submit(&self, job: Job<E>) -> Result<(), Error> {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let sender = match &mut *queue {
            Some(sender) => sender,
            None => {
                let (sender, jobs) = mpsc::channel::<Job<E>>();
                let serve = move || {
                    let mut engine = None;
                    jobs.into_iter().for_each(|job| job(&mut engine));
                };
                std::thread::Builder::new()
                    .name("reach-local".into())
                    .spawn(serve)
                    .map_err(Error::internal)?;
                queue.insert(sender)
            }
        };
        sender.send(job).map_err(Error::internal)
    }
}
