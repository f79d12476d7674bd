//! An item's options, from columns, a list, a map or one string.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::columns::plain;
use super::formats::{Cell, is_blank, parse_json};
use super::{MAX_OPTIONS, inline, letter, lettering, shorten};
use crate::error::refuse;

pub const NO_OPTIONS: &str = "found no options, in columns or as A. B. C. inside the question; \
                              pass --option-columns if they have a column, \
                              --task generate if the answers are written out";

#[derive(Default)]
pub struct Options {
    pub texts: Vec<String>,
    /// The data's own name for each option, such as `1` or `b`, where it has them.
    pub labels: Vec<String>,
    /// Whether each began with its letter, which is now removed.
    pub is_lettered: bool,
}

impl Options {
    /// From the cells of the option columns. Where those are empty, the options are taken out of
    /// the question.
    pub fn read(mut cells: Vec<Cell>, question: &mut String, exact: bool) -> Result<Self> {
        let mut options = if cells.iter().all(Cell::is_blank) {
            let Some((stem, texts)) = inline::split(question)? else {
                refuse!("{NO_OPTIONS}");
            };
            *question = stem.into();
            Self::unlabelled(texts)
        } else {
            Self::from_cell(if cells.len() == 1 { cells.remove(0) } else { Cell::List(cells) })?
        };
        if !exact {
            options.tidy()?;
        }
        if !(2..=MAX_OPTIONS).contains(&options.texts.len()) {
            refuse!(
                "an item needs 2 to {MAX_OPTIONS} options, and this has {}",
                options.texts.len()
            );
        }
        options.texts.shrink_to_fit();
        Ok(options)
    }

    fn unlabelled(texts: Vec<String>) -> Self {
        Self { texts, ..Self::default() }
    }

    fn from_cell(cell: Cell) -> Result<Self> {
        match cell {
            Cell::Text(text) => Self::from_text(text.trim()),
            // `[{"label": "A", "text": "one"}, ...]` or `[{"A": "one"}, ...]`
            Cell::List(cells) if matches!(cells.first(), Some(Cell::Map(_))) => {
                let mut options = Self::default();
                for cell in cells {
                    let one = match cell {
                        Cell::Map(fields) => Self::from_map(fields)?,
                        _ => refuse!("the options mix objects and text"),
                    };
                    options.texts.extend(one.texts);
                    options.labels.extend(one.labels);
                }
                options.in_label_order()
            }
            Cell::List(_) => Ok(Self::unlabelled(cell.into_texts()?)),
            Cell::Map(fields) => Self::from_map(fields)?.in_label_order(),
        }
    }

    /// `{"A": "one", "B": "two"}`, or fields for the text and the label.
    fn from_map(mut fields: Vec<(String, Cell)>) -> Result<Self> {
        let mut take = |names: &[&str]| {
            let place =
                fields.iter().position(|(name, _)| names.contains(&plain(name).as_str()))?;
            Some(fields.remove(place).1.into_texts())
        };
        if let Some(texts) = take(&["text", "content", "value", "内容"]) {
            let labels = take(&["label", "key", "letter", "id"]).transpose()?.unwrap_or_default();
            return Ok(Self { texts: texts?, labels, ..Self::default() });
        }
        let pairs = fields.into_iter().map(|(label, cell)| Ok((label, cell.into_text()?)));
        let (labels, texts) = pairs.collect::<Result<_>>()?;
        Ok(Self { texts, labels, ..Self::default() })
    }

    /// Maps are often saved in no particular order, but option B stays the second.
    fn in_label_order(self) -> Result<Self> {
        if self.labels.is_empty() {
            return Ok(self);
        }
        if self.labels.len() != self.texts.len() {
            refuse!("there are {} labels for {} options", self.labels.len(), self.texts.len());
        }
        let mut pairs: Vec<_> = self.labels.into_iter().zip(self.texts).collect();
        if pairs.iter().all(|(label, _)| plain(label).len() <= 2 && plain(label).is_ascii()) {
            pairs.sort_by_cached_key(|(label, _)| (plain(label).len(), plain(label)));
        }
        if let Some(pair) = pairs.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            refuse!("two options have the label {:?}", shorten(&pair[0].0));
        }
        let (labels, texts) = pairs.into_iter().unzip();
        Ok(Self { texts, labels, ..Self::default() })
    }

    fn from_text(text: &str) -> Result<Self> {
        if let Some(cell) = parse_literal(text) {
            return Self::from_cell(cell);
        }
        if let Some(("", texts)) = inline::split(text)? {
            return Ok(Self::unlabelled(texts));
        }
        match ['\n', '|', '；', ';'].into_iter().find(|mark| text.contains(*mark)) {
            Some(mark) => Ok(Self::unlabelled(text.split(mark).map(Into::into).collect())),
            None => refuse!(
                "cannot split {:?} into options; letter them A. B. C. or give each a line",
                shorten(text)
            ),
        }
    }

    /// Drops unused cells at the end, and letters that the prompt would show twice.
    fn tidy(&mut self) -> Result<()> {
        self.texts.truncate(
            self.texts.iter().rposition(|text| !is_blank(text)).map_or(0, |last| last + 1),
        );
        self.texts.iter_mut().for_each(tidy);
        if let Some(place) = self.texts.iter().take(MAX_OPTIONS).position(String::is_empty) {
            refuse!("option {} is empty", letter(place));
        }
        self.is_lettered = lettering::strip(&mut self.texts);
        Ok(())
    }
}

/// Undoes what saving or pasting may add: space at the edges, carriage returns, no-break spaces.
pub fn tidy(text: &mut String) {
    if text.trim().len() < text.len() || text.contains(['\r', '\u{A0}']) {
        *text = text.trim().replace("\r\n", "\n").replace('\r', "\n").replace('\u{A0}', " ");
    }
}

/// A list or map that was written into a cell.
pub fn parse_literal(text: &str) -> Option<Cell> {
    text.starts_with(['[', '{']).then(|| parse_json(text).or_else(|| python_literal(text)))?
}

/// A list, array or dict of strings as pandas writes it into a CSV cell: `['one', "it's"]`.
fn python_literal(text: &str) -> Option<Cell> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+['"])?"#).expect("a valid pattern")
    });
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\\.|""#).expect("a valid pattern"));
    // Rewritten as JSON. NumPy leaves out the commas.
    let (mut json, mut rest) = (String::new(), text);
    while let Some(found) = STRING.captures(rest) {
        let string = found.get(1).filter(|string| !rest[..string.start()].contains(['\'', '"']))?;
        let inner = &rest[string.start() + 1..string.end() - 1];
        let inner = ESCAPE.replace_all(inner, |escape: &regex::Captures| match &escape[0] {
            "\\'" => "'".to_owned(),
            "\"" => "\\\"".into(),
            "\\x" => "\\u00".into(),
            other => other.into(),
        });
        let comma = if found.get(2).is_some() { "," } else { "" };
        json.extend([&rest[..string.start()], "\"", &inner, "\"", comma]);
        rest = &rest[string.end()..];
    }
    parse_json(&(json + rest))
}
