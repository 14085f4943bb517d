//! How a worker gets better with use: what it recalls before a task, how it thinks during one, and
//! what it keeps afterwards.
//!
//! - Before a task, `recall` searches the [`shelves`], `advice` compares alternative tools, and
//!   `depth` settles how much thought the task gets.
//! - During it, `ralph` tests hypotheses, and `evidence` finds the model's quotes in the journal
//!   with the help of `quote`.
//! - After it, `reflector` asks for a reflection, `reflect` checks the reply, and `lessons` says
//!   what is kept. `privacy` finds the words of a lesson that may be a customer's.
//!
//! What is kept is a [`card`], a [`memory`], one of the `findings` or of the [`records`]. The rest of
//! the runtime reaches all this through a [`Learner`](crate::Learner).

pub(crate) mod advice;
pub mod card;
pub(crate) mod depth;
pub(crate) mod evidence;
pub(crate) mod findings;
mod keeper;
pub mod keywords;
pub(crate) mod lessons;
pub mod memory;
pub mod memory_terms;
pub(crate) mod privacy;
mod quote;
pub(crate) mod ralph;
pub(crate) mod recall;
pub mod records;
pub(crate) mod reflect;
pub mod reflection_event;
pub(crate) mod reflector;
pub mod scoring;
pub mod shelves;
