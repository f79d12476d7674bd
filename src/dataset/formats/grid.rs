//! Finds the header among a spreadsheet's lines, or reads them by position.

use std::rc::Rc;

use anyhow::Result;

use super::{Cell, Row, Table, is_blank};
use crate::dataset::{Layout, columns, header, shorten};
use crate::error::refuse;

/// How many lines with text are searched for a header.
pub const SAMPLE: usize = 20;

/// The remark on a table that is read by position, and what to do where that goes wrong.
pub const NO_HEADER: &str = "no header";
pub const ADVICE: &str = "add a header (question, A, B, ..., answer), or name the columns with \
                          --question-column, --option-columns and --answer-column";

pub struct Line {
    pub number: usize,
    pub cells: Vec<String>,
}

impl Line {
    fn filled(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty())
    }

    pub fn has_text(&self) -> bool {
        self.filled().next().is_some()
    }
}

/// The header's place among the first lines.
fn find_header(sample: &[Line], layout: &Layout) -> Option<usize> {
    let width = |line: &Line| line.filled().count();
    let is_header = |(at, line): (usize, &Line)| {
        // A question's options may read `problem` and `solution`.
        let is_question = ends_in_key(line) && !header::has_option_names(&line.cells);
        // They may read `input` and `output` too, and a title may read `Messages`.
        let narrower = if width(line) > 1 { &sample[..at] } else { sample };
        let heads_free_form = header::names_free_form(&line.cells, layout)
            && narrower.iter().all(|other| width(other) < width(line).max(2));
        let is_header = header::is_header(&line.cells, layout);
        if layout.question_column.is_some() {
            is_header
        } else {
            (is_header || heads_free_form) && !is_question
        }
    };
    sample.iter().enumerate().position(is_header).or_else(|| {
        // With the options inside the question and no keys, one name is all there is to go by.
        let first = sample.first()?;
        header::names_question(&first.cells, layout).then_some(0).filter(|_| !ends_in_key(first))
    })
}

/// Tells a sheet of questions from one of notes.
pub fn holds_questions(sample: &[Line], layout: &Layout) -> bool {
    find_header(sample, layout).is_some() || sample.iter().any(|line| line.filled().count() > 3)
}

/// Ranks ways to split the same text into cells.
pub fn likeness(sample: &[Line], layout: &Layout) -> impl Ord + use<> {
    let header = find_header(sample, layout).map(|at| sample[at].filled().count());
    let keyed = sample.iter().filter(|line| ends_in_key(line)).count();
    (header, keyed, sample.iter().filter(|line| line.filled().count() > 2).count())
}

fn ends_in_key(line: &Line) -> bool {
    let is_key = |key: &str| {
        key.chars().count() == 1
            || key
                .chars()
                .all(|c| matches!(c, 'A'..='H' | 'a'..='e' | 'Ａ'..='Ｈ' | ',' | '，' | '、' | ' '))
    };
    line.filled().count() > 1 && line.filled().next_back().is_some_and(is_key)
}

pub fn table<'a>(
    lines: impl Iterator<Item = Result<Line>> + 'a,
    unit: &'static str,
    format: String,
    layout: &Layout,
) -> Result<Table<'a>> {
    let mut lines = lines.filter(|line| line.as_ref().map_or(true, Line::has_text));
    let mut sample = lines.by_ref().take(SAMPLE).collect::<Result<Vec<_>>>()?;
    let mut remarks = vec![format];
    let by_number =
        layout.question_column.as_ref().is_some_and(|name| name.parse::<usize>().is_ok());
    let header = if by_number { None } else { find_header(&sample, layout) };
    let titles = header.or_else(|| sample.iter().position(|line| line.filled().count() > 1));
    if let Some(last) = sample.drain(..titles.unwrap_or(0)).next_back() {
        remarks.push(format!("a title up to {unit} {} passed over", last.number));
    }
    let mut to_row: Box<dyn FnMut(Line) -> Result<Option<Row>>> = if header.is_some() {
        Box::new(under_header(sample.remove(0), unit, layout))
    } else if by_number {
        let width = sample.iter().map(|line| line.cells.len()).max().unwrap_or(0);
        let cells = (1..=width).map(|number| number.to_string()).collect();
        Box::new(under_header(Line { number: 0, cells }, unit, layout))
    } else if let Some(name) = &layout.question_column {
        refuse!("no header with a column named {name:?} is among its first {SAMPLE} {unit}s");
    } else {
        remarks.push(NO_HEADER.into());
        Box::new(by_position(&sample, unit)?)
    };
    let rows = sample.into_iter().map(Ok).chain(lines);
    let rows = rows.filter_map(move |line| line.and_then(&mut to_row).transpose());
    Ok(Table { title: None, unit, remarks, rows: Box::new(rows) })
}

