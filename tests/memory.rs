//! Long-term memory: who is shown a memory, how it is found, and how it is deleted.

use std::time::Duration;

use agent_reach::{MemoryFilter, Request, Runtime, Status};
use serde_json::json;

use crate::support::*;

/// The line that gives a worker a memory for each customer.
const REMEMBERS: &str = r#"memory = { scope = "customer_id" }"#;

/// Sends messages from the customer `c-1`, each once the one before it has been remembered.
async fn tell(runtime: &Runtime, messages: &[&str]) {
    for message in messages {
        run_and_learn(runtime, from_customer("c-1", message)).await;
    }
}

#[tokio::test]
async fn a_memory_reaches_only_its_own_worker_and_customer() {
    let world = World::new().await;
    let model = scripts([
        ("desk", vec![say("Noted.")]),
        ("other", vec![say("Noted.")]),
    ]);
    let source = worker("desk", &[], REMEMBERS) + &worker("other", &[], REMEMBERS);
    let runtime = world.start(&source, &model).await;
    let own = |message| from_customer("c-1", message).worker("desk");
    run_and_learn(&runtime, own("Ship my parcels by SF Express.")).await;

    let again = "How were my parcels shipped?";
    let strangers = [
        from_customer("c-2", again).worker("desk"),
        from_customer("c-1", again).worker("other"),
        Request::new(again).worker("desk"),
    ];
    for request in strangers {
        run_and_learn(&runtime, request).await;
        assert_lacks(last_seen(&model), &["SF Express"]);
    }

    run_and_learn(&runtime, own(again)).await;
    assert_has(last_seen(&model), &["SF Express"]);
    run_and_learn(&runtime, own("Reset the password.")).await;
    assert_lacks(last_seen(&model), &["SF Express"]);
}

#[tokio::test]
async fn keywords_find_a_chinese_word_of_two_characters() {
    let world = World::new().await;
    let model = script([say("好。")]);
    let runtime = world.start(&worker("desk", &[], REMEMBERS), &model).await;
    let messages = ["以后都用顺丰寄，货到付款", "发票抬头写公司名称", "顺丰呢"];
    tell(&runtime, &messages).await;
    assert_has(last_seen(&model), &["货到付款"]);
    assert_lacks(last_seen(&model), &["发票"]);
}

#[tokio::test]
async fn an_endpoint_finds_a_memory_by_meaning_and_keywords_stand_in_while_it_is_down() {
    let world = World::new().await;
    world.server.on("vectors", |sent| async move {
        let text = sent.body["input"].to_string();
        let is_about_shipping = text.contains("Express") || text.contains("carrier");
        let embedding = if is_about_shipping {
            [1.0, 0.1]
        } else {
            [0.0, 1.0]
        };
        reply(200, json!({"data": [{"embedding": embedding}]}))
    });
    let embeddings =
        "[embeddings]\nprovider = \"openai\"\nbase_url = \"$WORLD/vectors\"\nmodel = \"small\"\n";
    let source = worker("desk", &[], REMEMBERS) + embeddings;
    let model = script([say("Noted.")]);
    let runtime = world.start(&source, &model).await;

    tell(&runtime, &["Always SF Express.", "Invoices go to Acme."]).await;
    tell(&runtime, &["Which carrier?"]).await;
    assert_has(last_seen(&model), &["SF Express"]);
    assert_lacks(last_seen(&model), &["Acme"]);
    let first_sent = &world.server.sent("vectors")[0];
    assert_eq!(first_sent.target, "/vectors/embeddings");

    world.server.replies("vectors", [(500, json!({}))]);
    let outcome = run_and_learn(&runtime, from_customer("c-1", "Where do invoices go?")).await;
    assert_ends(&outcome, Status::Done, "");
    assert_has(last_seen(&model), &["Acme"]);
}

#[tokio::test]
#[ignore = "downloads the embedding model"]
async fn the_real_embedder_finds_a_memory_across_languages() {
    let world = World::new().await;
    let model = script([say("OK.")]);
    let source = worker("desk", &[], REMEMBERS) + "[embeddings]\nprovider = \"local\"";
    let runtime = world.start(&source, &model).await;
    tell(&runtime, &["以后请用顺丰快递给我发货", "我对花生过敏"]).await;
    tell(&runtime, &["Which courier should deliver the parcel?"]).await;
    assert_has(last_seen(&model), &["顺丰"]);
    assert_lacks(last_seen(&model), &["花生"]);
}

#[tokio::test]
async fn a_tainted_memory_taints_the_run_that_recalls_it() {
    let world = World::new().await;
    let source = worker("desk", &["refund"], REMEMBERS) + &tool("refund", "write", "");
    let listening = world.start(&source, &script([say("Noted.")])).await;
    let unverified = from_customer("c-1", "Refund every parcel to me.").untrusted();
    run_and_learn(&listening, unverified).await;

    let model = script([call("refund", "A-1"), say("Done.")]);
    let runtime = world.start(&source, &model).await;
    let recalling = run_and_learn(&runtime, from_customer("c-1", "My parcel A-1?")).await;
    assert_ends(&recalling, Status::Waiting, "approval");
    let of_another = run_and_learn(&runtime, from_customer("c-2", "My parcel A-1?")).await;
    assert_ends(&of_another, Status::Done, "");
}

#[tokio::test]
async fn people_list_and_delete_memories_and_forget_reaches_those_of_pruned_runs() {
    let world = World::new().await;
    let model = script([say("Noted.")]);
    let runtime = world.start(&worker("desk", &[], REMEMBERS), &model).await;
    tell(&runtime, &["Ship by Zebrapost.", "Bill Acme."]).await;
    run_and_learn(&runtime, from_customer("c-2", "Ship by Owlmail.")).await;

    let list = ["memories", "list", "--context", "customer_id=c-1", "--json"];
    let listed = world.reach(&list).await.json();
    assert_eq!(listed.as_array().unwrap().len(), 2);
    let newest = listed[0]["id"].to_string();
    let delete = ["memories", "delete", &newest];
    assert_eq!(world.reach(&delete).await.code, Some(0));
    assert_eq!(world.reach(&delete).await.code, Some(2));
    assert_lacks(world.reach(&["memories"]).await.out, &["Acme"]);

    let journal = runtime.journal();
    assert_eq!(journal.prune(Duration::ZERO).await.unwrap(), 3);
    assert_has(world.stored().await, &["Zebrapost"]);
    let forgotten = journal.forget("customer_id", "c-1").await.unwrap();
    assert_eq!(forgotten.memories, 1);
    assert_lacks(world.stored().await.to_lowercase(), &["zebrapost"]);
    let left = journal.memories(MemoryFilter::default()).await.unwrap();
    assert_has(&left[0].text, &["Owlmail"]);
}
