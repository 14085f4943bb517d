//! What a task recalled, as its model sees it: cards, then memories, then advice on tools.

use std::cmp::Reverse;
use std::fmt::Write;

use reach_shared::card::CardStatus;
use reach_shared::time;
use reach_shared::topology::Zone;

use super::observation::data;
use crate::learning::card::StoredCard;
use crate::learning::findings;
use crate::learning::memory::Memory;
use crate::learning::recall::Recollection;

const CARDS_HEADING: &str = "Lessons from earlier work. \
    Rely on verified ones; check a candidate before you act on it.\n";

const MEMORIES_HEADING: &str = "Your memories of this customer, the newest first. \
    Where two disagree, the newer holds.\n";

const FINDINGS_HEADING: &str = "Candidate hypotheses, which held on earlier days. \
    Test one again before you rely on it.\n";

/// The text that goes before a task's opening. Each of its parts ends in an empty line.
pub(super) fn describe(recalled: &Recollection, timezone: Zone) -> String {
    let mut text = String::new();
    if !recalled.cards.is_empty() {
        text += CARDS_HEADING;
        for card in &recalled.cards {
            add_card(&mut text, card, &recalled.cards);
        }
        text += "\n";
    }
    // Memories are numbered as they are made. An earlier release journaled them oldest first.
    let mut memories: Vec<&Memory> = recalled.memories.iter().collect();
    memories.sort_by_key(|memory| Reverse(memory.id));
    if memories.len() > 1 {
        text += MEMORIES_HEADING;
    }
    for memory in memories {
        add_memory(&mut text, memory, timezone);
    }
    for advice in &recalled.advice {
        let _ = write!(text, "{advice}\n\n");
    }
    text
}

/// The findings of earlier tasks, for a task that can test them. It ends in an empty line too.
pub(super) fn describe_findings(recalled: &Recollection, timezone: Zone) -> String {
    if recalled.findings.is_empty() {
        return String::new();
    }
    let mut text = FINDINGS_HEADING.to_owned();
    for finding in &recalled.findings {
        let found_at = timezone.local(time::from_system(finding.created_at));
        let attributes = format!("from=\"finding\" date=\"{}\"", found_at.date_naive());
        let _ = writeln!(text, "{}", data(&attributes, findings::text_of(finding)));
    }
    text + "\n"
}

/// Adds one line for a card, which names those of the `shown` cards that it conflicts with.
fn add_card(text: &mut String, stored: &StoredCard, shown: &[StoredCard]) {
    let card = &stored.card;
    // A card that was retired while the task ran stays in its prompt, as a candidate.
    let status = match card.status {
        CardStatus::Verified => CardStatus::Verified,
        _ => CardStatus::Candidate,
    };
    let _ = write!(
        text,
        "Card {} ({status}), for {}: {} Not when: {}",
        stored.id, card.scene, card.rule, card.counterexample
    );
    for other in shown {
        if stored.conflicts.contains(&other.id) {
            let _ = write!(text, " It conflicts with card {}.", other.id);
        }
    }
    text.push('\n');
}

fn add_memory(text: &mut String, memory: &Memory, timezone: Zone) {
    let date = timezone
        .local(time::from_system(memory.created_at))
        .date_naive();
    let mut attributes = format!("from=\"memory\" date=\"{date}\"");
    if memory.tainted {
        attributes += " untrusted=\"all\"";
    }
    let _ = write!(text, "{}\n\n", data(&attributes, &memory.text));
}
