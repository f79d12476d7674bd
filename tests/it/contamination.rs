//! `inspect --corpus`, the cleaned copy, and the score without the leaks.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use logitmark::contamination::{Contamination, Corpus, Evidence, search};
use logitmark::dataset::{Item, OptionKind, Part};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::data::{assert_refused, folder};
use crate::support::fake::{Fake, exam};

const TIDE: &str = "A ship is moored in a narrow estuary when the spring tide turns. What makes its bow swing upstream?";
const TIDE_OPTIONS: [&str; 4] = ["The flood current", "The ebb current", "The wind", "Its engine"];
const RIVER: &str = "某条河流每年春季水位上涨，夏季反而下降，其主要补给来源是什么？";
const RIVER_OPTIONS: [&str; 4] = ["季节性积雪融水", "冰川融水", "地下水", "湖泊水"];
const GENERIC: &str =
    "Which of the following statements best describes the main idea of the passage?";
const GENERIC_OPTIONS: [&str; 3] = ["Bees dance to give directions", "Ants farm", "Wasps sting"];

fn item(id: &str, question: &str, options: &[&str]) -> Item {
    let options: Vec<String> = options.iter().map(|&text| text.into()).collect();
    let answer = Some("A".into());
    Item { id: id.into(), question: question.into(), options, answer, ..Item::default() }
}

fn quiz() -> Vec<Item> {
    vec![
        item("tide", TIDE, &TIDE_OPTIONS),
        item("river", RIVER, &RIVER_OPTIONS),
        item("generic", GENERIC, &GENERIC_OPTIONS),
        item("short", "下列说法正确的是", &["鲸是哺乳动物", "蝙蝠是鸟", "海马是马", "鳄鱼是鱼"]),
        item("sum", "What is 78 ÷ 2?", &["39", "38", "40", "37"]),
        item("tiny", "2+2=", &["4", "5"]),
    ]
}

fn try_search(items: &[Item], path: &Path, clean: Option<&Path>) -> anyhow::Result<Contamination> {
    search(items, &Corpus { paths: vec![path.into()], clean: clean.map(Into::into) }, &|_| {})
}

fn look(items: &[Item], name: &str, content: impl AsRef<[u8]>) -> Contamination {
    try_search(items, &folder(&[(name, content)]).path().join(name), None).unwrap()
}

