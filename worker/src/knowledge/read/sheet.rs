//! Reads the rows of a spreadsheet, each of which becomes an entry of its own, and reads CSV.
//!
//! Notes may stand above the header, and a list of questions and answers may have no header at all.

use super::article::{Article, Block, one_line, web_url};
use super::table::labelled;

/// Of separators that fit equally well, the last is taken.
const SEPARATORS: [u8; 4] = [b'|', b',', b';', b'\t'];
/// The header and the separator are told from this many rows.
const ROWS_EXAMINED: usize = 30;

/// What the column is called whose cell is a row's title, with the likeliest first.
const TITLE_NAMES: [&str; 20] = [
    "question",
    "questions",
    "q",
    "问题",
    "問題",
    "标准问题",
    "问",
    "質問",
    "질문",
    "frage",
    "pregunta",
    "pergunta",
    "domanda",
    "vraag",
    "вопрос",
    "title",
    "标题",
    "標題",
    "titel",
    "subject",
];
const URL_NAMES: [&str; 6] = ["url", "link", "permalink", "链接", "网址", "連結"];

/// The cells of one row, without space around them.
pub(super) type Row = Vec<String>;

pub(super) fn read_csv(text: &str) -> Result<Article, String> {
    let fit = |separator: &u8| {
        let rows: Vec<Row> = rows(text, *separator).take(ROWS_EXAMINED).collect();
        let has_known_header = rows.iter().any(is_known_header);
        // The right separator gives many rows the same number of cells.
        let alike = |row: &Row| rows.iter().filter(|other| other.len() == row.len()).count();
        let most_alike = rows.iter().filter(|row| row.len() > 1).map(alike).max();
        (has_known_header, most_alike)
    };
    let separator = SEPARATORS.into_iter().max_by_key(fit).unwrap_or(b',');

    // A quote that is never closed takes the rest of the file into its cell, and this line with it.
    const LAST_LINE: &str = "end";
    let mut rows: Vec<Row> = rows(&format!("{text}\n{LAST_LINE}"), separator).collect();
    if rows.pop().is_none_or(|last| last != [LAST_LINE]) {
        let row = rows.len() + 1;
        return Err(format!("a quote in row {row} is never closed"));
    }
    Ok(Article {
        blocks: entries(rows),
        ..Article::default()
    })
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    // The text is valid UTF-8 and rows may differ in length, so reading cannot fail.
    let records = reader.into_records().map_while(Result::ok);
    records.map(|record| record.iter().map(|cell| cell.trim().to_owned()).collect())
}

/// Makes an entry of each row but the header.
pub(super) fn entries(mut rows: Vec<Row>) -> Vec<Block> {
    rows.retain(|row| filled(row) > 0);
    let place = header_place(&rows);
    let header = place.map(|place| rows[place].clone()).unwrap_or_default();
    let mut entries = Vec::new();
    for (index, row) in rows.into_iter().enumerate() {
        if place.is_some_and(|place| index < place) {
            entries.push(entry(&[], row));
        } else if row != header {
            entries.push(entry(&header, row));
        }
    }
    entries
}

fn header_place(rows: &[Row]) -> Option<usize> {
    let rows = &rows[..rows.len().min(ROWS_EXAMINED)];
    if let Some(place) = rows.iter().position(is_known_header) {
        return Some(place);
    }
    // A title or a note fills fewer cells than the table does. A header may lack its first.
    let width = rows.iter().map(filled).max()?;
    let least = width.saturating_sub(1).max(2);
    let place = rows.iter().position(|row| filled(row) >= least)?;
    let is_data = rows[place].iter().any(|cell| is_sentence(cell));
    (!is_data && place + 1 < rows.len()).then_some(place)
}

fn filled(row: &Row) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn is_known_header(row: &Row) -> bool {
    filled(row) > 1 && column(row, &TITLE_NAMES).is_some()
}

fn is_question(cell: &str) -> bool {
    cell.ends_with(['?', '？', '؟'])
}

/// Whether a cell is a sentence, and so no column's name. `No.` is an abbreviation.
fn is_sentence(cell: &str) -> bool {
    const MIN_BYTES: usize = 16;
    cell.len() >= MIN_BYTES && (is_question(cell) || cell.ends_with(['.', '。', '!', '！']))
}

/// The column with the first of these names that the header has.
fn column(header: &[String], names: &[&str]) -> Option<usize> {
    let is_named =
        |cell: &String, name: &str| cell.trim_end_matches([':', '：']).to_lowercase() == name;
    names
        .iter()
        .find_map(|name| header.iter().position(|cell| is_named(cell, name)))
}

fn entry(header: &[String], mut row: Row) -> Block {
    let title = match column(header, &TITLE_NAMES) {
        Some(column) => row.get(column).filter(|cell| !cell.is_empty()),
        None => row.iter().find(|cell| is_question(cell)),
    };
    let title = title.map(|title| one_line(title));
    let mut url = None;
    if let Some(column) = column(header, &URL_NAMES)
        && let Some(cell) = row.get_mut(column)
    {
        url = web_url(cell, None);
        if url.is_some() {
            cell.clear();
        }
    }
    let text = labelled(header, &row).join("\n");
    Block::Entry { title, url, text }
}
