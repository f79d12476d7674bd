//! Puts the items of one table together. What a single row cannot show, such as how keys are
//! written, is settled after the last.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::classes::ClassColumn;
use super::columns::{Columns, Rows, plain};
use super::formats::{Cell, Row, Table, grid};
use super::groups::{Collector, Memberships};
use super::header::{is_alpaca, names_free_form};
use super::keys::Picks;
use super::row::{self, Written};
use super::selecting::Selecting;
use super::{Item, Layout, MAX_ITEMS, OptionKind, Task, inline, keys, lettering};
use crate::error::{BadInput, refuse};
use crate::shelf::Filler;

/// How many rows decide whether a table holds questions, or texts with labels.
const SAMPLE: usize = 50;

/// Where a table's items go.
pub struct Drafts<'a> {
    pub items: &'a mut Filler<Item>,
    /// Each item's, from [`Collector::combine`].
    pub combinations: &'a mut Vec<u32>,
    pub groups: &'a mut Collector,
    /// Columns that the user named and no row has had.
    pub unseen: &'a mut HashSet<String>,
    /// For rows that name none.
    pub subject: &'a str,
    /// How many items all earlier tables have.
    pub earlier: usize,
}

pub struct Reading {
    /// For the user: how the table was read.
    pub remarks: Vec<String>,
    /// Set where the keys are labels, and still as written: their classes depend on other tables.
    pub classes: Option<ClassColumn>,
}

pub fn read(table: Table, layout: &Layout, drafts: Drafts) -> Result<Reading> {
    let Table { unit, mut remarks, rows, .. } = table;
    let mut rows =
        rows.filter(|row| !row.as_ref().is_ok_and(|row| row.cells.iter().all(Cell::is_blank)));
    let sample = rows.by_ref().take(SAMPLE).collect::<Result<Vec<_>>>()?;
    let kind = kind_of_rows(&sample, layout);
    let classify = kind == Rows::Labels;
    let (start, mut unsettled) = (drafts.items.len(), Filler::default());
    // Shared, where the default would be allocated for each item.
    let no_groups = Arc::default();
    let mut known: Option<(Rc<Vec<String>>, Columns)> = None;
    let (mut written, mut key_columns) = (Vec::new(), BTreeMap::new());
    for row in sample.into_iter().map(Ok).chain(rows) {
        let mut row = row?;
        let number = row.number;
        let place = || format!("{unit} {number}");
        if drafts.earlier + written.len() >= MAX_ITEMS {
            refuse!("there are more than the limit of {MAX_ITEMS} items");
        }
        known.take_if(|(names, _)| *names != row.names);
        let (_, columns) = match &mut known {
            Some(known) => known,
            unknown => {
                let columns = Columns::find(&row.names, layout, kind).with_context(place)?;
                drafts.unseen.retain(|name| !row.names.iter().any(|has| plain(has) == *name));
                unknown.insert((row.names.clone(), columns))
            }
        };
        if written.is_empty() {
            remarks.extend(describe(&row.names, columns));
        }
        let (items, how) =
            row::read(&mut row, columns, layout, start + written.len()).with_context(place)?;
        if let Some((rank, column)) = how.key_column {
            key_columns.entry(rank).or_insert_with(|| row.names[usize::from(column)].clone());
        }
        let mut memberships = Memberships::new();
        for (column, dimension) in &columns.groups {
            let chose = layout.group_columns.is_some();
            drafts.groups.add(dimension, row.take(*column), chose, &mut memberships)?;
        }
        let combination = drafts.groups.combine(memberships);
        for mut item in items {
            if item.subject.is_empty() {
                item.subject = drafts.subject.into();
            }
            item.groups = Arc::clone(&no_groups);
            if kind == Rows::FreeForm { &mut *drafts.items } else { &mut unsettled }.push(item);
            drafts.combinations.push(combination);
            written.push(how);
        }
    }

    if kind == Rows::FreeForm {
        return Ok(Reading { remarks, classes: None });
    }
    let mut items = unsettled.finish();
    // The likeliest column that is not empty holds the keys of the whole table.
    let key_column = key_columns.pop_first();
    if !key_columns.is_empty() {
        let mut ranks = written.iter().map(|how| how.key_column.map(|key| key.0));
        items.edit(|item| {
            if ranks.next().flatten() != key_column.as_ref().map(|key| key.0) {
                item.answer = None;
            }
        });
    }
    let key_column = key_column.map(|(_, name)| name);
    if let (true, None, Some((names, columns))) = (classify, &layout.labels, &known) {
        remarks.extend(key_column.iter().map(|name| format!("labels in {name:?}")));
        let place = format!("{unit} {}", written[0].row);
        let classes = ClassColumn::new(place, &names[columns.question], key_column, layout, &items);
        items.into_iter().for_each(|item| drafts.items.push(item));
        return Ok(Reading { remarks, classes: Some(classes) });
    }
    lettering::strip_irregular(&mut items, written.iter().map(|how| how.is_lettered));
    let has_header = remarks.iter().all(|remark| remark != grid::NO_HEADER);
    let key_fault = |how: &Written, cause: &str| {
        let advice = match has_header {
            true => String::new(),
            false => {
                format!(
                    ". With no header, the last cell is the key; if it is not, {}",
                    grid::ADVICE
                )
            }
        };
        BadInput(format!("{unit} {}: {cause}{advice}", how.row))
    };
    let (form, picks) = keys::read(&items, layout.keys, layout.exact)
        .map_err(|fault| key_fault(&written[fault.at], &fault.cause))?;
    remarks.push(match key_column {
        Some(name) => format!("keys in {name:?} as {form}"),
        None => "no keys (--answer-column names their column)".into(),
    });
    let (selecting, mut has_multi) = (Selecting::new(&picks, &written, layout), false);
    for ((mut item, how), picks) in items.into_iter().zip(&written).zip(picks) {
        set_key(&mut item, how, picks).map_err(|cause| key_fault(how, cause))?;
        selecting.set_multi(&mut item, how, unit)?;
        has_multi |= item.multi;
        drafts.items.push(item);
    }
    remarks.extend(has_multi.then(|| selecting.remark()));
    Ok(Reading { remarks, classes: None })
}

