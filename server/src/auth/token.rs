//! The random secrets that the server makes, such as its own key and the console's code.

use std::io;

const RANDOM_BYTES: usize = 24;

/// A new secret, as hexadecimal digits.
pub(crate) fn random() -> io::Result<String> {
    let mut bytes = [0; RANDOM_BYTES];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

/// Whether [`random`] could have made this text.
pub(super) fn is_well_formed(text: &str) -> bool {
    text.len() == RANDOM_BYTES * 2 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
