//! JSON and JSON Lines. Values are kept as written: `1.50` does not become `1.5`.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use anyhow::Result;
use regex::{Captures, Regex};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json_stream::values;
use super::text::Text;
use super::{Cell, Row, Table, Visit, check_row_size};
use crate::dataset::{Layout, MAX_DEPTH, header};
use crate::error::{OrRefuse, refuse};

const INVALID: &str = "it is not valid JSON";

/// `text` is the first piece of the file, and `more` has the others. JSON Lines are read as they
/// come, and one large value is held whole.
pub fn visit(mut text: String, more: Text, layout: &Layout, visit: Visit) -> Result<()> {
    let is_several = |text: &str| {
        let values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        values.map_while(Result::ok).nth(1).is_some()
    };
    if !more.is_over() && is_several(&without_nan(&text)) {
        let pieces = [Ok(text)].into_iter().chain(more);
        let pieces = pieces.map(|piece| Ok(without_nan(&piece?).into_owned()));
        return visit(lines(values(pieces, INVALID).map(|found| {
            let (value, last): (Box<RawValue>, _) = found?;
            line(&value, last - value.get().matches('\n').count())
        })));
    }
    for piece in more {
        text += &piece?;
    }
    let text = &*without_nan(&text);
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let values = values.collect::<Result<Vec<_>, _>>().or_refuse(|| INVALID.into())?;
    let [only] = values[..] else {
        return visit(lines(rows(text, values)));
    };
    if only.get().starts_with('[') {
        return visit(entries(None, serde_json::from_str(only.get())?));
    }
    let fields: Fields =
        serde_json::from_str(only.get()).or_refuse(|| "it holds no questions".into())?;
    let (names, Fields(fields)) = (fields.names(), fields);
    // Lists of questions inside one object: `{"version": 1, "data": [...]}`, or one for each subject.
    let mut lists = Vec::new();
    for (name, value) in &fields {
        let is_list =
            value.get().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'));
        if is_list && !header::names_options(name) {
            lists.push((name, serde_json::from_str::<Vec<&RawValue>>(value.get())?));
        }
    }
    // A list named `conversation` may be a subject's questions, and not one row's messages.
    let has_questions = |(_, list): &(_, Vec<&RawValue>)| {
        let first = serde_json::from_str::<Fields>(list[0].get());
        first.is_ok_and(|first| header::is_header(&first.names(), layout))
    };
    let is_row = header::is_header(&names, layout)
        || header::names_free_form(&names, layout) && !lists.iter().any(has_questions);
    if !lists.is_empty() && !is_row {
        let several = lists.len() > 1;
        return lists
            .into_iter()
            .try_for_each(|(name, list)| visit(entries(several.then(|| name.clone()), list)));
    }
    if header::names_question(&names, layout) {
        let by_column =
            fields.len() > 1 && fields.iter().all(|(_, value)| value.get().starts_with(['[', '{']));
        let table = if by_column { transposed(fields_of(only, "line", 1)?) } else { None };
        return visit(table.unwrap_or_else(|| lines(rows(text, values))));
    }
    // Questions under their ids.
    let rows = fields.into_iter().zip(1..).map(|((id, value), number)| {
        let mut fields = object(value, "entry", number)?;
        if !fields.iter().any(|(name, _)| name == "id") {
            fields.push(("id".into(), Cell::Text(id)));
        }
        Ok(Row::from_fields(number, fields))
    });
    visit(Table { title: None, unit: "entry", remarks: vec!["JSON".into()], rows: Box::new(rows) })
}

/// Python writes a missing value as `NaN`, which JSON lacks.
fn without_nan(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") {
        return text.into();
    }
    let strings_or_nan = Regex::new(r#""(?:[^"\\]|\\.)*"?|NaN"#).expect("a valid pattern");
    strings_or_nan.replace_all(text, |found: &Captures| {
        if &found[0] == "NaN" { "null" } else { &found[0] }.to_owned()
    })
}

