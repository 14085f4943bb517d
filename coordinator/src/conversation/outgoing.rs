//! What a channel's customer is told when a run ends or waits.
//!
//! It is made of the run's [`CustomerView`](reach_shared::journal::outcome::CustomerView), and is
//! stored in the transaction of that event.

use std::fmt::Write;

use reach_shared::id::ItemId;
use reach_shared::journal::event::Choice;
use reach_shared::journal::outcome::{InboxItem, ItemKind, Status};
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::language::Language;
use reach_shared::text;
use reach_shared::time::Millis;
use reach_shared::topology::{ChannelKind, File};
use reach_store::{ChatUpdate, Question, Said};

use crate::{phrases, plan};

/// A hand-over's summary quotes so many of the customer's messages.
const QUOTED_MESSAGES: usize = 5;
const QUOTED_CHARS: usize = 300;
/// What a call to a model is taken to have cost if it was broken off, besides the customer's text.
const UNREPORTED_TOKENS: u64 = 2_000;
const BYTES_PER_TOKEN: usize = 3;

/// What a run's ending means for its chat, if it came by a channel. `ledger` is as it was before
/// that ending, and `settled` has it.
pub(crate) fn of(
    file: &File,
    ledger: &Ledger,
    settled: &RunState,
    at: Millis,
) -> Option<ChatUpdate> {
    let channel = file.channels.get(settled.channel()?);
    let chat = settled.arrival.conversation.clone()?;
    let view = settled.outcome().for_customer();
    let text = view.answer.unwrap_or_default();
    let mut summary = None;
    if channel.is_some_and(|channel| channel.kind == ChannelKind::Chatwoot) {
        summary = hand_over(ledger, settled);
    }
    let mut said = None;
    // A shop may have emptied the notice of a hand-over, and its agents must still get it.
    if !text.trim().is_empty() || summary.is_some() {
        said = Some(Said {
            text,
            staff: person_who_answered(settled),
            sources: view.sources,
            question: question(ledger, settled),
            hand_over: summary,
            is_first_answer: !settled.is_late(),
        });
    }
    Some(ChatUpdate {
        chat: chat.into(),
        run: view.run,
        at,
        tokens: tokens_to_charge(settled),
        said,
    })
}

/// A provider bills a call that was broken off, but reports nothing of it. A visitor could otherwise
/// have one after another made for free, by writing again just before each answer.
fn tokens_to_charge(run: &RunState) -> u64 {
    let mut tokens = run.usage.tokens();
    if run.was_superseded() {
        tokens += UNREPORTED_TOKENS + (run.arrival.input.len() / BYTES_PER_TOKEN) as u64;
    }
    tokens
}

/// The person whose words a run's present answer is, if it is a person's.
pub(crate) fn person_who_answered(run: &RunState) -> Option<String> {
    if !run.settled.as_ref()?.was_resolved() {
        return None;
    }
    for (_, ruling) in run.rulings.iter().rev() {
        if matches!(ruling.choice, Choice::Answered { .. }) {
            return Some(ruling.by.clone());
        }
    }
    let (_text, person) = run.arrival.reply.as_ref()?;
    Some(person.clone())
}

/// The drafts that the answer puts to the customer. During a take-over it puts none.
fn question(ledger: &Ledger, settled: &RunState) -> Option<Question> {
    let drafts: Vec<ItemId> = if settled.status() == Status::Waiting {
        plan::put_to_the_customer(ledger)
            .map(|(item, ..)| item)
            .collect()
    } else {
        plan::asked_again_by(settled)
    };
    if drafts.is_empty() || settled.taken_over_by.is_some() {
        return None;
    }
    Some(Question {
        drafts: drafts.iter().map(ItemId::to_string).collect(),
        yes: phrases::YES.to(ledger).into(),
        no: phrases::NO.to(ledger).into(),
    })
}

/// A summary for a service's own agents, if the answer tells of a new escalation. A conversation
/// that has been taken over in the console has its person already.
fn hand_over(ledger: &Ledger, settled: &RunState) -> Option<String> {
    if settled.taken_over_by.is_some() {
        return None;
    }
    let mut items = ledger.run.open_items().into_iter();
    let open = items
        .find(|item| item.kind == ItemKind::Escalation && !ledger.run.has_told_of(item.task))?;
    Some(summary(ledger, &ledger.run.inbox_item(open)))
}

fn summary(ledger: &Ledger, item: &InboxItem) -> String {
    let [reason, wrote, tried] = if ledger.locale.language == Language::CHINESE {
        ["转人工原因：", "客户留言：", "已尝试："]
    } else {
        ["Handed over: ", "The customer wrote:", "Tried so far:"]
    };
    let mut note = format!("{reason}{}\n\n{wrote}", item.why);
    let messages: Vec<&str> = ledger.messages().filter(|text| !text.is_empty()).collect();
    for message in &messages[messages.len().saturating_sub(QUOTED_MESSAGES)..] {
        let quoted = text::head(message, QUOTED_CHARS).replace('\n', " ");
        let _ = write!(note, "\n- {quoted}");
    }
    let mut calls = String::new();
    for (_, call) in ledger.run.calls() {
        if call.reaches_a_tool() {
            let mark = if call.succeeded() { '✓' } else { '✗' };
            let args = call.args().to_string();
            let _ = write!(
                calls,
                "\n- {mark} {} {}",
                call.tool,
                text::head(&args, QUOTED_CHARS)
            );
        }
    }
    if !calls.is_empty() {
        let _ = write!(note, "\n\n{tried}{calls}");
    }
    note + "\n\n" + &item.run
}
