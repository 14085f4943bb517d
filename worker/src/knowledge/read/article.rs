//! What every reader makes of a file: a title, a URL, and headings and text in their order.

use url::Url;

use crate::words::is_unspaced;

/// The content of one file, without its formatting.
#[derive(Debug, Default)]
pub(in crate::knowledge) struct Article {
    /// The title that the file declares. Without one, its first heading may serve.
    pub title: Option<String>,
    /// Where customers can read it.
    pub url: Option<String>,
    pub blocks: Vec<Block>,
}

#[derive(Debug)]
pub(in crate::knowledge) enum Block {
    /// A heading. A lower level is further out.
    Heading { level: usize, text: String },
    /// A paragraph, an item of a list, or a table with a line for each row.
    Text(String),
    /// A row of a spreadsheet, which is a small article of its own.
    Entry {
        title: Option<String>,
        url: Option<String>,
        text: String,
    },
}

/// Puts a text on one line. A line that was wrapped inside Chinese text is joined without a space.
pub(super) fn one_line(text: &str) -> String {
    let mut joined = String::with_capacity(text.len());
    for line in text.lines() {
        let mut needs_space =
            !(joined.ends_with(is_unspaced) && line.trim().starts_with(is_unspaced));
        for word in line.split_whitespace() {
            if needs_space && !joined.is_empty() {
                joined.push(' ');
            }
            joined.push_str(word);
            needs_space = true;
        }
    }
    joined
}

/// The address that a link leads to, if it is one on the web. Customers are shown these, so no
/// other kind may pass.
pub(super) fn web_url(link: &str, base: Option<&str>) -> Option<String> {
    let link = link.trim();
    let (url, is_absolute) = match Url::parse(link) {
        Ok(url) => (url, true),
        Err(_) => (Url::parse(base?).ok()?.join(link).ok()?, false),
    };
    if !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    // An answer is checked against the link as the shop spells it.
    let is_plain = link.starts_with("http") && !link.contains(|c: char| c.is_whitespace());
    if is_absolute && is_plain {
        Some(link.to_owned())
    } else {
        Some(url.into())
    }
}

/// Adds the address of a link after its words, with which `text` ends, unless they say it already.
pub(super) fn add_address(text: &mut String, address: &str) {
    if !text.trim_end().ends_with(address) {
        *text += &format!(" ({address})");
    }
}

/// Adds a superscript to a text. Cents or a footnote's number must not become digits of a price.
pub(super) fn add_raised(text: &mut String, raised: &str) {
    if text.ends_with(char::is_numeric) && raised.starts_with(char::is_numeric) {
        text.push('^');
    }
    *text += raised;
}
