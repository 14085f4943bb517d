//! The checks on models and on `[embeddings]`.

use crate::topology::check::common::{check_headers, require_model};
use crate::topology::fault::Faults;
use crate::topology::keys::file::File;
use crate::topology::keys::learning::{EmbeddingProvider, Embeddings};
use crate::topology::keys::model::{Model, Provider};
use crate::topology::names::is_http_url;

pub(super) fn check(file: &File, faults: &mut Faults<'_>) {
    for (name, model) in &file.models {
        check_model(model, file, &mut faults.under(&["models", name]));
    }
    if let Some(embeddings) = &file.embeddings {
        Endpoint::of_embeddings(embeddings).check(&mut faults.under(&["embeddings"]));
    }
}

fn check_model(model: &Model, file: &File, faults: &mut Faults<'_>) {
    for (index, fallback) in model.fallback.iter().enumerate() {
        require_model(fallback, file, &mut faults.element("fallback", index));
    }
    Endpoint::of_model(model).check(faults);
    check_headers(&model.headers, faults);
    if let Some(temperature) = model.temperature
        && !(0.0..=2.0).contains(&temperature)
    {
        let message = "the temperature is out of range";
        faults.add(&["temperature"], message, "use 0 to 2");
    }
    if let Some(price) = model.price
        && !price.is_valid()
    {
        let fix = "give the cost of a million tokens";
        faults.add(&["price"], "a price is below zero", fix);
    }
}

/// The keys that a model's table and `[embeddings]` have in common.
struct Endpoint<'a> {
    provider: Provider,
    model: &'a str,
    base_url: &'a str,
    api_key: &'a str,
}

impl<'a> Endpoint<'a> {
    fn of_model(model: &'a Model) -> Self {
        Self {
            provider: model.provider,
            model: &model.model,
            base_url: model.base_url.expose(),
            api_key: model.api_key.expose(),
        }
    }

    fn of_embeddings(embeddings: &'a Embeddings) -> Self {
        Self {
            provider: match embeddings.provider {
                EmbeddingProvider::Openai => Provider::Openai,
                EmbeddingProvider::Local => Provider::Local,
            },
            model: &embeddings.model,
            base_url: embeddings.base_url.expose(),
            api_key: embeddings.api_key.expose(),
        }
    }

    fn check(&self, faults: &mut Faults<'_>) {
        if self.provider.protocol().is_some() {
            self.check_hosted(faults);
        } else if !self.base_url.is_empty() {
            faults.add(
                &["base_url"],
                "this provider runs in the process and has no `base_url`",
                "for a server, set the provider to \"openai\"",
            );
        }
    }

    fn check_hosted(&self, faults: &mut Faults<'_>) {
        let has_own_server = !self.base_url.is_empty();
        let address = if has_own_server {
            self.base_url
        } else {
            self.provider.base_url()
        };
        if !is_http_url(address) {
            let fix = match self.provider {
                Provider::Azure => "write it like \"https://RESOURCE.openai.azure.com/openai/v1\"",
                _ => "write it like \"https://api.example.com/v1\"",
            };
            faults.add(&["base_url"], "`base_url` is not a URL", fix);
        }
        // llama.cpp serves one model, whatever a request calls it.
        if self.model.is_empty() && self.provider != Provider::LlamaCpp {
            let fix = "set `model` to the provider's name for it";
            faults.add(&["model"], "the model has no name", fix);
        }
        if !has_own_server && address.starts_with("https") && self.api_key.is_empty() {
            let fix = "set `api_key`, or the variable that it names; \
                for a server of your own, set `base_url`";
            faults.add(&["api_key"], "this provider needs an API key", fix);
        }
        if !self.api_key.trim().chars().all(|c| c.is_ascii_graphic()) {
            let message = "the key has a character that no key has";
            faults.add(&["api_key"], message, "copy it again");
        }
    }
}
