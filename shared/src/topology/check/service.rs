//! The checks on the store, keys, notifications and schedules.

use crate::text::suggest;
use crate::topology::DatabaseUrl;
use crate::topology::check::all::Checker;
use crate::topology::names::is_http_url;

impl Checker<'_, '_> {
    pub(crate) fn service(&mut self) {
        let file = self.file;
        let mut refuse = |wrong: bool, at: &[&str], message: &str, fix: &str| {
            if wrong {
                self.problems.add(at, &[], message, fix);
            }
        };
        let on_mysql = matches!(file.store.url, DatabaseUrl::Mysql(_));
        refuse(
            on_mysql,
            &["store", "url"],
            "a store cannot be on MySQL",
            "use SQLite or PostgreSQL",
        );
        refuse(
            file.store.lease.0.as_secs() < 1,
            &["store", "lease"],
            "this lease is too short",
            "use \"1s\" or more",
        );
        let lost = file
            .server
            .console_url
            .as_ref()
            .is_some_and(|url| !is_http_url(url));
        refuse(
            lost,
            &["server", "console_url"],
            "this is not an HTTP URL",
            "write it like \"https://reach.example.com\"",
        );
        for (index, key) in file.server.keys.iter().enumerate() {
            let (number, secret) = (index.to_string(), key.key.expose());
            let at = |field| ["server", "keys", &number, field];
            let odd = !(1..=64).contains(&key.name.len())
                || key
                    .name
                    .contains(|c: char| c.is_control() || "/:".contains(c));
            refuse(
                odd,
                &at("name"),
                "this is not a key's name",
                "use up to 64 bytes, without `/` or `:`",
            );
            let weak = secret.len() < 16 || !secret.bytes().all(|byte| byte.is_ascii_graphic());
            refuse(
                weak,
                &at("key"),
                "a key has 16 or more ASCII characters, and no space",
                "make one with `openssl rand -hex 24`",
            );
            let taken = file.server.keys[..index]
                .iter()
                .any(|other| other.key == key.key);
            refuse(
                taken,
                &at("key"),
                "an earlier entry has the same key",
                "give each its own",
            );
        }
        for (name, target) in &file.notify {
            refuse(
                !is_http_url(target.url.expose()),
                &["notify", name, "url"],
                "`url` is not an HTTP URL",
                "",
            );
            let unsigned = target.service.is_none() && target.signing_key().is_none();
            let fix = "set `secret` to `whsec_` and the output of `openssl rand -base64 32`";
            refuse(
                unsigned,
                &["notify", name, "secret"],
                "a webhook needs a signing secret",
                fix,
            );
            let names = || file.server.keys.iter().map(|key| key.name.as_str());
            for client in target
                .client
                .iter()
                .filter(|client| !names().any(|name| name == *client))
            {
                refuse(
                    true,
                    &["notify", name, "client"],
                    &format!("there is no key `{client}`"),
                    &suggest(client, names()),
                );
            }
        }
        for (index, schedule) in file.schedules.iter().enumerate() {
            let number = index.to_string();
            let at = |field| ["schedules", &number, field];
            let taken = file.schedules[..index]
                .iter()
                .any(|other| other.name == schedule.name);
            refuse(
                taken,
                &at("name"),
                "an earlier schedule has the same name",
                "give each its own",
            );
            refuse(
                schedule.input.trim().is_empty(),
                &at("input"),
                "the request is empty",
                "say what is to be done",
            );
            refuse(
                !schedule.ever_ticks(),
                &at("cron"),
                "there is no such day",
                "",
            );
            for worker in schedule
                .worker
                .iter()
                .filter(|worker| !file.workers.contains_key(*worker))
            {
                let fix = suggest(worker, file.workers.keys().map(String::as_str));
                refuse(
                    true,
                    &at("worker"),
                    &format!("there is no worker `{worker}`"),
                    &fix,
                );
            }
        }
    }
}
