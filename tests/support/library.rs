//! Help articles in a world's folder, and an embedding model that knows a few subjects.

use agent_reach::{Found, Knowledge, Runtime};
use serde_json::json;

use super::server::reply;
use super::topology_text::worker;
use super::world::World;

/// The tool `help`, which searches the folder of that name.
pub(crate) const HELP: &str = r#"[tools.help]
permission = "read"
knowledge = { paths = ["help"] }
"#;

/// The model that [`World::serve_embeddings`] stands in for.
pub(crate) const EMBEDDINGS: &str = r#"[embeddings]
provider = "openai"
base_url = "$WORLD/vectors"
model = "small"
"#;

/// Each dimension of a vector says whether its text has one of these words.
const SUBJECTS: [&[&str]; 5] = [
    &["return", "send back", "退"],
    &["postage", "运费"],
    &["ship", "寄"],
    &["gift card", "礼品卡"],
    &["invoice", "发票"],
];

/// The worker `desk` with the tool `help`, and then `more`.
pub(crate) fn help_desk(more: &str) -> String {
    worker("desk", &["help"], "") + HELP + more
}

/// The files that a search finds, best first.
pub(crate) async fn found_in(knowledge: &Knowledge, query: &str) -> Vec<String> {
    let found = knowledge.search(query).await.unwrap().into_iter();
    let name = |found: Found| found.source.trim_start_matches("help/").to_owned();
    found.map(name).collect()
}

impl World {
    /// Writes a file under the folder `help`.
    pub(crate) fn article(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path("help").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Indexes the tool `help` of a topology, as a start does.
    pub(crate) async fn knowledge(&self, source: &str) -> Knowledge {
        let builder = Runtime::builder(self.topology(source));
        builder.knowledge("help").await.unwrap()
    }

    /// Has the server act as the model of [`EMBEDDINGS`]. It lists its vectors backwards.
    pub(crate) fn serve_embeddings(&self) {
        self.server.on("vectors", |sent| {
            let texts = sent.body["input"].as_array().unwrap().iter();
            let mut data = Vec::new();
            for (index, text) in texts.enumerate().rev() {
                let text = text.as_str().unwrap().to_lowercase();
                let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
                let embedding = SUBJECTS.map(|words| u8::from(has(words)));
                data.push(json!({"index": index, "embedding": embedding}));
            }
            std::future::ready(reply(200, json!({"data": data})))
        });
    }

    /// Every text that the embedding model has been sent, in order.
    pub(crate) fn embedded(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for body in self.server.bodies("vectors") {
            let more: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
            texts.extend(more);
        }
        texts
    }
}
