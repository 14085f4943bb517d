//! Templates: Jinja text over the same variables as rules.
//!
//! A [`Template`] writes what a customer or a worker reads, such as a `reply`, with no model call.
//! It is one text, or a table with a text for each language.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::language::Language;
use crate::topology::expression::jinja::Jinja;
use crate::topology::expression::reads::Reads;
use crate::topology::expression::rule::Variables;

/// A Jinja template. Values put into it stay text: they are never read as template themselves.
#[derive(Debug, Clone)]
pub struct Template {
    /// There is at least one.
    versions: Vec<Version>,
    /// What any of them names.
    reads: Reads,
}

#[derive(Debug, Clone)]
struct Version {
    /// A template that is no table has none.
    language: Option<Language>,
    text: Jinja,
}

impl Template {
    fn of(versions: Vec<Version>) -> Self {
        let mut reads = Reads::default();
        for version in &versions {
            reads.add_template(version.text.reads());
        }
        Self { versions, reads }
    }

    /// The template as written. Of a table, it is each text after its language.
    pub fn source(&self) -> String {
        let mut lines = Vec::new();
        for Version { language, text } in &self.versions {
            lines.push(match language {
                Some(language) => format!("{}: {}", language.tag(), text.source()),
                None => text.source().to_owned(),
            });
        }
        lines.join("\n")
    }

    /// Each of its texts as written.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.versions.iter().map(|version| version.text.source())
    }

    /// Whether it is a table by language.
    pub(crate) fn is_by_language(&self) -> bool {
        self.versions[0].language.is_some()
    }

    /// What the template names.
    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// The text, without the space around it.
    pub fn render(&self, variables: &dyn Variables) -> Result<String, String> {
        let version = self.version_for(variables);
        version.text.render(variables, version.language)
    }

    /// The version in the reader's language, or else the shop's, or else English, or the first.
    fn version_for(&self, variables: &dyn Variables) -> &Version {
        if self.is_by_language() {
            for language in variables.locale().languages_for(variables.language()) {
                let mut versions = self.versions.iter();
                if let Some(version) = versions.find(|one| one.language == Some(language)) {
                    return version;
                }
            }
        }
        &self.versions[0]
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        Ok(Self::of(vec![Version {
            language: None,
            text: source.try_into()?,
        }]))
    }
}

impl AsRef<Reads> for Template {
    fn as_ref(&self) -> &Reads {
        &self.reads
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(TextOrTable)
    }
}

/// An untagged enum would hide what is wrong with a text behind "matches no variant".
struct TextOrTable;

impl<'de> Visitor<'de> for TextOrTable {
    type Value = Template;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a template in quotes, or a table of them such as { en = \"…\", zh = \"…\" }")
    }

    fn visit_str<E: Error>(self, source: &str) -> Result<Template, E> {
        Template::try_from(source.to_owned()).map_err(E::custom)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut table: M) -> Result<Template, M::Error> {
        let mut versions = Vec::new();
        while let Some(tag) = table.next_key::<String>()? {
            let language = Language::try_from(tag.clone()).map_err(M::Error::custom)?;
            if language.tag() != tag {
                return Err(M::Error::custom(format!(
                    "texts go by language alone; write `{}` for `{tag}`",
                    language.tag()
                )));
            }
            versions.push(Version {
                language: Some(language),
                text: table.next_value()?,
            });
        }
        if versions.is_empty() {
            return Err(M::Error::custom(
                "this table has no text; add one, such as en = \"…\"",
            ));
        }
        Ok(Template::of(versions))
    }
}

impl schemars::JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Template".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "A Jinja template, or a table with one for each language's tag.",
            "type": ["string", "object"],
            "additionalProperties": { "type": "string" },
            "minProperties": 1,
        })
    }
}
