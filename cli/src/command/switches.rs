//! `reach hold` and `reach release`: the switch that holds writes on every node.

use std::io;

use agent_reach::{Journal, Switch};

use super::decide::signature;
use crate::args::SwitchChoice;
use crate::exit::{self, Result};
use crate::output;

pub(super) async fn hold(
    journal: &Journal,
    which: SwitchChoice,
    reason: Option<String>,
    as_json: bool,
) -> Result {
    let person = signature(which.by);
    let switches = journal.switches();
    switches
        .hold(which.tool.as_deref(), &person, reason.as_deref())
        .await?;
    list(journal, as_json).await
}

pub(super) async fn release(journal: &Journal, which: SwitchChoice, as_json: bool) -> Result {
    let person = signature(which.by);
    journal
        .switches()
        .release(which.tool.as_deref(), &person)
        .await?;
    output::note("The calls that were held stay in `reach inbox`.");
    list(journal, as_json).await
}

pub(super) async fn list(journal: &Journal, as_json: bool) -> Result {
    let switches = journal.switches().list().await?;
    output::list(as_json, &switches, "No switch holds writes.", show)?;
    Ok(exit::OK)
}

fn show(switch: &Switch) -> io::Result<()> {
    let since = output::local_time(switch.since);
    output::line(format!(
        "Since {since}, {}",
        output::one_line(&switch.to_string())
    ))?;
    match &switch.tool {
        Some(tool) => output::field("undo", &format!("reach release {tool}")),
        None => output::field("undo", "reach release"),
    }
}
