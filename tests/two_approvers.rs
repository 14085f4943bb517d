//! Tests of drafts that several different people must approve.

use agent_reach::{Decision, Error, Status};
use serde_json::json;

use crate::caps::{decide, refund, refunding, sent};
use crate::support::node::*;
use crate::support::*;

const LARGE: &str = r#"approvals = "args.amount > 1000 ? 2 : 1""#;

fn approval_of(name: &str) -> Decision {
    Decision::approve().by(name)
}

fn edit_of(name: &str, amount: u32) -> Decision {
    Decision::approve_with(json!({"order_id": "A-1", "amount": amount})).by(name)
}

#[tokio::test]
async fn a_large_sum_needs_two_different_people_and_the_audit_names_both() {
    let world = World::new().await;
    let runtime = world
        .start(&desk("refund", "approval", LARGE), &refunding())
        .await;
    decide(
        &runtime,
        &refund(&runtime, "c-1", 1000).await,
        approval_of("ana"),
    )
    .await;
    assert_eq!(sent(&world), [1000.0]);

    let first = refund(&runtime, "c-1", 5000).await;
    assert_eq!(json!(first.pending[0].then), json!(["operator"]));
    let second = decide(&runtime, &first, approval_of("ana")).await;
    assert_ends(&second, Status::Waiting, "approval");
    assert_eq!(second.pending[0].approvers, ["ana"]);
    assert_eq!(second.pending[0].why, first.pending[0].why);
    // The customer has been told that it waits, and is not told again.
    assert_eq!(second.answer.as_deref(), Some(""));

    for waiting in [&first, &second] {
        assert_eq!(decide(&runtime, waiting, approval_of(" Ana")).await, second);
    }
    assert_ends(
        &decide(&runtime, &first, approval_of("bo")).await,
        Status::Done,
        "",
    );
    assert_eq!(sent(&world), [1000.0, 5000.0]);
    assert_has(
        world.reach(&["audit"]).await.out,
        &["approved by ana and bo"],
    );
    let late = runtime
        .decide(&first.pending[0].id, approval_of("cy"))
        .await;
    assert!(matches!(late, Err(Error::AlreadyDecided { .. })));
}

#[tokio::test]
async fn an_edit_starts_the_count_afresh_and_nobody_approves_a_sum_unseen() {
    let world = World::new().await;
    let runtime = world
        .start(&desk("refund", "approval", LARGE), &refunding())
        .await;
    let first = refund(&runtime, "c-1", 5000).await;
    let second = decide(&runtime, &first, approval_of("ana")).await;
    let third = decide(&runtime, &second, edit_of("bo", 9000)).await;
    assert_eq!(third.pending[0].approvers, ["bo"]);

    let unseen = runtime
        .decide(&second.pending[0].id, approval_of("ana"))
        .await;
    assert!(matches!(unseen, Err(Error::AlreadyDecided { .. })));
    decide(&runtime, &third, approval_of("ana")).await;

    // The rule goes by the sum as edited, in both directions.
    let small = refund(&runtime, "c-1", 10).await;
    let raised = decide(&runtime, &small, edit_of("ana", 2000)).await;
    assert_eq!(raised.status, Status::Waiting);
    decide(&runtime, &raised, edit_of("ana", 900)).await;
    assert_eq!(sent(&world), [9000.0, 900.0]);
}

#[tokio::test]
async fn an_earlier_id_passes_no_cap_and_no_switch_that_its_item_did_not_name() {
    let cap = r#"caps = [{ name = "day", sum = "args.amount", most = 5000, within = "24h" }]"#;
    for obstacle in ["the cap `day`", "holds every write"] {
        let world = World::new().await;
        let policy = format!("{LARGE}\n{cap}\napprove_when = \"args.amount > 1000\"");
        let source = desk("refund", "write", &policy);
        let runtime = world.start(&source, &refunding()).await;
        let first = refund(&runtime, "c-1", 5000).await;
        if obstacle.contains("cap") {
            refund(&runtime, "c-2", 1).await;
        } else {
            let switches = runtime.journal().switches();
            switches.hold(None, "cy", None).await.unwrap();
        }

        let second = decide(&runtime, &first, approval_of("ana")).await;
        assert_has(&second.pending[0].why, &[obstacle]);
        let unseen = runtime
            .decide(&first.pending[0].id, approval_of("bo"))
            .await;
        assert!(matches!(unseen, Err(Error::AlreadyDecided { .. })));
        assert!(!sent(&world).contains(&5000.0));
        decide(&runtime, &second, approval_of("bo")).await;
        assert!(sent(&world).contains(&5000.0));
    }
}

#[tokio::test]
async fn the_second_person_can_reject_and_two_who_approve_at_once_both_count() {
    let world = World::new().await;
    let runtime = world
        .start(&desk("refund", "approval", "approvals = 2"), &refunding())
        .await;
    let waiting = refund(&runtime, "c-1", 1).await;
    decide(&runtime, &waiting, approval_of("ana")).await;
    let rejected = decide(&runtime, &waiting, Decision::reject("No.").by("bo")).await;
    assert_eq!(rejected.pending, []);

    let waiting = refund(&runtime, "c-1", 2).await;
    tokio::join!(
        decide(&runtime, &waiting, approval_of("ana")),
        decide(&runtime, &waiting, approval_of("bo"))
    );
    assert_eq!(sent(&world), [2.0]);
}

#[tokio::test]
async fn the_customer_is_not_one_of_the_two_and_a_cap_asks_for_both() {
    let cap = r#"caps = [{ name = "day", sum = "args.amount", most = 100, within = "24h" }]"#;
    for (policy, confirms) in [("confirm_when = \"true\"", true), (cap, false)] {
        let world = World::new().await;
        let source = desk("refund", "write", &format!("{LARGE}\n{policy}"));
        let runtime = world.start(&source, &refunding()).await;
        let mut waiting = refund(&runtime, "c-1", 5000).await;
        if confirms {
            waiting = decide(&runtime, &waiting, approval_of("customer")).await;
        }
        waiting = decide(&runtime, &waiting, approval_of("ana")).await;
        assert!(sent(&world).is_empty());
        decide(&runtime, &waiting, approval_of("bo")).await;
        assert_eq!(sent(&world), [5000.0], "{policy}");
    }
}

#[tokio::test]
async fn a_key_signs_in_the_api_and_the_systems_user_on_the_command_line() {
    let world = World::new().await;
    world.topology(&format!(
        "{KEYS}{}",
        desk("refund", "approval", "approvals = 2")
    ));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Done.")])]);
    let node = world.serve().await;
    let waiting = node.run(json!({"input": "Refund A-1"})).await;
    for _ in 0..2 {
        let (status, outcome) = node.approve(&waiting, DESK).await;
        assert_eq!((status, &outcome["status"]), (200, &json!("waiting")));
    }
    assert_has(
        world.reach(&["inbox"]).await.out,
        &["1 more, from others than desk"],
    );

    let item = waiting["pending"][0]["id"].as_str().unwrap();
    let mut approve = world.command(REACH);
    approve
        .args(["approve", item])
        .env_remove("USER")
        .env_remove("USERNAME");
    assert_eq!(finish(approve.spawn().unwrap()).await.code, Some(0));
    let audit = world
        .journal()
        .await
        .audit(Default::default())
        .await
        .unwrap();
    assert_eq!(audit[0].agreed_by, ["desk", &whoami::username().unwrap()]);
}
