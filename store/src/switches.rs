//! The switches that hold writes. No node keeps a copy, so a change counts everywhere at once.

use reach_shared::journal::controls::Switch;
use reach_shared::time::{self, Millis};

use crate::db::{Pool, sql};
use crate::error::Result;
use crate::row::row;

/// Stands for every tool in the table. No tool can have this name.
const EVERY_TOOL: &str = "*";

row! {
    struct SwitchRow {
        tool: String,
        person: String,
        reason: Option<String>,
        since: Millis,
    }
}

impl SwitchRow {
    fn into_switch(self) -> Switch {
        let tool = (self.tool != EVERY_TOOL).then_some(self.tool);
        Switch::new(tool, self.person, self.reason, self.since)
    }
}

/// Sets, releases and reads the switches.
#[derive(Debug, Clone)]
pub struct Switches {
    pub(crate) pool: Pool,
}

impl Switches {
    /// Those that are on, oldest first.
    pub async fn all(&self) -> Result<Vec<Switch>> {
        let find = "SELECT tool, person, reason, since FROM switches ORDER BY since, tool";
        let rows: Vec<SwitchRow> = sql(find).all(&mut self.pool.get().await?).await?;
        Ok(rows.into_iter().map(SwitchRow::into_switch).collect())
    }

    /// The latest switch that holds this tool's writes, if any does.
    pub async fn holding(&self, tool: &str) -> Result<Option<Switch>> {
        let mut all = self.all().await?.into_iter();
        Ok(all.rfind(|switch| switch.tool.as_deref().is_none_or(|held| held == tool)))
    }

    /// Turns a switch on. One that is on already stays as it was set.
    pub async fn set(&self, switch: &Switch) -> Result<()> {
        sql("INSERT INTO switches VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
            .bind(switch.tool.as_deref().unwrap_or(EVERY_TOOL))
            .bind(switch.by.as_str())
            .bind(switch.reason.as_deref())
            .bind(time::from_system(switch.since))
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(())
    }

    /// Turns off the switch of one tool, or that of every write, and says whether it was on.
    pub async fn release(&self, tool: Option<&str>) -> Result<bool> {
        let released = sql("DELETE FROM switches WHERE tool = $1")
            .bind(tool.unwrap_or(EVERY_TOOL))
            .run(&mut self.pool.get().await?)
            .await?;
        Ok(released > 0)
    }
}
