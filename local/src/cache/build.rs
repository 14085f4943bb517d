//! Puts a chat model into the cache, from the user's own files or from a download.
//!
//! Whatever would turn a model down is checked as early as it can be: before gigabytes are fetched,
//! and before they are quantised.

use std::fs;
use std::path::{Path, PathBuf};

use super::download::{Hub, Listing};
use super::location::{Location, Origin};
use super::quantise::Writer;
use super::source::Source;
use super::{shards, template_files};
use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::files;
use crate::gguf::Gguf;
use crate::gguf::names::{self, Models};
use crate::llama::config::{Config, Family};
use crate::published::{self, PublishedTensors};
use crate::settings::Settings;

/// Builds the model. The caller holds its lock.
pub(super) fn build(settings: &Settings, location: &Location, caller: &Caller) -> Result<()> {
    let builder = Builder { location, caller };
    match &location.origin {
        Origin::Folder(folder) => builder.convert_folder(folder),
        Origin::Gguf(parts) => builder.convert_gguf(parts, parts),
        Origin::Hub {
            repository,
            quantisation,
        } => {
            let hub = Hub::new(settings, repository, caller)?;
            builder.download(&hub, quantisation.as_deref())
        }
    }
}

struct Builder<'a> {
    location: &'a Location,
    caller: &'a Caller<'a>,
}

impl Builder<'_> {
    fn convert_folder(&self, folder: &Path) -> Result<()> {
        let shards = files::shards_in(folder)?;
        let source = Source::read(folder, &shards)?;
        source.vocabulary()?;
        self.quantise(&source, &published::in_safetensors(&shards)?)
    }

    /// `user_weights` are the parts again, unless they are a download that will be deleted.
    fn convert_gguf(&self, parts: &[PathBuf], user_weights: &[PathBuf]) -> Result<()> {
        let gguf = Gguf::open(parts)?;
        let cached = &self.location.cached;
        for (name, json) in gguf.as_files()? {
            let path = cached.join(name);
            fs::write(&path, json.to_string()).map_err(Error::cache(&path))?;
        }
        // What is wrong with those files is wrong with the one that they were taken from.
        let blame_gguf = |error| match error {
            Error::BadFile { reason, .. } => Error::bad_file(&parts[0], reason),
            other => other,
        };
        let source = Source::read(cached, user_weights).map_err(blame_gguf)?;
        source.vocabulary().map_err(blame_gguf)?;
        self.quantise(&source, &gguf.into_tensors(&source.config)?)
    }

    /// Builds the model from a download, which is deleted unless another try could resume it.
    fn download(&self, hub: &Hub, quantisation: Option<&str>) -> Result<()> {
        let staging = self.location.cached.join("download");
        fs::create_dir_all(&staging).map_err(Error::cache(&staging))?;
        let outcome = match quantisation {
            Some(wanted) => self.download_named_gguf(hub, wanted, &staging),
            None => self.download_either_format(hub, &staging),
        };
        let is_of_no_further_use = matches!(
            outcome,
            Ok(())
                | Err(Error::BadFile { .. }
                    | Error::UnsupportedModel(_)
                    | Error::UnsupportedQuantisation(_))
        );
        if is_of_no_further_use {
            let _ = fs::remove_dir_all(&staging);
        }
        outcome
    }

    /// Takes the safetensors if there are any, and otherwise a GGUF file.
    fn download_either_format(&self, hub: &Hub, staging: &Path) -> Result<()> {
        let refusal = match self.download_safetensors(hub, staging) {
            Err(refusal @ Error::Refused { .. }) => refusal,
            outcome => return outcome,
        };
        match gguf_models(hub, staging) {
            Ok(models) if !models.is_empty() => {
                self.download_gguf(hub, models.preferred()?, staging)
            }
            // With neither form on offer, the usual one is the one to report.
            Ok(_) | Err(Error::Refused { .. }) => Err(refusal),
            Err(error) => Err(error),
        }
    }

    fn download_named_gguf(&self, hub: &Hub, wanted: &str, staging: &Path) -> Result<()> {
        self.download_gguf(hub, gguf_models(hub, staging)?.named(wanted)?, staging)
    }

    fn download_gguf(&self, hub: &Hub, name: &str, staging: &Path) -> Result<()> {
        let mut parts = Vec::new();
        for part in names::parts(name) {
            parts.push(hub.fetch(&part, staging)?);
        }
        self.convert_gguf(&parts, &[])
    }

    fn download_safetensors(&self, hub: &Hub, staging: &Path) -> Result<()> {
        let config_path = hub.fetch(files::CONFIG, staging)?;
        let config_json = fs::read(&config_path).map_err(Error::cache(&config_path))?;
        Config::parse(&config_json, &config_path)?;

        hub.fetch(files::TOKENIZER, staging)?;
        let mut kept = Vec::new();
        for name in template_files::NAMES {
            match hub.fetch(name, staging) {
                Ok(_) => kept.push(name),
                Err(Error::Refused { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        // These come last, since the model loads as soon as they are in place.
        kept.extend([files::CONFIG, files::TOKENIZER]);
        let source = Source::read(staging, &[])?;
        source.vocabulary()?;

        let writer = Writer::create(&source, self.location.weights())?;
        shards::download_and_quantise(hub, staging, writer, self.caller)?;
        let cached = &self.location.cached;
        for name in kept {
            fs::rename(staging.join(name), cached.join(name)).map_err(Error::cache(cached))?;
        }
        Ok(())
    }

    fn quantise(&self, source: &Source, tensors: &PublishedTensors) -> Result<()> {
        Writer::create(source, self.location.weights())?.finish(tensors, self.caller)
    }
}

/// The GGUF models of a repository. It is an error if the hub says that they cannot run here.
fn gguf_models(hub: &Hub, staging: &Path) -> Result<Models> {
    let Listing {
        file_names,
        gguf_architecture,
    } = hub.list(staging)?;
    if !gguf_architecture.is_null() {
        Family::named(&gguf_architecture)?;
    }
    Ok(Models::among(file_names, hub.repository))
}
