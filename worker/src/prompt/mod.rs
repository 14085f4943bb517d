//! What a worker's model sees.
//!
//! A [`Prompter`] builds every request that a worker sends to its model, from the worker's own
//! settings and the view of its task. Building is pure, so a request can be built anew for each
//! attempt. What is the same for every run comes first in a request, so that a provider can cache
//! it.
//!
//! | Module | Writes |
//! |---|---|
//! | `prompter` | The request for an ordinary step, and the choice between the kinds of request |
//! | `ralph` | The request for an iteration of the Ralph loop |
//! | `nodes` | The nodes of a Ralph plan, with what they found |
//! | `review` | The requests that look back on a task: a judge's and a reflection's |
//! | `transcript` | The worker's steps so far |
//! | `opening` | The message that states the task |
//! | `turns` | The customer's messages, the answers to them, and examples |
//! | `recollection` | Cards, memories, findings and advice |
//! | `observation` | The result of a call |
//! | `room` | Nothing: it says how much of each of these fits |

mod nodes;
mod observation;
mod opening;
mod prompter;
mod ralph;
mod recollection;
mod review;
mod room;
mod transcript;
mod turns;

pub use prompter::Prompter;
pub(crate) use turns::examples;
