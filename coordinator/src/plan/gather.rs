//! Makes one status and one answer of a run's tasks. A task that did not succeed is never hidden.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, SUPERSEDED};
use reach_shared::journal::outcome::{ItemKind, Status};
use reach_shared::journal::state::{Ledger, RunState, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::template::Template;
use reach_shared::topology::{File, Split};
use serde_json::Value;

use super::notice::{Fate, account, fate_of, is_with_a_colleague, notice, request_to_confirm};
use super::standing::{
    answer_of, declined, has_a_persons_answer, is_the_coordinators, speaks_to_the_customer, texts,
    trouble,
};
use super::writes::{Write, Writes};
use super::{awaited_person, pipeline, progress, unconfirmed};

/// How a run with nothing left to do ends, or what it waits for.
pub(crate) fn gather(file: &File, ledger: &Ledger, now: Millis) -> Ending {
    if ledger.run.was_superseded() {
        return Ending::answered(Status::Cancelled, "").because(SUPERSEDED);
    }
    unconfirmed::account_for(file, ledger, own_ending(file, ledger, now), now)
}

/// The ending that a run's own tasks come to.
fn own_ending(file: &File, ledger: &Ledger, now: Millis) -> Ending {
    if let Some(ending) = awaited_person::ending(ledger) {
        return ending;
    }
    let run = &ledger.run;
    let writes = Writes::of(file, run);
    if let Some(trouble) = trouble(run) {
        return with_notice(file, ledger, &writes, trouble, now);
    }
    if !writes.went_as_asked() || writes.precede_a_decline() {
        return with_account(file, ledger, &writes, now);
    }

    let mut answers = texts(run, Status::Done);
    if has_a_persons_answer(run) {
        return Ending::resolved(answers.join("\n"));
    }
    let stage_writes = account(file, ledger, &writes.by_stages(), &[], now);
    answers.extend(stage_writes.iter().map(String::as_str));
    if let Some(reply) = reply_template(file, run) {
        let answers = Value::from(answers);
        return match reply.render(&ledger.facts(now).with("answers", &answers)) {
            Ok(answer) => Ending::answered(Status::Done, answer),
            Err(cause) => {
                let error = format!("the coordinator's `reply`: {cause}");
                let failure = Ending::fault(Status::Failed, "template_failed", error);
                with_notice(file, ledger, &writes, failure, now)
            }
        };
    }
    if let Some(speaker) = speaker(run)
        && let Some(ending) = &speaker.ending
        && ending.status == Status::Done
    {
        let mut ending = as_text(ending);
        if !stage_writes.is_empty() {
            let parts: Vec<String> = ending.answer.into_iter().chain(stage_writes).collect();
            ending.answer = Some(parts.join("\n"));
        }
        return ending;
    }
    Ending::answered(Status::Done, answers.join("\n"))
}

/// The ending of a run that is not done.
///
/// Its answer says what was done, then gives the runtime's notice, and then asks any questions. A
/// request to confirm stands in for the notice, and comes last so that it is clear what a yes is for.
fn with_notice(
    file: &File,
    ledger: &Ledger,
    writes: &Writes<'_>,
    trouble: Ending,
    now: Millis,
) -> Ending {
    let run = &ledger.run;
    let mut parts = what_was_done(file, ledger, writes, now);
    let mut request = None;
    if trouble.status == Status::Waiting {
        for (task, call) in run.calls() {
            if is_with_a_colleague(call) {
                let draft = Write { run, task, call };
                parts.push(fate_of(file, ledger, Fate::WithAColleague, draft, now));
            }
        }
        // While a person has the conversation, a yes would decide nothing.
        if run.taken_over_by.is_none() {
            request = request_to_confirm(file, ledger, now);
        }
    }
    if request.is_some() {
        if has_an_untold_escalation(run) {
            parts.extend(notice(file, ledger, Status::Escalated, now));
        }
    } else if parts.is_empty() || !knows_of_the_colleague(run, trouble.status) {
        parts.extend(notice(file, ledger, trouble.status, now));
    }
    if trouble.status == Status::Incomplete {
        parts.extend(progress::report(ledger));
    }
    parts.extend(questions(run).into_iter().map(String::from));
    parts.extend(request);
    Ending {
        answer: Some(parts.join("\n")),
        output: None,
        ..trouble
    }
}

/// Whether the notice of this status would tell the customer of a colleague whom they know of.
fn knows_of_the_colleague(run: &RunState, status: Status) -> bool {
    if run.answered_at.is_none() {
        return false;
    }
    match status {
        Status::Waiting => run.taken_over_by.is_some(),
        Status::Escalated => run.taken_over_by.is_some() || !has_an_untold_escalation(run),
        _ => false,
    }
}

fn has_an_untold_escalation(run: &RunState) -> bool {
    let mut items = run.open_items().into_iter();
    items.any(|item| item.kind == ItemKind::Escalation && !run.has_told_of(item.task))
}

/// The ending of a run that is done, but whose texts do not say what became of its writes.
fn with_account(file: &File, ledger: &Ledger, writes: &Writes<'_>, now: Millis) -> Ending {
    let run = &ledger.run;
    if has_a_persons_answer(run) {
        // The customer was told of the writes when the run was passed on, so the person has the
        // last word.
        return Ending::resolved(Said::of(run, writes).texts.join("\n"));
    }
    let mut parts = what_was_done(file, ledger, writes, now);
    let mut ending = Ending::new(Status::Done);
    if let Some(speaker) = speaker(run)
        && let Some(own) = &speaker.ending
    {
        ending.reason = own.reason.clone();
        // A planner's text is otherwise left to the end, and here it is heard only if it declines.
        if is_the_coordinators(speaker) && writes.may_speak(speaker) {
            parts.extend(own.answer.clone());
        }
    }
    ending.answer = Some(parts.join("\n"));
    ending
}

/// What the finished tasks said, and then the runtime's account of the writes. That has each write
/// that was not made, and each that was made by a task which has said nothing.
fn what_was_done(file: &File, ledger: &Ledger, writes: &Writes<'_>, now: Millis) -> Vec<String> {
    let run = &ledger.run;
    let said = Said::of(run, writes);
    let mut untold = writes.made.clone();
    untold.retain(|write| !said.reporters.contains(&run.principal(write.task).node.id));
    untold.retain(Write::is_news);
    let mut not_made = writes.not_made.clone();
    not_made.retain(Write::is_news);

    let mut parts: Vec<String> = said.texts.into_iter().map(String::from).collect();
    parts.extend(account(file, ledger, &untold, &not_made, now));
    parts
}

/// The texts of a run's finished tasks that may go to the customer.
#[derive(Default)]
struct Said<'a> {
    /// Each text once.
    texts: Vec<&'a str>,
    /// The tasks whose text is taken to report the writes that they made.
    reporters: Vec<TaskId>,
}

