//! What is said to a model and what it says back. The journal stores it, and both the hosted and
//! the in-process models speak it.

pub mod message;
pub mod text_calls;
