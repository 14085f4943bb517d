//! Who is calling.
//!
//! Only a bearer key says so. A request's address and its other headers count for nothing, since
//! behind a proxy every caller looks like a program on this machine.

pub(crate) mod authenticator;
pub(crate) mod caller;
pub(crate) mod own_key;
pub(crate) mod signed_in;
pub(crate) mod token;
