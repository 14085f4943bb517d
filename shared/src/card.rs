//! A card as people write it: in the topology, in a file to import, or through the API.
//!
//! How cards come to be trusted is part of the worker's learning.

use serde::{Deserialize, Serialize};

use crate::text;

/// A card's number in its store.
pub type CardId = i64;

/// The most characters in each text of a card. It is small because several cards go into a prompt.
const MAX_CHARS: usize = 2000;

/// The most scenes that one card applies to.
pub const MAX_SCENES: usize = 32;

/// How far a card is trusted.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CardStatus {
    /// Not yet borne out.
    #[default]
    Candidate,
    /// Borne out by another run than its source, or vouched for by a person.
    Verified,
    /// No longer shown. It is kept so that the same lesson is not learnt again.
    Retired,
}

impl CardStatus {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A card to add. It can be read from the JSON of a `Card`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(expecting = "an object with `scene`, `rule` and `counterexample`")]
#[non_exhaustive]
pub struct NewCard {
    /// See `Card::scene`.
    pub scene: String,
    /// See `Card::rule`.
    pub rule: String,
    /// See `Card::counterexample`.
    pub counterexample: String,
    /// The default is the start of the rule.
    #[serde(default)]
    pub title: String,
    /// See `Card::scenes`.
    #[serde(default)]
    pub scenes: Vec<String>,
    /// See `Card::status`.
    #[serde(default)]
    pub status: CardStatus,
    /// See `Card::worker`.
    #[serde(default)]
    pub worker: Option<String>,
    /// It counts only for a verified card.
    #[serde(default)]
    pub shared: bool,
    /// Nobody is shown it until a person verifies it.
    #[serde(default)]
    pub needs_review: bool,
    /// See `Card::source_run`.
    #[serde(default)]
    pub source_run: Option<String>,
}

impl NewCard {
    /// A candidate for all workers.
    pub fn new(
        scene: impl Into<String>,
        rule: impl Into<String>,
        counterexample: impl Into<String>,
    ) -> Self {
        Self {
            scene: scene.into(),
            rule: rule.into(),
            counterexample: counterexample.into(),
            ..Self::default()
        }
    }
}

/// The changes to a card. What is left out stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CardEdit {
    /// See `Card::title`.
    pub title: Option<String>,
    /// See `Card::scene`.
    pub scene: Option<String>,
    /// See `Card::scenes`.
    pub scenes: Option<Vec<String>>,
    /// See `Card::rule`.
    pub rule: Option<String>,
    /// See `Card::counterexample`.
    pub counterexample: Option<String>,
}

impl NewCard {
    /// The card with these changes.
    #[must_use]
    #[doc(hidden)]
    pub fn edited(self, edit: CardEdit) -> Self {
        Self {
            title: edit.title.unwrap_or(self.title),
            scene: edit.scene.unwrap_or(self.scene),
            scenes: edit.scenes.unwrap_or(self.scenes),
            rule: edit.rule.unwrap_or(self.rule),
            counterexample: edit.counterexample.unwrap_or(self.counterexample),
            ..self
        }
    }
}

/// Checks a card for a topology with these workers. The error says what is wrong.
pub fn check<'a>(
    card: &NewCard,
    workers: impl IntoIterator<Item = &'a str> + Clone,
) -> Result<(), String> {
    let required = [
        ("scene", &card.scene),
        ("rule", &card.rule),
        ("counterexample", &card.counterexample),
    ];
    for (name, text) in required {
        if text.trim().is_empty() {
            return Err(format!("a card's `{name}` must not be empty"));
        }
    }
    if is_too_large(card) {
        return Err(format!(
            "a card has at most {MAX_SCENES} scenes, and {MAX_CHARS} characters in each text"
        ));
    }
    if let Some(worker) = &card.worker
        && !workers.clone().into_iter().any(|known| known == worker)
    {
        let suggestion = text::suggest(worker, workers);
        return Err(format!("there is no worker `{worker}`; {suggestion}"));
    }
    Ok(())
}

fn is_too_large(card: &NewCard) -> bool {
    let mut texts = [&card.scene, &card.rule, &card.counterexample, &card.title]
        .into_iter()
        .chain(&card.scenes);
    card.scenes.len() > MAX_SCENES || texts.any(|text| text.chars().count() > MAX_CHARS)
}
