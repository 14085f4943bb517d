//! What an analyst keeps of its work: dated findings, and cards that name the system's own things.

use std::sync::{Arc, Mutex};

use agent_reach::model::ScriptedModel;
use agent_reach::{Card, CardStatus, Request, Runtime};
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::ralph::*;
use crate::support::warehouse::*;
use crate::support::*;

const WHY: &str = "Why did new users fall?";

/// A worker that tests two premises, accepts the first, and answers.
struct Analyst {
    world: World,
    runtime: Runtime,
    model: ScriptedModel,
    /// The first premise, and the reflection that comes with the answer.
    says: Arc<Mutex<(String, Value)>>,
}

impl Analyst {
    async fn new(source: &str) -> Self {
        let says = Arc::new(Mutex::new((String::new(), Value::Null)));
        let said = says.clone();
        let model = thinker(move |round| {
            let (premise, reflection) = said.lock().unwrap().clone();
            if round % 2 == 0 {
                let all = asking(&premise, "SELECT * FROM signups");
                return json!({"plan": [all, asking("A team left", "SELECT * FROM teams")]});
            }
            json!({
                "verdicts": [verdict(2, true, "3100")[0], verdict(3, false, "growth")[0]],
                "answer": {"text": "Ads fell, as the stored metric shows."},
                "reflection": reflection,
            })
        });
        let world = World::with_warehouse().await;
        Self {
            runtime: world.start(source, &model).await,
            world,
            model,
            says,
        }
    }

    async fn usual() -> Self {
        Self::new(&(analyst("depth = \"ralph\"") + KEYS)).await
    }

    /// Runs a request, and returns the prompt of its first round.
    async fn run(&self, request: Request, premise: &str, reflection: Value) -> String {
        *self.says.lock().unwrap() = (premise.into(), reflection);
        run_and_learn(&self.runtime, request).await;
        iterations(&self.model).into_iter().nth_back(1).unwrap()
    }

    async fn prompt_for(&self, request: Request) -> String {
        self.run(request, "It is the season", Value::Null).await
    }

    async fn card(&self) -> Card {
        let cards = self.runtime.journal().cards(Default::default()).await;
        cards.unwrap().remove(0)
    }
}

fn lesson(rule: &str) -> Value {
    json!({"lesson": {"scene": "new users", "rule": rule, "counterexample": "Revenue."}})
}

#[tokio::test]
async fn an_accepted_premise_is_recalled_with_its_date_as_a_candidate_and_can_be_deleted() {
    let analyst = Analyst::usual().await;
    analyst
        .run(Request::new(WHY), "The ads budget ran out", Value::Null)
        .await;
    let journal = analyst.runtime.journal();
    let kept = journal.memories(Default::default()).await.unwrap();
    assert_eq!(kept.len(), 1);
    let date = &json!(kept[0])["created_at"].as_str().unwrap()[..10].to_owned();

    let prompt = analyst
        .prompt_for(Request::new("Why are new users down again?"))
        .await;
    let finding = format!("date=\"{date}\">Finding: The ads budget ran out");
    assert_has(
        &prompt,
        &[
            "Candidate hypotheses",
            &finding,
            "2026-11-23|ads|reg_uv|3100",
        ],
    );
    assert_lacks(&prompt, &["A team left"]);
    assert_lacks(
        analyst
            .prompt_for(Request::new("Where is the parcel?"))
            .await,
        &["budget"],
    );

    journal.delete_memory(kept[0].id).await.unwrap();
    assert_lacks(analyst.prompt_for(Request::new(WHY)).await, &["budget"]);
}

#[tokio::test]
async fn a_finding_stays_with_its_customer_and_is_forgotten_with_them() {
    let analyst = Analyst::usual().await;
    analyst
        .run(from_customer("c-1", WHY), "The budget ran out", Value::Null)
        .await;
    for other in [from_customer("c-2", WHY), Request::new(WHY)] {
        assert_lacks(analyst.prompt_for(other).await, &["budget"]);
    }
    assert_has(
        analyst.prompt_for(from_customer("c-1", WHY)).await,
        &["budget"],
    );
    analyst
        .runtime
        .journal()
        .forget("customer_id", "c-1")
        .await
        .unwrap();
    assert_lacks(
        analyst.prompt_for(from_customer("c-1", WHY)).await,
        &["budget"],
    );
}

