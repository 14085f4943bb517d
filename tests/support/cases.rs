//! Files of test cases, and a model that `reach eval` can reach.

use agent_reach::model::ModelReply;
use serde_json::Value;

use super::process::Finished;
use super::scripted::completion;
use super::server::reply;
use super::world::World;

/// The table of the model that plays customers. It is the `customer` route of the world's server.
pub(crate) const CUSTOMER_MODEL: &str = r#"[models.customer]
provider = "openai"
base_url = "$WORLD/customer"
model = "test"
"#;

impl World {
    /// Writes these lines as `cases.jsonl`.
    pub(crate) fn cases(&self, cases: &[Value]) {
        let lines: Vec<String> = cases.iter().map(Value::to_string).collect();
        self.write("cases.jsonl", lines.join("\n"));
    }

    /// Runs `reach eval cases.jsonl` with these flags.
    pub(crate) async fn eval(&self, flags: &[&str]) -> Finished {
        self.reach(&[&["eval", "cases.jsonl"], flags].concat())
            .await
    }

    /// Runs it, and asserts that every trial passes.
    pub(crate) async fn eval_passes(&self, flags: &[&str]) -> Finished {
        let finished = self.eval(&[flags, &["--fail-under", "100"]].concat()).await;
        assert_eq!(finished.code, Some(0), "{}{}", finished.out, finished.err);
        finished
    }

    /// Has the model behind a route give these replies in turn, and then the last again.
    pub(crate) fn serve_in_turn(&self, route: &str, replies: impl Into<Vec<ModelReply>>) {
        let replies = replies.into();
        let before = self.server.sent(route).len();
        self.server.on(route, move |sent| {
            let next = &replies[(sent.turn - before).min(replies.len() - 1)];
            std::future::ready(reply(200, completion(next)))
        });
    }
}
