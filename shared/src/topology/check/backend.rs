//! The checks on what carries calls out.

use std::path::Path;

use indexmap::IndexMap;

use crate::json;
use crate::text::suggest;
use crate::topology::Permission;
use crate::topology::fault::Fault;
use crate::topology::names::is_http_url;
use crate::topology::secret::Secret;
use crate::topology::{
    Backend, ChatService, DatabaseUrl, Email, File, Http, McpServer, Piece, SqlBackend, Statement,
    Tool, pieces,
};

fn arguments_in(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).into_iter().filter_map(Piece::argument)
}

/// The texts of a backend that take `{name}`, each with its key.
fn with_placeholders(backend: Backend<'_>) -> Vec<(&'static str, &str)> {
    match backend {
        Backend::Http(http) => {
            let strings = http
                .body
                .iter()
                .flat_map(json::leaves)
                .filter_map(|leaf| leaf.as_str());
            strings
                .map(|text| ("body", text))
                .chain([("url", http.url.expose())])
                .collect()
        }
        Backend::Command(words) => words.iter().map(|word| ("", word.as_str())).collect(),
        _ => Vec::new(),
    }
}

/// Each argument that a tool's backend names, and the key under which it does.
pub(crate) fn mentions(tool: &Tool) -> Vec<(&'static str, String)> {
    let under = |(key, text)| arguments_in(text).map(move |name| (key, name.to_owned()));
    match tool.backend() {
        backend @ (Backend::Http(_) | Backend::Command(_)) => with_placeholders(backend)
            .into_iter()
            .flat_map(under)
            .collect(),
        Backend::Sql(sql) => {
            let statements = sql.statements().unwrap_or_default();
            statements
                .iter()
                .flat_map(Statement::arguments)
                .map(|name| ("query", name.into()))
                .collect()
        }
        Backend::Export(_) => vec![("", "name".into())],
        Backend::Mcp(_) | Backend::Rust => Vec::new(),
        message @ (Backend::Email(_) | Backend::Chat(_)) => {
            let parts = message.message_parts().into_iter();
            let named = parts.flat_map(|(part, template)| match template {
                Some(template) => template
                    .reads()
                    .fields
                    .iter()
                    .map(|(_, name)| (part, name.clone()))
                    .collect(),
                None => vec![(part, part.to_owned())],
            });
            named.collect()
        }
    }
}

pub(crate) fn backend_faults(tool: &Tool, file: &File, folder: &Path) -> Vec<Fault> {
    let (backend, mut faults) = (tool.backend(), Vec::new());
    let key = backend.key();
    let mut refuse = |wrong: bool, keys: &[&str], message: &str, fix: &str| {
        faults.extend(wrong.then(|| Fault::new(keys, message, fix)));
    };
    for other in tool.backends().skip(1).map(Backend::key) {
        refuse(
            true,
            &[other],
            "a tool has one backend",
            &format!("keep either `{key}` or `{other}`"),
        );
    }
    refuse(
        tool.command.is_none() && !tool.env.is_empty(),
        &["env"],
        "only a `command` has an environment",
        "remove it",
    );
    let changes = matches!(
        backend,
        Backend::Export(_) | Backend::Email(_) | Backend::Chat(_)
    );
    let fix = "set it to \"write\" or \"approval\"";
    refuse(
        changes && tool.permission == Permission::Read,
        &["permission"],
        "this tool is a write",
        fix,
    );
    for (part, template) in backend.message_parts() {
        let wrong = template
            .is_some_and(|template| template.reads().variables.iter().any(|name| name != "args"));
        refuse(
            wrong,
            &[key, part],
            "a message reads only `args`, which is what an approver sees",
            "bring other values in with `bind`",
        );
    }
    let texts = with_placeholders(backend);
    for name in tool
        .parameters
        .iter()
        .flat_map(|schema| schema.properties())
        .chain(tool.bind.keys().map(String::as_str))
    {
        let is_jinja = |(_, text): &(_, &str)| {
            text.replace(' ', "")
                .replace("args.", "")
                .contains(&format!("{{{{{name}}}}}"))
        };
        refuse(
            texts.iter().any(is_jinja),
            &[key],
            "this is not a template",
            &format!("write `{{{name}}}`, with single braces"),
        );
    }
    match backend {
        Backend::Command(words) => {
            let unfixed = words
                .first()
                .is_none_or(|program| arguments_in(program).next().is_some());
            refuse(
                unfixed,
                &[key],
                "a command starts with a fixed program",
                "write it like [\"grep\", \"--\", \"{word}\"]",
            );
        }
        Backend::Export(export) => {
            refuse(
                export.from.is_empty(),
                &[key, "from"],
                "there is nothing to export",
                "name a tool",
            );
            for name in export
                .from
                .iter()
                .filter(|name| !file.tools.contains_key(*name) && file.server_of(name).is_none())
            {
                let fix = suggest(name, file.tools.keys().map(String::as_str));
                refuse(
                    true,
                    &[key, "from"],
                    &format!("there is no tool `{name}`"),
                    &fix,
                );
            }
        }
        Backend::Chat(chat) => {
            refuse(
                !is_http_url(chat.url.expose()),
                &[key, "url"],
                "`url` is not an HTTP URL",
                "copy the bot's webhook",
            );
            let signs = matches!(chat.service, ChatService::Feishu | ChatService::Dingtalk);
            refuse(
                !signs && !chat.secret.expose().is_empty(),
                &[key, "secret"],
                "this service signs nothing",
                "remove it",
            );
        }
        Backend::Email(email) => check_email(email, &mut refuse),
        Backend::Sql(sql) => check_sql(sql, tool.permission, folder, &mut refuse),
        Backend::Http(http) => {
            check_http(http, &mut refuse);
            faults.extend(header_faults(&["http", "headers"], &http.headers));
        }
        Backend::Mcp(_) | Backend::Rust => {}
    }
    faults
}

