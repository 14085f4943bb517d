//! The checks on models.

use crate::text::suggest;
use crate::topology::check::all::Checker;
use crate::topology::check::backend::header_faults;
use crate::topology::names::is_http_url;
use crate::topology::{DEFAULT_MODEL, EmbeddingProvider, Embeddings, Model, Provider};

impl Checker<'_, '_> {
    pub(crate) fn model_exists(&mut self, at: &[&str], keys: &[&str], name: &str) {
        if !self.file.models.contains_key(name) {
            let fix = match name {
                DEFAULT_MODEL => {
                    "add `[models.default]` with `provider = \"local\"` or `\"openai\"`, or name another with `model`"
                        .into()
                }
                _ => suggest(name, self.file.models.keys().map(String::as_str)),
            };
            self.problems
                .add(at, keys, format!("there is no model `{name}`"), fix);
        }
    }

    pub(crate) fn model(&mut self, name: &str, model: &Model) {
        let at = &["models", name];
        for (index, fallback) in model.fallback.iter().enumerate() {
            self.model_exists(at, &["fallback", &index.to_string()], fallback);
        }
        self.endpoint(
            at,
            model.provider,
            &model.model,
            model.base_url.expose(),
            model.api_key.expose(),
        );
        self.add_all(at, header_faults(&["headers"], &model.headers));
        if model
            .temperature
            .is_some_and(|temperature| !(0.0..=2.0).contains(&temperature))
        {
            self.problems.add(
                at,
                &["temperature"],
                "the temperature is out of range",
                "use 0 to 2",
            );
        }
        if model
            .price
            .is_some_and(|price| !price.rates().iter().all(|rate| *rate >= 0.0))
        {
            self.problems.add(
                at,
                &["price"],
                "a price is below zero",
                "give the cost of a million tokens",
            );
        }
    }

    pub(crate) fn embeddings(&mut self, own: &Embeddings) {
        let provider = if own.provider == EmbeddingProvider::Openai {
            Provider::Openai
        } else {
            Provider::Local
        };
        self.endpoint(
            &["embeddings"],
            provider,
            &own.model,
            own.base_url.expose(),
            own.api_key.expose(),
        );
    }

    fn endpoint(
        &mut self,
        at: &[&str],
        provider: Provider,
        model: &str,
        base_url: &str,
        api_key: &str,
    ) {
        let mut refuse = |wrong: bool, key: &str, message: &str, fix: &str| {
            if wrong {
                self.problems.add(at, &[key], message, fix);
            }
        };
        if provider.protocol().is_none() {
            let message = "this provider runs in the process and has no `base_url`";
            return refuse(
                !base_url.is_empty(),
                "base_url",
                message,
                "for a server, set the provider to \"openai\"",
            );
        }
        let address = if base_url.is_empty() {
            provider.base_url()
        } else {
            base_url
        };
        let sample = match provider {
            Provider::Azure => "write it like \"https://RESOURCE.openai.azure.com/openai/v1\"",
            _ => "write it like \"https://api.example.com/v1\"",
        };
        refuse(
            !is_http_url(address),
            "base_url",
            "`base_url` is not a URL",
            sample,
        );
        let nameless = model.is_empty() && provider != Provider::LlamaCpp;
        refuse(
            nameless,
            "model",
            "the model has no name",
            "set `model` to the provider's name for it",
        );
        let keyless = base_url.is_empty() && address.starts_with("https") && api_key.is_empty();
        let fix = "set `api_key`, or the variable that it names; for a server of your own, set `base_url`";
        refuse(keyless, "api_key", "this provider needs an API key", fix);
        let garbled = !api_key.trim().bytes().all(|byte| byte.is_ascii_graphic());
        refuse(
            garbled,
            "api_key",
            "the key has a character that no key has",
            "copy it again",
        );
    }
}