fn kind_of_rows(sample: &[Row], layout: &Layout) -> Rows {
    match layout.task {
        Some(Task::Generate) => Rows::FreeForm,
        Some(Task::Classify) => Rows::Labels,
        Some(Task::Single | Task::Multi) => Rows::Choices,
        None if layout.labels.is_some() => Rows::Labels,
        None => guess_kind(sample, layout),
    }
}

fn guess_kind(sample: &[Row], layout: &Layout) -> Rows {
    let names = sample.first().map_or(&[][..], |row| &row.names[..]);
    let is_named = layout.answer_column.is_some() || layout.option_columns.is_some();
    let seems_free_form = !is_named && names_free_form(names, layout);
    match has_options(sample, layout) {
        Some(true) if !(seems_free_form && (layout.written || is_alpaca(names))) => Rows::Choices,
        _ if seems_free_form || layout.written => Rows::FreeForm,
        Some(_) => Rows::Labels,
        None => Rows::Choices,
    }
}

/// Whether the rows have options in columns or, half of them, inside the question. Unset where
/// their columns cannot be those of choices.
fn has_options(sample: &[Row], layout: &Layout) -> Option<bool> {
    let mut with_options = 0;
    for row in sample {
        let columns = Columns::find(&row.names, layout, Rows::Choices).ok()?;
        if columns.points.is_some() || columns.options.iter().any(|at| !row.cells[*at].is_blank()) {
            return Some(true);
        }
        if let Cell::Text(question) = &row.cells[columns.question] {
            with_options += usize::from(inline::has_options(question));
        }
    }
    Some(2 * with_options >= sample.len())
}

/// Turns the key into letters, or says why it cannot be the item's.
fn set_key(item: &mut Item, how: &Written, picks: Picks) -> Result<(), &'static str> {
    let is_one_answer = item.part.is_some() || item.option_kind == OptionKind::Labels;
    if picks.count_ones() > 1 && is_one_answer {
        return Err("a sub-question or a text has one answer, not several");
    }
    if picks.count_ones() > 1 && how.is_inline && inline::has_options(&item.question) {
        return Err("the question has several sets of options; give each sub-question a row");
    }
    item.answer = (picks != 0).then(|| keys::letters(picks));
    Ok(())
}

fn describe(names: &[String], columns: &Columns) -> Vec<String> {
    let texts = columns.texts.as_ref();
    let questions = match texts {
        Some(texts) if texts.is_chat => "conversations",
        Some(_) => "free-form questions",
        None if columns.classify => "texts to classify",
        None => "questions",
    };
    let options = match columns.options[..] {
        _ if columns.classify || texts.is_some() => None,
        [] => Some("options inside the question".into()),
        [one] => Some(format!("options in {:?}", names[one])),
        [first, .., last] => Some(format!("options in {:?} to {:?}", names[first], names[last])),
    };
    let roles = [
        ("ids", columns.id),
        ("subjects", columns.subject),
        ("GAOKAO-Bench's sub-questions, with points", columns.points),
        ("passages", columns.passage),
        (questions, Some(columns.question)),
        ("their inputs", texts.and_then(|texts| texts.input)),
        ("references", texts.and_then(|texts| texts.reference)),
        ("results", texts.and_then(|texts| texts.result)),
    ];
    let roles = roles
        .into_iter()
        .filter_map(|(role, column)| Some(format!("{role} in {:?}", names[column?])));
    roles.chain(options).collect()
}
