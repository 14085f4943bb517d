//! The values that are credentials by where they stand, however they got there.

use indexmap::IndexMap;

use crate::topology::secret::{Redactor, Secret};
use crate::topology::{Backend, DatabaseUrl, File, Oauth};

pub(crate) fn collect(file: &File, redactor: &mut Redactor) {
    for model in file.models.values() {
        redactor.add(model.api_key.expose().trim());
        named(&model.headers, redactor);
    }
    file.embeddings
        .iter()
        .for_each(|own| redactor.add(own.api_key.expose().trim()));
    file.server
        .keys
        .iter()
        .for_each(|key| redactor.add(key.key.expose()));
    for target in file.notify.values() {
        redactor.add_from_environment(target.url.expose());
        redactor.add(target.secret.expose());
    }
    if let DatabaseUrl::Postgres(url) = &file.store.url {
        redactor.add_password(url.expose());
    }
    for server in file.mcp.values() {
        named(&server.headers, redactor);
        named(&server.env, redactor);
    }
    for api in file.openapi.values() {
        [&api.api_key, &api.password]
            .into_iter()
            .flatten()
            .for_each(|secret| redactor.add(secret.expose()));
    }
    for tool in file.tools.values() {
        match tool.backend() {
            Backend::Http(http) => {
                named(&http.headers, redactor);
                http.oauth
                    .iter()
                    .for_each(|Oauth { client_secret, .. }| redactor.add(client_secret.expose()));
            }
            Backend::Sql(sql) => match &sql.url {
                DatabaseUrl::Postgres(url) | DatabaseUrl::Mysql(url) => {
                    redactor.add_password(url.expose())
                }
                DatabaseUrl::Sqlite(_) => {}
            },
            Backend::Command(_) => named(&tool.env, redactor),
            Backend::Email(email) => redactor.add(email.password.expose()),
            Backend::Chat(chat) => {
                redactor.add_from_environment(chat.url.expose());
                redactor.add(chat.secret.expose());
            }
            Backend::Export(_) | Backend::Mcp(_) | Backend::Rust => {}
        }
    }
}

/// Headers and environment variables.
fn named(values: &IndexMap<String, Secret>, redactor: &mut Redactor) {
    for (name, value) in values {
        if ["auth", "token", "secret", "cookie", "key", "pass"]
            .iter()
            .any(|part| name.to_lowercase().contains(part))
        {
            redactor.add(value.expose().rsplit(' ').next().unwrap_or_default());
        }
        redactor.add_password(value.expose());
    }
}
