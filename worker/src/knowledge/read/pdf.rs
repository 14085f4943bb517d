//! Reads a PDF, and tells its lines, paragraphs, headings and tables from where its text stands.

use std::collections::BTreeMap;
use std::path::Path;

use lopdf::{Document, LoadOptions};
use unicode_normalization::UnicodeNormalization;

use super::MAX_UNPACKED_MIB;
use super::article::{Article, Block, one_line};
use super::pdf_text::{Pages, Piece};
use super::table::Table;
use crate::words::is_unspaced;

/// Distances are in shares of the font's size. A wider gap parts two words, or two cells.
const WORD_GAP: f32 = 0.15;
const CELL_GAP: f32 = 0.9;
/// Text that stands this much higher or lower is on another line, and not just raised.
const LINE_GAP: f32 = 0.6;
/// After the end of a sentence, a line that is further down than this starts a paragraph.
const PARAGRAPH_GAP: f32 = 1.9;
/// A line of this width was wrapped. So was one of the lesser width, if no capital follows it.
const FULL_WIDTH: f32 = 25.0;
const NARROW_WIDTH: f32 = 8.0;
/// A line in letters this much larger than most is a heading.
const HEADING_SIZE: f32 = 1.12;
/// If more than one character in this many is unknown, the text is of no use.
const CHARS_PER_UNKNOWN: usize = 10;

struct Line {
    /// It has several only if there are wide gaps in it.
    cells: Vec<String>,
    left: f32,
    right: f32,
    y: f32,
    size: f32,
}

pub(super) fn read(path: &Path) -> Result<Article, String> {
    let damaged = |error| format!("it is damaged, or has a password: {error}");
    let options = LoadOptions::with_max_decompressed_size((MAX_UNPACKED_MIB << 20) as usize);
    let document = Document::load_with_options(path, options).map_err(damaged)?;
    if document.is_encrypted() {
        return Err("it has a password; save a copy without one".into());
    }
    let mut pages = Pages::new(&document);
    let mut lines = Vec::new();
    for page in document.page_iter() {
        lines.extend(lines_of(pages.read(page).map_err(damaged)?));
    }

    let chars = || {
        lines
            .iter()
            .flat_map(|line| &line.cells)
            .flat_map(|cell| cell.chars())
    };
    if !chars().any(char::is_alphabetic) && !chars().any(is_unknown) {
        return Err("it has no text, so it may be a scan; run it through OCR".into());
    }
    if chars().filter(|c| is_unknown(*c)).count() * CHARS_PER_UNKNOWN > chars().count() {
        return Err(
            "its fonts do not say what their letters are; export it again, or use OCR".into(),
        );
    }
    Ok(Article {
        blocks: blocks(&lines),
        ..Article::default()
    })
}

fn is_unknown(c: char) -> bool {
    c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace())
}

/// Joins the pieces of one page into lines.
fn lines_of(pieces: Vec<Piece>) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for piece in pieces {
        match lines.last_mut() {
            Some(line) if (line.y - piece.y).abs() <= LINE_GAP * line.size.max(piece.size) => {
                line.add(&piece);
            }
            _ => lines.push(Line {
                cells: vec![piece.text],
                left: piece.left,
                right: piece.right,
                y: piece.y,
                size: piece.size,
            }),
        }
    }
    lines.retain(|line| line.cells.iter().any(|cell| !cell.trim().is_empty()));
    for cell in lines.iter_mut().flat_map(|line| &mut line.cells) {
        *cell = plain(&in_reading_order(cell));
    }
    lines
}

impl Line {
    fn add(&mut self, piece: &Piece) {
        let gap = (piece.left - self.right) / piece.size;
        let text = &piece.text;
        self.right = piece.right;
        match self.cells.last_mut() {
            // The bullet of a list stands apart too, but is no cell.
            Some(cell) if gap < CELL_GAP || !cell.contains(char::is_alphanumeric) => {
                let is_inside_chinese =
                    cell.ends_with(is_unspaced) && text.starts_with(is_unspaced);
                if gap > WORD_GAP && !is_inside_chinese {
                    cell.push(' ');
                }
                cell.push_str(text);
                // A line is a heading only if all of it is large.
                if text.contains(char::is_alphanumeric) {
                    self.size = self.size.min(piece.size);
                }
            }
            _ => self.cells.push(text.clone()),
        }
    }

