//! [`Chats`], whose statements stand in the other modules of this folder.

use crate::db::Pool;
use crate::owners::Owners;

/// The conversations of channels.
#[derive(Debug, Clone)]
pub struct Chats {
    pub(crate) pool: Pool,
    pub(crate) owners: Owners,
}
