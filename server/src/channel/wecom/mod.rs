//! WeCom's customer service (微信客服).
//!
//! A callback is encrypted, and says only that an account has news. `callback.rs` notes that in the
//! store. One node then reads the account's messages from its cursor, in `sync.rs`. `api.rs` makes
//! the calls, and sends the answers.

mod api;
mod callback;
mod sync;

pub(super) use api::Wecom;
pub(super) use callback::{Signed, callback, verify};
pub(super) use sync::listen;
