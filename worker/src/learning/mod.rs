//! How a worker gets better with use: what it recalls before a task, how it thinks during one, and
//! what it keeps afterwards.

pub(crate) mod depth;
pub(crate) mod evidence;
mod lessons;
mod privacy;
pub(crate) mod ralph;
pub(crate) mod recall;
pub(crate) mod reflect;
