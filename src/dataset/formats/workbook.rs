//! Excel workbooks: a table for each visible sheet.

use std::io::Cursor;

use anyhow::{Context, Result};
use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::grid::{self, Line};
use super::{Visit, check_column, check_row_size, is_blank};
use crate::dataset::files::check_size;
use crate::dataset::{Layout, first_few};

/// The filled cells of a sheet with their rows and columns, so that a far cell costs no memory.
type Cells = Vec<((u32, u32), String)>;

pub fn visit(bytes: &[u8], layout: &Layout, visit: Visit) -> Result<()> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let mut size = 0_u64;
    for index in 0..archive.len() {
        size = size.saturating_add(archive.by_index_raw(index)?.size());
    }
    check_size(size)?;

    let mut book = Xlsx::new(Cursor::new(bytes))?;
    let (mut sheets, mut passed_over) = (Vec::new(), Vec::new());
    for sheet in book.sheets_metadata().to_vec() {
        if sheet.visible != SheetVisible::Visible || sheet.typ != SheetType::WorkSheet {
            passed_over.push(sheet.name);
            continue;
        }
        let cells = cells(&mut book, &sheet.name, &mut size)
            .with_context(|| format!("sheet {}", sheet.name))?;
        if !cells.is_empty() {
            let sample: Vec<_> = lines(&cells).take(grid::SAMPLE).collect();
            sheets.push((sheet.name, grid::holds_questions(&sample, layout), cells));
        }
    }
    if sheets.iter().any(|(_, holds_questions, _)| *holds_questions) {
        passed_over.extend(sheets.extract_if(.., |sheet| !sheet.1).map(|sheet| sheet.0));
    }
    for (name, _, cells) in &sheets {
        let mut table = grid::table(lines(cells).map(Ok), "row", "xlsx".into(), layout)
            .with_context(|| format!("sheet {name}"))?;
        table.title = (sheets.len() > 1).then(|| name.clone());
        if !passed_over.is_empty() {
            table.remarks.push(format!("sheets passed over: {}", first_few(&passed_over)));
        }
        visit(table)?;
    }
    Ok(())
}

fn cells(book: &mut Xlsx<Cursor<&[u8]>>, sheet: &str, size: &mut u64) -> Result<Cells> {
    let mut reader = book.worksheet_cells_reader(sheet)?;
    let mut cells = Cells::new();
    while let Some((cell, style)) = reader.next_cell_with_style_id()? {
        let (row, column) = cell.get_position();
        let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
        let text = text(
            cell.get_value().clone().into(),
            format.map_or("General", |format| &format.format_code),
        );
        if is_blank(&text) {
            continue;
        }
        check_column(column as usize, "row", row as usize + 1)?;
        // Shared strings can expand far beyond the stated size.
        *size += text.len() as u64;
        check_size(*size)?;
        cells.push(((row, column), text));
    }
    cells.sort_by_key(|cell| cell.0);
    for row in rows(&cells) {
        let bytes = row.iter().map(|(_, text)| text.len()).sum();
        check_row_size(bytes, "row", row[0].0.0 as usize + 1)?;
    }
    Ok(cells)
}

/// A cell as the sheet shows it: an option typed as `50%` is stored as 0.5.
fn text(data: Data, format: &str) -> String {
    match data {
        Data::DateTime(moment) => match moment.to_ymd_hms_milli() {
            (.., hour, minute, second, _) if moment.as_f64() < 1.0 => {
                format!("{hour}:{minute:02}:{second:02}")
            }
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour}:{minute:02}:{second:02}")
            }
        },
        Data::Float(number) => match ssfmt::format_default(number, format) {
            Ok(shown) if format.contains(['0', '#', '?']) => shown,
            // Excel keeps 15 digits: 0.1 + 0.2 is 0.3.
            _ => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        },
        Data::Bool(truth) => truth.to_string().to_uppercase(),
        other => other.to_string(),
    }
}

fn rows(cells: &Cells) -> impl Iterator<Item = &[((u32, u32), String)]> {
    cells.chunk_by(|a, b| a.0.0 == b.0.0)
}

fn lines(cells: &Cells) -> impl Iterator<Item = Line> {
    let width = cells.iter().map(|((_, column), _)| *column as usize + 1).max().unwrap_or(0);
    rows(cells).map(move |row| {
        let mut cells = vec![String::new(); width];
        for ((_, column), text) in row {
            cells[*column as usize].clone_from(text);
        }
        Line { number: row[0].0.0 as usize + 1, cells }
    })
}
