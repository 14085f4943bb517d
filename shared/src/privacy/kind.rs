//! The kinds of personal data that can be told by their form.

use schemars::JsonSchema;
use serde::Deserialize;

/// A kind of personal data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "PersonalData")]
pub enum Kind {
    /// An email address.
    Email,
    /// A phone number.
    Phone,
    /// The number of a payment card.
    Card,
    /// An international bank account number.
    Iban,
    /// The number of a Chinese resident identity card.
    ResidentId,
}

impl Kind {
    /// What a stand-in, or the note of a removal, calls it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Email => "email",
            Self::Phone => "phone",
            Self::Card => "card",
            Self::Iban => "iban",
            Self::ResidentId => "resident-id",
        }
    }
}
