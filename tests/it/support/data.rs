//! Data files for tests, and ways to load them.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use logitmark::benchmark::{self, Loaded, Selection};
use logitmark::engine::Request;
use logitmark::error::is_bad_input;
use logitmark::prompt::Prompter;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use tempfile::TempDir;

/// A path in the test data.
pub fn shared(path: &str) -> PathBuf {
    PathBuf::from(std::env::var("LOGITMARK_TEST_DATA").expect("LOGITMARK_TEST_DATA is set"))
        .join(path)
}

/// Selects a publisher's copy in the test data.
pub fn copy(path: &str) -> Selection {
    Selection { data: Some(shared("data").join(path)), ..Selection::default() }
}

/// A temporary folder with these paths and contents.
pub fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}

pub fn load(spec: impl AsRef<Path>, selection: &Selection) -> anyhow::Result<Loaded> {
    benchmark::load(spec.as_ref().to_str().unwrap(), selection, &|_| {})
}

pub fn load_file(
    name: &str,
    content: impl AsRef<[u8]>,
    selection: &Selection,
) -> anyhow::Result<Loaded> {
    load(folder(&[(name, content)]).path().join(name), selection)
}

/// Asserts a fault of the input whose message has all these parts.
#[track_caller]
pub fn assert_refused<T>(result: anyhow::Result<T>, parts: &[&str]) -> anyhow::Error {
    let Err(error) = result else { panic!("not refused; expected {parts:?}") };
    let message = format!("{error:#}");
    assert!(is_bad_input(&error), "not laid at the input: {message}");
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
    error
}

/// Each item's plain, uncut request.
pub fn requests(loaded: &Loaded) -> Vec<Request> {
    let prompter = Prompter::new(&loaded.benchmark, &loaded.shots, None).unwrap();
    loaded.items.iter().map(|item| prompter.request(item, prompter.shots(item)).unwrap()).collect()
}

pub fn zip(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(content.as_ref()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// A table of strings. The first row has the names.
pub fn parquet(rows: &[&[&str]]) -> Vec<u8> {
    let fields: String =
        rows[0].iter().map(|name| format!("required binary {name} (UTF8);")).collect();
    let schema = Arc::new(parse_message_type(&format!("message rows {{ {fields} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for index in 0..rows[0].len() {
        let values: Vec<ByteArray> = rows[1..].iter().map(|row| row[index].into()).collect();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&values, None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}

/// A workbook of named sheets. A cell such as `=0.5` is a number, and `%0.5` one shown in percent.
pub fn xlsx(sheets: &[(&str, &[&[&str]])]) -> Vec<u8> {
    const TYPE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: usize, kind: &str, target: &str| {
        format!(r#"<Relationship Id="r{id}" Type="{TYPE}/{kind}" Target="{target}"/>"#)
    };
    let cell = |text: &&str| match text.split_at_checked(1) {
        Some(("=", number)) => format!("<c><v>{number}</v></c>"),
        Some(("%", number)) => format!(r#"<c s="1"><v>{number}</v></c>"#),
        _ => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let (mut files, mut names, mut links) = (Vec::new(), String::new(), String::new());
    for (id, (name, rows)) in sheets.iter().enumerate() {
        let rows: String = rows
            .iter()
            .map(|row| format!("<row>{}</row>", String::from_iter(row.iter().map(cell))))
            .collect();
        files.push((
            format!("xl/worksheets/{id}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
        names += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        links += &link(id, "worksheet", &format!("worksheets/{id}.xml"));
    }
    let styles =
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="9"/></cellXfs></styleSheet>"#;
    let parts = [
        (
            "_rels/.rels",
            format!(
                "<Relationships>{}</Relationships>",
                link(0, "officeDocument", "xl/workbook.xml")
            ),
        ),
        (
            "xl/workbook.xml",
            format!(r#"<workbook xmlns:r="{TYPE}"><sheets>{names}</sheets></workbook>"#),
        ),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml", styles.into()),
    ];
    let files = files.iter().map(|(name, text)| (name.as_str(), text.clone())).chain(parts);
    zip(&files.collect::<Vec<_>>())
}
