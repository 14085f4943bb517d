//! Reads Markdown with its front matter, and plain text.
//!
//! Markdown may hold any HTML, so it is turned into HTML and read as that.

use pulldown_cmark::{Options, Parser};
use serde_json::Value;

use super::article::{Article, Block, one_line, web_url};
use super::html;

/// What site generators call an article's address.
const URL_KEYS: [&str; 5] = ["url", "permalink", "canonical_url", "canonical", "link"];
/// A longer first line is the start of the text, and not its title.
const MAX_TITLE_CHARS: usize = 100;

pub(super) fn read(text: &str) -> Result<Article, String> {
    let (matter, body) = split_front_matter(text)?;
    let field = |name: &str| {
        let mut fields = matter.as_object()?.iter();
        Some(fields.find(|(key, _)| key.eq_ignore_ascii_case(name))?.1)
    };
    if field("draft") == Some(&Value::Bool(true)) || field("published") == Some(&Value::Bool(false))
    {
        return Err("its front matter says that it is a draft".into());
    }
    let url = URL_KEYS
        .into_iter()
        .find_map(|key| web_url(field(key)?.as_str()?, None));

    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_HEADING_ATTRIBUTES;
    // A Markdown file has no navigation around it, so all of it is the article.
    let mut page = String::from("<main>");
    pulldown_cmark::html::push_html(&mut page, Parser::new_ext(body, options));
    let mut article = html::read(&page, url);
    if let Some(title) = field("title").filter(|title| !title.is_null()) {
        let title = one_line(&reach_shared::json::text(title));
        article.title = Some(title).filter(|title| !title.is_empty());
    }
    Ok(article)
}

/// Takes YAML between two `---`, or TOML between two `+++`, from the start of a text.
fn split_front_matter(text: &str) -> Result<(Value, &str), String> {
    let mut lines = text.trim_start().split_inclusive('\n');
    let opening = lines.next().unwrap_or_default();
    let fence = opening.trim();
    if !matches!(fence, "---" | "+++") {
        return Ok((Value::Null, text));
    }
    let rest = &text.trim_start()[opening.len()..];
    let mut length = 0;
    for line in lines {
        if line.trim() != fence {
            length += line.len();
            continue;
        }
        let matter = &rest[..length];
        let parsed: Result<Value, String> = if fence == "+++" {
            toml::from_str(matter).map_err(|error| error.message().to_owned())
        } else {
            serde_saphyr::from_str(matter).map_err(|error| error.to_string())
        };
        return match parsed {
            Ok(matter @ (Value::Object(_) | Value::Null)) => {
                Ok((matter, &rest[length + line.len()..]))
            }
            // Two rules with a paragraph between them are no front matter.
            Ok(_) => Ok((Value::Null, text)),
            Err(cause) => Err(format!(
                "its front matter cannot be read, so try quotes around its values: {}",
                cause.lines().next().unwrap_or_default()
            )),
        };
    }
    Ok((Value::Null, text))
}

/// Reads plain text. A short first line that stands alone and is no sentence is its title.
pub(super) fn read_plain(text: &str) -> Article {
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let paragraphs = lines.split(|line| line.is_empty());
    let mut paragraphs: Vec<&[&str]> = paragraphs.filter(|lines| !lines.is_empty()).collect();

    let mut article = Article::default();
    if let [[first], _, ..] = paragraphs[..]
        && first.chars().count() <= MAX_TITLE_CHARS
        && !first.ends_with(['.', '。', ',', '，', ':', '：'])
    {
        article.title = Some(one_line(first));
        paragraphs.remove(0);
    }
    for lines in paragraphs {
        article.blocks.push(Block::Text(unwrap_lines(lines)));
    }
    article
}

/// Joins the lines that were wrapped, and keeps those of a list apart.
fn unwrap_lines(lines: &[&str]) -> String {
    /// A shorter line ended because its writer wanted it to.
    const MIN_WRAPPED_BYTES: usize = 50;

    let is_wrapped = |line: &&str, next: &&str| {
        line.len() >= MIN_WRAPPED_BYTES && !next.starts_with(['-', '*', '•', '|'])
    };
    let joined = lines.chunk_by(is_wrapped);
    let joined: Vec<String> = joined.map(|lines| one_line(&lines.join("\n"))).collect();
    joined.join("\n")
}
