//! Values that must not reach the journal, a log, an error or a model.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

/// Everything but RFC 3986's unreserved characters.
pub const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// Configured text that `Debug` does not show.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Secret(String);

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl Secret {
    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

const MASK: &str = "[secret]";

/// Removes a topology's secrets from what services send back, since some echo the request.
#[derive(Clone, Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    /// Adds a value that is known to be a credential. A shorter one would match ordinary text.
    pub fn add(&mut self, secret: &str) {
        if secret.len() >= 6 {
            self.0.extend([
                secret.to_owned(),
                utf8_percent_encode(secret, URL_ESCAPED).to_string(),
            ]);
            // Longest first, so that no secret that contains another is left half masked.
            self.0.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
            self.0.dedup();
        }
    }

    /// Adds the password of a URL that has one.
    pub(crate) fn add_password(&mut self, url: &str) {
        if let Some(password) = url::Url::parse(url)
            .ok()
            .as_ref()
            .and_then(url::Url::password)
        {
            self.add(password);
            self.add(&percent_decode_str(password).decode_utf8_lossy());
        }
    }

    /// Adds a value from the environment. Of a URL only the parts that can be a credential count,
    /// so that a result may still link to the service.
    pub(crate) fn add_from_environment(&mut self, value: &str) {
        match url::Url::parse(value).ok().filter(url::Url::has_host) {
            Some(url) => {
                let segments = url.path().split('/').filter(|segment| segment.len() >= 16);
                let queries = url
                    .query()
                    .unwrap_or("")
                    .split('&')
                    .filter_map(|pair| Some(pair.split_once('=')?.1));
                for part in url.password().into_iter().chain(segments).chain(queries) {
                    self.add(part);
                    self.add(&percent_decode_str(part).decode_utf8_lossy());
                }
            }
            None => self.add(value),
        }
    }

    /// Masks every secret in a text.
    pub fn text(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, MASK);
            }
        }
    }

    /// Masks every secret in a value's strings and keys.
    pub fn value(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields)
                if !fields
                    .keys()
                    .any(|key| self.0.iter().any(|secret| key.contains(secret))) =>
            {
                fields.values_mut().for_each(|field| self.value(field))
            }
            Value::Object(fields) => {
                for (mut key, mut field) in std::mem::take(fields) {
                    self.text(&mut key);
                    self.value(&mut field);
                    fields.insert(key, field);
                }
            }
            _ => {}
        }
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}