fn under_header(
    header: Line,
    unit: &'static str,
    layout: &Layout,
) -> impl FnMut(Line) -> Result<Option<Row>> + use<> {
    let names = Rc::new(header.cells);
    let named = names.iter().rposition(|name| !is_blank(name)).map_or(0, |last| last + 1);
    // With fewer cells than this, a key may have slipped into an option's place.
    let needed = columns::Columns::find(&names, layout, columns::Rows::Choices)
        .map_or(0, |columns| columns.needed());
    move |Line { number, mut cells }| {
        if cells == *names {
            return Ok(None);
        }
        if cells.len() < needed || cells.iter().skip(named).any(|cell| !is_blank(cell)) {
            refuse!(
                "{unit} {number} has {} cells where the header has {named}; \
                 a cell that holds the separator needs quotation marks, and an empty one its separator",
                cells.len()
            );
        }
        cells.resize(names.len(), String::new());
        Ok(Some(Row {
            number,
            names: names.clone(),
            cells: cells.into_iter().map(Cell::Text).collect(),
        }))
    }
}

/// Without a header a line is an id if it has one, the question, the options and the key.
fn by_position(
    sample: &[Line],
    unit: &'static str,
) -> Result<impl FnMut(Line) -> Result<Option<Row>> + use<>> {
    let margin = |line: &Line| line.cells.iter().take_while(|cell| is_blank(cell)).count();
    let margin = sample.iter().map(margin).min().unwrap_or(0);
    let all = |nth: usize, test: fn(&str) -> bool| {
        sample.iter().all(|line| line.cells.get(margin + nth).is_some_and(|cell| test(cell.trim())))
    };
    let has_id = all(0, |cell| {
        cell.ends_with(|c: char| c.is_ascii_digit())
            && cell
                .trim_end_matches(|c: char| c.is_ascii_digit())
                .chars()
                .all(|c| c.is_ascii_alphabetic() || "_-".contains(c))
    });
    let question = margin + usize::from(has_id);
    let asks = |nth: usize| {
        let cells = sample.iter().filter_map(|line| line.cells.get(nth));
        cells.filter(|cell| cell.contains(['?', '？']) || cell.contains("__")).count()
    };
    if let Some(first) = sample.first() {
        let unknown_header =
            !ends_in_key(first) && sample.len() > 1 && sample[1..].iter().all(ends_in_key);
        if unknown_header || first.filled().count() < 2 || asks(question + 1) > asks(question) {
            refuse!(
                "cannot tell its columns from {unit} {}, {:?}; {ADVICE}",
                first.number,
                shorten(&first.filled().collect::<Vec<_>>().join(" | "))
            );
        }
    }
    let names = ["id", "question", "options", "answer"];
    let names =
        Rc::new(names[usize::from(!has_id)..].iter().map(|name| name.to_string()).collect());
    Ok(move |Line { number, mut cells }| {
        cells.truncate(cells.iter().rposition(|cell| !is_blank(cell)).map_or(0, |last| last + 1));
        if cells.len() < question + 2 {
            refuse!("{unit} {number} is not a question, options and a key; {ADVICE}");
        }
        let key = cells.pop().map(Cell::Text);
        let mut options: Vec<_> = cells.drain(question + 1..).map(Cell::Text).collect();
        let options = if options.len() == 1 { options.remove(0) } else { Cell::List(options) };
        let cells = cells.drain(margin..).map(Cell::Text).chain([options]).chain(key).collect();
        Ok(Some(Row { number, names: Rc::clone(&names), cells }))
    })
}
