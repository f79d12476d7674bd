//! Parquet files, as the Hugging Face Hub serves them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;

use super::{Cell, Row, Table, Visit, check_row_size};
use crate::dataset::files::check_size;
use crate::dataset::{MAX_DEPTH, MAX_ITEMS};
use crate::error::{OrRefuse, refuse};

pub fn visit(file: impl ChunkReader + 'static, visit: Visit) -> Result<()> {
    // The library panics on some damaged files.
    catch_unwind(AssertUnwindSafe(|| read(file, visit)))
        .ok()
        .or_refuse(|| "it is a damaged Parquet file".into())?
}

fn read(file: impl ChunkReader + 'static, visit: Visit) -> Result<()> {
    let reader = SerializedFileReader::new(file)?;
    let metadata = reader.metadata();
    if metadata.file_metadata().num_rows() > MAX_ITEMS as i64 {
        refuse!("it has more than the limit of {MAX_ITEMS} rows");
    }
    let columns = metadata.file_metadata().schema_descr().columns();
    if columns.iter().any(|column| column.path().parts().len() > MAX_DEPTH) {
        refuse!("it is nested more than {MAX_DEPTH} deep");
    }
    let sizes = metadata.row_groups().iter().map(|group| group.total_byte_size().unsigned_abs());
    check_size(sizes.fold(0, u64::saturating_add))?;
    // Dictionary pages can expand far beyond the stated size.
    let mut size = 0;
    let rows = reader.get_row_iter(None)?.zip(1..).map(move |(row, number)| {
        let before = size;
        let fields = fields(&row?, &mut size);
        check_row_size((size - before) as usize, "row", number)?;
        check_size(size)?;
        Ok(Row::from_fields(number, fields))
    });
    visit(Table { title: None, unit: "row", remarks: vec!["Parquet".into()], rows: Box::new(rows) })
}

fn fields(row: &parquet::record::Row, size: &mut u64) -> Vec<(String, Cell)> {
    row.get_column_iter().map(|(name, field)| (name.clone(), cell(field, size))).collect()
}

fn cell(field: &Field, size: &mut u64) -> Cell {
    match field {
        Field::Group(row) => Cell::Map(fields(row, size)),
        Field::ListInternal(list) => {
            Cell::List(list.elements().iter().map(|f| cell(f, size)).collect())
        }
        Field::MapInternal(map) => Cell::Map(
            map.entries().iter().map(|(key, value)| (text(key), cell(value, size))).collect(),
        ),
        plain => {
            let text = text(plain);
            *size += text.len() as u64 + 1;
            Cell::Text(text)
        }
    }
}

fn text(field: &Field) -> String {
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into_owned(),
        // pandas writes a missing number so.
        Field::Double(number) if number.is_nan() => String::new(),
        Field::Double(number) => number.to_string(),
        Field::Float(number) => number.to_string(),
        other => other.to_string(),
    }
}
