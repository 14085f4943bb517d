//! Reads the visible sheets of an Excel workbook.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{Data, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::article::{Article, Block};
use super::number_format::shown_number;
use super::sheet::{Row, entries};
use super::zipped;

/// Cells further to the right are left out.
const MAX_COLUMNS: usize = 256;
/// A merged cell is repeated in this many rows at most.
const MAX_MERGED_ROWS: usize = 100;

type Workbook = Xlsx<BufReader<File>>;

pub(super) fn read(path: &Path) -> Result<Article, String> {
    zipped::open(path)?;
    read_workbook(path).map_err(|error| format!("it is damaged: {error}"))
}

fn read_workbook(path: &Path) -> Result<Article, XlsxError> {
    let mut workbook: Workbook = calamine::open_workbook(path)?;
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet {
            let entries = entries(rows(&mut workbook, &sheet.name)?);
            if !entries.is_empty() {
                sheets.push((sheet.name, entries));
            }
        }
    }
    let has_several = sheets.len() > 1;
    let mut article = Article::default();
    for (text, entries) in sheets {
        // The name of a workbook's only sheet is seldom chosen.
        if has_several {
            article.blocks.push(Block::Heading { level: 1, text });
        }
        article.blocks.extend(entries);
    }
    Ok(article)
}

/// Reads cell by cell, since a grid up to one stray cell in a far corner would not fit in memory.
fn rows(workbook: &mut Workbook, sheet: &str) -> Result<Vec<Row>, XlsxError> {
    let merged = workbook.merge_cells_by_sheet_name(sheet)?;
    let mut rows: BTreeMap<u32, Row> = BTreeMap::new();
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        let style = cells.styles().get(style);
        let format = style.and_then(|style| style.number_format.as_ref());
        let format = format.map_or("", |format| &format.format_code);
        let text = shown(cell.get_value().clone().into(), format);
        let (row, column) = cell.get_position();
        if !text.is_empty() {
            set(rows.entry(row).or_default(), column as usize, text);
        }
    }
    // A cell that is merged downwards, such as a category, holds for each of its rows.
    for area in merged.iter().filter(|area| area.start.0 < area.end.0) {
        let (top, column) = area.start;
        let text = rows.get(&top).and_then(|row| row.get(column as usize));
        let text = text.cloned().unwrap_or_default();
        for (_, row) in rows.range_mut(top..=area.end.0).take(MAX_MERGED_ROWS) {
            set(row, column as usize, text.clone());
        }
    }
    Ok(rows.into_values().collect())
}

fn set(row: &mut Row, column: usize, text: String) {
    if column < MAX_COLUMNS {
        row.resize(row.len().max(column + 1), String::new());
        row[column] = text;
    }
}

/// A cell's value with the meaning that its format gives it.
fn shown(value: Data, format: &str) -> String {
    match value {
        Data::Float(number) => shown_number(number, format),
        Data::Int(number) => shown_number(number as f64, format),
        Data::DateTime(time) => shown_time(&time),
        Data::Error(_) => String::new(),
        other => other.to_string().trim().to_owned(),
    }
}

fn shown_time(time: &ExcelDateTime) -> String {
    const MINUTES_PER_DAY: f64 = 24.0 * 60.0;

    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        let minutes = (days * MINUTES_PER_DAY).round() as u64;
        return format!("{}:{:02}", minutes / 60, minutes % 60);
    }
    let (year, month, day, hour, minute, ..) = time.to_ymd_hms_milli();
    let date = format!("{year}-{month:02}-{day:02}");
    if days.fract() == 0.0 {
        date
    } else {
        format!("{date} {hour}:{minute:02}")
    }
}
