//! Keeps customers' personal values from every model that does not run in this process.

use reach_shared::journal::state::TaskView;
use reach_shared::privacy::Masking;
use reach_shared::topology::{Privacy, Provider};

use super::endpoint::Endpoint;

/// The masking for one of a task's requests, if the topology masks anything.
pub(crate) fn masking_for(view: TaskView<'_>, privacy: &Privacy) -> Option<Box<Masking>> {
    if !privacy.masks() {
        return None;
    }
    Some(Box::new(Masking::new(view.stand_ins(privacy))))
}

/// The masking that applies to an attempt at this model. A route may fall back from a local model
/// to a hosted one, so this is asked for each attempt.
pub(super) fn applied<'a>(masking: Option<&'a Masking>, to: &Endpoint) -> Option<&'a Masking> {
    if to.settings.provider == Provider::Local {
        None
    } else {
        masking
    }
}
