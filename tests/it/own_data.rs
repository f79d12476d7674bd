//! Users' own files, in the forms that people save them.

use logitmark::benchmark::{Loaded, Selection};
use logitmark::dataset::{KeyForm, Layout};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::data::{assert_refused, load_file, parquet, xlsx};

/// Each item as `question | options | key`.
fn outline(loaded: &Loaded) -> Vec<String> {
    let line = |item: &logitmark::dataset::Item| {
        let key = item.answer.as_deref().unwrap_or("-");
        format!("{} | {} | {key}", item.question, item.options.join(" / "))
    };
    loaded.items.iter().map(line).collect()
}

#[track_caller]
fn read(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    read_with(name, content, Layout::default())
}

#[track_caller]
fn read_with(name: &str, content: impl AsRef<[u8]>, layout: Layout) -> Vec<String> {
    let loaded = load_file(name, &content, &Selection { layout, ..Selection::default() });
    outline(
        &loaded
            .unwrap_or_else(|e| panic!("{e:#} in {}", String::from_utf8_lossy(content.as_ref()))),
    )
}

const TWO: [&str; 2] = ["Sky? | red / blue / green | B", "Snow? | white / black | A"];

#[test]
fn tables_read_alike_however_they_were_saved() {
    for text in [
        "question,A,B,C,answer\nSky?,red,blue,green,B\nSnow?,white,black,,A\n",
        "\u{FEFF}Question;Option 1;Option 2;Option 3;Correct Answer\r\nSky?;red;blue;green;b\r\n;;;;\r\nSnow?;white;black;;(a)",
        "sep=;\nanswer;C;B;A;question\nＢ;green;blue;red;Sky?\nA.;;black;white;Snow?\n",
        "My quiz, week 1\n\n题干（必填）\t选项A\t选项B\t选项C\t正确答案\nSky?\tA. red\tB. blue\tC. green\tB. blue\nSnow?\t white \tblack\t\t选项A\n",
        "Sky?,red,blue,green,B\nSnow?,white,black,A\n",
        "Quiz\nq1,Sky?,red,blue,green,blue\nq2,Snow?,white,black,white,\n",
        "question,options,answer\nSky?,(A) red (B) blue (C) green,1\nSnow?,（A）white（B）black,0.0\n",
        "question,options,answer\nSky?,\"['red', 'blue', 'green']\",B\nSnow?,['white' 'black'],white\n",
        "question,options,answer\nSky?,red|blue|green,B\nSnow?,\"white\nblack\",A\n",
        "question,answer\n\"Sky?\nA．red B．blue C．green\",B\nquestion,answer\nSnow? a) white b) black,A\n",
    ] {
        assert_eq!(read("quiz.csv", text), TWO, "{text}");
    }
}

#[test]
fn json_reads_alike_in_every_shape() {
    for text in [
        r#"[{"question": "Sky?", "choices": ["red", "blue", "green"], "answer": 1},
            {"question": "Snow?", "choices": ["white", "black"], "answer": 0, "source": NaN}]"#,
        r#"{"version": 2, "data": [
            {"prompt": "Sky?", "options": {"C": "green", "A": "red", "B": "blue"}, "label": ["B"]},
            {"prompt": "Snow?", "options": [{"A": "white"}, {"B": "black"}], "label": "A"}]}"#,
        r#"{"question": "Sky?", "choices": {"text": ["red", "blue", "green"], "label": [1, 2, 3]}, "answerKey": "2"}

           {"question": {"stem": "Snow?", "choices": [{"label": "A", "text": "white"}, {"label": "B", "text": "black"}]}, "answerKey": "A"}"#,
        r#"{"question": {"0": "Sky?", "1": "Snow?"}, "answer": {"0": "B", "1": "A"},
            "choices": {"0": ["red", "blue", "green"], "1": ["white", "black"]}}"#,
        r#"{"x": {"question": "Sky?", "A": "red", "B": "blue", "C": "green", "answer": null, "label": "B"},
            "y": {"question": "Snow?", "A": "white", "B": "black", "label": "A"}}"#,
    ] {
        assert_eq!(read("quiz.json", text), TWO, "{text}");
    }
}

const ROWS: [&[&str]; 3] = [
    &["question", "A", "B", "C", "answer"],
    &["Sky?", "red", "blue", "green", "B"],
    &["Snow?", "white", "black", "", "A"],
];

#[test]
fn parquet_and_workbooks_read_like_csv() {
    assert_eq!(read("quiz.parquet", parquet(&ROWS)), TWO);
    assert_eq!(read("quiz.xlsx", xlsx(&[("About", &[&["Made in May"]]), ("Sheet1", &ROWS)])), TWO);

    let numbers: [&[&str]; 2] = [ROWS[0], &["Half?", "%0.5", "=0.30000000000000004", "=2", "A"]];
    let book = xlsx(&[("colours", &ROWS), ("sums", &numbers)]);
    let loaded = load_file("quiz.xlsx", book, &Selection::default()).unwrap();
    assert_eq!(loaded.items[2].id, "sums/0");
    assert_eq!(outline(&loaded)[2], "Half? | 50% / 0.3 / 2 | A");
}

