//! Values that must not reach the journal, a log, an error or a model.
//!
//! A [`Secret`] keeps a configured value out of `Debug` output. A [`Redactor`] knows the values
//! themselves, and masks them in text that comes from elsewhere.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::json::{self, Object};

/// The characters that are escaped in a part of a URL: all but RFC 3986's unreserved ones.
pub const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// What stands in the place of a secret.
pub const MASK: &str = "[secret]";

/// A shorter secret is not masked, because it would match ordinary text.
const MIN_SECRET_BYTES: usize = 6;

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

    /// Adds a part of a URL, both as it is written there and as the service reads it.
    pub(crate) fn add_url_part(&mut self, part: &str) {
        self.add(part);
        self.add(&percent_decode_str(part).decode_utf8_lossy());
    }

    /// Masks every secret in a text.
    pub fn text(&self, text: &mut String) {
        for secret in &self.secrets {
            if text.contains(secret) {
                *text = mask(text, secret);
            }
        }
    }

    /// Masks every secret in a text that should be JSON, also one that is spelt with escapes.
    pub fn json(&self, text: &mut String) {
        self.text(text);
        if text.contains('\\')
            && let Ok(value) = json::parse(text)
        {
            let mut masked = value.clone();
            self.value(&mut masked);
            if masked != value {
                *text = masked.to_string();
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

/// Masks one secret. If it is only digits, the same digits inside a longer number are chance.
fn mask(text: &str, secret: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    if !secret.chars().all(is_digit) {
        return text.replace(secret, MASK);
    }
    let mut masked = String::new();
    for piece in text.split_inclusive(|c| !is_digit(c)) {
        match piece.strip_prefix(secret) {
            Some(rest) if !rest.starts_with(is_digit) => masked.extend([MASK, rest]),
            _ => masked += piece,
        }
    }
    masked
}

/// Whether a secret has been masked in any of a value's strings or keys.
pub fn has_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MASK),
        Value::Array(items) => items.iter().any(has_mask),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, field)| key.contains(MASK) || has_mask(field)),
        _ => false,
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}
