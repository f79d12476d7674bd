//! One row's item, with its key still as written.

use anyhow::{Context, Result};

use super::columns::Columns;
use super::formats::{Cell, Row, is_blank};
use super::options::{Options, parse_literal, tidy};
use super::{
    Item, KeyForm, Layout, MAX_OPTIONS, OptionKind, free_form, gaokao, keys, letter, selecting,
};
use crate::error::refuse;

/// How a row was written.
#[derive(Clone, Copy, Default)]
pub struct Written {
    pub row: u32,
    /// The rank and the place of the likeliest key column that is filled.
    pub key_column: Option<(u16, u16)>,
    pub has_list_key: bool,
    /// What the type column says: multi-select or not.
    pub said_multi: Option<bool>,
    /// Whether the options were taken out of the question.
    pub is_inline: bool,
    /// Whether every option began with its letter.
    pub is_lettered: bool,
}

/// The item, or its sub-questions. `serial` tells those from another row's.
pub fn read(
    row: &mut Row,
    columns: &Columns,
    layout: &Layout,
    serial: usize,
) -> Result<(Vec<Item>, Written)> {
    let mut how = Written { row: row.number as u32, ..Written::default() };
    how.said_multi =
        columns.kind.and_then(|at| selecting::says_multi(&row.names[at], &row.cells[at]));
    let key = take_key(row, columns, &mut how)?;
    let mut text = |column: Option<usize>| row.take_text(column, layout.exact);
    let (id, subject) = (text(columns.id)?, text(columns.subject)?);
    let (passage, points) = (text(columns.passage)?, text(columns.points)?);
    let is_graded = columns.texts.is_some() && columns.points.is_some();
    let explanation = text(columns.explanation.filter(|_| layout.explained || is_graded))?;
    let mut item = Item { id, subject, ..Item::default() };
    if let Some(texts) = &columns.texts {
        let mut items = free_form::items(item, row, (columns.question, texts), layout, serial)?;
        if !passage.is_empty() {
            items[0].question.insert_str(0, &format!("{passage}\n"));
        }
        if is_graded {
            free_form::graded(&mut items[0], &points, explanation)?;
        }
        return Ok((items, how));
    }
    item.question = text(Some(columns.question))?;
    if columns.points.is_some() {
        return Ok((gaokao::items(item, key, &points, layout, serial)?, how));
    }
    if !is_blank(&explanation) {
        item.texts.get_or_insert_default().explanation = explanation;
    }
    let mut labels = Vec::new();
    if columns.classify {
        item.option_kind = OptionKind::Labels;
        item.options = layout.labels.iter().flatten().map(|label| label.trim().into()).collect();
        if key.len() > 1 {
            refuse!("the text has {} labels; a text is put in one class", key.len());
        }
    } else {
        let cells: Vec<_> = columns.options.iter().map(|column| row.take(*column)).collect();
        how.is_inline = cells.iter().all(Cell::is_blank);
        let options = Options::read(cells, &mut item.question, layout.exact)?;
        (item.options, labels, how.is_lettered) =
            (options.texts, options.labels, options.is_lettered);
    }
    if !passage.is_empty() {
        item.question = format!("{passage}\n{}", item.question);
    }
    if is_blank(&item.question) {
        refuse!("the question is empty");
    }
    if !matches!(layout.keys, None | Some(KeyForm::Letter)) {
        labels.clear();
    }
    item.answer = (!key.is_empty()).then(|| join_key(key, &labels));
    Ok((vec![item], how))
}

/// The entries of the key: none, one, or those of a list.
fn take_key(row: &mut Row, columns: &Columns, how: &mut Written) -> Result<Vec<String>> {
    for (rank, column) in &columns.keys {
        let mut cell = row.take(*column);
        // A list that was saved in a table's cell. An option may read `[1, 2]` too.
        if let Cell::Text(text) = &cell
            && let Some(list @ Cell::List(_)) = parse_literal(text.trim())
            && (text.contains(['\'', '"']) || list.is_blank())
            && !row.cells.iter().any(|option| option.holds(text))
        {
            cell = list;
        }
        if cell.is_blank() {
            how.has_list_key |= matches!(cell, Cell::List(_));
            continue;
        }
        how.has_list_key = matches!(cell, Cell::List(_));
        how.key_column = Some((*rank as u16, *column as u16));
        let mut entries = cell.into_texts().context("the key")?;
        entries.iter_mut().for_each(tidy);
        return Ok(entries);
    }
    Ok(Vec::new())
}

/// Entries that are the data's own labels become those options' letters.
fn join_key(entries: Vec<String>, labels: &[String]) -> String {
    let letters = entries.iter().map(|entry| {
        let is_its = |label: &String| label.trim().eq_ignore_ascii_case(entry);
        labels.iter().take(MAX_OPTIONS).position(is_its).map(|place| letter(place).to_string())
    });
    letters.collect::<Option<Vec<_>>>().unwrap_or(entries).join(keys::BETWEEN_ENTRIES)
}
