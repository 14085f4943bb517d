//! Reads the article in a web page, without the navigation, scripts and styles around it.
//!
//! Where a page marks its `<main>` part or its `<article>`s, nothing else is read.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use super::article::{Article, Block, add_address, add_raised, one_line, web_url};
use super::table::Table;

/// The elements whose content is no part of an article. Struck-out text no longer holds.
const LEFT_OUT: &str = "canvas del dialog footer iframe nav noscript object s script select \
    strike style svg template textarea";
/// The roles, classes and ids that mark such an element.
const FURNITURE: &str = "banner breadcrumb breadcrumbs complementary contentinfo cookie-banner \
    cookie-notice footer menu nav navbar navigation search sidebar site-footer site-header \
    skip-link toc";
/// The elements that are part of a line. Any other starts a new one.
const INLINE: &str = "a abbr b bdi bdo big button cite code data del dfn em font i img ins kbd label mark \
    nobr q s samp small span strike strong sub sup time tt u var wbr";
/// The elements that have no end tag.
const VOID: &str = "area base br col embed hr img input link meta source track wbr";
/// The elements that the next of their kind ends, if no end tag does.
const SELF_ENDING: &str = "dd dt li option td th tr";
/// Elements that are nested more deeply count as their parent.
const MAX_DEPTH: usize = 256;

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// Reads a page. Relative links start from `url`, or else from the address that the page gives.
pub(super) fn read(page: &str, url: Option<String>) -> Article {
    let mut emitter = DefaultEmitter::default();
    // The content of a script or a title is text, whatever tags it seems to have.
    emitter.naively_switch_states(true);
    let mut reader = Reader {
        url,
        ..Reader::default()
    };
    for token in Tokenizer::new_with_emitter(page, emitter).flatten() {
        match token {
            Token::StartTag(tag) => reader.start(&Tag(tag)),
            Token::EndTag(tag) => reader.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) => reader.add_text(&String::from_utf8_lossy(&text.value)),
            _ => {}
        }
    }
    reader.finish()
}

struct Tag(StartTag<()>);

impl Tag {
    fn name(&self) -> String {
        String::from_utf8_lossy(&self.0.name).into_owned()
    }

    fn attribute(&self, name: &str) -> Option<String> {
        let value = self.0.attributes.get(name.as_bytes())?;
        Some(String::from_utf8_lossy(&value.value).into_owned())
    }

    /// Whether one of the words of an attribute is among some names.
    fn has(&self, attribute: &str, names: &str) -> bool {
        let value = self.attribute(attribute).unwrap_or_default().to_lowercase();
        value.split_whitespace().any(|word| is_among(word, names))
    }

    fn span(&self, attribute: &str) -> usize {
        let span = self.attribute(attribute).unwrap_or_default();
        span.trim().parse().unwrap_or(1)
    }

    /// Whether it is hidden for good. A panel that opens at a click is part of the article.
    fn is_hidden(&self) -> bool {
        let style = self.attribute("style").unwrap_or_default().replace(' ', "");
        let is_panel = self.has("role", "region tabpanel")
            || self.has("hidden", "until-found")
            || self.attribute("aria-labelledby").is_some();
        (self.attribute("hidden").is_some() || style.contains("display:none")) && !is_panel
    }
}

/// Which part of the page something is in. The last kind that the page has is its article.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// A `<header>` or an `<aside>` of the whole page. Inside an article, these belong to it.
    Margin,
    #[default]
    Page,
    Article,
    Main,
}

/// An element whose end has yet to come.
#[derive(Default)]
struct Element {
    name: String,
    part: Part,
    is_left_out: bool,
    /// Where it leads, if it is a link.
    address: Option<String>,
    /// The columns and rows that it spans, if it is a cell.
    spans: Option<[usize; 2]>,
}

#[derive(Default)]
struct Reader {
    title: String,
    url: Option<String>,
    blocks: Vec<(Part, Block)>,
    open: Vec<Element>,
    /// The text since the last block or cell ended.
    text: String,
    /// The table that is being read. It is dropped if it turns out only to lay the page out.
    table: Option<Table>,
}

