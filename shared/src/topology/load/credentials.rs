//! Finds the values that are credentials by where they stand, however they got there.
//!
//! Expanding variables already catches those that come from the environment. This also catches a
//! key that is written into the file.

use indexmap::IndexMap;

use crate::topology::keys::backend::Backend;
use crate::topology::keys::database::DatabaseUrl;
use crate::topology::keys::file::File;
use crate::topology::keys::tool::Tool;
use crate::topology::load::recognise::{add_webhook, is_credential_name};
use crate::topology::secret::{Redactor, Secret};

/// Adds every credential of a file to the redactor.
pub(crate) fn collect(file: &File, redactor: &mut Redactor) {
    for model in file.models.values() {
        redactor.add(model.api_key.expose().trim());
        add_named(&model.headers, redactor);
    }
    if let Some(embeddings) = &file.embeddings {
        redactor.add(embeddings.api_key.expose().trim());
    }
    for key in &file.server.keys {
        redactor.add(key.key.expose());
    }
    for target in file.notify.values() {
        add_webhook(target.url.expose(), redactor);
        redactor.add(target.secret.expose());
    }
    for channel in file.channels.values() {
        redactor.add(channel.secret.expose());
        redactor.add(channel.token.expose());
        redactor.add(channel.aes_key.expose());
    }
    add_database(&file.store.url, redactor);
    for server in file.mcp.values() {
        add_named(&server.headers, redactor);
        add_named(&server.env, redactor);
    }
    for api in file.openapi.values() {
        if let Some(api_key) = &api.api_key {
            redactor.add(api_key.expose());
        }
        for key in api.api_keys.values() {
            redactor.add(key.expose().trim());
        }
        if let Some(password) = &api.password {
            redactor.add(password.expose());
        }
    }
    for tool in file.tools.values() {
        add_tool(tool, redactor);
    }
}

fn add_tool(tool: &Tool, redactor: &mut Redactor) {
    match tool.backend() {
        Backend::Http(http) => {
            add_named(&http.headers, redactor);
            if let Some(oauth) = &http.oauth {
                redactor.add(oauth.client_secret.expose());
            }
        }
        Backend::Sql(sql) => add_database(&sql.url, redactor),
        Backend::Command(_) => add_named(&tool.env, redactor),
        Backend::Email(email) => redactor.add(email.password.expose()),
        Backend::Chat(chat) => {
            add_webhook(chat.url.expose(), redactor);
            redactor.add(chat.secret.expose());
        }
        Backend::Export(_) | Backend::Knowledge(_) | Backend::Mcp(_) | Backend::Rust => {}
    }
}

fn add_database(database: &DatabaseUrl, redactor: &mut Redactor) {
    if let DatabaseUrl::Postgres(url) | DatabaseUrl::Mysql(url) = database {
        redactor.add_password(url.expose());
    }
}

/// Adds the credentials among some headers or environment variables.
fn add_named(values: &IndexMap<String, Secret>, redactor: &mut Redactor) {
    for (name, value) in values {
        if is_credential_name(name) {
            // Of `Bearer TOKEN`, a service may echo the token alone.
            let last_word = value.expose().rsplit(' ').next();
            redactor.add(last_word.unwrap_or_default());
        }
        redactor.add_password(value.expose());
    }
}
