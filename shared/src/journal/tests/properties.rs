//! What holds of every journal. A failure names its seed, from which the journal can be made again.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use serde_json::Value;

use super::{generate, stored};
use crate::id::{CallId, Seq, TaskId};
use crate::journal::event::{Choice, Event, Payload, Verdict};
use crate::journal::outcome::{ItemKind, Status, WriteStatus};
use crate::journal::state::{CallStage, RunState};

const SEEDS: u64 = 150;

struct Journal {
    /// The generator and the seed that made it.
    name: String,
    events: Vec<Event>,
}

static PLAUSIBLE: LazyLock<Vec<Journal>> = LazyLock::new(|| {
    let journal = |seed| Journal {
        name: format!("plausible({seed})"),
        events: generate::plausible(seed),
    };
    (0..SEEDS).map(journal).collect()
});

static ARBITRARY: LazyLock<Vec<Journal>> = LazyLock::new(|| {
    let payloads = stored::payloads();
    let journal = |seed| Journal {
        name: format!("arbitrary({seed})"),
        events: generate::arbitrary(seed, &payloads),
    };
    (0..SEEDS).map(journal).collect()
});

fn all_journals() -> impl Iterator<Item = &'static Journal> {
    PLAUSIBLE.iter().chain(ARBITRARY.iter())
}

/// Folds events, and shows `check` each one with the state after it.
fn fold_checking(events: &[Event], mut check: impl FnMut(&Event, &RunState)) -> RunState {
    let mut run = RunState::new("run_1".into());
    for event in events {
        run.apply(event);
        check(event, &run);
    }
    run
}

fn fold(events: &[Event]) -> RunState {
    fold_checking(events, |_, _| {})
}

fn stage_name(stage: &CallStage) -> &'static str {
    match stage {
        CallStage::Proposed => "proposed",
        CallStage::Held { .. } => "held",
        CallStage::Approved => "approved",
        CallStage::Ready { .. } => "ready",
        CallStage::Sent => "sent",
        CallStage::Unknown { .. } => "unknown",
        CallStage::Joined => "joined",
        CallStage::Delegated { .. } => "delegated",
        CallStage::Settled(_) => "settled",
    }
}

/// The names of all stages that the calls of these journals pass through.
fn stages_reached(journals: &[Journal]) -> BTreeSet<&'static str> {
    let mut stages = BTreeSet::new();
    for journal in journals {
        fold_checking(&journal.events, |_, run| {
            stages.extend(run.calls().map(|(_, call)| stage_name(&call.stage)));
        });
    }
    stages
}

#[test]
fn both_generators_reach_every_stage_of_a_call() {
    let all = BTreeSet::from([
        "proposed",
        "held",
        "approved",
        "ready",
        "sent",
        "unknown",
        "joined",
        "delegated",
        "settled",
    ]);
    assert_eq!(stages_reached(&PLAUSIBLE), all);
    assert_eq!(stages_reached(&ARBITRARY), all);
}

#[test]
fn plausible_journals_reach_every_kind_of_item_write_and_ending() {
    let mut items = Vec::new();
    let mut writes = Vec::new();
    let mut endings = Vec::new();
    for journal in PLAUSIBLE.iter() {
        let run = fold_checking(&journal.events, |_, run| {
            items.extend(run.open_items().iter().map(|item| item.kind));
        });
        writes.extend(run.audit().iter().map(|entry| entry.status));
        endings.extend(run.tree().iter().map(|task| task.status));
    }

    for kind in [
        ItemKind::Approval,
        ItemKind::UnknownOutcome,
        ItemKind::Escalation,
    ] {
        assert!(items.contains(&kind), "no item is {kind}");
    }
    for status in [
        WriteStatus::Applied,
        WriteStatus::Failed,
        WriteStatus::Unknown,
        WriteStatus::Pending,
        WriteStatus::NotSent,
    ] {
        assert!(writes.contains(&status), "no write is {status}");
    }
    for status in [
        Status::Done,
        Status::Failed,
        Status::Cancelled,
        Status::Aborted,
    ] {
        assert!(endings.contains(&status), "no task is {status}");
    }
}

#[test]
fn no_journal_makes_the_fold_or_a_view_panic() {
    for journal in all_journals() {
        fold_checking(&journal.events, |_, run| {
            run.outcome();
            run.tree();
            run.audit();
        });
    }
}

#[test]
fn events_that_were_stored_and_read_back_fold_to_the_same_state() {
    for Journal { name, events } in all_journals() {
        let mut read_back = events.clone();
        for event in &mut read_back {
            let stored = serde_json::to_string(&event.payload).unwrap();
            event.payload = serde_json::from_str(&stored).unwrap();
        }
        assert_eq!(read_back, *events, "{name}");
        // A state cannot be compared, but its debug form shows every field.
        let live = format!("{:?}", fold(events));
        assert_eq!(format!("{:?}", fold(&read_back)), live, "{name}");
    }
}

