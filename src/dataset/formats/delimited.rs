//! CSV and its relatives.

use anyhow::Result;
use regex::Regex;

use super::Table;
use super::grid::{self, Line};
use crate::dataset::Layout;
use crate::error::refuse;

pub fn table<'a>(text: &'a str, layout: &Layout) -> Result<Table<'a>> {
    let separator = match layout.separator.as_deref() {
        Some("tab" | "\\t") => b'\t',
        Some(one) if one.len() == 1 && !"\"\r\n".contains(one) => one.as_bytes()[0],
        Some(other) => refuse!("--separator takes one ASCII character or `tab`, not {other:?}"),
        None => guess_separator(text, layout),
    };
    let mut quoting = None;
    let checked = records(text, separator).map(move |record| {
        let (line, raw) = record?;
        if !raw.contains('"')
            || quoting.get_or_insert_with(|| sound_quoting(separator)).is_match(raw)
        {
            return Ok(line);
        }
        // The parser would drop such quotes, or let them swallow the rows that follow.
        if raw.contains(['\r', '\n']) {
            refuse!(
                "line {}: a quotation mark opens a cell and is not closed at its end",
                line.number
            );
        }
        Ok(Line { cells: raw.split(char::from(separator)).map(Into::into).collect(), ..line })
    });
    let format = format!("text separated by {:?}", char::from(separator));
    grid::table(checked, "line", format, layout)
}

/// The separator under which the first lines look most like questions.
fn guess_separator(text: &str, layout: &Layout) -> u8 {
    let score = |separator: &u8| {
        let lines = records(text, *separator).map_while(Result::ok).map(|(line, _)| line);
        grid::likeness(&lines.filter(Line::has_text).take(grid::SAMPLE).collect::<Vec<_>>(), layout)
    };
    // A tie goes to the last.
    b"|;\t,".iter().copied().max_by_key(score).expect("there are separators")
}

/// Each record with its text as written.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Result<(Line, &str)>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    // The parser's own line count lags after empty lines and CRLF.
    let (mut offset, mut lines) = (0, 1);
    let breaks = |text: &str| text.matches('\n').count();
    std::iter::from_fn(move || match reader.read_record(&mut record) {
        Ok(false) => None,
        Ok(true) => {
            let written = &text[offset..reader.position().byte() as usize];
            let raw = written.trim_start_matches(['\r', '\n']);
            let number = lines + breaks(&written[..written.len() - raw.len()]);
            (offset, lines) = (offset + written.len(), lines + breaks(written));
            let cells = record.iter().map(Into::into).collect();
            Some(Ok((Line { number, cells }, raw.trim_end_matches(['\r', '\n']))))
        }
        Err(error) => Some(Err(error.into())),
    })
}

/// Matches a record in which each cell that opens with a quotation mark closes with one.
fn sound_quoting(separator: u8) -> Regex {
    let separator = format!(r"\x{separator:02x}");
    let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"{separator}][^{separator}]*)?"#);
    Regex::new(&format!("^{cell}(?:{separator}{cell})*$")).expect("a valid pattern")
}
