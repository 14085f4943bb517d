//! The checks on channels. Each kind needs some of the keys, and has no use for the others.

use url::Url;

use crate::language::Language;
use crate::topology::fault::Faults;
use crate::topology::keys::channel::{Channel, ChannelKind, SENDER, Wording};
use crate::topology::keys::file::File;
use crate::topology::names::{is_http_url, is_valid_name, safe_name};

/// Every customer holds a token, and can try guesses at its secret on their own machine.
const MIN_TOKEN_SECRET_BYTES: usize = 32;
const MIN_WEBHOOK_SECRET_BYTES: usize = 16;
const MAKE_A_SECRET: &str = "make one with `openssl rand -hex 24`";

pub(super) fn check(file: &File, faults: &mut Faults<'_>) {
    for (name, channel) in &file.channels {
        let faults = &mut faults.under(&["channels", name]);
        check_name(name, file, faults);
        check_keys_fit_the_kind(channel, faults);
        check_context(channel, faults);
        check_wording("title", channel.title.as_ref(), faults);
        check_wording("greeting", channel.greeting.as_ref(), faults);
        match channel.kind {
            ChannelKind::Web => check_web(channel, faults),
            ChannelKind::Chatwoot => {}
            ChannelKind::Telegram => check_telegram(channel, faults),
            ChannelKind::Wecom => check_wecom(channel, faults),
        }
        if !channel.url.expose().is_empty() && !is_http_url(channel.api()) {
            faults.add(&["url"], "`url` is not an HTTP URL", "");
        }
        if !channel.token.expose().chars().all(|c| c.is_ascii_graphic()) {
            let message = "a token has only ASCII characters, and no space";
            faults.add(&["token"], message, "copy it again");
        }
    }
}

fn check_name(name: &str, file: &File, faults: &mut Faults<'_>) {
    if !is_valid_name(name) {
        let message = format!("`{name}` cannot be part of the channel's address");
        faults.add(
            &[],
            message,
            "use up to 64 ASCII letters, digits, `_` and `-`",
        );
    }
    let client = Channel::client(name);
    if file.server.keys.iter().any(|key| key.name == client) {
        let message = format!("the key `{client}` would own this channel's conversations");
        faults.add(&[], message, "rename one of them");
    }
}

fn check_keys_fit_the_kind(channel: &Channel, faults: &mut Faults<'_>) {
    let (required, optional): (&[&str], &[&str]) = match channel.kind {
        ChannelKind::Web => (
            &[],
            &[
                "secret",
                "origins",
                "anonymous",
                "title",
                "colour",
                "greeting",
                "demo",
            ],
        ),
        ChannelKind::Chatwoot => (&["url", "token", "secret"], &[]),
        ChannelKind::Telegram => (&["token"], &["url", "secret", "webhook", "greeting"]),
        ChannelKind::Wecom => (&["corp_id", "secret", "token", "aes_key"], &["url"]),
    };
    let keys = [
        ("secret", !channel.secret.expose().is_empty()),
        ("origins", !channel.origins.is_empty()),
        ("anonymous", channel.anonymous),
        ("title", channel.title.is_some()),
        ("colour", channel.colour.is_some()),
        ("greeting", channel.greeting.is_some()),
        ("demo", !channel.demo.is_empty()),
        ("url", !channel.url.expose().is_empty()),
        ("token", !channel.token.expose().is_empty()),
        ("webhook", channel.webhook.is_some()),
        ("corp_id", !channel.corp_id.is_empty()),
        ("aes_key", !channel.aes_key.expose().is_empty()),
    ];
    let kind = channel.kind;
    for (key, is_set) in keys {
        if required.contains(&key) && !is_set {
            faults.add(&[key], format!("a `{kind}` channel needs `{key}`"), "");
        } else if is_set && !required.contains(&key) && !optional.contains(&key) {
            let message = format!("a `{kind}` channel has no use for `{key}`");
            faults.add(&[key], message, "remove it");
        }
    }
}

fn check_context(channel: &Channel, faults: &mut Faults<'_>) {
    for (key, rule) in &channel.context {
        for name in &rule.reads().variables {
            if name != SENDER && name != "now" {
                let message = format!("there is no variable `{name}` here");
                let fix = "read a field of `sender`, or put a fixed text in single quotes";
                faults.add(&["context", key], message, fix);
            }
        }
    }
}

fn check_wording(key: &str, wording: Option<&Wording>, faults: &mut Faults<'_>) {
    let Some(Wording::ByLanguage(texts)) = wording else {
        return;
    };
    if texts.is_empty() {
        faults.add(
            &[key],
            "this table has no text",
            "add one, such as en = \"…\"",
        );
    }
    for tag in texts.keys() {
        if Language::from_tag(tag).is_none_or(|language| language.tag() != tag) {
            let fix = "write a language's tag alone, such as `en` or `zh`";
            faults.add(&[key, tag], format!("`{tag}` is not a language"), fix);
        }
    }
}

fn check_web(channel: &Channel, faults: &mut Faults<'_>) {
    let secret = channel.secret.expose();
    if secret.is_empty() && !channel.anonymous && channel.demo.is_empty() {
        let fix = "set `secret` for signed-in customers, or `anonymous = true`";
        faults.add(&[], "nobody can write to this channel", fix);
    }
    if !secret.is_empty() && secret.len() < MIN_TOKEN_SECRET_BYTES {
        let message = "a secret that signs tokens has 32 or more characters";
        faults.add(&["secret"], message, MAKE_A_SECRET);
    }
    for (index, written) in channel.origins.iter().enumerate() {
        let fix = match Url::parse(written) {
            Ok(url) if is_http_url(written) && !written.contains('*') => {
                let origin = url.origin().ascii_serialization();
                if origin == *written {
                    continue;
                }
                format!("write \"{origin}\"")
            }
            _ => "list each site, like \"https://shop.example.com\"".to_owned(),
        };
        let message = "this is not an origin as a browser sends it";
        faults.element("origins", index).add(&[], message, fix);
    }
    if let Some(colour) = &channel.colour {
        let digits = colour.strip_prefix('#').unwrap_or("");
        if digits.len() != 6 || !digits.chars().all(|c| c.is_ascii_hexdigit()) {
            faults.add(
                &["colour"],
                "this is not a colour",
                "write it like \"#1f6feb\"",
            );
        }
    }
}

fn check_telegram(channel: &Channel, faults: &mut Faults<'_>) {
    let secret = channel.secret.expose();
    if !secret.is_empty()
        && (secret.len() < MIN_WEBHOOK_SECRET_BYTES || safe_name(secret) != secret)
    {
        let message = "this secret needs 16 or more ASCII letters, digits, `_` and `-`";
        faults.add(&["secret"], message, MAKE_A_SECRET);
    }
    if let Some(webhook) = &channel.webhook {
        if !webhook.starts_with("https://") || !is_http_url(webhook) {
            let fix = "write it like \"https://reach.example.com/channels/NAME\"";
            faults.add(&["webhook"], "Telegram needs an HTTPS URL", fix);
        }
        if secret.is_empty() {
            faults.add(&["webhook"], "a webhook needs a `secret`", MAKE_A_SECRET);
        }
    }
}

fn check_wecom(channel: &Channel, faults: &mut Faults<'_>) {
    if !channel.aes_key.expose().is_empty() && channel.cipher_key().is_none() {
        let message = "an EncodingAESKey has 43 letters and digits";
        faults.add(&["aes_key"], message, "copy it again from WeCom");
    }
}
