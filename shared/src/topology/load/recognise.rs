//! Tells a credential from the other things that `${…}` puts into a URL, a header or a command.
//!
//! A shop's id, a host or a region also occurs in order numbers and links, where masking it would
//! change a value. So a value is a secret only if a name says so, or if it looks like a token.

use url::Url;

use crate::topology::secret::Redactor;

/// A name that has one of these in it is a credential's.
const CREDENTIAL_PARTS: [&str; 11] = [
    "auth",
    "token",
    "secret",
    "cookie",
    "key",
    "pass",
    "cred",
    "signature",
    "bearer",
    "session",
    "jwt",
];

/// So is a name that has one of these as a word. They are too short to look for inside others.
const CREDENTIAL_WORDS: [&str; 8] = ["pw", "pwd", "pin", "pat", "sig", "sk", "basic", "code"];

/// A name that ends in one of these words says where something is, as `TOKEN_URL` does.
const PLACE_WORDS: [&str; 9] = [
    "host", "hostname", "domain", "port", "region", "url", "dir", "folder", "file",
];

/// A name that ends in one of these words says which one is meant, as `SHOP_ID` does.
const ID_WORDS: [&str; 15] = [
    "id",
    "name",
    "shop",
    "store",
    "tenant",
    "merchant",
    "org",
    "workspace",
    "account",
    "project",
    "bucket",
    "user",
    "version",
    "locale",
    "currency",
];

/// A value that nothing names as a credential is taken for one only if it is this long.
const MIN_TOKEN_BYTES: usize = 16;

/// Whether a header, variable, option or parameter of this name holds a credential.
pub(super) fn is_credential_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let has_part = CREDENTIAL_PARTS.iter().any(|part| name.contains(part));
    // `code` alone is a function's key, but `SHOP_CODE` and `COUNTRY_CODE` are not.
    let is_word = |word| CREDENTIAL_WORDS.contains(&word) && (word != "code" || name == "code");
    (has_part || words(&name).any(is_word)) && !ends_in(&name, &PLACE_WORDS)
}

fn is_public_name(name: &str) -> bool {
    ends_in(name, &PLACE_WORDS) || ends_in(name, &ID_WORDS)
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric())
}

fn ends_in(name: &str, endings: &[&str]) -> bool {
    let last = words(name).last().unwrap_or_default();
    endings.iter().any(|word| last.eq_ignore_ascii_case(word))
}

/// Adds what is secret of a variable's value. `labels` are the names that the file gives it, such
/// as its header, or the `key` of `?key=${…}`.
pub(super) fn add_variable(name: &str, labels: &[&str], value: &str, redactor: &mut Redactor) {
    let is_webhook = name.to_lowercase().contains("hook");
    let is_named = is_credential_name(name) || labels.iter().copied().any(is_credential_name);
    if let Ok(url) = Url::parse(value)
        && url.has_host()
    {
        return add_url(&url, is_webhook || is_named, redactor);
    }
    if is_named || (is_webhook && !ends_in(name, &PLACE_WORDS)) {
        redactor.add(value);
        // Of `Bearer TOKEN`, a service may echo the token alone.
        redactor.add(value.rsplit(' ').next().unwrap_or_default());
    } else if !is_public_name(name) {
        add_tokens(value, redactor);
    }
}

/// Adds a variable that stands in a webhook's URL. There it is a token unless its name says no.
pub(super) fn add_webhook_variable(name: &str, label: &str, value: &str, redactor: &mut Redactor) {
    if is_public_name(name) || is_public_name(label) {
        add_variable(name, &[label], value, redactor);
    } else {
        add_webhook(value, redactor);
    }
}

/// Adds the credentials in a webhook's URL, which is all that it takes to post there.
pub(super) fn add_webhook(url: &str, redactor: &mut Redactor) {
    match Url::parse(url) {
        Ok(url) if url.has_host() => add_url(&url, true, redactor),
        _ => redactor.add(url),
    }
}

/// Adds only the parts that can be a credential, so that a result may still link to the service.
fn add_url(url: &Url, is_webhook: bool, redactor: &mut Redactor) {
    redactor.add_password(url.as_str());
    for part in url.path().split('/').chain([url.username()]) {
        if looks_like_token(part) || (is_webhook && part.len() >= MIN_TOKEN_BYTES) {
            redactor.add_url_part(part);
        }
    }
    for pair in url.query().unwrap_or_default().split('&') {
        if let Some((name, value)) = pair.split_once('=') {
            let may_be_token = is_webhook || looks_like_token(value);
            if is_credential_name(name) || (may_be_token && !is_public_name(name)) {
                redactor.add_url_part(value);
            }
        }
    }
}

/// Adds the credentials in a value that may be a token, a path or a list of settings.
fn add_tokens(value: &str, redactor: &mut Redactor) {
    for setting in value.split([' ', ';', '&', '?']) {
        if let Some((name, secret)) = setting.split_once('=')
            && is_credential_name(name)
        {
            redactor.add(secret);
        } else if setting.starts_with(['/', '.', '~']) {
            for segment in setting.split('/').filter(|part| looks_like_token(part)) {
                redactor.add(segment);
            }
        } else if looks_like_token(setting) {
            redactor.add(setting);
        }
    }
}

/// Whether a value is long, and is neither a number, a host, an address nor plain words.
fn looks_like_token(value: &str) -> bool {
    if value.len() < MIN_TOKEN_BYTES || !value.is_ascii() {
        return false;
    }
    let is_plain = |word: &str| {
        let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
        let is_word = word.bytes().all(|byte| byte.is_ascii_lowercase());
        is_number || (word.len() < MIN_TOKEN_BYTES && (is_word || value.contains('.')))
    };
    is_credential_name(value) || !words(value).all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_masked_if_a_name_or_its_look_says_that_it_is_a_credential() {
        let uuid = "3f2b8c1e-9d4a-4e6b-a1c7-5e8f0d2b6a94";
        for (name, label, value, expected) in [
            ("SHOP_ID", "", "100234", "100234"),
            ("SHOP", "", "1002340000000000077", "1002340000000000077"),
            ("TENANT_ID", "", uuid, uuid),
            ("AT", "", "eu-central-1", "eu-central-1"),
            (
                "API",
                "",
                "shop2.example.com:8443",
                "shop2.example.com:8443",
            ),
            ("AUTH_HOST", "", "example.com", "example.com"),
            ("DATA", "", "/srv/shop/orders-2026", "/srv/shop/orders-2026"),
            (
                "API",
                "",
                "https://a.example/?shop=100234",
                "https://a.example/?shop=100234",
            ),
            (
                "API",
                "",
                "https://a.example/?key=100234",
                "https://a.example/?key=[secret]",
            ),
            (
                "DB",
                "",
                "postgres://u:hunter22@db/x",
                "postgres://u:[secret]@db/x",
            ),
            (
                "DB",
                "",
                "host=db password=hunter22",
                "host=db password=[secret]",
            ),
            ("DB_PW", "", "hunter22", "[secret]"),
            ("MAPS_ID", "key", "hunter22", "[secret]"),
            ("BOT", "", uuid, "[secret]"),
            ("BOT", "", "123456:ABC-DEF1234ghIkl", "[secret]"),
            ("WEBHOOK_ID", "", "hunter22", "[secret]"),
        ] {
            let mut redactor = Redactor::default();
            add_variable(name, &[label], value, &mut redactor);
            let mut text = value.to_owned();
            redactor.text(&mut text);
            assert_eq!(text, expected, "{name}");
        }
    }
}
