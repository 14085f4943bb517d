//! Reads the chat template from the files of a model that is published as safetensors.

use std::path::Path;

use serde_json::Value;

use crate::chat::template::TemplateSource;
use crate::error::{Error, Result};
use crate::files;

/// A model need not have either file. If both hold a template, the one in its own file counts.
pub(super) const NAMES: [&str; 2] = [files::TOKENIZER_CONFIG, files::CHAT_TEMPLATE];

pub(super) fn read(folder: &Path) -> Result<TemplateSource> {
    let mut source = TemplateSource::default();
    let path = folder.join(files::TOKENIZER_CONFIG);
    if path.exists() {
        let json: Value = serde_json::from_slice(&files::read(&path)?)
            .map_err(|error| Error::bad_file(&path, error))?;
        source.jinja = default_template(&json["chat_template"]).map(String::from);
        source.bos_token = spelling(&json["bos_token"]);
        source.eos_token = spelling(&json["eos_token"]);
    }
    let path = folder.join(files::CHAT_TEMPLATE);
    if path.exists() {
        let jinja = String::from_utf8(files::read(&path)?);
        source.jinja = Some(jinja.map_err(|error| Error::bad_file(&path, error))?);
    }
    Ok(source)
}

/// The entry is one template, or a list of named ones.
fn default_template(entry: &Value) -> Option<&str> {
    match entry {
        Value::Array(named) => {
            let default = named
                .iter()
                .find(|template| template["name"] == "default")?;
            default["template"].as_str()
        }
        single => single.as_str(),
    }
}

/// A token is given as its spelling, or as an object that holds it.
fn spelling(token: &Value) -> String {
    let spelling = token.get("content").unwrap_or(token);
    spelling.as_str().unwrap_or_default().into()
}
