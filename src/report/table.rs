//! A page as text for a terminal.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use unicode_width::UnicodeWidthStr;

use super::page::{BEFORE_TITLE, Page, Row};

const WIDTH: u16 = 80;
/// What the titles' column leaves room for: nine Chinese characters. A wider title starts earlier.
const TITLE_WIDTH: usize = 18;
const GAP: usize = 2;

pub(super) fn render(page: &Page) -> String {
    let facts = labelled(page.facts.iter().map(|(name, fact)| [*name, fact]));
    // A path is never wrapped, so that it can be copied.
    let width = page.facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let runs = page.runs.iter().map(|(label, run)| format!("\n{label:<width$}  {run}"));
    let facts = facts + &runs.collect::<String>();
    let mut blocks = vec![grid([[&*page.headline]]).trim_fmt(), facts];
    blocks.extend(page.warnings.iter().map(|warning| labelled([["Warning", warning]])));
    blocks.extend(page.matrices.iter().map(|rows| matrix(rows)));
    if !page.tables.is_empty() {
        blocks.push(figures(page));
    }
    blocks.extend(page.footnote.map(str::to_owned));
    blocks.extend(page.appendix.iter().map(|rows| matrix(rows)));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn labelled<'a>(rows: impl IntoIterator<Item = [&'a str; 2]>) -> String {
    let mut table = grid(rows);
    table.set_constraints([ColumnConstraint::ContentWidth]);
    table.trim_fmt()
}

/// All the tables in one grid, so that their columns line up.
fn figures(page: &Page) -> String {
    let mut rows = page.tables.join(&Row::default());
    align_titles(&mut rows);
    let mut table = grid(rows.iter().map(|row| row.each_ref().map(String::as_str)));
    for column in table.column_iter_mut().skip(1) {
        column.set_constraint(ColumnConstraint::ContentWidth);
        if column.index < 3 {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Starts the subjects' titles in one column, on a line of their own after a name that reaches it.
fn align_titles(rows: &mut [Row]) {
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let room = usize::from(WIDTH).saturating_sub((1..4).map(|at| widest(at) + GAP).sum());
    let titled = || rows.iter().filter_map(|row| row[0].split_once(BEFORE_TITLE));
    let names = titled().map(|(name, _)| name.width() + GAP).max().unwrap_or(0);
    let column = names.min(room.saturating_sub(TITLE_WIDTH));
    for [cell, ..] in rows {
        let Some((name, title)) = cell.split_once(BEFORE_TITLE) else { continue };
        let start = column.min(room.saturating_sub(title.width()));
        *cell = match start.checked_sub(name.width()).filter(|&gap| gap > 0) {
            Some(gap) => format!("{name}{:gap$}{title}", ""),
            None => format!("{name}\n{:start$}{title}", ""),
        };
    }
}

fn matrix(rows: &[Vec<String>]) -> String {
    let mut table = grid(rows);
    for column in table.column_iter_mut() {
        column.set_constraint(ColumnConstraint::ContentWidth);
        if column.index > 0 {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Borderless columns that wrap to the width, counting a Chinese character as two.
fn grid(rows: impl IntoIterator<Item = impl Into<comfy_table::Row>>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.force_no_tty().set_width(WIDTH).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((if column.index == 0 { 0 } else { 2 }, 0));
    }
    table
}
