//! Checks a model's verdicts against the observations, and notices a premise that goes back and
//! forth.

use reach_shared::id::TaskId;
use reach_shared::journal::state::{RelatedTask, TaskView};
use reach_shared::journal::thought::Tested;

use super::reply::SaidVerdict;
use crate::learning::evidence::{self, Source, cite, not_found};
use crate::learning::keywords::terms;

/// One change of mind is a correction. This many are an oscillation.
const MOST_REVERSALS: usize = 2;

/// The verdict as the journal keeps it. The error is the note about dropping it.
///
/// An error or an empty result fits any explanation, so it neither accepts nor rejects a premise. A
/// verdict may quote another node, as one does that corrects an earlier verdict.
pub(super) fn check(said: SaidVerdict, view: TaskView<'_>) -> Result<Tested, String> {
    let node = said.node;
    let what = format!("The verdict on node {node}");
    let own = find(view, node).filter(|own| own.ending().is_some() && !premise(*own).is_empty());
    let Some(own) = own else {
        return Err(format!(
            "{what} was dropped: it has no premise, or has not run"
        ));
    };
    let own_sources = evidence::of_node(own);
    let is_own_solid = own_sources.iter().any(Source::is_solid);
    let mut sources = own_sources;
    let others = view.planned().filter(|other| other.node().id != node);
    sources.extend(others.flat_map(evidence::of_node));
    sources.retain(Source::is_solid);

    let quote = said.quote.unwrap_or_default();
    let holds = said.holds.as_bool();
    match cite(&sources, &quote) {
        Some(citation) => Ok(Tested {
            node,
            accepted: holds == Some(true),
            inconclusive: holds.is_none(),
            quote: citation.quote,
            source: Some(citation.task).filter(|source| *source != node),
        }),
        None if holds.is_some() && is_own_solid => Err(not_found(&what, &quote)),
        None => Ok(Tested {
            node,
            inconclusive: true,
            ..Tested::default()
        }),
    }
}

/// A premise that these verdicts reverse once too often. Premises with the same terms are one.
pub(super) fn oscillating<'a>(view: TaskView<'a>, latest: &[Tested]) -> Option<&'a str> {
    let premise_of = |tested: &Tested| find(view, tested.node).map_or("", premise);
    for tested in latest {
        let own_terms = terms(premise_of(tested));
        let is_of_the_same = |other: &Tested| {
            other.node == tested.node
                || (!own_terms.is_empty() && terms(premise_of(other)) == own_terms)
        };
        // Several nodes of one round may test one premise, and the last of them counts.
        let rounds = view.task().iterations.iter().map(|round| &round.tested[..]);
        let mut verdicts = Vec::new();
        for round in rounds.chain([latest]) {
            let mut decided = round.iter().filter(|other| !other.inconclusive);
            let last = decided.rfind(|other| is_of_the_same(other));
            verdicts.extend(last.map(|other| other.accepted));
        }
        let reversals = verdicts.windows(2).filter(|pair| pair[0] != pair[1]);
        if reversals.count() >= MOST_REVERSALS {
            return Some(premise_of(tested));
        }
    }
    None
}

fn find(view: TaskView<'_>, node: TaskId) -> Option<RelatedTask<'_>> {
    view.planned().find(|own| own.node().id == node)
}

fn premise(node: RelatedTask<'_>) -> &str {
    let hypothesis = node.node().hypothesis.as_ref();
    hypothesis.map_or("", |hypothesis| &hypothesis.premise)
}
