//! Cuts an article into passages, which are what a search finds.
//!
//! A passage never spans two headings, and starts with those that it stands under.

use std::path::Path;

use reach_shared::article::Found;
use reach_shared::text::head;
use serde::{Deserialize, Serialize};
use text_splitter::{ChunkConfig, ChunkSizer, TextSplitter};

use super::read::{Article, Block};
use crate::words::is_unspaced;

/// The most characters of a passage, without its headings.
const MAX_SIZE: usize = 1200;
/// A Chinese or Japanese character says about as much as this many letters.
const IDEOGRAPH_SIZE: usize = 3;
/// Every passage repeats its title and headings, so a longer title is cut, and a longer heading
/// counts as text.
const MAX_HEADING_CHARS: usize = 200;

/// A part of an article, as the index keeps it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Passage {
    pub found: Found,
    /// Whether the title is the article's own, and not just the name of its file.
    pub is_titled: bool,
    /// Its place in the file, from 0.
    pub place: usize,
}

struct Heading {
    level: usize,
    text: String,
}

/// Cuts up the article of the file `source`.
pub(super) fn cut(mut article: Article, source: &str) -> Vec<Passage> {
    take_title_from_heading(&mut article);
    let mut cutter = Cutter {
        source,
        title: article.title,
        url: article.url,
        headings: Vec::new(),
        section: String::new(),
        passages: Vec::new(),
    };
    for block in article.blocks {
        match block {
            Block::Heading { level, text } if is_short(&text) => {
                cutter.start_section(Heading { level, text })
            }
            Block::Heading { text, .. } | Block::Text(text) => {
                cutter.section += &text;
                cutter.section += "\n\n";
            }
            Block::Entry { title, url, text } => cutter.add(title, url, &text),
        }
    }
    cutter.finish()
}

fn is_short(heading: &str) -> bool {
    heading.chars().count() <= MAX_HEADING_CHARS
}

/// Makes the heading that an article opens with its title, unless it has another.
fn take_title_from_heading(article: &mut Article) {
    let Some(Block::Heading { level, text }) = article.blocks.first() else {
        return;
    };
    let has_peer = article.blocks[1..]
        .iter()
        .any(|block| matches!(block, Block::Heading { level: other, .. } if other <= level));
    // In a list of questions, the first is not the title of the others.
    if has_peer || !is_short(text) {
        return;
    }
    // A page's title often has the site's name beside the heading's words.
    if article.title.as_ref().is_none_or(|own| own.contains(text)) {
        article.title = Some(text.clone());
        article.blocks.remove(0);
    }
}

struct Cutter<'a> {
    source: &'a str,
    title: Option<String>,
    url: Option<String>,
    /// The headings that the current section stands under, outermost first.
    headings: Vec<Heading>,
    section: String,
    passages: Vec<Passage>,
}

impl Cutter<'_> {
    fn start_section(&mut self, heading: Heading) {
        self.end_section(heading.level);
        self.headings.retain(|outer| outer.level < heading.level);
        self.headings.push(heading);
    }

    /// Ends the section before a heading of this level.
    fn end_section(&mut self, next_level: usize) {
        let mut text = std::mem::take(&mut self.section);
        // A heading with nothing under it is a statement in large letters.
        if text.is_empty()
            && let Some(last) = self.headings.pop_if(|last| last.level >= next_level)
        {
            text = last.text;
        }
        self.add(None, None, text.trim());
    }

    /// Adds a text as one passage or several. Its own title and URL replace the article's.
    fn add(&mut self, title: Option<String>, url: Option<String>, text: &str) {
        let title = title.or_else(|| self.title.clone());
        let url = url.or_else(|| self.url.clone());
        let is_titled = title.is_some();
        let title = title.unwrap_or_else(|| name_as_title(self.source));
        let headings: Vec<&str> = self
            .headings
            .iter()
            .map(|heading| heading.text.as_str())
            .collect();
        for piece in split(text) {
            let text = if headings.is_empty() {
                piece.to_owned()
            } else {
                format!("{}\n{piece}", headings.join(" > "))
            };
            let title = head(&title, MAX_HEADING_CHARS).to_owned();
            self.passages.push(Passage {
                found: Found::new(self.source.to_owned(), title, text, url.clone()),
                is_titled,
                place: self.passages.len(),
            });
        }
    }

    fn finish(mut self) -> Vec<Passage> {
        self.end_section(0);
        self.passages
    }
}

fn name_as_title(source: &str) -> String {
    let stem = Path::new(source).file_stem().unwrap_or_default();
    stem.to_string_lossy().replace('_', " ")
}

/// Splits a text between paragraphs if it can, and else between lines, sentences or words.
fn split(text: &str) -> Vec<&str> {
    let size = Letters.size(text);
    if size == 0 {
        return Vec::new();
    }
    if size <= MAX_SIZE {
        return vec![text];
    }
    // Pieces of about one size leave no scrap at the end that says nothing by itself.
    let even = size.div_ceil(size.div_ceil(MAX_SIZE));
    let config = ChunkConfig::new(even..=MAX_SIZE).with_sizer(Letters);
    TextSplitter::new(config).chunks(text).collect()
}

/// Measures a text by how many letters would say as much.
struct Letters;

impl ChunkSizer for Letters {
    fn size(&self, text: &str) -> usize {
        if text.is_ascii() {
            return text.len();
        }
        let size = |c| if is_unspaced(c) { IDEOGRAPH_SIZE } else { 1 };
        text.chars().map(size).sum()
    }
}