#[tokio::test]
async fn a_visitors_finding_tells_another_nothing_personal() {
    let analyst = Analyst::usual().await;
    let personal = || Request::new("Why did Marisol's new users fall?");
    analyst
        .run(personal(), "Marisol paused ads", Value::Null)
        .await;
    assert_lacks(analyst.prompt_for(Request::new(WHY)).await, &["Marisol"]);
    assert_has(
        analyst.prompt_for(personal()).await,
        &["Marisol paused ads"],
    );

    let fixed = "[tools.ask]\npermission = \"read\"\nparameters.properties.query = {}\n\
        sql = { url = \"sqlite://ops.db\", query = \"SELECT * FROM signups\" }\n";
    let cases = [
        ("", false),
        ("impersonal = true", true),
        ("impersonal = true\nuntrusted = true", false),
    ];
    for (keys, is_kept) in cases {
        let source = worker("desk", &["ask"], "depth = \"ralph\"") + fixed + keys;
        let analyst = Analyst::new(&source).await;
        analyst
            .run(Request::new(WHY), "The budget ran out", Value::Null)
            .await;
        let prompt = analyst.prompt_for(Request::new(WHY)).await;
        assert_eq!(prompt.contains("budget"), is_kept, "{keys}");
    }
}

#[tokio::test]
async fn a_card_may_name_a_metric_and_only_another_conversation_verifies_it() {
    let analyst = Analyst::usual().await;
    let rule = "New users are stored as the metric reg_uv.";
    analyst
        .run(
            Request::new(WHY).conversation("a"),
            "Ads fell",
            lesson(rule),
        )
        .await;

    let applied = json!({"applied": [{"card": 1, "held": true, "quote": "reg_uv"}]});
    let steps = [
        (
            Request::new(WHY).conversation("a"),
            applied.clone(),
            CardStatus::Candidate,
        ),
        (
            Request::new(WHY).earlier(WHY, "Ads fell."),
            applied.clone(),
            CardStatus::Candidate,
        ),
        (
            Request::new(WHY).conversation("b"),
            Value::Null,
            CardStatus::Candidate,
        ),
        (
            Request::new("Explain the new users.").conversation("c"),
            applied,
            CardStatus::Verified,
        ),
    ];
    for (request, reflection, status) in steps {
        assert_has(analyst.run(request, "Ads fell", reflection).await, &[rule]);
        assert_eq!(analyst.card().await.status, status);
    }
    let card = analyst.card().await;
    assert_eq!((card.use_count, card.applied_count), (4, 3));
}

#[tokio::test]
async fn a_card_can_be_edited_from_the_cli_and_the_api() {
    let analyst = Analyst::usual().await;
    let personal = Request::new("Why did Marisol's new users fall?");
    let learnt = lesson("Marisol means reg_uv.");
    analyst.run(personal, "Ads fell", learnt).await;
    assert_lacks(
        analyst.prompt_for(Request::new(WHY)).await,
        &["means reg_uv"],
    );

    let world = &analyst.world;
    let edited = world
        .reach(&["cards", "edit", "1", "--rule", "That means reg_uv."])
        .await;
    assert_has(&edited.out, &["That means reg_uv.", "shown: 0, applied: 0"]);
    assert_lacks(&edited.out, &["Marisol"]);
    assert_has(
        analyst.prompt_for(Request::new(WHY)).await,
        &["That means reg_uv."],
    );
    for wrong in [&["1"][..], &["1", "--rule", " "], &["9", "--rule", "x"]] {
        let args = [&["cards", "edit"], wrong].concat();
        assert_eq!(world.reach(&args).await.code, Some(2));
    }

    let node = world.serve().await;
    let edit = json!({"scene": "signups"});
    assert_eq!(
        node.post("/v1/cards/1/edit", SHOP, edit.clone()).await.0,
        403
    );
    let (_, card) = node.post("/v1/cards/1/edit", DESK, edit).await;
    assert_eq!(
        [&card["scene"], &card["rule"]],
        ["signups", "That means reg_uv."]
    );
    assert_has(
        analyst
            .prompt_for(Request::new("Why did signups fall?"))
            .await,
        &["for signups"],
    );
}
