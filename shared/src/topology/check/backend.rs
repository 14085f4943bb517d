//! The checks on what carries a tool's calls out.

use std::path::Path;

use url::Url;

use crate::topology::check::common::{check_headers, require_tool};
use crate::topology::check::knowledge;
use crate::topology::fault::Faults;
use crate::topology::keys::backend::{Backend, Chat, ChatService, Email, Export, SqlBackend};
use crate::topology::keys::database::DatabaseUrl;
use crate::topology::keys::file::File;
use crate::topology::keys::http::Http;
use crate::topology::keys::source::McpServer;
use crate::topology::keys::tool::Tool;
use crate::topology::names::is_http_url;
use crate::topology::placeholder::{Piece, pieces};
use crate::topology::policy::Permission;

/// Checks a tool's backend. `faults` stands for the tool's table.
pub(super) fn check(tool: &Tool, file: &File, folder: &Path, faults: &mut Faults<'_>) {
    check_fit_with_tool(tool, faults);
    let backend = tool.backend();
    let faults = &mut faults.under(&[backend.key()]);
    check_message(backend, faults);
    check_single_braces(tool, faults);
    match backend {
        Backend::Http(http) => check_http(http, faults),
        Backend::Sql(sql) => check_sql(sql, tool.permission, folder, faults),
        Backend::Command(words) => check_command(words, faults),
        Backend::Export(export) => check_export(export, file, faults),
        Backend::Email(email) => check_email(email, faults),
        Backend::Chat(chat) => check_chat(chat, faults),
        Backend::Knowledge(settings) => knowledge::check(settings, tool, folder, faults),
        Backend::Mcp(_) | Backend::Rust => {}
    }
}

/// Checks that the tool's other keys agree with its backend.
fn check_fit_with_tool(tool: &Tool, faults: &mut Faults<'_>) {
    let backend = tool.backend();
    for other in tool.backends().skip(1) {
        let fix = format!("keep either `{}` or `{}`", backend.key(), other.key());
        faults.add(&[other.key()], "a tool has one backend", fix);
    }
    if tool.command.is_none() && !tool.env.is_empty() {
        faults.add(&["env"], "only a `command` has an environment", "remove it");
    }
    if tool.command.is_none() && !tool.free_text.is_empty() {
        faults.add(&["free_text"], "this is only for a `command`", "remove it");
    }
    let always_writes = matches!(
        backend,
        Backend::Export(_) | Backend::Email(_) | Backend::Chat(_)
    );
    if always_writes && tool.permission == Permission::Read {
        let fix = "set it to \"write\" or \"approval\"";
        faults.add(&["permission"], "this tool is a write", fix);
    }
}

fn check_message(backend: Backend<'_>, faults: &mut Faults<'_>) {
    for (part, template) in backend.message_parts() {
        if let Some(template) = template
            && template.reads().variables.iter().any(|name| name != "args")
        {
            faults.add(
                &[part],
                "a message reads only `args`, which is what an approver sees",
                "bring other values in with `bind`",
            );
        }
    }
}

/// Catches `{{ args.name }}` in a text that takes `{name}`, where it would be sent as it stands.
fn check_single_braces(tool: &Tool, faults: &mut Faults<'_>) {
    let texts: Vec<String> = tool
        .backend()
        .placeholder_texts()
        .iter()
        .map(|written| written.text.replace(' ', "").replace("args.", ""))
        .collect();
    let mut arguments = Vec::new();
    if let Some(parameters) = &tool.parameters {
        arguments.extend(parameters.properties());
    }
    arguments.extend(tool.bound_arguments());
    for name in arguments {
        let as_template = ["{{", name, "}}"].concat();
        if texts.iter().any(|text| text.contains(&as_template)) {
            let fix = format!("write `{{{name}}}`, with single braces");
            faults.add(&[], "this is not a template", fix);
        }
    }
}

fn has_placeholder(text: &str) -> bool {
    let is_placeholder = |piece: &Piece<'_>| piece.argument().is_some();
    pieces(text).iter().any(is_placeholder)
}

fn check_http(http: &Http, faults: &mut Faults<'_>) {
    let url = http.url.expose();
    if has_placeholder(authority_of(url)) {
        let fix = "put `{name}` only in the path or the query";
        faults.add(&["url"], "an argument must not choose the host", fix);
    } else if !is_http_url(url) || !url.contains("://") {
        let fix = "write it like \"https://shop.example/orders/{order_id}\"";
        faults.add(&["url"], "`url` is not an HTTP URL", fix);
    }
    if http.body.is_some() && !http.method.has_body() {
        let fix = "set `method` to \"POST\", \"PUT\" or \"PATCH\"";
        faults.add(&["body"], "GET and DELETE send no body", fix);
    }
    if let Some(name) = &http.idempotency_header
        && http::HeaderName::try_from(name).is_err()
    {
        faults.add(
            &["idempotency_header"],
            "this is not a header's name",
            "most services use \"Idempotency-Key\"",
        );
    }
    if let Some(oauth) = &http.oauth
        && !is_http_url(&oauth.token_url)
    {
        faults.add(
            &["oauth", "token_url"],
            "`token_url` is not an HTTP URL",
            "name the service's token endpoint",
        );
    }
    check_headers(&http.headers, faults);
}

