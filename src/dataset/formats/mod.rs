//! A file in, tables of named cells out.

mod delimited;
pub(super) mod grid;
mod json;
mod json_stream;
mod parquet;
pub(super) mod text;
mod workbook;

use std::rc::Rc;

use anyhow::{Context, Result};

use super::{DataFile, Layout, MAX_COLUMNS};
use crate::error::refuse;
pub use json::parse_cell as parse_json;
pub use json_stream::values as json_values;
use text::Text;

/// Numbers and truth values are text too, as typed. A missing value is empty text.
#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Text(String),
    List(Vec<Cell>),
    Map(Vec<(String, Cell)>),
}

impl Cell {
    pub const EMPTY: Self = Self::Text(String::new());

    pub fn is_blank(&self) -> bool {
        match self {
            Self::Text(text) => is_blank(text),
            Self::List(cells) => cells.iter().all(Self::is_blank),
            Self::Map(fields) => fields.is_empty(),
        }
    }

    /// Whether it is this text, or has it as an entry.
    pub fn holds(&self, wanted: &str) -> bool {
        match self {
            Self::Text(text) => text.trim() == wanted.trim(),
            Self::List(cells) => cells.iter().any(|cell| cell.holds(wanted)),
            Self::Map(fields) => fields.iter().any(|(_, cell)| cell.holds(wanted)),
        }
    }

    pub fn into_text(self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text),
            _ => refuse!("a list or map stands where text is expected"),
        }
    }

    /// A list's texts, or the one text.
    pub fn into_texts(self) -> Result<Vec<String>> {
        match self {
            Self::List(cells) => cells.into_iter().map(Self::into_text).collect(),
            other => Ok(vec![other.into_text()?]),
        }
    }
}

pub fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

/// Reading a row takes many times its size, so that is checked first.
const MAX_ROW_BYTES: usize = 16 << 20;

fn check_row_size(bytes: usize, unit: &str, number: usize) -> Result<()> {
    if bytes > MAX_ROW_BYTES {
        refuse!("{unit} {number} is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20);
    }
    Ok(())
}

/// `column` is that of a filled cell, from 0.
fn check_column(column: usize, unit: &str, number: usize) -> Result<()> {
    if column >= MAX_COLUMNS {
        refuse!("{unit} {number} has more than the limit of {MAX_COLUMNS} columns");
    }
    Ok(())
}

pub struct Row {
    /// Where the user finds it, counted from 1 in the table's unit.
    pub number: usize,
    pub names: Rc<Vec<String>>,
    pub cells: Vec<Cell>,
}

impl Row {
    /// A cell, which is left empty.
    pub fn take(&mut self, column: usize) -> Cell {
        std::mem::replace(&mut self.cells[column], Cell::EMPTY)
    }

    /// The text of a cell, if there is such a column. Unless it is to be `exact`, it is tidied.
    pub fn take_text(&mut self, column: Option<usize>, exact: bool) -> Result<String> {
        let Some(column) = column else { return Ok(String::new()) };
        let mut text = self.take(column).into_text().with_context(|| self.names[column].clone())?;
        if !exact {
            super::options::tidy(&mut text);
        }
        Ok(text)
    }

    /// Lifts the fields of a nested question (`stem`, `choices`) or of metadata to the top.
    fn from_fields(number: usize, fields: Vec<(String, Cell)>) -> Self {
        let mut flat = Vec::with_capacity(fields.len());
        for (name, cell) in fields {
            match (name.as_str(), cell) {
                ("question" | "meta" | "metadata", Cell::Map(inner)) => flat.extend(inner),
                (_, cell) => flat.push((name, cell)),
            }
        }
        let (names, cells) = flat.into_iter().unzip();
        Self { number, names: Rc::new(names), cells }
    }
}

pub struct Table<'a> {
    /// The name of the sheet or list, where the file has several.
    pub title: Option<String>,
    /// What a row's number counts: `line`, `row` or `entry`.
    pub unit: &'static str,
    /// For the user: the format, and what was guessed or passed over.
    pub remarks: Vec<String>,
    pub rows: Box<dyn Iterator<Item = Result<Row>> + 'a>,
}

type Visit<'a> = &'a mut dyn FnMut(Table) -> Result<()>;

/// Hands over each of the file's tables. Content decides the format, as endings are often wrong.
pub fn visit_tables(file: &DataFile, layout: &Layout, visit: Visit) -> Result<()> {
    let mut content = file.open()?;
    let head = content.head(64)?;
    if head.starts_with(b"PAR1") {
        return match content.file() {
            Some(file) => parquet::visit(file.try_clone()?, visit),
            None => parquet::visit(content.bytes()?, visit),
        };
    }
    if head.starts_with(b"PK\x03\x04") {
        return workbook::visit(&content.bytes()?, layout, visit);
    }
    if head.starts_with(b"\xD0\xCF\x11\xE0") {
        refuse!("it is an old or password-protected Excel file; save it as plain xlsx or CSV");
    }
    if head.starts_with(b"version https://git-lfs") {
        refuse!("it is a Git LFS pointer; fetch the data with `git lfs pull`");
    }
    let mut rest = Text::new(content.reader()?, layout.encoding.as_deref())?;
    let (text, encoding) = (rest.next().transpose()?.unwrap_or_default(), rest.encoding.name());
    let mut visit = |mut table: Table| {
        table.remarks.insert(1, encoding.into());
        visit(table)
    };
    let start = text.trim_start();
    let is_json = match file.extension.as_str() {
        "json" | "jsonl" | "ndjson" => true,
        _ => start.strip_prefix('[').unwrap_or(start).trim_start().starts_with("{\""),
    };
    if is_json {
        json::visit(text, rest, layout, &mut visit)
    } else {
        visit(delimited::table(text, rest, layout)?)
    }
}