fn entries<'a>(title: Option<String>, list: Vec<&'a RawValue>) -> Table<'a> {
    let rows = (list.into_iter().zip(1..))
        .map(|(value, number)| Ok(Row::from_fields(number, object(value, "entry", number)?)));
    Table { title, unit: "entry", remarks: vec!["JSON".into()], rows: Box::new(rows) }
}

/// A list or map for each column, as pandas saves a table by default. `None` if they differ in rows.
fn transposed(fields: Vec<(String, Cell)>) -> Option<Table<'static>> {
    let (mut names, mut columns, mut index) = (Vec::new(), Vec::new(), None);
    for (name, column) in fields {
        let (keys, cells): (Vec<_>, Vec<_>) = match column {
            Cell::Map(cells) => cells.into_iter().unzip(),
            Cell::List(cells) => (Vec::new(), cells),
            Cell::Text(_) => return None,
        };
        let rows = (keys, cells.len());
        if *index.get_or_insert_with(|| rows.clone()) != rows {
            return None;
        }
        names.push(name);
        columns.push(cells.into_iter());
    }
    let names = Rc::new(names);
    let rows = (1..).map_while(move |number| {
        let cells = columns.iter_mut().map(Iterator::next).collect::<Option<_>>()?;
        Some(Ok(Row { number, names: names.clone(), cells }))
    });
    Some(Table { title: None, unit: "entry", remarks: vec!["JSON".into()], rows: Box::new(rows) })
}

/// `values` are slices of `text`.
fn rows<'a>(text: &'a str, values: Vec<&'a RawValue>) -> impl Iterator<Item = Result<Row>> {
    let (mut counted, mut number) = (0, 1);
    values.into_iter().map(move |value| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        number += text[counted..start].matches('\n').count();
        counted = start;
        line(value, number)
    })
}

fn line(value: &RawValue, number: usize) -> Result<Row> {
    Ok(Row::from_fields(number, object(value, "line", number)?))
}

fn lines<'a>(rows: impl Iterator<Item = Result<Row>> + 'a) -> Table<'a> {
    Table { title: None, unit: "line", remarks: vec!["JSON Lines".into()], rows: Box::new(rows) }
}

/// One row's fields.
fn object(value: &RawValue, unit: &str, number: usize) -> Result<Vec<(String, Cell)>> {
    check_row_size(value.get().len(), unit, number)?;
    fields_of(value, unit, number)
}

fn fields_of(value: &RawValue, unit: &str, number: usize) -> Result<Vec<(String, Cell)>> {
    match cell(value, 0).or_refuse(|| format!("{unit} {number}"))? {
        Cell::Map(fields) => Ok(fields),
        _ => refuse!("{unit} {number} is not an object with a question"),
    }
}

/// JSON that was written into a cell of another format.
pub fn parse_cell(text: &str) -> Option<Cell> {
    cell(serde_json::from_str(text).ok()?, 0).ok()
}

fn cell(value: &RawValue, depth: usize) -> Result<Cell> {
    if depth > MAX_DEPTH {
        refuse!("it is nested more than {MAX_DEPTH} deep");
    }
    let text = value.get();
    Ok(match text.as_bytes()[0] {
        b'"' => Cell::Text(serde_json::from_str(text)?),
        b'n' => Cell::EMPTY,
        b'[' => {
            let list: Vec<&RawValue> = serde_json::from_str(text)?;
            Cell::List(list.into_iter().map(|value| cell(value, depth + 1)).collect::<Result<_>>()?)
        }
        b'{' => {
            let Fields(fields) = serde_json::from_str(text)?;
            let fields =
                fields.into_iter().map(|(name, value)| Ok((name, cell(value, depth + 1)?)));
            Cell::Map(fields.collect::<Result<_>>()?)
        }
        _ => Cell::Text(text.into()),
    })
}

/// An object's fields. Unlike a map, it does not lose one whose name is repeated.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl Fields<'_> {
    fn names(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
