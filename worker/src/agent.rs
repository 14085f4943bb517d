//! A worker as the topology declares it, ready to take tasks.

use std::sync::Arc;

use reach_shared::message::Message;
use reach_shared::secret::Redactor;
use reach_shared::topology::{Limits, Worker};

use crate::model::Route;
use crate::tool::Toolbox;

/// One worker's instructions, model and tools. It holds nothing of any other worker's.
pub struct Agent {
    pub(crate) name: String,
    pub(crate) settings: Worker,
    pub(crate) limits: Limits,
    pub(crate) route: Route,
    pub(crate) toolbox: Toolbox,
    pub(crate) examples: Vec<Message>,
    pub(crate) redactor: Arc<Redactor>,
}
