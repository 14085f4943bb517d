//! How a worker gets better with use: what it recalls before a task, how it thinks during one, and
//! what it keeps afterwards.

pub mod card;
pub(crate) mod depth;
pub(crate) mod evidence;
pub mod keywords;
mod lessons;
pub mod memory;
mod privacy;
pub(crate) mod ralph;
pub(crate) mod recall;
pub mod records;
pub(crate) mod reflect;
pub mod shelves;
