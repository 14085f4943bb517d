pub(crate) mod attention;
pub(crate) mod config;
pub(crate) mod forward;
pub(crate) mod hadamard;
pub(crate) mod sequence;
