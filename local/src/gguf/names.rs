//! Picks a model among the GGUF files of a folder or a repository, by their names.
//!
//! By custom a name ends with its quantisation, as in `Qwen3-4B-Q4_K_M.gguf`. A large model may be
//! split into parts, from `NAME-00001-of-00003.gguf` on.

use crate::error::{Error, Result};

const EXTENSION: &str = ".gguf";
const FIRST_PART: &str = "-00001-of-";
/// What is taken from a repository when no quantisation is named, best first. Nothing is gained here
/// from more than 8 bits.
const PREFERRED: [&str; 7] = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "F16", "BF16"];
/// How the names of the quantisations that cannot be read begin.
const UNREADABLE: [&str; 3] = ["iq", "tq", "mxfp"];

/// The GGUF models in one place, each as the name of its first file.
pub(crate) struct Models {
    /// The folder or the repository, for errors.
    place: String,
    names: Vec<String>,
}

impl Models {
    pub(crate) fn among(mut names: Vec<String>, place: &str) -> Self {
        names.retain(|name| {
            let name = name.to_lowercase();
            // An `mmproj` file holds the part of a model that sees images.
            name.ends_with(EXTENSION) && !name.contains("mmproj")
        });
        let later_parts: Vec<_> = names
            .iter()
            .flat_map(|name| parts(name).split_off(1))
            .collect();
        names.retain(|name| !later_parts.contains(name));
        names.sort();
        Self {
            place: place.into(),
            names,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The model, if there is just one.
    pub(crate) fn only(&self) -> Result<&str> {
        match &self.names[..] {
            [name] => Ok(name),
            _ => Err(self.unclear("several GGUF models")),
        }
    }

    /// The model for a user who has named no quantisation.
    pub(crate) fn preferred(&self) -> Result<&str> {
        match PREFERRED.iter().find_map(|wanted| self.named(wanted).ok()) {
            Some(name) => Ok(name),
            None => self.only(),
        }
    }

    /// The model that has this quantisation, or this file name, in any case.
    pub(crate) fn named(&self, wanted: &str) -> Result<&str> {
        let found: Vec<_> = self
            .names
            .iter()
            .filter(|name| is_named(name, wanted))
            .collect();
        let name = match found[..] {
            [name] => name,
            [] => return Err(self.unclear(&format!("no GGUF model for `{wanted}`"))),
            _ => return Err(self.unclear(&format!("several GGUF models for `{wanted}`"))),
        };
        // This is known before gigabytes are fetched.
        let wanted = wanted.to_lowercase();
        if !wanted.ends_with(EXTENSION) && UNREADABLE.iter().any(|start| wanted.starts_with(start))
        {
            return Err(Error::UnsupportedQuantisation(name.clone()));
        }
        Ok(name)
    }

    fn unclear(&self, found: &str) -> Error {
        Error::UnclearGguf {
            problem: format!("{} has {found}", self.place),
            files: self.names.clone(),
        }
    }
}

fn is_named(name: &str, wanted: &str) -> bool {
    let name = name.to_lowercase();
    let wanted = wanted.to_lowercase();
    let stem = match name.rsplit_once(FIRST_PART) {
        Some((stem, _count)) => stem,
        None => name.trim_end_matches(EXTENSION),
    };
    let before = stem.strip_suffix(&wanted);
    name == wanted || before.is_some_and(|before| !before.ends_with(char::is_alphanumeric))
}

/// The names of all the files of the model whose first file is `name`.
pub(crate) fn parts(name: &str) -> Vec<String> {
    if let Some((stem, rest)) = name.rsplit_once(FIRST_PART)
        && let Some(count) = rest.strip_suffix(EXTENSION)
        && let Ok(count @ 1..) = count.parse::<u16>()
    {
        let part = |number| format!("{stem}-{number:05}-of-{rest}");
        return (1..=count).map(part).collect();
    }
    vec![name.into()]
}
