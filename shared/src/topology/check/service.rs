//! The checks on the store, the server's keys, notifications and schedules.

use std::time::Duration;

use crate::text::suggest;
use crate::topology::check::common::require_worker;
use crate::topology::fault::Faults;
use crate::topology::keys::database::DatabaseUrl;
use crate::topology::keys::file::{File, StoreSettings};
use crate::topology::keys::service::{Key, Notify, ServerSettings};
use crate::topology::names::is_http_url;

const MIN_LEASE: Duration = Duration::from_secs(1);
const MAX_KEY_NAME_BYTES: usize = 64;
const MIN_KEY_BYTES: usize = 16;

/// The keys that the manual of release 0.1.0 printed, which anyone can therefore try.
const PUBLISHED_KEYS: [&str; 2] = ["at-least-16-characters", "another-long-random-key"];
/// The signing key of that manual's webhook.
const PUBLISHED_SIGNING_KEY: &[u8] = b"not a real secret, only an example";

pub(super) fn check(file: &File, faults: &mut Faults<'_>) {
    check_store(&file.store, &mut faults.under(&["store"]));
    check_server(&file.server, &mut faults.under(&["server"]));
    for (name, target) in &file.notify {
        let faults = &mut faults.under(&["notify", name]);
        check_notify(target, &file.server.keys, faults);
    }
    check_schedules(file, faults);
}

fn check_store(store: &StoreSettings, faults: &mut Faults<'_>) {
    if matches!(store.url, DatabaseUrl::Mysql(_)) {
        let fix = "use SQLite or PostgreSQL";
        faults.add(&["url"], "a store cannot be on MySQL", fix);
    }
    if store.lease.0 < MIN_LEASE {
        faults.add(&["lease"], "this lease is too short", "use \"1s\" or more");
    }
}

fn check_server(server: &ServerSettings, faults: &mut Faults<'_>) {
    if let Some(url) = &server.console_url
        && !is_http_url(url)
    {
        let fix = "write it like \"https://reach.example.com\"";
        faults.add(&["console_url"], "this is not an HTTP URL", fix);
    }
    for (index, key) in server.keys.iter().enumerate() {
        let earlier = &server.keys[..index];
        check_key(key, earlier, &mut faults.element("keys", index));
    }
}

fn check_key(key: &Key, earlier: &[Key], faults: &mut Faults<'_>) {
    let name = &key.name;
    let is_forbidden = |c: char| c.is_control() || c == '/' || c == ':';
    if name.is_empty() || name.len() > MAX_KEY_NAME_BYTES || name.contains(is_forbidden) {
        let fix = "use up to 64 bytes, without `/` or `:`";
        faults.add(&["name"], "this is not a key's name", fix);
    }
    let secret = key.key.expose();
    if secret.len() < MIN_KEY_BYTES || !secret.chars().all(|c| c.is_ascii_graphic()) {
        let message = "a key has 16 or more ASCII characters, and no space";
        faults.add(&["key"], message, "make one with `openssl rand -hex 24`");
    }
    if PUBLISHED_KEYS.contains(&secret) {
        let message = "this key is a published example, so anyone could use it";
        faults.add(&["key"], message, "make one with `openssl rand -hex 24`");
    }
    if earlier.iter().any(|other| other.key == key.key) {
        let message = "an earlier entry has the same key";
        faults.add(&["key"], message, "give each its own");
    }
}

fn check_notify(target: &Notify, keys: &[Key], faults: &mut Faults<'_>) {
    if !is_http_url(target.url.expose()) {
        faults.add(&["url"], "`url` is not an HTTP URL", "");
    }
    let fix = "set `secret` to `whsec_` and the output of `openssl rand -base64 32`";
    let signing_key = target.signing_key();
    if target.service.is_none() && signing_key.is_none() {
        faults.add(&["secret"], "a webhook needs a signing secret", fix);
    }
    if signing_key.as_deref() == Some(PUBLISHED_SIGNING_KEY) {
        let message = "this secret is a published example, so anyone could sign with it";
        faults.add(&["secret"], message, fix);
    }
    if let Some(client) = &target.client
        && !keys.iter().any(|key| key.name == *client)
    {
        let fix = suggest(client, keys.iter().map(|key| key.name.as_str()));
        faults.add(&["client"], format!("there is no key `{client}`"), fix);
    }
}

fn check_schedules(file: &File, faults: &mut Faults<'_>) {
    for (index, schedule) in file.schedules.iter().enumerate() {
        let faults = &mut faults.element("schedules", index);
        let earlier = &file.schedules[..index];
        if earlier.iter().any(|other| other.name == schedule.name) {
            let message = "an earlier schedule has the same name";
            faults.add(&["name"], message, "give each its own");
        }
        if schedule.input.trim().is_empty() {
            faults.add(&["input"], "the request is empty", "say what is to be done");
        }
        if !schedule.ever_ticks() {
            faults.add(&["cron"], "there is no such day", "");
        }
        if let Some(worker) = &schedule.worker {
            require_worker(worker, file, &mut faults.under(&["worker"]));
        }
        let mut workers = file.workers.iter();
        let can_look = workers.any(|(name, worker)| {
            schedule.worker.as_ref().is_none_or(|own| own == name) && !worker.tools.is_empty()
        });
        if schedule.watch && !can_look {
            let message = "a standing goal needs a worker that can look things up";
            faults.add(&["watch"], message, "give its worker `tools`");
        }
    }
}
