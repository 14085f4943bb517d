//! A tool's definition: the digest of all that decides what a call of it does.
//!
//! The journal stores it with each checked call, and a call is sent only while its tool still has
//! that definition. So an approval cannot be spent on a tool that was aimed elsewhere meanwhile.
//! Wording, rules and headers are left out, so that editing a description or rotating a key voids
//! no approval. A key in the URL does count, and so does a description inside a list of schemas.
//!
//! Stored journals hold these digests. What goes into them, and in which order and spelling, must
//! therefore never change for an existing backend.

use reach_shared::json;
use reach_shared::topology::schema::Schema;
use reach_shared::topology::{Backend, Tool, Topology};
use serde_json::{Value, json};

/// Returns the definition of the tool that has this `policy` and takes arguments by `schema`.
pub(super) fn definition(policy: &Tool, schema: &Schema, topology: &Topology) -> String {
    let bound: Vec<[&str; 2]> = policy
        .bind
        .iter()
        .map(|(argument, rule)| [argument.as_str(), rule.source()])
        .collect();
    json::digest(&json!([
        target(policy.backend(), topology),
        bound,
        without_wording(schema.source()),
        policy.permission
    ]))
}

/// Returns those settings of a backend that say where a call goes and what is sent.
fn target(backend: Backend<'_>, topology: &Topology) -> Value {
    match backend {
        Backend::Http(http) => json!([
            format!("{:?}", http.method),
            http.url.expose(),
            http.body,
            http.idempotency_header,
            http.layout
        ]),
        Backend::Sql(sql) if sql.is_written_by_model() => json!([sql.url.place(), sql.tables]),
        Backend::Sql(sql) => json!([sql.url.place(), sql.query]),
        Backend::Command(words) => json!(words),
        Backend::Export(export) => json!([export.folder.to_string_lossy(), export.from]),
        Backend::Email(email) if email.attach => {
            json!([email.url.expose(), email.from, templates(backend), "attach"])
        }
        Backend::Email(email) => json!([email.url.expose(), email.from, templates(backend)]),
        Backend::Chat(chat) => json!([chat.url.expose(), templates(backend)]),
        Backend::Mcp(tool) => {
            let server = &topology.file.mcp[&tool.server];
            let url = server.url.as_ref().map(|url| url.expose());
            json!([server.command, url, tool.name])
        }
        // A search changes nothing, so it does not matter where it is aimed.
        Backend::Knowledge(_) => json!("knowledge"),
        Backend::Rust => Value::Null,
    }
}

/// Lists the template of each part of a message, with null for a part that has none.
fn templates(backend: Backend<'_>) -> Value {
    let parts = backend.message_parts().into_iter();
    parts
        .map(|(_, template)| template.map(|template| template.source()))
        .collect()
}

/// Returns a schema without its titles and descriptions.
fn without_wording(schema: &Value) -> Value {
    let Value::Object(fields) = schema else {
        return schema.clone();
    };
    let mut kept = json::Object::new();
    for (key, field) in fields {
        // An argument may itself be named `title`. Its value is then a schema, not a string.
        let is_wording = field.is_string() && matches!(key.as_str(), "description" | "title");
        if !is_wording {
            kept.insert(key.clone(), without_wording(field));
        }
    }
    Value::Object(kept)
}