    /// Whether the next line belongs to the same paragraph, heading or table.
    fn goes_on_with(&self, next: &Self) -> bool {
        let is_row = self.cells.len() > 1;
        if is_row || next.cells.len() > 1 {
            return is_row && next.cells.len() > 1;
        }
        let width = (self.right - self.left) / self.size;
        let starts_anew = next.cells[0]
            .trim()
            .starts_with(|c: char| c.is_uppercase() || !c.is_alphabetic());
        let is_wrapped = width >= FULL_WIDTH || (width >= NARROW_WIDTH && !starts_anew);
        // A sentence also goes on in the next column, or on the next page.
        let ends_sentence = self.cells[0]
            .trim()
            .ends_with(['.', '!', '?', ':', '。', '！', '？', '：']);
        let is_close = (0.0..PARAGRAPH_GAP).contains(&((self.y - next.y) / self.size));
        (self.size - next.size).abs() < 0.5 && is_wrapped && (is_close || !ends_sentence)
    }
}

/// Arabic and Hebrew are drawn from the left like all text, and so come last letter first.
fn in_reading_order(text: &str) -> String {
    let is_from_the_right = |c: char| {
        let is_in_script =
            matches!(c, '\u{590}'..='\u{6ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
        is_in_script && !c.is_numeric()
    };
    if !text.contains(is_from_the_right) {
        return text.to_owned();
    }
    let mut words = Vec::new();
    let drawn: Vec<&str> = text.split_whitespace().collect();
    // Numbers, and runs of words in other scripts, keep their own order.
    let is_other = |word: &str| !word.contains(is_from_the_right);
    for run in drawn.chunk_by(|a, b| is_other(a) && is_other(b)).rev() {
        if is_other(run[0]) {
            words.push(run.join(" "));
        } else {
            words.push(turned_round(run[0]));
        }
    }
    words.join(" ")
}

/// A word backwards, except for any number in it.
fn turned_round(word: &str) -> String {
    let chars: Vec<char> = word.chars().collect();
    let is_of_number = |c: &char| c.is_numeric() || matches!(c, '.' | ',');
    let pieces = chars.chunk_by(|a, b| is_of_number(a) && is_of_number(b));
    pieces.rev().flatten().collect()
}

/// Undoes ligatures, and the radicals that some fonts give for the characters that look like them.
fn plain(text: &str) -> String {
    let mut plain = String::new();
    for c in text.chars() {
        match c {
            '\u{2e80}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => {
                plain.extend(c.nfkc());
            }
            _ => plain.push(c),
        }
    }
    plain
}

fn blocks(lines: &[Line]) -> Vec<Block> {
    let usual_size = usual_size(lines);
    let mut blocks = Vec::new();
    for lines in lines.chunk_by(Line::goes_on_with) {
        let first = &lines[0];
        if first.cells.len() > 1 {
            blocks.push(Block::Text(table(lines)));
            continue;
        }
        let texts: Vec<&str> = lines.iter().map(|line| line.cells[0].as_str()).collect();
        let text = one_line(&texts.join("\n"));
        if first.size >= usual_size * HEADING_SIZE {
            // Only the order of levels matters, and larger letters are further out.
            let level = usize::from(u16::MAX - first.size.round() as u16);
            blocks.push(Block::Heading { level, text });
        } else {
            blocks.push(Block::Text(text));
        }
    }
    blocks
}

/// The size that most of the text has.
fn usual_size(lines: &[Line]) -> f32 {
    let mut bytes_by_size: BTreeMap<u32, usize> = BTreeMap::new();
    for line in lines {
        let bytes: usize = line.cells.iter().map(String::len).sum();
        *bytes_by_size.entry(line.size.to_bits()).or_default() += bytes;
    }
    let most = bytes_by_size.into_iter().max_by_key(|(_, bytes)| *bytes);
    most.map_or(0.0, |(size, _)| f32::from_bits(size))
}

fn table(lines: &[Line]) -> String {
    let mut table = Table::default();
    for line in lines {
        table.start_row();
        for cell in &line.cells {
            table.add_cell(&one_line(cell), 1, 1);
        }
    }
    table.into_text()
}
