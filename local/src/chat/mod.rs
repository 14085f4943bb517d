pub(crate) mod engine;
pub(crate) mod grammar;
pub(crate) mod prefixes;
pub(crate) mod reply;
pub(crate) mod vocabulary;
