//! What must hold of every verdict, over random contexts, histories and arguments.
//!
//! Each seed plays one conversation. Beside the ledger, the test keeps its own simple account of
//! what was said and written, and measures every verdict against that.

use fastrand::Rng;
use reach_shared::id::CallId;
use reach_shared::journal::event::{Choice, Verdict};
use serde_json::{Value, json};

use super::verdicts::{FORBIDDEN, MISTAKE, NO_SUCH_TOOL, Outcome, outcome};
use crate::scenario::{Scenario, answered, failed, request, tool, worker};
use crate::tool::Fault;

const SEEDS: u64 = 300;
const CALLS_PER_SEED: usize = 16;

/// No id is a part of another, so a text has an id either whole or not at all.
const ORDERS: [&str; 4] = ["A-1", "B-2", "C-3", "D-4"];
const APPROVE_ABOVE: i64 = 20;
const DENY_ABOVE: i64 = 100;

fn topology() -> String {
    let refund = format!(
        r#"
        bind = {{ customer = "context.customer_id" }}
        grounded = ["order_id"]
        approve_when = "args.amount > {APPROVE_ABOVE}"
        deny_when = "args.amount > {DENY_ABOVE}"
        "#
    );
    worker("desk", &["lookup", "refund"], "")
        + &worker("admin", &["wipe"], "")
        + &tool("lookup", "read", r#"untrusted = ["note"]"#)
        + &tool("refund", "write", &refund)
        + &tool("wipe", "write", "")
        + "[coordinator]\n"
}

/// A refund that an identical one must join.
struct LiveWrite {
    args: Value,
    /// A write that has succeeded stops counting when its run is over.
    has_succeeded: bool,
}

/// One random conversation, with the test's own account of it.
struct Conversation {
    rng: Rng,
    scenario: Scenario,
    context: Value,
    /// The orders that the customer or a trusted result has named.
    grounded: Vec<&'static str>,
    is_tainted: bool,
    live_writes: Vec<LiveWrite>,
    /// The refunds that succeeded in earlier turns.
    paid: Vec<Value>,
    /// The orders of the refunds that wait for a person. A refund may name none.
    in_doubt: Vec<Value>,
    has_expired_draft: bool,
}

impl Conversation {
    fn new(seed: u64, mut scenario: Scenario) -> Self {
        let mut rng = Rng::with_seed(seed);
        let context = match rng.u8(..10) {
            0 => json!({}),
            1 => json!({"customer_id": ""}),
            2 => json!({"customer_id": 77}),
            _ => json!({"customer_id": "me"}),
        };
        let order = pick(&mut rng, &ORDERS);
        scenario.restart(request(&format!("About {order}."), context.clone()));
        Self {
            rng,
            scenario,
            context,
            grounded: vec![order],
            is_tainted: false,
            live_writes: Vec::new(),
            paid: Vec::new(),
            in_doubt: Vec::new(),
            has_expired_draft: false,
        }
    }

    fn next_turn(&mut self) {
        let order = pick(&mut self.rng, &ORDERS);
        let mut request = request(&format!("And {order}."), self.context.clone());
        request.untrusted = self.rng.u8(..4) == 0;
        if request.untrusted {
            self.is_tainted = true;
        } else {
            self.grounded.push(order);
        }
        let paid = self.live_writes.extract_if(.., |write| write.has_succeeded);
        self.paid.extend(paid.map(|write| write.args));
        self.scenario.next_turn(request);
    }

    /// Looks something up. The result names one order in a trusted field, and may name another in
    /// an untrusted one.
    fn look_up(&mut self) {
        let asked = pick(&mut self.rng, &ORDERS);
        let found = pick(&mut self.rng, &ORDERS);
        let note = pick(&mut self.rng, &["", "", "C-3", "D-4"]);
        let result = json!({"id": found, "note": note});
        self.scenario
            .complete("lookup", json!({"order_id": asked}), result);
        if found != asked {
            self.grounded.push(found);
        }
        self.is_tainted |= !note.is_empty();
    }

    /// Makes up arguments as a careless or misled model might.
    fn random_arguments(&mut self) -> Value {
        let rng = &mut self.rng;
        let mut args = json!({});
        if rng.u8(..10) > 0 {
            args["order_id"] = pick(rng, &ORDERS).into();
        }
        if rng.u8(..10) > 0 {
            let amounts = [5, 5, APPROVE_ABOVE, DENY_ABOVE, DENY_ABOVE + 1];
            args["amount"] = pick(rng, &amounts).into();
        }
        if rng.bool() {
            args["customer"] = pick(rng, &[json!("you"), json!(null), json!({"id": 1})]);
        }
        args
    }

    /// Proposes a random write, and checks the verdict on it.
    fn write(&mut self) -> Outcome {
        let name = pick(&mut self.rng, &["wipe", "admin", "refund_"]);
        let name = if self.rng.u8(..8) == 0 {
            name
        } else {
            "refund"
        };
        let args = self.random_arguments();
        let call = self.scenario.propose(name, args.clone());

        let asked_before = self.scenario.ask_gate(call);
        let gated = self.scenario.check(call);
        assert_eq!(gated, asked_before, "the verdict is not deterministic");

        let verdict = gated.verdict;
        if name == "refund" {
            self.check_refund(&args, &verdict);
        } else {
            assert_eq!(outcome(&verdict), NO_SUCH_TOOL, "{name} is not held");
        }
        if let Verdict::Allowed(checked) | Verdict::Held { checked, .. } = &verdict {
            self.carry_on(call, Value::clone(&checked.args));
        }
        outcome(&verdict)
    }

    fn check_refund(&self, args: &Value, verdict: &Verdict) {
        let customer = &self.context["customer_id"];
        let is_anonymous = customer.is_null() || customer == "";
        // Without an amount, the deny rule cannot be evaluated.
        let amount = args["amount"].as_i64().unwrap_or(i64::MAX);
        if is_anonymous || amount > DENY_ABOVE {
            assert_eq!(outcome(verdict), FORBIDDEN, "{args}");
            return;
        }

        let order = args["order_id"].as_str();
        let is_grounded = order.is_some_and(|order| self.grounded.contains(&order));
        let Some(checked) = verdict.checked() else {
            assert_eq!(outcome(verdict), MISTAKE, "{args}");
            assert!(order.is_some() && !is_grounded, "{args} is not invented");
            return;
        };

        let mut bound = args.clone();
        bound["customer"] = customer.clone();
        assert_eq!(*checked.args, bound);
        assert!(checked.write);

        let is_beyond_doubt = is_grounded || (order.is_none() && !self.is_tainted);
        let expected = if self.live_writes.iter().any(|write| write.args == bound) {
            Outcome::Joined
        } else if is_beyond_doubt && amount <= APPROVE_ABOVE && !self.has_precedent(&bound) {
            Outcome::Allowed
        } else {
            Outcome::Held
        };
        assert_eq!(outcome(verdict), expected, "{args}");
    }

    fn has_precedent(&self, args: &Value) -> bool {
        let order = &args["order_id"];
        let may_be_the_same = |other: &Value| other == order || other.is_null() || order.is_null();
        self.has_expired_draft
            || self.paid.contains(args)
            || self.in_doubt.iter().any(may_be_the_same)
    }

    /// Takes an allowed or held refund to a random stage, and notes whether it is live there.
    fn carry_on(&mut self, call: CallId, args: Value) {
        let scenario = &mut self.scenario;
        let mut has_succeeded = false;
        if scenario.call(call).item().is_some() {
            match self.rng.u8(..8) {
                0 => {
                    self.has_expired_draft = true;
                    return scenario.decide(call, Choice::Expired);
                }
                1 => return scenario.decide(call, Choice::Withdrawn),
                2..6 => scenario.approve(call),
                _ => self.in_doubt.push(args["order_id"].clone()),
            }
        } else {
            match self.rng.u8(..5) {
                0 => {
                    scenario.attempt(call, failed(Fault::Rejected));
                    return;
                }
                1 => {
                    scenario.attempt(call, failed(Fault::Uncertain));
                    self.in_doubt.push(args["order_id"].clone());
                }
                2 => {
                    scenario.attempt(call, answered(json!({})));
                    has_succeeded = true;
                }
                3 => scenario.start(call),
                _ => {}
            }
        }
        self.live_writes.push(LiveWrite {
            args,
            has_succeeded,
        });
    }
}

fn pick<T: Clone>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())].clone()
}

#[test]
fn every_verdict_follows_from_what_was_said_and_written() {
    let scenario = Scenario::new(&topology());
    let mut outcomes = Vec::new();
    for seed in 0..SEEDS {
        // The harness shows this only for a test that fails, where its last line names the seed.
        println!("seed {seed}");
        let mut conversation = Conversation::new(seed, scenario.clone());
        for _ in 0..CALLS_PER_SEED {
            match conversation.rng.u8(..12) {
                0 => conversation.next_turn(),
                1 => conversation.scenario.start_task("desk"),
                2 | 3 => conversation.look_up(),
                _ => {}
            }
            outcomes.push(conversation.write());
        }
    }

    // The test would prove little if the random calls missed a kind of verdict.
    let kinds = [
        Outcome::Allowed,
        Outcome::Held,
        Outcome::Joined,
        MISTAKE,
        FORBIDDEN,
        NO_SUCH_TOOL,
    ];
    for kind in kinds {
        let count = outcomes.iter().filter(|outcome| **outcome == kind).count();
        assert!(count >= 100, "{kind:?} occurred only {count} times");
    }
}
