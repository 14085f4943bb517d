//! How much of the server all uploads, and all streams of a chat, may take at once.
//!
//! Anyone can reach a public chat. However many do, the console, the API and the webhooks of other
//! channels must have memory and connections left.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::connections::accept::open_file_limit;

const UPLOAD_BYTES: usize = 256 << 20;

pub(crate) struct Rooms {
    /// It has a permit for each byte of a visitor's form that may still be read.
    pub visitors_uploads: Arc<Semaphore>,
    /// It has the same for the forms of the shop's own keys.
    pub own_uploads: Arc<Semaphore>,
    /// It has a permit for each stream. A stream is never closed to make room, as an idle
    /// connection is.
    pub streams: Arc<Semaphore>,
}

impl Rooms {
    pub(crate) fn new() -> Self {
        let streams = Semaphore::MAX_PERMITS.min(open_file_limit() / 2);
        Self {
            visitors_uploads: Arc::new(Semaphore::new(UPLOAD_BYTES)),
            own_uploads: Arc::new(Semaphore::new(UPLOAD_BYTES)),
            streams: Arc::new(Semaphore::new(streams)),
        }
    }
}
