//! Values that must not reach the journal, a log, an error or a model.
//!
//! A [`Secret`] keeps a configured value out of `Debug` output. A [`Redactor`] knows the values
//! themselves, and masks them in text that comes from elsewhere.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::json::Object;

/// The characters that are escaped in a part of a URL: all but RFC 3986's unreserved ones.
pub const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

const MASK: &str = "[secret]";

/// A shorter secret is not masked, because it would match ordinary text.
const MIN_SECRET_BYTES: usize = 6;

/// A segment of a URL's path that is this long is taken for a token, as in a chat bot's webhook.
const MIN_TOKEN_SEGMENT_BYTES: usize = 16;

/// Configured text that `Debug` does not show.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Secret(String);

impl Secret {
    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// Removes a topology's secrets from what services send back, since some echo the request.
#[derive(Clone, Default)]
pub struct Redactor {
    /// The longest come first, so that no secret that contains another is left half masked.
    secrets: Vec<String>,
}

impl Redactor {
    /// Adds a value that is known to be a credential, also as it is spelt in a URL.
    pub fn add(&mut self, secret: &str) {
        if secret.len() < MIN_SECRET_BYTES {
            return;
        }
        let escaped = utf8_percent_encode(secret, URL_ESCAPED).to_string();
        self.secrets.extend([secret.to_owned(), escaped]);
        self.secrets
            .sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.secrets.dedup();
    }

    /// Adds the password of a URL that has one.
    pub(crate) fn add_password(&mut self, url: &str) {
        if let Ok(url) = Url::parse(url)
            && let Some(password) = url.password()
        {
            self.add_url_part(password);
        }
    }

    /// Adds a value from the environment.
    ///
    /// Of a URL only the parts that can be a credential count, so that a result may still link to
    /// the service.
    pub(crate) fn add_from_environment(&mut self, value: &str) {
        let url = match Url::parse(value) {
            Ok(url) if url.has_host() => url,
            _ => return self.add(value),
        };
        self.add_password(value);
        for segment in url.path().split('/') {
            if segment.len() >= MIN_TOKEN_SEGMENT_BYTES {
                self.add_url_part(segment);
            }
        }
        for pair in url.query().unwrap_or_default().split('&') {
            if let Some((_name, value)) = pair.split_once('=') {
                self.add_url_part(value);
            }
        }
    }

    /// Adds a part of a URL, both as it is written there and as the service reads it.
    fn add_url_part(&mut self, part: &str) {
        self.add(part);
        self.add(&percent_decode_str(part).decode_utf8_lossy());
    }

    /// Masks every secret in a text.
    pub fn text(&self, text: &mut String) {
        for secret in &self.secrets {
            if text.contains(secret) {
                *text = text.replace(secret, MASK);
            }
        }
    }

    /// Masks every secret in a value's strings and keys.
    pub fn value(&self, value: &mut Value) {
        if self.secrets.is_empty() {
            return;
        }
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => self.object(fields),
            _ => {}
        }
    }

    fn object(&self, fields: &mut Object) {
        // A key cannot be changed in place, so the object is rebuilt, but only if that is needed.
        let has_secret = |key: &String| self.secrets.iter().any(|secret| key.contains(secret));
        if !fields.keys().any(has_secret) {
            fields.values_mut().for_each(|field| self.value(field));
            return;
        }
        for (mut key, mut field) in std::mem::take(fields) {
            self.text(&mut key);
            self.value(&mut field);
            fields.insert(key, field);
        }
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}
