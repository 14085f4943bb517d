//! Reads a Word document: its headings, paragraphs, tables and links.
//!
//! Tracked changes count as accepted. Hidden text, comments, headers and footers are left out.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::article::{Article, Block, add_address, add_raised, one_line, web_url};
use super::table::Table;
use super::zipped::{self, Archive};

/// The elements whose content is outdated, or is a second copy for older programs.
const LEFT_OUT: [&str; 5] = ["del", "moveFrom", "pPrChange", "rPrChange", "Fallback"];

type Result<T> = std::result::Result<T, quick_xml::Error>;

pub(super) fn read(path: &Path) -> std::result::Result<Article, String> {
    let mut archive = zipped::open(path)?;
    // Word on the web gives the main part the second of these names.
    let names = ["document.xml", "document2.xml"];
    let Some((name, body)) = names
        .into_iter()
        .find_map(|name| Some((name, part(&mut archive, name)?)))
    else {
        return Err("it is no Word document".into());
    };
    let styles = part(&mut archive, "styles.xml").unwrap_or_default();
    let relations = part(&mut archive, &format!("_rels/{name}.rels")).unwrap_or_default();
    read_body(&body, &styles, &relations).map_err(|error| format!("it is damaged: {error}"))
}

fn part(archive: &mut Archive, name: &str) -> Option<String> {
    let mut text = String::new();
    let mut part = archive.by_name(&format!("word/{name}")).ok()?;
    part.read_to_string(&mut text).ok()?;
    Some(text)
}

fn xml_reader(xml: &str) -> Reader<&[u8]> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    reader
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    let mut attributes = element.attributes().flatten();
    let found = attributes.find(|attribute| attribute.key.local_name().into_inner() == name)?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into())
}

/// Calls `visit` with the name of each element, and the element.
fn for_each_element(xml: &str, mut visit: impl FnMut(&str, &BytesStart<'_>)) -> Result<()> {
    let mut reader = xml_reader(xml);
    loop {
        match reader.read_event()? {
            Event::Start(element) => visit(element.local_name().into_inner(), &element),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

/// The level of each style that makes a heading, by its id. Ids are translated, but names are not.
fn heading_styles(styles: &str) -> Result<HashMap<String, usize>> {
    let mut levels = HashMap::new();
    let mut id = String::new();
    for_each_element(styles, |name, element| {
        let value = || attribute(element, "val").unwrap_or_default().to_lowercase();
        let level = match name {
            "style" => {
                id = attribute(element, "styleId").unwrap_or_default();
                None
            }
            "name" if value() == "title" => Some(0),
            "name" => value()
                .strip_prefix("heading ")
                .and_then(|n| n.parse().ok()),
            "outlineLvl" => outline_level(&value()),
            _ => None,
        };
        if let Some(level) = level {
            levels.entry(id.clone()).or_insert(level);
        }
    })?;
    Ok(levels)
}

/// Outline levels count from 0, and 9 stands for ordinary text.
fn outline_level(value: &str) -> Option<usize> {
    match value.parse::<usize>() {
        Ok(level @ 0..9) => Some(level + 1),
        _ => None,
    }
}

fn read_body(body: &str, styles: &str, relations: &str) -> Result<Article> {
    let mut document = Document {
        heading_styles: heading_styles(styles)?,
        ..Document::default()
    };
    for_each_element(relations, |_, element| {
        let url = attribute(element, "Target").and_then(|target| web_url(&target, None));
        if let (Some(id), Some(url)) = (attribute(element, "Id"), url) {
            document.links.insert(id, url);
        }
    })?;

    let mut reader = xml_reader(body);
    loop {
        match reader.read_event()? {
            Event::Start(element) => match element.local_name().into_inner() {
                name if LEFT_OUT.contains(&name) => {
                    reader.read_to_end(element.name())?;
                }
                "t" => {
                    let text = reader.read_text(element.name())?;
                    document.add_text(&unescape(&text)?);
                }
                name => document.start(name, &element),
            },
            Event::End(element) => document.end(element.local_name().into_inner()),
            Event::Eof => return Ok(document.article),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Document {
    heading_styles: HashMap<String, usize>,
    /// The address of each link, by its id.
    links: HashMap<String, String>,
    article: Article,
    /// The text since the last paragraph or cell ended.
    text: String,
    /// The level of the paragraph, if it is a heading.
    level: Option<usize>,
    is_list_item: bool,
    /// Whether the current run of text is hidden or struck out.
    is_run_left_out: bool,
    is_run_raised: bool,
    /// The address of the link that is being read.
    address: Option<String>,
    /// How many tables are open. The text of an inner one goes to its cell of the outermost.
    table_depth: usize,
    table: Table,
    /// How many columns the current cell spans.
    columns: usize,
}

impl Document {
    fn add_text(&mut self, text: &str) {
        if self.is_run_left_out {
            return;
        }
        if self.is_run_raised {
            add_raised(&mut self.text, text);
        } else {
            self.text += text;
        }
    }

    fn start(&mut self, name: &str, element: &BytesStart<'_>) {
        let value = || attribute(element, "val").unwrap_or_default();
        let is_on = || !matches!(value().as_str(), "0" | "false" | "off");
        let is_outer_table = self.table_depth == 1;
        match name {
            "pStyle" => self.level = self.heading_styles.get(&value()).copied(),
            "outlineLvl" => self.level = outline_level(&value()),
            "numPr" => self.is_list_item = true,
            "r" => {
                self.is_run_left_out = false;
                self.is_run_raised = false;
            }
            "vertAlign" => self.is_run_raised = value() == "superscript",
            "vanish" | "strike" | "dstrike" => self.is_run_left_out |= is_on(),
            "tab" | "br" | "cr" => self.text.push(' '),
            "noBreakHyphen" => self.add_text("-"),
            "hyperlink" => {
                let id = attribute(element, "id").unwrap_or_default();
                self.address = self.links.get(&id).cloned();
            }
            "tbl" => self.table_depth += 1,
            "tr" if is_outer_table => self.table.start_row(),
            "tblHeader" if is_outer_table => self.table.has_header |= is_on(),
            "gridSpan" if is_outer_table => self.columns = value().parse().unwrap_or(1),
            "vMerge" if is_outer_table && value() != "restart" => self.text = self.table.above(),
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        match name {
            "hyperlink" => {
                if let Some(address) = self.address.take() {
                    add_address(&mut self.text, &address);
                }
            }
            "p" => self.end_paragraph(),
            "tc" if self.table_depth == 1 => {
                let text = one_line(&std::mem::take(&mut self.text));
                self.table
                    .add_cell(&text, std::mem::take(&mut self.columns), 1);
            }
            "tbl" => {
                self.table_depth -= 1;
                if self.table_depth == 0 {
                    let text = std::mem::take(&mut self.table).into_text();
                    self.article.blocks.push(Block::Text(text));
                }
            }
            _ => {}
        }
    }

    fn end_paragraph(&mut self) {
        let level = self.level.take();
        let is_list_item = std::mem::take(&mut self.is_list_item);
        if self.table_depth > 0 {
            self.text.push(' ');
            return;
        }
        let text = one_line(&std::mem::take(&mut self.text));
        let block = match level {
            _ if text.is_empty() => return,
            Some(level) => Block::Heading { level, text },
            None if is_list_item => Block::Text(format!("- {text}")),
            None => Block::Text(text),
        };
        self.article.blocks.push(block);
    }
}
