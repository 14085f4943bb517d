//! The keys for memory and cards.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::card::{CardStatus, NewCard};
use crate::time::Period;
use crate::topology::secret::Secret;

/// A worker's memory of its finished tasks.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `scope`")]
pub struct Memory {
    /// The key of `context` whose value owns a memory. A run without it has none.
    pub scope: String,
}

/// The model that finds memories and help articles by their meaning.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Embeddings {
    /// Who computes them.
    pub provider: EmbeddingProvider,
    /// The provider's name for the model. For `local`: a Hugging Face repository or a folder.
    #[serde(default)]
    pub model: String,
    /// Where the API is, without `/embeddings`. The default is OpenAI's.
    #[serde(default)]
    pub base_url: Secret,
    /// Sent as a bearer token, unless it is empty.
    #[serde(default)]
    pub api_key: Secret,
    /// For one request. The default is 15 s.
    pub timeout: Option<Period>,
}

/// Who computes embeddings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EmbeddingProvider {
    /// Any server with OpenAI's `/embeddings`.
    Openai,
    /// A multilingual model that runs in this process.
    Local,
}

/// A lesson to start with.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `scene`, `rule` and `counterexample`"
)]
pub struct Seed {
    /// A few words to know it by.
    #[serde(default)]
    pub title: String,
    /// The situation that it is for.
    pub scene: String,
    /// Further situations.
    #[serde(default)]
    pub scenes: Vec<String>,
    /// What to do.
    pub rule: String,
    /// When the rule does not hold.
    pub counterexample: String,
    /// The worker that sees it. The default is all.
    pub worker: Option<String>,
    /// You vouch for it. Otherwise it starts as a candidate.
    #[serde(default)]
    pub verified: bool,
}

impl Seed {
    /// The card that it stands for.
    pub fn card(&self) -> NewCard {
        NewCard {
            title: self.title.clone(),
            scenes: self.scenes.clone(),
            worker: self.worker.clone(),
            status: if self.verified {
                CardStatus::Verified
            } else {
                CardStatus::Candidate
            },
            ..NewCard::new(&self.scene, &self.rule, &self.counterexample)
        }
    }
}
