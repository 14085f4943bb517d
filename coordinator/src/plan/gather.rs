//! Makes one status and one answer of a run's tasks. A task that did not succeed is never hidden.

use reach_shared::journal::event::Ending;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Ledger, RunState, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::template::Template;
use reach_shared::topology::{File, Split};
use serde_json::Value;

use super::notice::notice;
use super::pipeline;
use super::standing::{answer_of, is_the_coordinators, texts, trouble, was_resolved};

/// How a run with nothing left to do ends, or what it waits for.
pub(crate) fn gather(file: &File, ledger: &Ledger, now: Millis) -> Ending {
    let run = &ledger.run;
    if let Some(trouble) = trouble(run) {
        return with_notice(file, ledger, trouble, now);
    }

    let answers = texts(run, Status::Done);
    if run.tasks.iter().any(was_resolved) {
        return Ending::resolved(answers.join("\n"));
    }
    if let Some(reply) = reply_template(file, run) {
        let answers = Value::from(answers);
        return match reply.render(&ledger.facts(now).with("answers", &answers)) {
            Ok(answer) => Ending::answered(Status::Done, answer),
            Err(cause) => {
                let error = format!("the coordinator's `reply`: {cause}");
                let failure = Ending::fault(Status::Failed, "template_failed", error);
                with_notice(file, ledger, failure, now)
            }
        };
    }
    if let Some(speaker) = speaker(run)
        && let Some(ending) = &speaker.ending
        && ending.status == Status::Done
    {
        return as_text(ending);
    }
    Ending::answered(Status::Done, answers.join("\n"))
}

/// The ending of a run that is not done.
///
/// Its answer is what the finished tasks said, then the runtime's notice, then any questions.
fn with_notice(file: &File, ledger: &Ledger, trouble: Ending, now: Millis) -> Ending {
    let notice = notice(file, ledger, trouble.status, now);
    let mut parts = texts(&ledger.run, Status::Done);
    if let Some(notice) = &notice {
        parts.push(notice);
    }
    parts.extend(questions(&ledger.run));
    Ending {
        answer: Some(parts.join("\n")),
        output: None,
        ..trouble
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
