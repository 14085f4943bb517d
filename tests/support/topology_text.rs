//! Pieces of TOML that a test joins into a topology.
//!
//! Each function takes `more`, which holds further keys for the last table that it writes. The
//! text `$WORLD` stands for the URL of the test's server, and is replaced when the file is written.

/// The parameters of every tool that [`tool`] writes. Only `order_id` is required.
pub(crate) const ORDER: &str = concat!(
    r#"{ type = "object", properties = { "#,
    r#"order_id = { type = "string" }, "#,
    r#"amount = { type = "number" }, "#,
    r#"note = { type = "string" } "#,
    r#"}, required = ["order_id"] }"#,
);

/// A coordinator whose model splits the request among the workers.
pub(crate) const PLANNER: &str = r#"[coordinator]
instructions = "INSTRUCTIONS-coordinator"
"#;

/// A worker that holds these tools. Its instructions name it, so that a scripted model can tell
/// which worker is asking.
pub(crate) fn worker(name: &str, tools: &[&str], more: &str) -> String {
    format!(
        r#"[workers.{name}]
description = "Handles {name}."
instructions = "INSTRUCTIONS-{name}"
tools = {tools:?}
{more}
"#
    )
}

/// A tool that posts its arguments to the server's route of the same name.
pub(crate) fn tool(name: &str, permission: &str, more: &str) -> String {
    format!(
        r#"[tools.{name}]
permission = "{permission}"
parameters = {ORDER}
http.method = "POST"
http.url = "$WORLD/{name}"
{more}
"#
    )
}

/// The smallest useful topology: one worker, `desk`, that holds one [`tool`].
pub(crate) fn desk(name: &str, permission: &str, more: &str) -> String {
    worker("desk", &[name], "") + &tool(name, permission, more)
}

/// One stage of a pipeline, with these keys.
pub(crate) fn stage(keys: &str) -> String {
    format!("[[coordinator.pipeline]]\n{keys}\n")
}
