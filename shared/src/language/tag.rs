//! A language, with its tag, its name and its way of writing a sum.

use serde::Deserialize;

/// The languages whose decimal separator is a comma.
const DECIMAL_COMMA: &str = "af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka \
    kk lt lv mk nb nl nn no pl pt ro ru sk sl sq sr sv tr uk uz vi";

/// A language, whatever its region or script.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", description = "A language tag, such as `en` or `zh`.")]
pub struct Language(pub(super) isolang::Language);

impl Language {
    /// English.
    pub const ENGLISH: Self = Self(isolang::Language::Eng);
    /// Chinese.
    pub const CHINESE: Self = Self(isolang::Language::Zho);
    /// Japanese.
    pub const JAPANESE: Self = Self(isolang::Language::Jpn);

    /// The language of a tag or a locale's name, such as `de`, `zh-CN` or `pt_BR.UTF-8`.
    pub fn from_tag(tag: &str) -> Option<Self> {
        let mut subtags = tag.trim().split(|c: char| !c.is_ascii_alphabetic());
        let primary = subtags.next()?.to_ascii_lowercase();
        let language = match primary.as_str() {
            // These say that the language is unknown, or that there are several or none.
            "und" | "mis" | "mul" | "zxx" => return None,
            // Detectors name the standard variety, where a tag names the whole language.
            "cmn" => isolang::Language::Zho,
            "pes" => isolang::Language::Fas,
            code if code.len() == 2 => isolang::Language::from_639_1(code)?,
            code => isolang::Language::from_639_3(code)?,
        };
        Some(Self(language))
    }

    /// Its primary BCP 47 tag, such as `de`.
    pub fn tag(self) -> &'static str {
        self.0.to_639_1().unwrap_or(self.0.to_639_3())
    }

    /// Its name in English, such as `German`.
    pub fn name(self) -> &'static str {
        self.0.to_name()
    }

    /// What stands between a sum's whole part and its cents.
    pub(crate) fn decimal_separator(self) -> char {
        if DECIMAL_COMMA.split(' ').any(|tag| tag == self.tag()) {
            ','
        } else {
            '.'
        }
    }
}

impl Default for Language {
    fn default() -> Self {
        Self::ENGLISH
    }
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(tag: String) -> Result<Self, String> {
        Self::from_tag(&tag).ok_or_else(|| {
            format!("`{tag}` is not a language; write its tag, such as `en`, `zh` or `ja`")
        })
    }
}
