//! `reach stats --conversations` and `reach unanswered`: how well the desk answers.

use std::io;
use std::time::Duration;

use agent_reach::Journal;
use agent_reach::desk::{ConversationFigures, QuestionGroup, ReasonCount, Span};
use console::style;
use serde_json::json;

use crate::args::Unanswered;
use crate::exit::{self, Result};
use crate::output::{self, percent};

/// How many of a group's questions the text shows.
const QUESTIONS_SHOWN: usize = 3;
const TEXT_WIDTH: usize = 100;

pub(super) async fn conversations(journal: &Journal, span: Span, as_json: bool) -> Result {
    let figures = journal.desk().conversation_figures(span).await?;
    output::json_or(as_json, &figures, show_figures)?;
    Ok(exit::OK)
}

fn show_figures(figures: &ConversationFigures) -> io::Result<()> {
    if figures.count == 0 {
        return output::line("No conversations.");
    }
    output::line(format!(
        "Conversations: {}. Settled without a person: {} ({}). Needed a person: {}.",
        figures.count,
        figures.settled_alone,
        percent(figures.settled_alone_rate),
        figures.needed_a_person
    ))?;
    output::line(format!(
        "Satisfaction: {} ({} up, {} down).",
        percent(figures.satisfaction),
        figures.thumbs_up,
        figures.thumbs_down
    ))?;

    let wait = |ms: u64| match figures.first_reply.count {
        0 => "-".to_owned(),
        _ => humantime::format_duration(Duration::from_secs(ms.div_ceil(1000))).to_string(),
    };
    output::line(format!(
        "A person's first reply: p50 {}, p95 {}. Still waiting for one: {}.",
        wait(figures.first_reply.p50_ms),
        wait(figures.first_reply.p95_ms),
        figures.awaiting_first_reply
    ))?;
    show_reasons("Handed over", &figures.hand_overs)?;
    show_reasons("Declined", &figures.declines)
}

fn show_reasons(title: &str, reasons: &[ReasonCount]) -> io::Result<()> {
    if !reasons.is_empty() {
        output::line(format!("\n{}", style(title).bold()))?;
    }
    for reason in reasons {
        let text = output::short(reason.text.as_ref().unwrap_or(&reason.cause), TEXT_WIDTH);
        output::line(format!("{:6}  {text}", reason.count))?;
    }
    Ok(())
}

pub(super) async fn unanswered(journal: &Journal, args: Unanswered, as_json: bool) -> Result {
    let desk = journal.desk();
    if let Some(run) = &args.case {
        output::json_lines(&desk.case_to_mend(run).await?)?;
        return Ok(exit::OK);
    }
    let mut span = Span::default();
    span.since = args.since.map(|moment| moment.in_zone(chrono::Local));
    let groups = desk.unanswered(span, args.cause).await?;
    output::list(as_json, &groups, "No unanswered questions.", show_group)?;
    Ok(exit::OK)
}

fn show_group(group: &QuestionGroup) -> io::Result<()> {
    let question = output::short(&group.question, TEXT_WIDTH);
    output::line(style(format!("{} × {question}", group.count)).bold())?;
    for one in group.questions.iter().take(QUESTIONS_SHOWN) {
        let causes = one
            .causes
            .iter()
            .map(|cause| output::unquoted(&json!(cause)).to_string());
        let causes = causes.collect::<Vec<_>>().join(", ");
        let input = output::short(&one.input, TEXT_WIDTH);
        output::line(format!("  {}  {causes}  {input}", one.run))?;
    }
    Ok(())
}
