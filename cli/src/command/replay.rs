use std::io;

use agent_reach::replay::{Comparison, Frame};
use agent_reach::{Journal, Status, Task, Topology};
use console::style;
use serde_json::{Value, json};
use similar::TextDiff;

use crate::args::Replay;
use crate::exit::{self, Failure, Result};
use crate::output::{self, field};

pub(super) async fn replay(journal: &Journal, args: Replay, as_json: bool) -> Result {
    if let Some(path) = &args.against {
        let comparison = journal
            .replay_against(&Topology::load(path)?, args.run.as_deref())
            .await?;
        if as_json {
            output::json(&comparison)
        } else {
            show_comparison(&comparison)
        }?;
        return Ok(exit::OK);
    }
    let run = args.run.unwrap_or_default();
    let frames = journal.replay(&run).await?;
    if let [a, b] = args.diff[..] {
        let iterations = Vec::from_iter(frames.iter().filter(|frame| frame.iteration.is_some()));
        let (unit, among) = if iterations.is_empty() {
            ("frame", frames.iter().collect())
        } else {
            ("iteration", iterations)
        };
        diff(pick(&among, unit, a)?, pick(&among, unit, b)?, as_json)?;
    } else if let Some(number) = args.frame {
        let frame = pick(&Vec::from_iter(&frames), "frame", number)?;
        if as_json {
            output::json(frame)
        } else {
            show(frame, true)
        }?;
    } else if as_json {
        frames.iter().try_for_each(output::json)?;
    } else {
        let request = journal
            .trace(&run)
            .await?
            .first()
            .and_then(|event| event.data["input"].as_str().map(output::plain));
        output::line(format_args!(
            "{} {}\n",
            style("Request:").bold(),
            request.as_deref().unwrap_or("(erased)")
        ))?;
        frames.iter().try_for_each(|frame| show(frame, false))?;
        output::outcome(&journal.outcome(&run).await?, false)?;
    }
    Ok(exit::OK)
}

fn pick<'a>(among: &[&'a Frame], unit: &str, number: u32) -> Result<&'a Frame> {
    let found = (number as usize)
        .checked_sub(1)
        .and_then(|index| among.get(index));
    found.copied().ok_or_else(|| {
        Failure::wrong_input(format!(
            "there is no {unit} {number}: this run has {}, counted from 1",
            among.len()
        ))
    })
}

fn show(frame: &Frame, whole: bool) -> io::Result<()> {
    let place = match (frame.iteration, frame.step) {
        (Some(iteration), _) => format!("iteration {iteration}"),
        (None, Some(step)) => format!("step {step}"),
        (None, None) => "reflection".into(),
    };
    let detail = style(format!(
        "plan version {}, {} tokens",
        frame.plan_version,
        frame.usage.tokens()
    ))
    .dim();
    output::line(format_args!(
        "{}  {detail}",
        style(format!(
            "Frame {}: {}#{}, {place}",
            frame.frame, frame.worker, frame.task
        ))
        .bold()
    ))?;
    let cut = |text: &str| {
        if whole {
            text.to_owned()
        } else {
            output::short(text, 500)
        }
    };
    field("saw", if whole { &frame.prompt } else { "" })?;
    field("thought", &cut(&frame.reasoning))?;
    field(
        "said",
        &cut(if whole || frame.iteration.is_none() {
            &frame.text
        } else {
            ""
        }),
    )?;
    for call in &frame.calls {
        field(
            "called",
            &format!(
                "{} ({})",
                output::call(&call.tool, &call.args),
                Vec::from_iter(call.verdicts.iter().map(|verdict| verdict.as_str()))
                    .join(", then ")
            ),
        )?;
        field("approver", call.approved_by.as_deref().unwrap_or(""))?;
        field(
            "proposed",
            &call
                .proposed_args
                .as_ref()
                .map(|args| output::call(&call.tool, args))
                .unwrap_or_default(),
        )?;
        let result = call
            .result
            .as_str()
            .map_or_else(|| call.result.to_string(), Into::into);
        call.ok
            .iter()
            .try_for_each(|ok| field(if *ok { "result" } else { "error" }, &cut(&result)))?;
    }
    field("reflect", &reflection(frame))?;
    field(
        "plan",
        &if whole || frame.iteration.is_some() {
            plan(frame)
        } else {
            String::new()
        },
    )?;
    frame
        .notes
        .iter()
        .try_for_each(|note| field("note", note))?;
    frame
        .ended
        .iter()
        .try_for_each(|status| field("ended", status.as_str()))?;
    output::line("")
}