/// Each leak as `id:line`, a copy at a time.
fn places(found: &Contamination) -> Vec<String> {
    let copies =
        found.leaks.iter().flat_map(|leak| leak.copies.first.iter().map(move |at| (leak, at)));
    copies.map(|(leak, at)| format!("{}:{}", leak.id, at.line)).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn ascii_json(value: &Value) -> String {
    let escape = |unit: u16| match u8::try_from(unit).ok().filter(u8::is_ascii) {
        Some(byte) => char::from(byte).to_string(),
        None => format!("\\u{unit:04x}"),
    };
    value.to_string().encode_utf16().map(escape).collect()
}

#[test]
fn an_item_is_found_however_it_was_copied() {
    let wide =
        |c: char| char::from_u32(c as u32 + 0xFEE0).filter(|_| c.is_ascii_graphic()).unwrap_or(c);
    let spaced: String = RIVER.chars().flat_map(|c| [c, ' ']).collect();
    let cases = [
        ("tide", TIDE.to_uppercase().replace(' ', "\n  ").replace(['.', '?'], "")),
        ("tide", TIDE.chars().map(wide).collect()),
        ("tide", TIDE.replace("narrow", "small")),
        ("river", spaced.replace('，', ",")),
        ("river", ascii_json(&json!({"text": RIVER.replace('，', "\n")}))),
        ("river", ascii_json(&json!({"nested": ascii_json(&json!([RIVER]))}))),
        (
            "generic",
            format!("{GENERIC}\n(a) Wasps sting\n(b) Ants farm\n(c) {}", GENERIC_OPTIONS[0]),
        ),
        ("generic", json!({"choices": GENERIC_OPTIONS, "id": 7, "question": GENERIC}).to_string()),
        (
            "short",
            "3．下列说法正确的是（ ）Ａ．海马是马 Ｂ．鳄鱼是鱼 Ｃ．鲸是哺乳动物 Ｄ．蝙蝠是鸟"
                .into(),
        ),
        ("sum", "What is 78 / 2?\nA. 37\nB. 38\nC. 39\nD. 40".into()),
    ];
    for (id, copy) in cases {
        let found = look(&quiz(), "a.txt", format!("Before.\n\n{copy}\nAfter.\n"));
        assert_eq!(places(&found), [format!("{id}:3")], "{copy}");
        assert_eq!(found.too_short, ["tiny"]);
    }
}

#[test]
fn what_many_questions_say_raises_no_alarm() {
    let text = format!(
        "{GENERIC}\nA. Bees make honey\nB. Ants farm\nC. Wasps sting\n下列说法正确的是\nA．鲸是鱼 \
         B．蝙蝠是鸟\nWhat is 78 × 2? 156\n2+2= 4 5\n{}",
        TIDE_OPTIONS.join("\n")
    );
    assert_eq!(places(&look(&quiz(), "a.txt", text)), [""; 0]);

    // Records are separate documents.
    let halves = format!("{}\n{}\n", json!({"text": GENERIC}), json!({"text": GENERIC_OPTIONS}));
    assert_eq!(places(&look(&quiz(), "a.json", halves)), [""; 0]);
}

#[test]
fn questions_from_one_template_are_told_apart() {
    let numbered = |n: usize| {
        format!(
            "In the table of results for this year, what stands in row {n} of the second column?"
        )
    };
    let priced = |n: usize| {
        format!(
            "Tom buys {n} ripe apples, gives {} to his aunt, sells {} at the fair and eats {}. How many are left?",
            n / 2,
            n / 5,
            n % 7
        )
    };
    for question in [&numbered as &dyn Fn(usize) -> String, &priced] {
        let ask = |n: usize| item(&n.to_string(), &question(n), &["one", "two", "three", "none"]);
        let copy = |n| format!("{}\none two three none\n", question(n));
        for items in [Vec::from_iter((1..200).map(ask)), vec![ask(12), ask(120)]] {
            let found = look(&items, "a.txt", [copy(12), copy(1120), copy(300)].concat());
            assert_eq!(places(&found), ["12:1"]);
        }
    }
}

#[test]
fn a_passage_leaks_only_with_its_own_question() {
    let passage = format!("{TIDE} {RIVER} ").repeat(3) + "So the pilots of the harbour say.";
    let ask = |id, question| item(id, &format!("{passage}\n{question}"), &["yes", "never"]);
    let items = [
        ask("one", "Do pilots trust the tide table?"),
        ask("two", "Has the river ever frozen over?"),
    ];
    for items in [&items[..], &items[..1]] {
        assert_eq!(places(&look(items, "a.txt", &passage)), [""; 0]);
        let copy = format!("{}\nyes\nnever", items[0].question);
        assert_eq!(places(&look(items, "a.txt", copy)), ["one:1"]);
        let labelled = items[0].question.replace('\n', "\n\nQuestion 7: ");
        assert_eq!(places(&look(items, "a.txt", labelled)), ["one:1"]);
    }
    let bare = item("bare", "Do pilots trust the tide table?", &["yes", "never"]);
    let record = json!({"passage": passage, "question": bare.question, "options": bare.options});
    let found = look(&[&items[..], &[bare]].concat(), "a.jsonl", record.to_string());
    assert_eq!(places(&found), ["one:1", "bare:1"]);
}

#[test]
fn inline_options_may_move_and_sub_questions_are_one_item() {
    let part = |label: &str| Item {
        option_kind: OptionKind::InQuestion,
        part: Some(Box::new(Part { of: "whole".into(), label: label.into(), distinct: false })),
        ..item(label, "下列各项正确的是 A．冰川融水 B．地下水 C．湖泊水 D．雨水", &[""; 4])
    };
    let found =
        look(&[part("1"), part("2")], "a.txt", "下列各项正确的是A.雨水B.湖泊水C.冰川融水D.地下水");
    assert_eq!(places(&found), ["whole:1"]);
    assert_eq!(found.leaks[0].copies.first[0].found, Evidence::QuestionAndOptions);
}

#[test]
fn packing_and_encoding_change_nothing() {
    let (first, second) = ("这是一份普通的训练语料，下面有一道题。\r\n", format!("{RIVER}\r\n"));
    let text = format!("{first}{second}");
    let utf16 = [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    let zstd = |text: &str| zstd::encode_all(text.as_bytes(), 0).unwrap();
    let forms = [
        [gzip(first), gzip(&second)].concat(),
        [zstd(first), zstd(&second)].concat(),
        encoding_rs::GBK.encode(&text).0.into(),
        utf16.collect(),
    ];
    for form in forms {
        assert_eq!(places(&look(&quiz(), "data", form)), ["river:2"]);
    }
}

#[test]
fn a_copy_keeps_its_encoding_or_is_refused() {
    let start = "这是一份普通的训练语料，没有别的意思。\n".repeat(2000) + "𠮷\n";
    let [start, leak] =
        [&start, &format!("{TIDE}\n")].map(|text| encoding_rs::GB18030.encode(text).0.into_owned());
    let files = folder(&[
        ("sound", [&start[..], &leak].concat()),
        ("misread", [&b"\xD6\n"[..], &start, &leak].concat()),
        ("mixed", [&start[..], &leak, "中\n".as_bytes()].concat()),
    ]);
    let path = |name: &str| files.path().join(name);
    for name in ["sound", "misread"] {
        let copy = path(&format!("{name}-copy"));
        let found = try_search(&quiz(), &path(name), Some(&copy)).unwrap();
        assert_eq!(found.encodings.values().any(|found| found == "GBK"), name == "sound");
        assert!([fs::read(copy).unwrap(), leak.clone()].concat() == fs::read(path(name)).unwrap());
    }
    assert_eq!(try_search(&quiz(), &path("mixed"), None).unwrap().damaged.len(), 1);
    let refused = try_search(&quiz(), &path("mixed"), Some(&path("copy")));
    assert_refused(refused, &["line 2003", "not GBK"]);
}

#[test]
fn a_cut_takes_no_other_document_with_it() {
    let (kept, leak) = (json!({"text": "Kept."}), json!({"text": TIDE}));
    let long = json!({"text": "Kept. ".repeat(20_000)});
    let clean = |name: &str, text: String| {
        let files = folder(&[(name, text)]);
        let copy = files.path().join("copy");
        let found = try_search(&quiz(), &files.path().join(name), Some(&copy));
        found.map(|found| (places(&found), fs::read_to_string(copy).unwrap()))
    };
    for (name, text, line, left) in [
        ("a.jsonl", format!("{kept}\r{leak}\r{kept}\r"), 2, format!("{kept}\r{kept}\r")),
        ("a.txt", format!("One.\r{TIDE}\rTwo."), 2, "One.\rTwo.".into()),
        ("a.csv", format!("n,text\n1,\"{TIDE}\"\n2,\"a\nb\"\n"), 2, "n,text\n2,\"a\nb\"\n".into()),
        ("a.json", format!("{long}\n{leak}\n"), 2, format!("{long}\n")),
        ("a.jsonl", format!("[{leak}]\n[{kept}]\n"), 1, format!("[{kept}]\n")),
        ("a.jsonl", format!("{{\"text\": \"Tor\n{leak}\n"), 2, "{\"text\": \"Tor\n".into()),
        ("a.jsonl", format!("{leak}\n"), 1, String::new()),
    ] {
        assert_eq!(clean(name, text).unwrap(), (vec![format!("tide:{line}")], left));
    }
    for (name, text, harm) in [
        ("a.json", json!({"data": [kept, leak]}).to_string(), "lose all"),
        ("a.json", format!("{}\n\n", json!({"data": [long, leak]})), "lose all"),
        ("a.jsonl", json!([kept, leak]).to_string(), "lose all"),
        ("a.jsonl", format!("{kept}{leak}"), "lose all"),
        ("a.jsonl", format!("{kept:#}\n{leak:#}\n"), "break its JSON"),
        ("a.csv", format!("n,text\n1,\"{TIDE}\nAnswer: A\"\n2,Kept.\n"), "quoted cell"),
        ("a.csv", format!("n,text\n1,\"Quiz\n{TIDE}\""), "quoted cell"),
    ] {
        assert_refused(clean(name, text), &[name, harm]);
    }
}

#[test]
fn what_cannot_be_read_is_never_taken_for_clean() {
    let packed = gzip(&(0..50_000).map(|line| format!("line {line}\n")).collect::<String>());
    let files =
        folder(&[("cut/a.gz", &packed[..packed.len() - 99]), ("table/a.parquet", b"PAR1\0\0\0")]);
    let (path, copy) = (|name| files.path().join(name), files.path().join("copy"));
    assert_refused(try_search(&quiz(), &path("cut"), Some(&copy)), &["a.gz", "cut short at line"]);
    assert_refused(try_search(&quiz(), &path("table"), None), &["a.parquet", "not text"]);
    assert_refused(try_search(&quiz(), &path("absent"), None), &["absent"]);
    assert_eq!(fs::read_dir(files.path()).unwrap().count(), 2, "a draft was left behind");

    let files = folder(&[("a.txt", &b"caf\xE9"[..]), (".git/index", b"\0")]);
    let found = try_search(&quiz(), files.path(), None).unwrap();
    assert_eq!((found.files, found.hidden.len(), found.damaged.len()), (1, 1, 1));
}

#[test]
fn the_copy_loses_the_leaks_and_nothing_else() {
    let record = |text: &str| format!("{}\n", json!({"text": text}));
    let long = format!("{} {RIVER} {}", "甲乙".repeat(90_000), "丙丁".repeat(90_000));
    let (kept, options) = (record("Kept."), TIDE_OPTIONS.join("\n"));
    let originals = [
        (
            "in/a.txt",
            format!("Before.\r\n{TIDE}\n{options}\nAfter, with no line break").into_bytes(),
        ),
        ("in/deep/b.jsonl.gz", gzip(&format!("{kept}{}{kept}{}", record(&long), record(TIDE)))),
        ("in/c.zst", zstd::encode_all(format!("{RIVER}\nKept.\n").as_bytes(), 0).unwrap()),
        ("in/d.gz", gzip("No leak.\n")),
        ("in/e.txt", format!("{long}\nNext.\n").into_bytes()),
        ("in/part-0", gzip("No extension.\n")),
    ];
    let files = folder(&originals);
    let (corpus, copy) = (files.path().join("in"), files.path().join("out"));
    let found = try_search(&quiz(), &corpus, Some(&copy)).unwrap();
    assert_eq!(found.cleaned.unwrap().removed_lines, 9);

    let read = |name: &str| fs::read(copy.join(name)).unwrap();
    assert_eq!(read("a.txt"), b"Before.\r\nAfter, with no line break");
    let mut records = String::new();
    flate2::read::GzDecoder::new(&read("deep/b.jsonl.gz")[..])
        .read_to_string(&mut records)
        .unwrap();
    assert_eq!(records, kept.repeat(2));
    assert_eq!(zstd::decode_all(&read("c.zst")[..]).unwrap(), b"Kept.\n");
    assert_eq!([read("d.gz"), read("part-0")], [3, 5].map(|at| originals[at].1.clone()));
    let line = String::from_utf8(read("e.txt")).unwrap();
    assert!(line.len() > long.len() - 33_000 && line.ends_with("丙丁\nNext.\n"));
    assert_eq!(try_search(&quiz(), &copy, None).unwrap().leaks, []);
    for (name, content) in originals {
        assert_eq!(fs::read(files.path().join(name)).unwrap(), content);
    }
}

#[test]
fn the_copy_never_lands_on_anything() {
    let array = serde_json::to_string_pretty(&json!([{"q": TIDE}])).unwrap();
    let files = folder(&[("in/a.txt", TIDE), ("other.txt", "mine"), ("array.json", &array)]);
    let path = |name: &str| files.path().join(name);
    std::os::unix::fs::symlink(path("in"), path("link")).unwrap();
    for (corpus, copy, words) in [
        ("in", "in", "overwrites nothing"),
        ("in/a.txt", "in/a.txt", "overwrites nothing"),
        ("in/a.txt", "link", "overwrites nothing"),
        ("in/a.txt", "other.txt", "overwrites nothing"),
        ("in", "link/new/copy", "inside the corpus"),
        ("array.json", "copy.json", "JSON Lines"),
    ] {
        assert_refused(try_search(&quiz(), &path(corpus), Some(&path(copy))), &[words]);
    }
    assert_eq!(fs::read_to_string(path("in/a.txt")).unwrap(), TIDE);
    assert_eq!(fs::read_dir(path("in")).unwrap().count(), 1);

    fs::create_dir(path("disk")).unwrap();
    std::os::unix::fs::symlink(path("disk"), path("scratch")).unwrap();
    try_search(&quiz(), &path("in"), Some(&path("scratch"))).unwrap();
    assert_eq!(fs::read(path("disk/a.txt")).unwrap(), b"");

    try_search(&quiz(), &path("other.txt"), Some(&path("packed.zst"))).unwrap();
    assert_eq!(zstd::decode_all(&fs::read(path("packed.zst")).unwrap()[..]).unwrap(), b"mine");
}

/// Dense enough that copies lie across the ends of blocks and of a long line's pieces.
#[test]
fn every_planted_copy_is_counted_once_and_cut() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let words: Vec<String> = (0..500)
        .map(|at| {
            let letters = if at % 4 == 0 { '一'..='龥' } else { 'a'..='z' };
            (0..5).map(|_| rng.random_range(letters.clone())).collect()
        })
        .collect();
    let mut say = |count| Vec::from_iter(words.sample(&mut rng, count).cloned()).join(" ");
    let items: Vec<Item> = (0..60)
        .map(|at| item(&at.to_string(), &say(2 + at), &[&say(1), &say(2), &say(6)]))
        .collect();
    let fillers: Vec<String> = (0..2000).map(|_| say(30)).collect();
    let (mut lines, mut counts) = (Vec::new(), vec![0; 40]);
    for filler in &fillers {
        let at = rng.random_range(0..counts.len());
        let mut options = items[at].options.clone();
        options.shuffle(&mut rng);
        lines.extend([filler.clone(), format!("{}\n{}", items[at].question, options.join("\n"))]);
        counts[at] += 1;
    }
    let records = |lines: &[String]| {
        lines.iter().map(|text| ascii_json(&json!({"text": text})) + "\n").collect::<String>()
    };
    for (name, text, kept) in [
        ("lines.txt", lines.join("\n"), Some(fillers.join("\n") + "\n")),
        ("records.jsonl", records(&lines), Some(records(&fillers))),
        ("line.txt", ascii_json(&json!(lines)), None),
    ] {
        let files = folder(&[(name, text)]);
        let copy = files.path().join("copy");
        let found = try_search(&items, &files.path().join(name), Some(&copy)).unwrap();
        assert_eq!(
            Vec::from_iter(found.leaks.iter().map(|leak| leak.copies.count)),
            counts,
            "{name}"
        );
        assert!(kept.is_none_or(|kept| kept == fs::read_to_string(copy).unwrap()), "{name}");
    }
}

#[test]
fn a_report_gives_the_score_without_the_leaks() {
    let mut data = exam(&[("quiz", 8, 6)]);
    data.items[0].question = format!("{TIDE} Just say A.");
    data.items[1].question = format!("{RIVER} Just say B.");
    data.items.iter_mut().for_each(|item| item.options[0] = "something else".into());
    let row = |item: &Item| {
        json!({"question": item.question, "options": item.options, "answer": item.answer})
            .to_string()
    };
    let rows = Vec::from_iter(data.items.iter().rev().map(row)).join("\n");
    let corpus = format!("{}\n{}", data.items[0].question, data.items[1].question);
    let files = folder(&[("quiz.jsonl", rows), ("corpus.txt", corpus)]);
    Fake::new().run(&data, &files.path().join("run")).unwrap();
    let output = |arguments: &str, status| {
        let mut command = cargo_bin_cmd!("logitmark");
        let done = command.current_dir(&files).args(arguments.split(' ')).assert().code(status);
        let output = done.get_output();
        String::from_utf8(if status == 0 { &output.stdout } else { &output.stderr }.clone())
            .unwrap()
    };
    let inspect = "inspect quiz.jsonl --shots 0 --corpus corpus.txt";
    let table = output(inspect, 0);
    assert!(
        table.starts_with("quiz: 2 of 8 items in the corpus") && table.contains("corpus.txt:2")
    );
    assert!(output(&format!("{inspect} --format csv"), 0).contains("leak,corpus.txt,quiz/7,1\n"));

    let leaks = files.path().join("leaks.json");
    fs::write(&leaks, output(&format!("{inspect} --format json"), 0)).unwrap();
    let report = output("report run --leaks leaks.json --format json", 0);
    let report: Value = serde_json::from_str(&report).unwrap();
    let accuracy = |figures: &Value| figures["metrics"]["accuracy"]["value"].as_f64().unwrap();
    let parts = &report["contamination"];
    assert_eq!([&report, &parts["clean"], &parts["leaked"]].map(accuracy), [0.75, 4.0 / 6.0, 1.0]);
    assert!(output("report run --leaks leaks.json", 0).contains("6 items not in the corpus"));

    fs::write(&leaks, output(&format!("{inspect} --limit 7 --format json"), 0)).unwrap();
    assert!(output("report run --leaks leaks.json", 2).contains("not searched for quiz/0"));
    assert!(output("report run --leaks quiz.jsonl", 2).contains("not the output of"));
}
