//! What the runtime itself tells the customer.

use reach_shared::journal::event::Ending;
use reach_shared::journal::outcome::Status;
use reach_shared::topology::Approver;

use super::support::*;
use crate::plan;

const WAITING: &str = "A colleague needs to confirm your request first. We will get back to you.";

/// Gives `desk` a refund that binds the customer. Further keys of the tool may follow.
const REFUND: &str = r#"
tools = ["refund_order"]

[tools.refund_order]
permission = "approval"
approver = "customer"
bind = { customer_id = "context.customer_id" }
parameters = { type = "object", properties = { order_id = {}, amount = {}, customer_id = {} } }
"#;

fn notice_of(status: Status, toml: &str, message: &str) -> String {
    let mut scenario = direct(toml, message);
    match status {
        Status::Waiting => {
            scenario.draft_refund(1, Approver::Operator);
        }
        Status::Cancelled => scenario.stop(status, "cancelled"),
        _ => scenario.finish(1, Ending::new(status)),
    }
    scenario.answer()
}

#[test]
fn each_status_has_a_notice_in_the_customers_language_which_a_template_replaces() {
    let cases = [
        (Status::Waiting, "needs to confirm", "需要人工确认"),
        (Status::Escalated, "passed your request", "已转交人工客服"),
        (Status::Failed, "went wrong", "系统出现问题"),
        (Status::Incomplete, "Sorry, I could not", "我未能处理完"),
        (Status::Cancelled, "was cancelled", "已取消"),
    ];
    for (status, english, chinese) in cases {
        assert!(notice_of(status, "", "Hello").contains(english), "{status}");
        assert!(notice_of(status, "", "你好").contains(chinese), "{status}");

        let own = format!("[notices]\n{status} = 'About {{{{ request }}}}'");
        assert_eq!(notice_of(status, &own, "A-1"), "About A-1");
    }
}

#[test]
fn a_notice_that_cannot_be_rendered_gives_way_to_the_default() {
    let toml = "[notices]\nwaiting = 'Sorry, {{ context.name }}.'";
    assert_eq!(notice_of(Status::Waiting, toml, "Hello"), WAITING);
}

#[test]
fn the_customer_confirms_the_draft_itself_without_its_bound_arguments() {
    let default =
        "Please confirm: refund order (order_id: A-1, amount: 5)\nPlease answer yes or no.";
    let cases = [
        ("", "Refund it.", default),
        (
            "",
            "退款",
            "请确认：refund order (order_id: A-1, amount: 5)\n请回复“是”或“否”。",
        ),
        (
            "confirm = 'Refund {{ args.amount }}?'",
            "Refund it.",
            "Refund 5?\nPlease answer yes or no.",
        ),
        (
            "confirm = 'Refund {{ context.missing }}?'",
            "Refund it.",
            default,
        ),
    ];
    for (keys, message, answer) in cases {
        let mut scenario = direct(&format!("{REFUND}{keys}"), message);
        scenario.draft_refund(1, Approver::Customer);
        assert_eq!(scenario.answer(), answer);
    }
}

/// The ids of the items that the customer's next yes or no decides.
fn put_to_the_customer(scenario: &Scenario) -> Vec<String> {
    let drafts = plan::put_to_the_customer(&scenario.ledger);
    drafts.map(|(item, ..)| item.to_string()).collect()
}

#[test]
fn only_the_customers_own_drafts_are_put_to_them_and_each_once() {
    let mut scenario = direct(&format!("{REFUND}confirm = 'Refund?'"), "Refund both.");
    scenario.draft_refund(1, Approver::Customer);
    scenario.join_first_refund(1);
    scenario.draft_refund(1, Approver::Operator);
    scenario.draft_refund(1, Approver::Customer);

    assert_eq!(put_to_the_customer(&scenario).len(), 2);
    assert_eq!(
        scenario.answer(),
        "Refund?\nRefund?\nPlease answer yes or no."
    );
}

#[test]
fn a_call_that_joins_an_earlier_turns_draft_asks_about_that_draft_again() {
    let mut scenario = direct(&format!("{REFUND}confirm = 'Refund?'"), "Refund it.");
    scenario.draft_refund(1, Approver::Customer);
    let first_item = put_to_the_customer(&scenario);

    scenario.next_turn("I said, refund it.");
    scenario.revise();
    assert!(put_to_the_customer(&scenario).is_empty());

    scenario.join_first_refund(1);
    assert_eq!(put_to_the_customer(&scenario), first_item);
    assert_eq!(scenario.answer(), "Refund?\nPlease answer yes or no.");
}