fn plan(frame: &Frame) -> String {
    let node =
        |task: &Task| {
            let status = if task.status == Status::Queued {
                "pending"
            } else {
                task.status.as_str()
            };
            let mut line = format!(
                "{}#{} {status}  {}",
                task.name,
                task.id,
                output::one_line(task.text.as_deref().unwrap_or(""))
            );
            if let Some(hypothesis) = &task.hypothesis {
                let verdict = hypothesis.accepted.map_or("open", |accepted| {
                    if accepted { "accepted" } else { "rejected" }
                });
                let cites = hypothesis
                    .cites
                    .map_or("the request".into(), |node| format!("#{node}"));
                let [premise, expected] =
                    [&hypothesis.premise, &hypothesis.expected].map(|text| output::one_line(text));
                line += &format!(
                    "\n  {verdict}{}, from {cites}: {premise} Expects: {expected}",
                    if hypothesis.key { ", key" } else { "" }
                );
            }
            line.trim_end().to_owned() + "\n"
        };
    frame
        .plan
        .iter()
        .filter(|task| task.status != Status::Skipped)
        .map(node)
        .collect()
}

fn reflection(frame: &Frame) -> String {
    let (said, text) = (&frame.reflection, |value: &Value| {
        value.as_str().map(output::one_line)
    });
    let goal = said["goal_met"].as_bool().map(|met| {
        format!(
            "Goal {}. {}",
            if met { "met" } else { "not met" },
            text(&said["missing"]).unwrap_or_default()
        )
    });
    let mistake = text(&said["mistake"]["what"]).map(|what| {
        format!(
            "Went wrong: {what} Quote: {}",
            said["mistake"]["cites"]["quote"]
        )
    });
    let lesson = text(&said["lesson"]["rule"])
        .zip(text(&said["lesson"]["counterexample"]))
        .map(|(rule, not)| format!("Lesson: {rule} Not when: {not}"));
    let applied = said["applied"].as_array().into_iter().flatten();
    let applied = applied.map(|card| {
        format!(
            "Card {} {}.",
            card["card"],
            if card["held"] == true {
                "held"
            } else {
                "did not hold"
            }
        )
    });
    [goal, mistake, lesson]
        .into_iter()
        .flatten()
        .chain(applied)
        .map(|line| line.trim_end().to_owned() + "\n")
        .collect()
}

fn diff(a: &Frame, b: &Frame, as_json: bool) -> io::Result<()> {
    let parts = |frame: &Frame| {
        [
            ("prompt", format!("{}\n", frame.prompt)),
            ("plan", plan(frame)),
            ("reflection", reflection(frame)),
        ]
    };
    let unified = |((name, old), (_, new)): ((_, String), (_, String))| {
        (
            name,
            TextDiff::from_lines(&old, &new)
                .unified_diff()
                .context_radius(2)
                .to_string(),
        )
    };
    let diffs: Vec<(&str, String)> = parts(a).into_iter().zip(parts(b)).map(unified).collect();
    if as_json {
        return output::json(&Value::from_iter(
            diffs.into_iter().map(|(name, diff)| (name, json!(diff))),
        ));
    }
    for (name, diff) in diffs {
        output::line(style(format!("{name}: frame {} to frame {}", a.frame, b.frame)).bold())?;
        for line in output::plain(if diff.is_empty() { "(the same)" } else { &diff }).lines() {
            output::line(match line.chars().next() {
                Some('+') => style(line).green(),
                Some('-') => style(line).red(),
                _ => style(line).dim(),
            })?;
        }
        output::line("")?;
    }
    Ok(())
}

fn show_comparison(
    Comparison {
        runs,
        calls,
        divergences,
        ..
    }: &Comparison,
) -> io::Result<()> {
    for call in divergences {
        output::line(format_args!(
            "{}  {}  {}",
            call.run,
            call.worker,
            output::call(&call.tool, &call.args)
        ))?;
        output::line(format_args!(
            "  {} → {}: {}",
            call.was,
            style(&call.now).bold(),
            output::one_line(&call.why)
        ))?;
    }
    output::line(format_args!(
        "Runs: {runs}. Calls: {calls}. Decided differently: {}.",
        divergences.len()
    ))
}
