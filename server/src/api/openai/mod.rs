//! `/v1/chat/completions` and `/v1/models`: the whole topology as one OpenAI-compatible chat model.
//!
//! `request` turns a chat completion request into a run, and `response` turns the run's outcome
//! into a completion or a stream of chunks. `chore` answers the requests that must start no run.

mod chore;
mod request;
mod response;
mod routes;

pub(crate) use routes::add;