/// The tokens that a payload states, found in its JSON and not by [`Payload::usage`].
fn tokens_in(payload: &Payload) -> u64 {
    let json = serde_json::to_value(payload).unwrap();
    let content = json.as_object().unwrap().values().next().unwrap();
    let usage = content.get("reply").unwrap_or(content).get("usage");
    let count = |name| usage.and_then(|usage| usage[name].as_u64()).unwrap_or(0);
    count("input_tokens") + count("output_tokens")
}

#[test]
fn a_runs_usage_is_the_sum_of_its_events() {
    for Journal { name, events } in all_journals() {
        let sum: u64 = events.iter().map(|event| tokens_in(&event.payload)).sum();
        assert_eq!(fold(events).usage.tokens(), sum, "{name}");
    }
}

#[test]
fn a_runs_usage_is_the_sum_of_its_tasks() {
    for Journal { name, events } in PLAUSIBLE.iter() {
        let run = fold(events);
        let sum: u64 = run.tasks.iter().map(|task| task.usage.tokens()).sum();
        assert_eq!(run.usage.tokens(), sum, "{name}");
    }
}

#[test]
fn taint_never_goes_away_and_context_never_changes() {
    let mut tainted_runs = 0;
    for Journal { name, events } in all_journals() {
        let mut was_tainted = false;
        let mut known = serde_json::Map::new();
        fold_checking(events, |event, run| {
            let context = run.context();
            // Only an arbitrary journal has a second request, which replaces the first.
            if !matches!(event.payload, Payload::RunAccepted(_)) {
                assert!(run.gathered.tainted || !was_tainted, "{name}");
                for (key, value) in &known {
                    assert_eq!(context.get(key), Some(value), "{name}");
                }
            }
            was_tainted = run.gathered.tainted;
            known = context;
        });
        tainted_runs += u64::from(was_tainted);
    }
    assert!(tainted_runs > 0);
}

#[test]
fn active_time_never_falls() {
    for Journal { name, events } in all_journals() {
        let mut before = 0;
        fold_checking(events, |_, run| {
            assert!(run.active_ms >= before, "{name}");
            before = run.active_ms;
        });
    }
}

#[test]
fn an_ended_task_has_no_call_without_a_result() {
    let mut abandoned_calls = 0;
    for Journal { name, events } in PLAUSIBLE.iter() {
        fold_checking(events, |_, run| {
            for (_, call) in run.calls().filter(|(task, _)| task.ending.is_some()) {
                let result = call.result().unwrap_or_else(|| panic!("{name}"));
                if result.value.text().starts_with("The run stopped") {
                    abandoned_calls += 1;
                }
            }
        });
    }
    assert!(abandoned_calls > 0, "no task ended before its calls did");
}

#[test]
fn open_items_have_distinct_ids() {
    let mut most_at_once = 0;
    for Journal { name, events } in PLAUSIBLE.iter() {
        fold_checking(events, |_, run| {
            let items = run.outcome().pending;
            let ids: BTreeSet<_> = items.iter().map(|item| &item.id).collect();
            assert_eq!(ids.len(), items.len(), "{name}");
            most_at_once = most_at_once.max(items.len());
        });
    }
    assert!(most_at_once > 1);
}

/// The arguments of each write that a run sent and that took effect, found without the fold.
fn successful_own_writes(events: &[Event]) -> Vec<String> {
    type Key = (Option<TaskId>, CallId);
    let mut own_writes: HashMap<Key, &Value> = HashMap::new();
    let mut in_doubt: HashMap<Seq, Key> = HashMap::new();
    let mut succeeded = Vec::new();
    for event in events {
        match &event.payload {
            Payload::CallChecked {
                call,
                verdict: Verdict::Allowed(checked),
            } if checked.write => {
                own_writes.insert((event.task, *call), &checked.args);
            }
            Payload::CallUnknown { call, .. } => {
                in_doubt.insert(event.seq, (event.task, *call));
            }
            Payload::CallFinished { call, result, .. } if result.failure.is_none() => {
                succeeded.push((event.task, *call));
            }
            Payload::ItemDecided { item, ruling } if ruling.choice == Choice::Happened => {
                succeeded.push(in_doubt[item]);
            }
            _ => {}
        }
    }
    let writes = succeeded.iter().filter_map(|key| own_writes.get(key));
    writes.map(|args| args.to_string()).collect()
}

#[test]
fn the_actions_are_exactly_the_successful_own_writes() {
    for Journal { name, events } in PLAUSIBLE.iter() {
        let outcome = fold(events).outcome();
        let mut actions: Vec<_> = outcome
            .actions
            .iter()
            .map(|action| action.args.to_string())
            .collect();
        let mut expected = successful_own_writes(events);
        actions.sort();
        expected.sort();
        assert_eq!(actions, expected, "{name}");
    }
}