/// What stands between a URL's `//` and its path. With placeholders there, it may not parse.
fn authority_of(url: &str) -> &str {
    let after_slashes = url.split('/').nth(2).unwrap_or_default();
    after_slashes.split(['?', '#']).next().unwrap_or_default()
}

fn check_sql(sql: &SqlBackend, permission: Permission, folder: &Path, faults: &mut Faults<'_>) {
    // SQLite's readers cannot write, whatever an earlier statement sets.
    let must_be_one = permission == Permission::Read && !matches!(sql.url, DatabaseUrl::Sqlite(_));
    match sql.statements() {
        _ if sql.is_written_by_model() => {}
        Ok(statements) if statements.is_empty() => {
            let fix = "write a SQL statement, or list `tables` for the model to query";
            faults.add(&["query"], "the query is empty", fix);
        }
        Ok(statements) if statements.len() > 1 && must_be_one => {
            faults.add(&["query"], "a read is one statement", "make a tool of each");
        }
        Ok(_) => {}
        Err(cause) => faults.add(&["query"], cause, ""),
    }
    if sql.timezone.is_some() && matches!(sql.url, DatabaseUrl::Sqlite(_)) {
        let fix = "remove it, and shift a time in the query, as in `date('now', '+8 hours')`";
        faults.add(&["timezone"], "SQLite's clock is always in UTC", fix);
    }
    let Some(init) = &sql.init else {
        return;
    };
    if !folder.join(init).is_file() {
        let message = format!("there is no file {}", init.display());
        faults.add(&["init"], message, "name a SQL file, relative to this one");
    }
    if !matches!(sql.url, DatabaseUrl::Sqlite(_)) {
        faults.add(&["init"], "`init` makes only SQLite databases", "remove it");
    }
}

fn check_command(words: &[String], faults: &mut Faults<'_>) {
    if words.first().is_none_or(|program| has_placeholder(program)) {
        let fix = "write it like [\"grep\", \"--\", \"{word}\"]";
        faults.add(&[], "a command starts with a fixed program", fix);
    }
}

fn check_export(export: &Export, file: &File, faults: &mut Faults<'_>) {
    let faults = &mut faults.under(&["from"]);
    if export.from.is_empty() {
        faults.add(&[], "there is nothing to export", "name a tool");
    }
    for name in &export.from {
        require_tool(name, file, faults);
    }
}

fn check_email(email: &Email, faults: &mut Faults<'_>) {
    if !is_smtp_url(email.url.expose()) {
        let fix = "write \"smtps://host\", \"smtp://host:587\" or \"smtp://host:25?tls=none\", \
            and set `username` and `password` apart";
        faults.add(&["url"], "`url` is not an SMTP server's", fix);
    }
    if !email.from.contains('@') {
        let fix = "write it like \"Sales <sales@example.com>\"";
        faults.add(&["from"], "this is not an address", fix);
    }
}

fn is_smtp_url(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else {
        return false;
    };
    let has_known_form = match url.query() {
        None => matches!(url.scheme(), "smtp" | "smtps"),
        Some(query) => url.scheme() == "smtp" && query == "tls=none",
    };
    has_known_form && url.has_host() && url.username().is_empty()
}

fn check_chat(chat: &Chat, faults: &mut Faults<'_>) {
    if !is_http_url(chat.url.expose()) {
        let fix = "copy the bot's webhook";
        faults.add(&["url"], "`url` is not an HTTP URL", fix);
    }
    let signs = matches!(chat.service, ChatService::Feishu | ChatService::Dingtalk);
    if !signs && !chat.secret.expose().is_empty() {
        faults.add(&["secret"], "this service signs nothing", "remove it");
    }
}

/// Checks an `[mcp.NAME]` table, which `faults` stands for.
pub(super) fn check_mcp_server(server: &McpServer, faults: &mut Faults<'_>) {
    check_headers(&server.headers, faults);
    let has_command = !server.command.is_empty();
    let is_program = has_command && server.url.is_none() && server.headers.is_empty();
    let is_endpoint = !has_command && server.url.is_some() && server.env.is_empty();
    if let Some(url) = &server.url
        && !has_command
        && !is_http_url(url.expose())
    {
        let fix = "write it like \"https://example.com/mcp\"";
        faults.add(&["url"], "`url` is not an HTTP URL", fix);
    } else if !is_program && !is_endpoint {
        let fix = "give it `command` and any `env`, or `url` and any `headers`";
        faults.add(&[], "a server is either a program or a URL", fix);
    }
}