impl Reader {
    fn part(&self) -> Part {
        self.open.last().map_or(Part::Page, |element| element.part)
    }

    fn is_left_out(&self) -> bool {
        self.open.last().is_some_and(|element| element.is_left_out)
    }

    fn is_in(&self, name: &str) -> bool {
        self.open.iter().any(|element| element.name == name)
    }

    fn add_text(&mut self, text: &str) {
        if self.is_left_out() {
            return;
        }
        if self.open.last().is_some_and(|last| last.name == "title") {
            self.title += text;
        } else if self.is_in("sup") {
            add_raised(&mut self.text, text);
        } else {
            self.text += text;
        }
    }

    fn start(&mut self, tag: &Tag) {
        let name = tag.name();
        if name != "br" && !is_among(&name, INLINE) && !is_among(&name, LEFT_OUT) {
            self.end_paragraph();
        }
        if is_among(&name, SELF_ENDING) {
            self.end_sibling(&name);
        }
        if !self.is_left_out() {
            self.begin(&name, tag);
        }
        let is_empty = is_among(&name, VOID) || tag.0.self_closing;
        if !is_empty && self.open.len() < MAX_DEPTH {
            let element = self.element(name, tag);
            self.open.push(element);
        }
    }

    /// Ends a paragraph that has no end tag, since it can hold no block.
    fn end_paragraph(&mut self) {
        let is_block = |open: &Element| !is_among(&open.name, INLINE);
        if let Some(depth) = self.open.iter().rposition(is_block)
            && self.open[depth].name == "p"
        {
            self.close_to(depth);
        }
    }

    /// Ends an open element of the same kind, unless a list or table has begun inside it.
    fn end_sibling(&mut self, name: &str) {
        let is_cell = |name: &str| is_among(name, "td th");
        for depth in (0..self.open.len()).rev() {
            let open = &self.open[depth].name;
            if open == name || (is_cell(open) && is_cell(name)) {
                return self.close_to(depth);
            }
            if is_among(open, "dl ol table ul") {
                return;
            }
        }
    }

    /// Does what the start of an element calls for.
    fn begin(&mut self, name: &str, tag: &Tag) {
        if name == "table" || heading_level(name).is_some() {
            self.end_table();
        }
        if name == "br" {
            self.text.push('\n');
        } else if !is_among(name, INLINE) {
            self.end_block();
        }
        match (name, &mut self.table) {
            ("table", table) => *table = Some(Table::default()),
            ("tr", Some(table)) => table.start_row(),
            ("th" | "td", Some(table)) if table.row_count() <= 1 => table.has_header = name == "th",
            ("link", _) if tag.has("rel", "canonical") => self.take_url(tag.attribute("href")),
            ("meta", _) if tag.has("property", "og:url") => self.take_url(tag.attribute("content")),
            _ => {}
        }
    }

    fn take_url(&mut self, url: Option<String>) {
        if self.url.is_none() {
            self.url = web_url(&url.unwrap_or_default(), None);
        }
    }

    fn element(&self, name: String, tag: &Tag) -> Element {
        let part = match (name.as_str(), self.part()) {
            _ if name == "main" || tag.has("role", "main") => Part::Main,
            ("article", Part::Page) => Part::Article,
            ("header" | "aside", Part::Page) => Part::Margin,
            (_, outer) => outer,
        };
        // The class of a page's outermost elements names its layout, and a heading's id its words.
        let may_be_furniture = is_among(&name, "a div form header ol p section span table td ul");
        let is_furniture = may_be_furniture
            && ["role", "class", "id"]
                .iter()
                .any(|attribute| tag.has(attribute, FURNITURE));
        let mut element = Element {
            is_left_out: self.is_left_out()
                || is_among(&name, LEFT_OUT)
                || is_furniture
                || (tag.is_hidden() && name != "body"),
            part,
            ..Element::default()
        };
        match name.as_str() {
            "a" => element.address = self.address(&tag.attribute("href").unwrap_or_default()),
            "td" | "th" => element.spans = Some([tag.span("colspan"), tag.span("rowspan")]),
            _ => {}
        }
        element.name = name;
        element
    }

