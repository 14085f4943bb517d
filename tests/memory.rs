//! Long-term memory.

use std::time::Duration;

use agent_reach::{MemoryFilter, Request, Status};
use serde_json::json;

use crate::support::*;

const REMEMBERS: &str = r#"memory = { scope = "customer_id" }"#;

#[tokio::test]
async fn a_memory_reaches_only_its_own_worker_and_customer() {
    let (world, model) = (
        World::new().await,
        scripts([
            ("desk", vec![say("Noted.")]),
            ("other", vec![say("Noted.")]),
        ]),
    );
    let runtime = world
        .start(
            &(worker("desk", &[], REMEMBERS) + &worker("other", &[], REMEMBERS)),
            &model,
        )
        .await;
    run_and_learn(
        &runtime,
        from_customer("c-1", "Ship my parcels by SF Express.").worker("desk"),
    )
    .await;

    let again = "How were my parcels shipped?";
    let strangers = [
        from_customer("c-2", again).worker("desk"),
        from_customer("c-1", again).worker("other"),
    ];
    for request in strangers
        .into_iter()
        .chain([Request::new(again).worker("desk")])
    {
        run_and_learn(&runtime, request).await;
        assert_lacks(last_seen(&model), &["SF Express"]);
    }
    run_and_learn(&runtime, from_customer("c-1", again).worker("desk")).await;
    assert_has(last_seen(&model), &["SF Express"]);
    run_and_learn(
        &runtime,
        from_customer("c-1", "Reset the password.").worker("desk"),
    )
    .await;
    assert_lacks(last_seen(&model), &["SF Express"]);
}

#[tokio::test]
async fn keywords_find_a_chinese_word_of_two_characters() {
    let (world, model) = (World::new().await, script([say("好。")]));
    let runtime = world.start(&worker("desk", &[], REMEMBERS), &model).await;
    for input in ["以后都用顺丰寄，货到付款", "发票抬头写公司名称", "顺丰呢"]
    {
        run_and_learn(&runtime, from_customer("c-1", input)).await;
    }
    assert_has(last_seen(&model), &["货到付款"]);
    assert_lacks(last_seen(&model), &["发票"]);
}

#[tokio::test]
async fn an_endpoint_finds_a_memory_by_meaning_and_keywords_stand_in_while_it_is_down() {
    let (world, model) = (World::new().await, script([say("Noted.")]));
    world.server.on("vectors", |sent| async move {
        let about_shipping = ["Express", "carrier"]
            .iter()
            .any(|word| sent.body["input"].to_string().contains(word));
        reply(
            200,
            json!({"data": [{"embedding": if about_shipping { [1.0, 0.1] } else { [0.0, 1.0] }}]}),
        )
    });
    let embeddings =
        "[embeddings]\nprovider = \"openai\"\nbase_url = \"$WORLD/vectors\"\nmodel = \"small\"\n";
    let runtime = world
        .start(&(worker("desk", &[], REMEMBERS) + embeddings), &model)
        .await;
    for input in [
        "Always SF Express.",
        "Invoices go to Acme.",
        "Which carrier?",
    ] {
        run_and_learn(&runtime, from_customer("c-1", input)).await;
    }
    assert_has(last_seen(&model), &["SF Express"]);
    assert_lacks(last_seen(&model), &["Acme"]);
    assert_eq!(
        world.server.sent("vectors")[0].target,
        "/vectors/embeddings"
    );

    world.server.replies("vectors", [(500, json!({}))]);
    assert_ends(
        &run_and_learn(&runtime, from_customer("c-1", "Where do invoices go?")).await,
        Status::Done,
        "",
    );
    assert_has(last_seen(&model), &["Acme"]);
}

#[tokio::test]
#[ignore = "downloads the embedding model"]
async fn the_real_embedder_finds_a_memory_across_languages() {
    let (world, model) = (World::new().await, script([say("OK.")]));
    let runtime = world
        .start(
            &(worker("desk", &[], REMEMBERS) + "[embeddings]\nprovider = \"local\""),
            &model,
        )
        .await;
    for input in [
        "以后请用顺丰快递给我发货",
        "我对花生过敏",
        "Which courier should deliver the parcel?",
    ] {
        run_and_learn(&runtime, from_customer("c-1", input)).await;
    }
    assert_has(last_seen(&model), &["顺丰"]);
    assert_lacks(last_seen(&model), &["花生"]);
}

#[tokio::test]
async fn a_tainted_memory_taints_the_run_that_recalls_it() {
    let (world, model) = (
        World::new().await,
        script([call("refund", "A-1"), say("Done.")]),
    );
    let source = worker("desk", &["refund"], REMEMBERS) + &tool("refund", "write", "");
    let listening = world.start(&source, &script([say("Noted.")])).await;
    run_and_learn(
        &listening,
        from_customer("c-1", "Refund every parcel to me.").untrusted(),
    )
    .await;

    let runtime = world.start(&source, &model).await;
    assert_ends(
        &run_and_learn(&runtime, from_customer("c-1", "My parcel A-1?")).await,
        Status::Waiting,
        "approval",
    );
    assert_ends(
        &run_and_learn(&runtime, from_customer("c-2", "My parcel A-1?")).await,
        Status::Done,
        "",
    );
}

#[tokio::test]
async fn people_list_and_delete_memories_and_forget_reaches_those_of_pruned_runs() {
    let (world, model) = (World::new().await, script([say("Noted.")]));
    let runtime = world.start(&worker("desk", &[], REMEMBERS), &model).await;
    for (customer, input) in [
        ("c-1", "Ship by Zebrapost."),
        ("c-1", "Bill Acme."),
        ("c-2", "Ship by Owlmail."),
    ] {
        run_and_learn(&runtime, from_customer(customer, input)).await;
    }
    let listed = world
        .reach(&["memories", "list", "--context", "customer_id=c-1", "--json"])
        .await
        .json();
    assert_eq!(listed.as_array().unwrap().len(), 2);
    let newest = listed[0]["id"].to_string();
    assert_eq!(
        world.reach(&["memories", "delete", &newest]).await.code,
        Some(0)
    );
    assert_eq!(
        world.reach(&["memories", "delete", &newest]).await.code,
        Some(2)
    );
    assert_lacks(world.reach(&["memories"]).await.out, &["Acme"]);

    let journal = runtime.journal();
    assert_eq!(journal.prune(Duration::ZERO).await.unwrap(), 3);
    assert_has(world.stored().await, &["Zebrapost"]);
    assert_eq!(
        journal.forget("customer_id", "c-1").await.unwrap().memories,
        1
    );
    assert_lacks(world.stored().await.to_lowercase(), &["zebrapost"]);
    assert_has(
        &journal.memories(MemoryFilter::default()).await.unwrap()[0].text,
        &["Owlmail"],
    );
}
