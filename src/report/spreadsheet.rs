//! CSV files of users' text that open rightly in Excel.

use std::io::Write;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::csv::text;

/// Without it, Excel reads the file in the system's legacy encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Excel's limit in UTF-16 units, less room to say so. A longer cell spills over the next rows.
pub(crate) const LONGEST_CELL: usize = 32_700;

/// What Excel would turn into a date, a time or another number: `3/4`, `7-Mar`, `007`, `1e5`.
static MISREAD: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
    let shapes = [
        r"\d+(?:\s*[-/:]\s*\d+)+|\d+ \d+/\d+|0\d+|\d*\.\d*0|[\d.]{12,}|[\d.]+e[-+]?\d+|\([\d.,]+\)",
        &format!(r"\d+[-/ ]{month}|{month}[-/ ]?\d+"),
    ];
    Regex::new(&format!(r"(?i)^\s*(?:{})\s*$", shapes.join("|"))).expect("a valid pattern")
});

pub(crate) fn writer<'a, W: Write>(
    mut out: W,
    header: impl IntoIterator<Item = &'a str>,
) -> Result<csv::Writer<W>> {
    let mut rows = csv::WriterBuilder::new();
    rows.terminator(csv::Terminator::CRLF).has_headers(false);
    out.write_all(BYTE_ORDER_MARK.as_bytes())?;
    let mut rows = rows.from_writer(out);
    rows.write_record(header.into_iter().map(cell))?;
    Ok(rows)
}

/// A user's text, such that a spreadsheet shows it and nothing else.
pub(crate) fn cell(content: &str) -> String {
    let mut units = 0;
    let is_past_limit = |character: char| {
        units += character.len_utf16();
        units > LONGEST_CELL
    };
    match content.find(is_past_limit) {
        Some(end) => text(&content[..end]) + " [cut here; --format jsonl has it all]",
        None if MISREAD.is_match(content) => format!("'{content}"),
        None => text(content),
    }
}