/// Takes whether something is wrong, the key at fault, what is wrong, and the fix.
type Refuse<'a> = &'a mut dyn FnMut(bool, &[&str], &str, &str);

fn check_email(email: &Email, refuse: Refuse<'_>) {
    let url = url::Url::parse(email.url.expose())
        .ok()
        .filter(|url| url.has_host() && url.username().is_empty());
    let fits = url.is_some_and(|url| {
        matches!(
            (url.scheme(), url.query()),
            ("smtps", None) | ("smtp", None | Some("tls=none"))
        )
    });
    let fix = "write \"smtps://host\", \"smtp://host:587\" or \"smtp://host:25?tls=none\", and set `username` and `password` apart";
    refuse(
        !fits,
        &["email", "url"],
        "`url` is not an SMTP server's",
        fix,
    );
    refuse(
        !email.from.contains('@'),
        &["email", "from"],
        "this is not an address",
        "write it like \"Sales <sales@example.com>\"",
    );
}

fn check_sql(sql: &SqlBackend, permission: Permission, folder: &Path, refuse: Refuse<'_>) {
    match sql.statements() {
        Ok(statements) => {
            refuse(
                statements.is_empty(),
                &["sql", "query"],
                "the query is empty",
                "write a SQL statement",
            );
            let several = statements.len() > 1 && permission == Permission::Read;
            refuse(
                several,
                &["sql", "query"],
                "a read is one statement",
                "make a tool of each",
            );
        }
        Err(cause) => refuse(true, &["sql", "query"], &cause, ""),
    }
    if let Some(init) = &sql.init {
        let missing = format!("there is no file {}", init.display());
        refuse(
            !folder.join(init).is_file(),
            &["sql", "init"],
            &missing,
            "name a SQL file, relative to this one",
        );
        refuse(
            !matches!(sql.url, DatabaseUrl::Sqlite(_)),
            &["sql", "init"],
            "`init` makes only SQLite databases",
            "remove it",
        );
    }
}

fn check_http(http: &Http, refuse: Refuse<'_>) {
    let url = http.url.expose();
    let authority = url
        .split('/')
        .nth(2)
        .and_then(|rest| rest.split(['?', '#']).next());
    if authority.is_some_and(|authority| arguments_in(authority).next().is_some()) {
        refuse(
            true,
            &["http", "url"],
            "an argument must not choose the host",
            "put `{name}` only in the path or the query",
        );
    } else {
        let fix = "write it like \"https://shop.example/orders/{order_id}\"";
        refuse(
            !is_http_url(url) || !url.contains("://"),
            &["http", "url"],
            "`url` is not an HTTP URL",
            fix,
        );
    }
    let fix = "set `method` to \"POST\", \"PUT\" or \"PATCH\"";
    refuse(
        http.body.is_some() && !http.method.has_body(),
        &["http", "body"],
        "GET and DELETE send no body",
        fix,
    );
    let garbled = http
        .idempotency_header
        .as_ref()
        .is_some_and(|name| http::HeaderName::try_from(name).is_err());
    refuse(
        garbled,
        &["http", "idempotency_header"],
        "this is not a header's name",
        "most services use \"Idempotency-Key\"",
    );
    let lost = http
        .oauth
        .as_ref()
        .is_some_and(|oauth| !is_http_url(&oauth.token_url));
    refuse(
        lost,
        &["http", "oauth", "token_url"],
        "`token_url` is not an HTTP URL",
        "name the service's token endpoint",
    );
}

pub(crate) fn header_faults(keys: &[&str], headers: &IndexMap<String, Secret>) -> Vec<Fault> {
    let is_wrong = |(name, value): &(&String, &Secret)| {
        http::HeaderName::try_from(*name).is_err()
            || http::HeaderValue::try_from(value.expose()).is_err()
    };
    let fix = "remove spaces from its name and line breaks from its value";
    let wrong = headers.iter().filter(is_wrong);
    wrong
        .map(|(name, _)| {
            Fault::new(
                &[keys, &[name]].concat(),
                format!("`{name}` is not a valid header"),
                fix,
            )
        })
        .collect()
}

pub(crate) fn server_faults(server: &McpServer) -> Vec<Fault> {
    let mut faults = header_faults(&["headers"], &server.headers);
    faults.extend(match (&server.url, server.command.is_empty()) {
        (Some(url), true) if !is_http_url(url.expose()) => Some(Fault::new(
            &["url"],
            "`url` is not an HTTP URL",
            "write it like \"https://example.com/mcp\"",
        )),
        (Some(_), true) if server.env.is_empty() => None,
        (None, false) if server.headers.is_empty() => None,
        _ => Some(Fault::new(
            &[],
            "a server is either a program or a URL",
            "give it `command` and any `env`, or `url` and any `headers`",
        )),
    });
    faults
}
