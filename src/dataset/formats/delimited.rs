//! CSV and its relatives.

use std::borrow::Cow;
use std::io::{self, Read};

use anyhow::Result;
use regex::Regex;

use super::grid::{self, Line};
use super::text::{Text, line_end};
use super::{MAX_ROW_BYTES, Table, check_column, check_row_size, is_blank};
use crate::dataset::{Layout, MAX_COLUMNS};
use crate::error::refuse;

/// `text` is the first piece of the file, and `more` has the others.
pub fn table<'a>(text: String, more: Text<'a>, layout: &Layout) -> Result<Table<'a>> {
    let separator = match layout.separator.as_deref() {
        Some("tab" | "\\t") => b'\t',
        Some(one) if one.len() == 1 && !"\"\r\n".contains(one) => one.as_bytes()[0],
        Some(other) => refuse!("--separator takes one ASCII character or `tab`, not {other:?}"),
        None => guess_separator(&text, layout),
    };
    let mut quoting = None;
    let checked = records(text.into(), Some(more), separator).map(move |record| {
        let (line, quoted) = record?;
        let is_unsound =
            |raw: &String| !quoting.get_or_insert_with(|| sound_quoting(separator)).is_match(raw);
        let Some(raw) = quoted.filter(is_unsound) else { return Ok(line) };
        // The parser would drop such quotes, or let them swallow the rows that follow.
        if raw.contains(['\r', '\n']) {
            refuse!(
                "line {}: a quotation mark opens a cell and is not closed at its end",
                line.number
            );
        }
        line_of(line.number, raw.split(char::from(separator)))
    });
    let format = format!("text separated by {:?}", char::from(separator));
    grid::table(checked, "line", format, layout)
}

/// The separator under which the first lines look most like questions.
fn guess_separator(text: &str, layout: &Layout) -> u8 {
    let score = |separator: &u8| {
        let lines =
            records(text.into(), None, *separator).map_while(Result::ok).map(|(line, _)| line);
        grid::likeness(&lines.filter(Line::has_text).take(grid::SAMPLE).collect::<Vec<_>>(), layout)
    };
    // A tie goes to the last.
    b"|;\t,".iter().copied().max_by_key(score).expect("there are separators")
}

/// Each record and, if it has a quotation mark, its text as written.
fn records<'a>(
    text: Cow<'a, str>,
    more: Option<Text<'a>>,
    separator: u8,
) -> impl Iterator<Item = Result<(Line, Option<String>)>> {
    let line_end = line_end(&text);
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(Rest { text, more, failure: None, start: 0, shown: 0 });
    let mut record = csv::StringRecord::new();
    // The parser's own line count lags after empty lines and CRLF.
    let mut lines = 1;
    let mut next = move || {
        let before = reader.position().byte();
        let found = reader.read_record(&mut record);
        let length = (reader.position().byte() - before) as usize;
        let rest = reader.get_mut();
        rest.failure.take().map_or(Ok(()), Err)?;
        let text = &rest.text[rest.start..];
        let blank = text.bytes().take(length).take_while(|byte| b"\r\n".contains(byte));
        let number = lines + blank.filter(|byte| *byte == line_end).count();
        check_row_size(length, "line", number)?;
        if !found? {
            return Ok(None);
        }
        lines += text[..length].matches(char::from(line_end)).count();
        let raw = text[..length].trim_matches(['\r', '\n']);
        let quoted = raw.contains('"').then(|| raw.to_owned());
        rest.start += length;
        Ok(Some((line_of(number, record.iter())?, quoted)))
    };
    std::iter::from_fn(move || next().transpose())
}

/// The text from the record that is being read on.
struct Rest<'a> {
    text: Cow<'a, str>,
    more: Option<Text<'a>>,
    /// Why there is no more, if not because the file has ended.
    failure: Option<anyhow::Error>,
    start: usize,
    /// How far the parser has read ahead.
    shown: usize,
}

impl Rest<'_> {
    /// Lets go of what has been read, and takes the next piece.
    fn refill(&mut self) {
        match self.more.as_mut().and_then(Text::next) {
            Some(Ok(piece)) => {
                self.text.to_mut().drain(..self.start);
                self.text.to_mut().push_str(&piece);
                (self.shown, self.start) = (self.shown - self.start, 0);
            }
            Some(Err(error)) => (self.more, self.failure) = (None, Some(error)),
            None => {}
        }
    }
}

impl Read for Rest<'_> {
    /// Shows no more of a record than proves it too long.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.shown == self.text.len() {
            self.refill();
        }
        let end = self.text.len().min(self.start + MAX_ROW_BYTES + 1);
        (&self.text.as_bytes()[self.shown..end]).read(buffer).inspect(|count| self.shown += count)
    }
}

/// A spreadsheet may write thousands of empty cells after the last.
fn line_of<'a>(number: usize, mut cells: impl Iterator<Item = &'a str>) -> Result<Line> {
    let kept = cells.by_ref().take(MAX_COLUMNS).map(Into::into).collect();
    if let Some(beyond) = cells.position(|cell| !is_blank(cell)) {
        check_column(MAX_COLUMNS + beyond, "line", number)?;
    }
    Ok(Line { number, cells: kept })
}

/// Matches a record in which each cell that opens with a quotation mark closes with one.
fn sound_quoting(separator: u8) -> Regex {
    let separator = format!(r"\x{separator:02x}");
    let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"{separator}][^{separator}]*)?"#);
    Regex::new(&format!("^{cell}(?:{separator}{cell})*$")).expect("a valid pattern")
}