#[test]
fn encodings_need_no_flag() {
    let text = "题目,A,B,答案\n中国的首都是哪里？,北京,上海,A\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{FEFF}{text}").encode_utf16().flat_map(bytes).collect()
    };
    for bytes in
        [encoding_rs::GBK.encode(text).0.to_vec(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    {
        assert_eq!(read("quiz.csv", bytes), ["中国的首都是哪里？ | 北京 / 上海 | A"]);
    }
    assert_eq!(
        read("quiz.csv", b"question,A,B,answer\nWhere?,caf\xE9,school,A"),
        ["Where? | café / school | A"]
    );
    let damaged = [text.as_bytes(), b"\xFF?,a,b,A\n"].concat();
    assert_refused(load_file("quiz.csv", damaged, &Selection::default()), &["line 3", "UTF-8"]);
}

#[test]
fn values_stay_as_typed() {
    assert_eq!(
        read("q.csv", "question,A,B,C,D,answer\nWhich?,None,NA,null,007,A"),
        ["Which? | None / NA / null / 007 | A"]
    );
    let numbers = r#"{"question": "NaN?", "options": [1.50, 1e3, true], "answer": "A"}"#;
    assert_eq!(read("q.jsonl", numbers), ["NaN? | 1.50 / 1e3 / true | A"]);
    assert_eq!(
        read("q.tsv", "question\tA\tB\tanswer\n\"Hi\" means?\thello\tbye\tA"),
        ["\"Hi\" means? | hello / bye | A"]
    );
    // Neither row is a header.
    assert_eq!(read("q.csv", "Blood type?,A,B,AB,O,B\nWord?,Input,Text,Up,C").len(), 2);
    assert_eq!(
        read("q.csv", "Sky?,red,blue,B\nFirst?,problem,solution,A\nPart?,sentence,class,A").len(),
        3
    );
}

#[test]
fn text_that_looks_like_a_letter_stays_in_its_option() {
    let of = |question: &str| {
        read("q.json", serde_json::json!({ "question": question }).to_string()).remove(0)
    };
    assert_eq!(
        of("Vitamin A. is in?\nA. Vitamin B.\nB. carrots\nC. E. coli"),
        "Vitamin A. is in? | Vitamin B. / carrots / E. coli | -"
    );
    assert_eq!(of("f(a) is? (A) plan B. (B) f(x)"), "f(a) is? | plan B. / f(x) | -");
    assert_eq!(of("几？A．1B．2\nC．3D．4"), "几？ | 1 / 2 / 3 / 4 | -");
    assert_eq!(of("哪个？\nA．糖\nB．水\nC．DNAD．RNA"), "哪个？ | 糖 / 水 / DNA / RNA | -");
    for doubtful in ["Who?\nA. Ann\nB. John C. Smith", "哪个？A.糖 B.DNAC.水 D.盐"] {
        let json = serde_json::json!({ "question": doubtful }).to_string();
        assert_refused(load_file("q.json", json, &Selection::default()), &["option"]);
    }
}

#[test]
fn the_whole_column_decides_how_keys_are_written() {
    let keys = |options: &str, keys: &[&str], form| {
        let rows: String = keys.iter().map(|key| format!("Q,{options},{key}\n")).collect();
        let selection = Selection {
            layout: Layout { keys: form, ..Layout::default() },
            ..Selection::default()
        };
        let loaded = load_file("q.csv", format!("question,A,B,C,answer\n{rows}"), &selection)?;
        Ok(loaded
            .items
            .into_iter()
            .map(|item| item.answer.unwrap_or("-".into()))
            .collect::<String>())
    };
    assert_eq!(keys("x,y,z", &["1", "3", ""], None).unwrap(), "AC-");
    assert_eq!(keys("x,y,z", &["1", "0"], None).unwrap(), "BA");
    assert_eq!(keys("2,1,9", &["1", "9"], None).unwrap(), "BC");
    assert_eq!(keys("B,AB,O", &["B", "AB", "O"], None).unwrap(), "ABC");
    assert_eq!(keys("True,False,", &["TRUE", "false"], None).unwrap(), "AB");
    assert_refused(keys("x,y,z", &["1", "2"], None), &["line 2", "--keys index0", "--keys index1"]);
    assert_refused(keys("3,2,1", &["3", "1"], None), &["--keys index1", "--keys text"]);
    assert_eq!(keys("x,y,z", &["1", "2"], Some(KeyForm::Index0)).unwrap(), "BC");
    assert_refused(keys("x,y,z", &["A", "B", "D"], None), &["q.csv", "line 4", "\"D\"", "A to C"]);
}

#[test]
fn flags_name_the_columns() {
    let named = |question: &str, options: &str, answer: &str| Layout {
        question_column: Some(question.into()),
        option_columns: Some(options.split(',').map(Into::into).collect()),
        answer_column: Some(answer.into()),
        ..Layout::default()
    };
    let rows = "B,Sky?,red,blue,green\nA,Snow?,white,black,\n";
    let german = format!("Lösung,Frage,Eins,Zwei,Drei\n{rows}");
    assert_eq!(read_with("q.csv", &german, named("Frage", "Eins,Zwei,Drei", "Lösung")), TWO);
    assert_eq!(read_with("q.csv", rows, named("2", "3,4,5", "1")), TWO);
    assert_refused(load_file("q.csv", &german, &Selection::default()), &["--question-column"]);
    let layout = named("Frage", "Eins,Zwei,Drie", "Lösung");
    assert_refused(
        load_file("q.csv", &german, &Selection { layout, ..Selection::default() }),
        &["Drie"],
    );
}

#[test]
fn faults_name_the_file_the_row_and_the_cause() {
    let csv = |rows: &str| {
        format!("question,A,B,C,answer,note\r\n\r\n\"Two\r\nlines?\",x,y,z,A,\r\n{rows}")
    };
    let many = format!(r#"{{"question": "Q", "options": {:?}}}"#, (0..27).collect::<Vec<_>>());
    let deep =
        format!(r#"{{"question": "Q", "x": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (name, text, parts) in [
        ("q.csv", csv("Well, what?,x,y,z,A,n"), ["line 5", "7 cells"]),
        ("q.csv", csv("Q,x,y,A"), ["line 5", "4 cells"]),
        ("q.csv", csv("Q,x,,z,A,"), ["line 5", "option B is empty"]),
        ("q.csv", csv(",x,y,z,A,"), ["line 5", "question is empty"]),
        ("q.csv", csv("Q,x,y,z,A,\"open\nQ,x,y,z,B,\n"), ["line 5", "quotation mark"]),
        ("q.csv", "question,A,B,D,answer\nQ,x,y,z,A".into(), ["line 2", "missing or repeated"]),
        ("q.csv", "question,A,B,answer,Answer\nQ,x,y,A,B".into(), ["line 2", "two columns"]),
        ("q.csv", "art,Who?,x,y,A\nlaw,Why?,x,y,B".into(), ["line 1", "add a header"]),
        ("q.csv", "B,red,blue,Sky?".into(), ["line 1", "add a header"]),
        ("q.csv", "question,A,B,answer\n".into(), ["q.csv", "no questions"]),
        ("q.csv", format!("question,A,B{}\nQ,x,y", ",z".repeat(1000)), ["line 1", "1000 columns"]),
        (
            "q.jsonl",
            "{\"question\": \"Q A. x B. y\"}\n\n{\"question\": \"Q".into(),
            ["line 3", "JSON"],
        ),
        ("q.jsonl", many, ["line 1", "has 27"]),
        ("q.jsonl", deep, ["line 1", "nested"]),
    ] {
        assert_refused(load_file(name, text, &Selection::default()), &[name, parts[0], parts[1]]);
    }
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    file.as_file().set_len(2 << 30).unwrap();
    assert_refused(crate::support::data::load(file.path(), &Selection::default()), &["1 GiB"]);
}

#[test]
fn repeated_options_and_rows_are_kept_and_noted() {
    let text = "question,A,B,C,D,answer\nSum?,4,5,4,6,C\nSum?,4,5,4,6,C\n";
    let loaded = load_file("q.csv", text, &Selection::default()).unwrap();
    assert_eq!(outline(&loaded), ["Sum? | 4 / 5 / 4 / 6 | C"; 2]);
    let notes = loaded.notes.join("\n");
    assert!(
        notes.contains("two equal options (2): q/0, q/1") && notes.contains("earlier one (1): q/1"),
        "{notes}"
    );
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_survives_any_separator(
        cells in prop::collection::vec("[x-z题][x-z题,;|\t\n\"' {}]{0,8}[x-z题\"]", 3..28),
        separator in prop::sample::select(&b",;\t|"[..]),
        key in any::<prop::sample::Index>(),
    ) {
        let letters: Vec<String> = ('A'..='Z').take(cells.len() - 1).map(Into::into).collect();
        let key = key.get(&letters);
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record([&["question".into()], &letters[..], &["answer".into()]].concat()).unwrap();
        writer.write_record(cells.iter().chain([key])).unwrap();
        let expected = format!("{} | {} | {key}", cells[0], cells[1..].join(" / "));
        prop_assert_eq!(read("q.csv", writer.into_inner().unwrap()), [expected]);
    }
}