    fn address(&self, link: &str) -> Option<String> {
        if link.is_empty() || link.starts_with('#') {
            return None;
        }
        match link.strip_prefix("mailto:") {
            Some(email) => Some(email.to_owned()),
            None => web_url(link, self.url.as_deref()),
        }
    }

    fn end(&mut self, name: &str) {
        if let Some(depth) = self.open.iter().rposition(|open| open.name == name) {
            self.close_to(depth);
        }
    }

    /// Ends the open elements until `depth` of them are left.
    fn close_to(&mut self, depth: usize) {
        while self.open.len() > depth {
            self.close_last();
            self.open.pop();
        }
    }

    fn close_last(&mut self) {
        let Some(element) = self.open.last().filter(|element| !element.is_left_out) else {
            return;
        };
        if let Some(address) = &element.address {
            let is_in_heading = self.open.iter().any(|e| heading_level(&e.name).is_some());
            if !self.text.trim().is_empty() && !is_in_heading {
                add_address(&mut self.text, address);
            }
        } else if let (Some([columns, rows]), Some(table)) = (element.spans, &mut self.table) {
            table.add_cell(&one_line(&std::mem::take(&mut self.text)), columns, rows);
        } else if element.name == "table" {
            self.end_table();
        } else if !is_among(&element.name, INLINE) {
            self.end_block();
        }
    }

    /// Makes a block of the text so far. Inside a cell, the text goes on.
    fn end_block(&mut self) {
        if self.table.is_some() && self.open.iter().any(|element| element.spans.is_some()) {
            self.text.push('\n');
            return;
        }
        let text = std::mem::take(&mut self.text);
        if text.trim().is_empty() {
            return;
        }
        let level = self.open.iter().find_map(|open| heading_level(&open.name));
        let block = match level {
            Some(level) => Block::Heading {
                level,
                // Site generators put one of these after a heading, as a link to it.
                text: one_line(text.trim_end().trim_end_matches('¶')),
            },
            None if self.is_in("pre") => Block::Text(text.trim().to_owned()),
            None if self.is_in("li") => Block::Text(format!("- {}", one_line(&text))),
            None => Block::Text(one_line(&text)),
        };
        self.blocks.push((self.part(), block));
    }

    fn end_table(&mut self) {
        let text = self.table.take().map(Table::into_text).unwrap_or_default();
        if !text.is_empty() {
            self.blocks.push((self.part(), Block::Text(text)));
        }
    }

    fn bytes_in(&self, wanted: Part) -> usize {
        let bytes = |(part, block): &(Part, Block)| match block {
            Block::Text(text) if *part == wanted => text.len(),
            _ => 0,
        };
        self.blocks.iter().map(bytes).sum()
    }

    fn finish(mut self) -> Article {
        self.close_to(0);
        self.end_block();
        // Articles that are shorter than the rest of the page are teasers beside the real one.
        if self.bytes_in(Part::Article) < self.bytes_in(Part::Page) {
            for (part, _) in &mut self.blocks {
                if *part == Part::Article {
                    *part = Part::Page;
                }
            }
        }
        let parts = self.blocks.iter().map(|(part, _)| *part);
        let innermost = parts.max().unwrap_or_default();
        let mut blocks = Vec::new();
        let mut title = one_line(&self.title);
        for (part, block) in self.blocks {
            match block {
                _ if part == innermost => blocks.push(block),
                // The article's own heading may stand just outside it.
                Block::Heading { level: 1, text } if title.is_empty() => title = text,
                _ => {}
            }
        }
        Article {
            title: Some(title).filter(|title| !title.is_empty()),
            url: self.url,
            blocks,
        }
    }
}

/// The level of a heading. The question that opens a folded answer is one below all others.
fn heading_level(name: &str) -> Option<usize> {
    match name.as_bytes() {
        [b'h', digit @ b'1'..=b'6'] => Some(usize::from(digit - b'0')),
        b"summary" => Some(7),
        _ => None,
    }
}
