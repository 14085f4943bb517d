//! The keys of `[locale]`: the shop's time zone and its usual language.

use chrono::DateTime;
use chrono_tz::{TZ_VARIANTS, Tz};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::language::Language;
use crate::text;
use crate::time::{self, Millis};

/// The shop's time zone and its usual language.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Locale {
    /// The zone of the date that models see, templates print and SQL tools work in.
    /// The default is UTC.
    pub timezone: Zone,
    /// The language for a customer whose messages show none, or in whose language a text is
    /// missing. The default is English.
    pub language: Language,
}

impl Locale {
    /// The languages in which to look for a text for this customer, the best first.
    pub fn languages_for(self, customers: Language) -> [Language; 3] {
        [customers, self.language, Language::ENGLISH]
    }
}

/// A time zone. Its name may be written in any case.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", description = "An IANA time zone.")]
pub struct Zone(Tz);

impl Zone {
    /// Its IANA name.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// Whether it is the default zone.
    pub fn is_utc(self) -> bool {
        self.0 == Tz::UTC
    }

    /// A moment on this zone's clock.
    pub fn local(self, at: Millis) -> DateTime<Tz> {
        time::utc(at).with_timezone(&self.0)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        for zone in TZ_VARIANTS {
            if zone.name().eq_ignore_ascii_case(&name) {
                return Ok(Self(zone));
            }
        }
        // A name may come from a URL, and be of any length.
        let name = text::head(&name, 64);
        let fix = text::suggest(name, TZ_VARIANTS.map(Tz::name));
        Err(format!("there is no time zone `{name}`; {fix}"))
    }
}
