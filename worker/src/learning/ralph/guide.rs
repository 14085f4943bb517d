//! What a model is told of the form of its replies.
//!
//! Every round pays for these words again. So the form is shown and not stated as a schema, and what
//! only some rounds need is said only in those.

use super::reply::{Kind, MOST_ENTRIES};
use crate::tool::Toolbox;

/// For a round that has any result before it.
pub(crate) const ABOUT_RESULTS: &str = r#""verdicts":[{"node":2,"quote":"","holds":true}] judges new results: true, false or "inconclusive". Quote the rows that you need; the rest may be dropped.
An answer rests on verdicts or its own "quotes":[""]. Its "show":{"node":2,"as":"table"} adds rows, also as bar or line.
"reflection":{"missing":"","mistake":{"what":"","quote":""},"lesson":{"scene":"","rule":"","counterexample":""}} keeps a rule to reuse. Name tables and metrics, never a customer.
The tool reach_calculate {"expression":"(8-6)/8"} needs no premise."#;

/// For a round in which some nodes have yet to run.
pub(crate) const ABOUT_PENDING_NODES: &str =
    r#"To drop pending nodes, add "abort":[their numbers]."#;

/// For a task that is shown cards.
pub(crate) const ABOUT_CARDS: &str = r#"With your answer, list the cards that you used: "reflection":{"applied":[{"card":1,"held":true,"quote":"a result"}]}"#;

/// For a run of a standing goal.
pub(crate) const ABOUT_WATCHING: &str = r#"This is a standing goal, which is checked again and again. Look at the latest data. If nothing is off but what was reported, give "answer":{"kind":"quiet"}. If something new is off, find its cause, and report it with a short name: "answer":{"text":"","about":["name"]}. If a reported anomaly has ended, add "over":[its number]."#;

/// The part of the instructions that explains a reply, for a worker with this toolbox.
pub(crate) fn guide(toolbox: &Toolbox) -> String {
    let (how, otherwise) = if toolbox.holds_workers() {
        (
            r#""worker":"","action":"""#,
            r#"To calculate, give "tool" and "args"."#,
        )
    } else {
        (
            r#""tool":"","args":{}"#,
            r#"For a step that needs judgement, give "action" in words."#,
        )
    };
    let allowed = Kind::WAYS_OUT
        .into_iter()
        .filter(|kind| kind.is_open_to(toolbox));
    let ways_out: Vec<&str> = allowed.map(Kind::name).collect();
    let kinds = if ways_out.is_empty() {
        String::new()
    } else {
        format!(r#" "kind" may make it: {}."#, ways_out.join(", "))
    };
    format!(
        r#"You work in rounds. Reply with one JSON object; each field is optional.
"plan":[{{"premise":"","expected":"",{how}}}] runs up to {MOST_ENTRIES} nodes. Optional: "cites" (the node that led to it), "after" (the entry, from 1, that must hold first), "key":true (the answer depends on it). {otherwise}
"answer":{{"text":""}} ends the task. State only figures and dates that results have.{kinds}"#
    )
}
