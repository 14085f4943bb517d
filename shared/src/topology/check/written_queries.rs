//! The checks on a tool whose queries the model writes, and on one that is `impersonal`.

use crate::topology::fault::Faults;
use crate::topology::keys::backend::SqlBackend;
use crate::topology::keys::database::DatabaseUrl;
use crate::topology::keys::file::{File, Split};
use crate::topology::keys::tool::Tool;
use crate::topology::policy::{Permission, Untrusted};

/// `faults` stands for the tool's table.
pub(super) fn check(tool: &Tool, faults: &mut Faults<'_>) {
    if tool.is_impersonal() && !tool.bind.is_empty() {
        faults.add(
            &["bind"],
            "a tool with `tables` or `impersonal` gives everyone the same results",
            "to keep it to one customer, give it a `query` of your own, without `impersonal`",
        );
    }
    if tool.is_impersonal() && tool.permission != Permission::Read {
        let message = "a tool with `tables` or `impersonal` only reads";
        faults.add(&["permission"], message, "set it to \"read\"");
    }
    let Some(sql) = tool.sql.as_ref().filter(|sql| sql.is_written_by_model()) else {
        return;
    };
    if matches!(&tool.untrusted, Untrusted::Fields(fields) if !fields.is_empty()) {
        let message = "a model's query can give a column any name";
        faults.add(&["untrusted"], message, "write `untrusted = true`");
    }
    check_sql(sql, &mut faults.under(&["sql"]));
}

/// A model's query cannot be kept to one customer's rows, so no customer's message may lead to one.
pub(super) fn check_channels(file: &File, faults: &mut Faults<'_>) {
    let Some(channel) = file.channels.keys().next() else {
        return;
    };
    for (name, worker) in &file.workers {
        if !is_reached_by_messages(name, file) {
            continue;
        }
        for (tool, policy) in file.held(&worker.tools) {
            if policy.takes_queries() {
                faults.add(
                    &["workers", name, "tools"],
                    format!(
                        "the channel `{channel}` can reach `{name}`, whose tool `{tool}` reads \
                         every customer's rows"
                    ),
                    "move the worker to a topology without channels, or give the tool a `query` \
                     of your own in place of `tables`",
                );
            }
        }
    }
}

/// A channel's message names no worker, so it reaches whatever a request is split among.
fn is_reached_by_messages(worker: &str, file: &File) -> bool {
    match file.split() {
        Split::Direct(_) | Split::Planned => true,
        Split::Pipeline(coordinator) => {
            let mut stages = coordinator.pipeline.iter();
            stages.any(|stage| stage.worker.as_deref() == Some(worker))
        }
    }
}

fn check_sql(sql: &SqlBackend, faults: &mut Faults<'_>) {
    if !sql.query.is_empty() {
        let message = "with `tables`, the model writes the query";
        faults.add(&["query"], message, "keep either `query` or `tables`");
    }
    if matches!(sql.url, DatabaseUrl::Mysql(_)) {
        let message = "a model can write queries only for SQLite and PostgreSQL";
        faults.add(&["tables"], message, "give the tool a `query` of your own");
    }
    let (most_parts, fix) = match sql.url {
        DatabaseUrl::Sqlite(_) => (1, "write it like \"signups\""),
        _ => (2, "write it like \"signups\" or \"sales.signups\""),
    };
    for (index, table) in sql.tables.iter().enumerate() {
        let parts: Vec<&str> = table.split('.').collect();
        let is_wrong = |part: &&str| part.trim().is_empty() || part.contains(['"', '*', '\0']);
        if parts.len() > most_parts || parts.iter().any(is_wrong) {
            let message = "this is not a table's name";
            faults.element("tables", index).add(&[], message, fix);
        }
    }
}
