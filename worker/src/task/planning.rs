//! Asking the model: for a task's next step, or for a judgement of its answer.

use reach_shared::time;

use super::assignment::Assignment;
use super::proposal::Proposal;
use crate::gate::MAX_CALLS_PER_STEP;
use crate::learning::recall::Recollection;
use crate::learning::shelves::LookupError;
use crate::model::{Answered, BuildRequest, Unanswered, masking_for};
use crate::verify::reply::judged_missing;

/// The plan phase: recalls what is known, and asks the model for the next step.
pub(super) async fn plan(assignment: &Assignment) {
    let agent = &assignment.agent;
    // It is boxed so that a task does not keep its room for as long as the model takes.
    let recalled = match Box::pin(recollect(assignment)).await {
        Ok(recalled) => recalled,
        Err(LookupError::Away(_)) => {
            // The task still calls for a plan afterwards, so this is tried again.
            tokio::time::sleep(agent.limits.backoff.0).await;
            return;
        }
        Err(error @ LookupError::Failed(_)) => {
            assignment
                .propose(Proposal::LookupFailed(error.to_string()))
                .await;
            return;
        }
    };

    Box::pin(agent.toolbox.look_up_descriptions(&agent.redactor)).await;

    let now = assignment.clock.millis();
    let request = || assignment.read(|view| agent.prompter().request(view, &recalled, now));
    let Some(mut answered) = ask(assignment, &request).await else {
        return;
    };
    // The gate refuses the one call beyond its limit that is kept, and so tells the model of all.
    answered.reply.calls.truncate(MAX_CALLS_PER_STEP + 1);
    let replied = Proposal::ModelReplied {
        model: answered.model,
        reply: answered.reply,
        duration_ms: answered.duration_ms,
    };
    assignment.propose(replied).await;
}

/// Asks a model whether the answer of the last step is borne out by what was done.
pub(super) async fn judge(assignment: &Assignment) {
    let agent = &assignment.agent;
    let Some(answer) = assignment.run.answer_to_judge() else {
        return;
    };
    let request = || assignment.read(|view| agent.prompter().judgement(view, &answer));
    let Some(answered) = ask(assignment, &request).await else {
        return;
    };
    let judged = Proposal::AnswerJudged {
        model: answered.model,
        missing: judged_missing(&answered.reply.text),
        usage: answered.reply.usage,
    };
    assignment.propose(judged).await;
}

/// Before a task's first step this searches for memories and cards, and settles the task's depth.
/// At later steps it looks up what was found then, since some of it may have been deleted.
async fn recollect(assignment: &Assignment) -> Result<Recollection, LookupError> {
    let learner = assignment.agent.learner();
    let shelves = &*assignment.shelves;

    let recalled = match assignment.read(|view| learner.cue(view)) {
        Some(cue) => {
            let found = learner.recall(shelves, &cue).await?;
            if let Some(recall) = found.event() {
                assignment.propose(Proposal::Recalled(recall)).await;
            }
            found
        }
        None => {
            let recall = assignment.read(|view| view.principal().task().recall.clone());
            Recollection::load(shelves, recall).await?
        }
    };

    let mut record = None;
    if assignment.read(|view| learner.needs_track_record(view)) {
        record = shelves.own_record().await?;
    }
    if let Some(choice) = assignment.read(|view| learner.choose_depth(view, &recalled, record)) {
        let chosen = Proposal::DepthChosen {
            depth: choice.depth,
            why: choice.why,
        };
        assignment.propose(chosen).await;
    }
    Ok(recalled)
}

/// Asks the model, with retries and fallbacks, within the run's budget of tokens. If there is no
/// reply, the coordinator has been told why.
async fn ask(assignment: &Assignment, request: BuildRequest<'_>) -> Option<Answered> {
    let agent = &assignment.agent;
    let can_fold = assignment.read(|view| agent.prompter().can_fold(view));
    let labelled = || {
        let request = request();
        assignment.read(|view| view.label(request))
    };
    let masking = assignment.read(|view| masking_for(view, &agent.privacy));
    let mut asking = agent
        .route
        .ask(
            &labelled,
            &agent.limits,
            &agent.redactor,
            masking.as_deref(),
        )
        .hooked(agent.hooks.for_models())
        .foldable(can_fold)
        .showing(&assignment.photos)
        .long(assignment.read(|view| view.task().is_ralph()))
        .after_time_spent(time::duration(assignment.read(|view| view.run_ms())));
    loop {
        if assignment.read(|view| view.run_tokens()) >= agent.limits.max_run_tokens.get() {
            assignment.propose(Proposal::OutOfTokens).await;
            return None;
        }
        let unanswered = match asking.attempt().await {
            Ok(answered) => return Some(answered),
            Err(unanswered) => unanswered,
        };
        let will_retry = matches!(unanswered, Unanswered::Retried { .. });
        assignment.propose(Proposal::Unanswered(unanswered)).await;
        if !will_retry {
            return None;
        }
    }
}
