//! Makes an [`Article`] of a file, by the reader that its extension names.

mod article;
mod docx;
mod html;
mod markdown;
mod number_format;
mod pdf;
mod pdf_text;
mod sheet;
mod table;
mod xlsx;
mod zipped;

use std::panic::catch_unwind;
use std::path::Path;

pub(super) use article::{Article, Block};
use reach_shared::file::read_text;

/// The size of the largest file that is read.
const MAX_FILE_MIB: u64 = 64;
/// The most that the compressed parts of one file may unpack to.
const MAX_UNPACKED_MIB: u64 = 256;

/// Reads a file. The error is written to follow the file's name.
pub(super) fn article(path: &Path) -> Result<Article, String> {
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if metadata.len() > MAX_FILE_MIB << 20 {
        return Err(format!("it is larger than {MAX_FILE_MIB} MiB; split it"));
    }
    // A parser that trips over one damaged file must not keep the others from being read.
    catch_unwind(|| by_extension(path)).unwrap_or_else(|_| Err("it is damaged".into()))
}

fn by_extension(path: &Path) -> Result<Article, String> {
    match extension(path).as_str() {
        "md" | "markdown" | "mdx" => markdown::read(&text(path)?),
        "txt" | "text" => Ok(markdown::read_plain(&text(path)?)),
        "html" | "htm" | "xhtml" => Ok(html::read(&text(path)?, None)),
        "csv" | "tsv" => sheet::read_csv(&text(path)?),
        "xlsx" => xlsx::read(path),
        "docx" => docx::read(path),
        "pdf" => pdf::read(path),
        _ => Err("save it as .md, .txt, .html, .pdf, .docx, .csv or .xlsx".into()),
    }
}

/// A file's extension in lower case, or nothing if it has none.
pub(super) fn extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}

/// A file's text, with `\n` between its lines whatever system wrote it.
fn text(path: &Path) -> Result<String, String> {
    let text = read_text(path, MAX_FILE_MIB).map_err(|error| error.to_string())?;
    // UTF-16 without a byte order mark is valid UTF-8, with a zero beside each letter.
    if text.contains('\0') {
        return Err("it is not UTF-8 text; save the file as UTF-8".into());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
