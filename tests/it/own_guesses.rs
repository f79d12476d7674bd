//! Users' files that could pass for another kind, or for something else.

use std::io::Write;

use flate2::write::GzEncoder;
use logitmark::benchmark::{Selection, Style};
use logitmark::dataset::Layout;

use crate::support::data::{assert_refused, folder, load, load_file};
use crate::support::workshop::Workshop;

const QUIZ: &str = "question,A,B,answer\nOne?,x,y,A\nTwo?,x,y,B\n";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn style_and_items(name: &str, text: &str, question_column: Option<&str>) -> (Style, usize) {
    let layout = Layout { question_column: question_column.map(Into::into), ..Layout::default() };
    let data = load_file(name, text, &Selection { layout, ..Selection::default() }).unwrap();
    (data.benchmark.scoring.style(), data.items.len())
}

#[test]
fn a_response_beside_labels_or_options_does_not_make_a_file_free_form() {
    let labelled = "\nt1,good,r\nt2,poor,r\nt3,good,r\nt4,poor,r\n";
    let lettered = "\nSky? A. red B. blue,B,r\nSnow? A. white B. blue,A,r\nt3 A. x B. y,A,r\n\
                    t4 A. x B. y,B,r\n";
    let cases = [
        ("input,sentiment,response", labelled, None, Style::Labels),
        ("query,intent,response", labelled, None, Style::Labels),
        ("text,label_text,output", labelled, None, Style::Labels),
        ("text,category,conversation", labelled, None, Style::Labels),
        ("instruction,label,note", labelled, Some("instruction"), Style::Labels),
        ("question,mine,response", lettered, None, Style::Letters),
        ("instruction,answer,note", lettered, Some("instruction"), Style::Letters),
        ("prompt,category,completion", labelled, None, Style::Generate),
        ("instruction,category,response", labelled, Some("instruction"), Style::Generate),
        ("input,output,instruction", lettered, None, Style::Generate),
    ];
    for (names, rows, column, style) in cases {
        let found = style_and_items("a.csv", &format!("{names}{rows}"), column);
        assert_eq!(found, (style, 4), "{names}");
    }
    let unsure =
        load_file("a.csv", format!("instruction,label,note{labelled}"), &Selection::default());
    assert_refused(unsure, &["--question-column"]);
}

#[test]
fn titles_options_and_subjects_may_read_like_free_form_names() {
    let list = r#"[{"question": "One?", "options": ["x", "y"], "answer": "A"}]"#;
    let cases = [
        ("a.csv", format!("Messages\n{QUIZ}"), Style::Letters),
        ("a.csv", "Sky?,red,blue,blue\nA printer is?,input,output,output\n".into(), Style::Letters),
        ("a.json", format!(r#"{{"conversation": {list}, "grammar": {list}}}"#), Style::Letters),
        ("a.csv", "My set\nprompt,completion\nquestion,answer\np,c\n".into(), Style::Generate),
    ];
    for (name, text, style) in cases {
        assert_eq!(style_and_items(name, &text, None), (style, 2), "{text}");
    }
    let chat = r#""[{""role"": ""user"", ""content"": ""Hello""}]""#;
    let titled = format!("My set\nmessages\n{chat}\n");
    assert_eq!(style_and_items("a.csv", &titled, None), (Style::Generate, 1));
}

#[test]
fn a_compressed_file_is_read_once_and_finds_its_shots() {
    let dev = gzip("question,A,B,answer\nShot?,x,y,A\n");
    let files =
        folder(&[("law.csv", QUIZ.into()), ("law.csv.gz", gzip(QUIZ)), ("law_dev.csv.gz", dev)]);
    for path in [files.path(), &files.path().join("law.csv.gz")] {
        let data = load(path, &Selection::default()).unwrap();
        assert_eq!((data.items.len(), data.benchmark.shots), (2, 1), "{}", path.display());
    }
}

#[test]
fn a_folder_named_math_is_not_taken_for_the_benchmark() {
    let workshop = Workshop::new();
    std::fs::create_dir(workshop.path("math")).unwrap();
    std::fs::write(workshop.path("math/algebra.csv"), QUIZ).unwrap();
    let refused = workshop.command("prompts math").assert().code(2);
    assert!(String::from_utf8_lossy(&refused.get_output().stderr).contains("write ./math"));
    workshop.command("prompts ./math").assert().success();
}
