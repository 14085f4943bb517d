//! Tests that a name under `[define]` behaves as if its rule were written where it is used.

use agent_reach::{Request, Status, Topology};
use serde_json::{Value, json};

use crate::support::*;

/// Proposes a refund under these definitions and keys. It returns what was sent, and what the model
/// was told.
async fn refund(definitions: &str, keys: &str, args: Value) -> (Vec<Value>, String) {
    let world = World::new().await;
    let source = format!("[define]\n{definitions}\n{}", desk("refund", "write", keys));
    let model = calls([("refund", args)]);
    world.run(&source, &model, "A-1").await;
    (world.server.bodies("refund"), last_seen(&model))
}

/// Why a topology with these definitions and tables does not load.
async fn problem(definitions: &str, tables: &str) -> String {
    let world = World::new().await;
    let model = "[models.default]\nprovider = 'openai'\nbase_url = 'http://localhost'\nmodel = 'm'";
    let source = format!("{model}\n[define]\n{definitions}\n{tables}");
    world.write("agents.toml", source.replace("$WORLD", &world.server.url));
    let loaded = Topology::load(world.path("agents.toml"));
    loaded.unwrap_err().to_string()
}

#[tokio::test]
async fn a_definition_reads_the_arguments_of_the_call_at_hand() {
    let definitions = "sum = 'args.amount'\nis_large = 'sum > 100'";
    let keys = "deny_when = [{ rule = 'is_large', message = 'TOO-LARGE' }]\n\
                bind.cents = 'sum * 100'";
    let (sent, _) = refund(definitions, keys, json!({"order_id": "A-1", "amount": 5})).await;
    assert_eq!(
        sent,
        [json!({"order_id": "A-1", "amount": 5, "cents": 500})]
    );

    let large = json!({"order_id": "A-1", "amount": 101});
    let (sent, told) = refund(definitions, keys, large).await;
    assert!(sent.is_empty());
    assert_has(told, &["TOO-LARGE"]);
}

#[tokio::test]
async fn a_definition_that_would_fail_does_so_only_where_it_is_reached() {
    let definitions = "meant = 'calls.filter(c, c.tool == \"refund\")'\nfirst = 'meant[0]'";
    for (rule, is_sent) in [
        ("size(meant) > 0 && first.ok", true),
        ("!(size(meant) == 0 || first.ok)", true),
        ("size(meant) > 0 ? first.ok : false", true),
        ("meant.exists(c, c == first)", true),
        ("first.ok", false),
    ] {
        let keys = format!("deny_when = '{rule}'");
        let (sent, told) = refund(definitions, &keys, json!({"order_id": "A-1"})).await;
        assert_eq!(sent.len() == 1, is_sent, "{rule}: {told}");
    }
}

#[tokio::test]
async fn a_template_reads_a_definition_only_in_the_branch_that_it_takes() {
    let world = World::new().await;
    let keys = "confirm_when = 'true'\n\
                confirm = 'Refund {{ order }}{% if has_note %}: {{ note }}{% endif %}?'";
    let source = "[define]\norder = 'args.order_id'\nhas_note = 'has(args.note)'\n\
                  note = 'args.note'\n"
        .to_owned()
        + &desk("refund", "write", keys);
    let model = script([call("refund", "A-1")]);
    let runtime = world.start(&source, &model).await;
    let request = Request::new("A-1").conversation("7");
    let outcome = runtime.run(request).await.unwrap();
    assert_ends(&outcome, Status::Waiting, "approval");
    assert_has(outcome.answer.unwrap(), &["Refund A-1?"]);
}

#[tokio::test]
async fn a_definition_keeps_the_type_of_a_time() {
    let definitions = "sold = 'timestamp(args.note)'\nwindow = 'duration(\"720h\")'";
    let keys = "deny_when = 'now - sold > window'";
    for (sold, is_sent) in [
        ("2001-01-01T00:00:00Z", false),
        ("2100-01-01T00:00:00Z", true),
    ] {
        let args = json!({"order_id": "A-1", "note": sold});
        let (sent, told) = refund(definitions, keys, args).await;
        assert_eq!(sent.len() == 1, is_sent, "{told}");
    }
}

#[tokio::test]
async fn what_a_definition_reads_is_checked_where_it_is_used() {
    let misspelt = desk("refund", "write", "deny_when = 'sum > 1'");
    assert_has(
        problem("sum = 'args.amuont'", &misspelt).await,
        &["amuont", "amount"],
    );

    let without_a_call = worker("desk", &[], "done_when = 'sum > 1'");
    assert_has(
        problem("sum = 'args.amount'", &without_a_call).await,
        &["`sum`", "`args`"],
    );
}

#[tokio::test]
async fn a_long_chain_of_definitions_that_each_fail_is_a_refusal() {
    let mut definitions = "d1 = 'args.note == 1'\nd2 = 'd1'\n".to_owned();
    for number in 3..=1000 {
        let guarded = format!("(true || d{} || d{})", number - 1, number - 2);
        definitions += &format!("d{number} = '{guarded} && args.note == 1'\n");
    }
    let args = json!({"order_id": "A-1"});
    let (sent, told) = refund(&definitions, "deny_when = 'd1000'", args).await;
    assert!(sent.is_empty());
    assert_has(told, &["No such key: note"]);
}

#[tokio::test]
async fn definitions_may_be_chained_up_to_their_limit() {
    let chain = |length: usize| {
        let mut definitions = "d1 = 'args.amount'\n".to_owned();
        for number in 2..=length {
            let before = number - 1;
            definitions += &format!("d{number} = 'd{before} > 0 ? d{before} + 1 : 0'\n");
        }
        definitions
    };
    let args = json!({"order_id": "A-1", "amount": 1});
    let (sent, told) = refund(&chain(1000), "bind.last = 'd1000'", args).await;
    assert_eq!(sent[0]["last"], 1000, "{told}");

    assert_has(
        problem(&chain(5000), &desk("refund", "write", "")).await,
        &["5000 names", "at most 1000"],
    );
}