impl<'a> Said<'a> {
    fn of(run: &'a RunState, writes: &Writes<'_>) -> Self {
        let mut said = Self::default();
        for task in &run.tasks {
            if task.ended_as(Status::Done)
                && speaks_to_the_customer(run, task)
                && writes.may_speak(task)
                && let Some(text) = answer_of(task)
            {
                if !said.texts.contains(&text) {
                    said.texts.push(text);
                }
                // A worker that declines says what it will not do, and not what it has done.
                if writes.were_all_made_by(task) && !declined(task) {
                    said.reporters.push(task.node.id);
                }
            }
        }
        said
    }
}

/// What the run's tasks ask the customer.
fn questions(run: &RunState) -> Vec<&str> {
    let asking_planner = run
        .tasks
        .iter()
        .find(|task| is_the_coordinators(task) && task.ended_as(Status::NeedsInput));
    let Some(planner) = asking_planner else {
        return texts(run, Status::NeedsInput);
    };
    // A planner that asks has seen its workers' questions, and puts them in its own way.
    match answer_of(planner) {
        Some(question) => vec![question],
        None => Vec::new(),
    }
}

/// The coordinator's `reply`, if it has one and the run followed its pipeline.
fn reply_template<'a>(file: &'a File, run: &RunState) -> Option<&'a Template> {
    // The template is written for a run whose stages have all had their say.
    if run
        .tasks
        .iter()
        .any(|task| task.ended_as(Status::Cancelled))
    {
        return None;
    }
    match file.split() {
        Split::Pipeline(coordinator) if pipeline::is_followed_by(run) => coordinator.reply.as_ref(),
        _ => None,
    }
}

/// The task whose answer is the whole run's: the coordinator's own, or one that did all the work.
fn speaker(run: &RunState) -> Option<&TaskState> {
    if let Some(own) = run.tasks.iter().find(|task| is_the_coordinators(task)) {
        return Some(own);
    }
    let first = run.tasks.first()?;
    if run.work_of(first).count() == run.tasks.len() {
        Some(first)
    } else {
        None
    }
}

/// A task's ending as a run's, which has only text. An `output` without an answer is given as JSON.
fn as_text(ending: &Ending) -> Ending {
    let mut ending = ending.clone();
    if let Some(output) = ending.output.take()
        && ending.answer.is_none()
    {
        ending.answer = Some(output.to_string());
    }
    ending
}
