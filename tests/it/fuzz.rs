//! Seeded mutation fuzzing of the readers. `LOGITMARK_FUZZ_CASES` makes it run longer.

use std::collections::BTreeSet;
use std::panic::catch_unwind;
use std::path::Path;

use logitmark::benchmark::Selection;
use logitmark::error::is_bad_input;
use logitmark::inspect::inspect;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::data::{folder, load, parquet, xlsx, zip};

const TEXTS: [(&str, &str); 11] = [
    (
        "q.csv",
        "Quiz\n\nid,question,A,B,C,answer,type,hard\n1,\"Sky,\r\nhigh?\",(A)x,(B)y,(C)z,B,single,1\n2,Snow?,A x,B y,,\"A,B\",multi,0\n",
    ),
    (
        "q.csv",
        "题目;选项;答案\n\"天？\";（A）红 （B）蓝 （C）A和B;A、B\nQ;\"['a', \"\"b's\"\"]\";['A']\nR;a|b|c;c\n",
    ),
    ("q.tsv", "1\tSky? A. red B. blue\tB\n2\tSnow?\twhite\tblack\tA\n"),
    ("q.csv", "question,options,answer\nQ,x|y|z,0\nR,x|y|z,\"[1, 2]\"\n"),
    ("q.csv", "text,label\nFine,good\nPoor,bad\nNice,Good\nNew,\n"),
    (
        "q.json",
        r#"[{"question": {"stem": "Q", "choices": {"text": ["a", "b"], "label": [1, 2]}}, "answer": 2, "x": NaN}]"#,
    ),
    (
        "q.json",
        r#"{"question": {"0": "Q", "1": "R"}, "choices": {"0": ["a", "b"], "1": [{"A": "a"}, {"B": "b"}]}}"#,
    ),
    (
        "q.json",
        r#"{"dev": [{"q": "S", "A": "x", "B": "y", "key": "AB"}], "test": [{"q": "Q", "A": "x", "B": "y"}]}"#,
    ),
    (
        "q.jsonl",
        "{\"passage\": \"P\", \"question\": \"Q\", \"options\": [\"a\", \"b\", \"c\"], \"label\": [1, 0, 1]}\n{\"question\": \"R\", \"options\": {\"A\": \"a\", \"B\": \"b\"}, \"label\": []}\n",
    ),
    (
        "q.json",
        r#"{"example": [{"year": "1", "category": "", "question": "1．天？A．a B．b C．c D．d\n2．雪？A．a B．b C．c D．d", "answer": ["A", "D"], "analysis": "", "index": 0, "score": 1.5}]}"#,
    ),
    (
        "q.toml",
        "data = 'rows.csv'\nshots = 0\n[read]\nkeys = 'letter'\nseparator = ','\noption-columns = ['A', 'B']\n[groups.level]\neasy = ['rows']\n",
    ),
];

/// What the readers look for, as random bytes would seldom be that.
const WORDS: &str = "\" ' , ; | \t \n \r \\ [ ] { } : [] {} \"\" null NaN 0 1 26 99 -1 4294967296 1e999 A B Z a Ａ \
                     (A) (B) A. C． 、 题 \u{FEFF} \u{A0} \u{1F} 😀 İ question answer options label text type";

const ROWS: [&[&str]; 3] =
    [&["question", "A", "B", "answer"], &["Sky?", "=1", "%0.5", "B"], &["Snow?", "x", "y", "AB"]];

fn mutate(bytes: &mut Vec<u8>, random: &mut ChaCha8Rng) {
    let start = random.random_range(0..=bytes.len());
    let end = bytes.len().min(start + random.random_range(0..12));
    let words: Vec<_> = WORDS.split(' ').collect();
    let (range, new) = match random.random_range(0..8) {
        0 => (start..end, Vec::new()),
        1 => (start..start, bytes[start..end].repeat(random.random_range(1..30))),
        2 => (
            start..start,
            TEXTS.choose(random).unwrap().1.as_bytes()[end % 16..end % 16 + 20].into(),
        ),
        3 | 4 => (start..bytes.len().min(start + 1), vec![random.random()]),
        5 => (start..end, words.choose(random).unwrap().as_bytes().into()),
        _ => (start..start, words.choose(random).unwrap().as_bytes().into()),
    };
    bytes.splice(range, new);
}

/// Whether the file was read. It is either read into sound items or refused as bad input.
fn check(path: &Path) -> bool {
    let items = match load(path, &Selection::default()) {
        Ok(loaded) => loaded.items,
        Err(error) => {
            assert!(is_bad_input(&error), "{error:#}");
            return false;
        }
    };
    assert_eq!(items.iter().map(|item| &item.id).collect::<BTreeSet<_>>().len(), items.len());
    for item in &items {
        let key: Vec<_> = item.key_places().collect();
        assert!((2..=26).contains(&item.options.len()) && !item.question.trim().is_empty());
        assert!(key.is_sorted_by(|a, b| a < b) && key.iter().all(|at| *at < item.options.len()));
        assert!(item.answer.is_some() != key.is_empty() && (item.multi || key.len() < 2));
    }
    let inspection = inspect(path.to_str().unwrap(), &Selection::default(), &|_| {}).unwrap();
    assert_eq!(inspection.questions, items.len());
    true
}

#[test]
fn a_damaged_file_is_read_soundly_or_refused() {
    let cases = std::env::var("LOGITMARK_FUZZ_CASES").map_or(1500, |cases| cases.parse().unwrap());
    let mut seeds: Vec<(&str, Vec<u8>)> = TEXTS.map(|(name, text)| (name, text.into())).into();
    seeds.extend([
        ("q.parquet", parquet(&ROWS)),
        ("q.xlsx", xlsx(&[("Sheet1", &ROWS)])),
        ("q.zip", zip(&[("test/a.csv", TEXTS[0].1), ("dev/a.csv", TEXTS[3].1)])),
    ]);
    let files = folder(&[("rows.csv", "question,A,B,answer\nQ,x,y,A")]);
    let is_read = |name: &str, bytes: &[u8]| {
        let path = files.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        catch_unwind(|| check(&path)).unwrap_or_else(|_| panic!("{name}: {}", bytes.escape_ascii()))
    };
    assert!(seeds.iter().all(|(name, bytes)| is_read(name, bytes)));
    let mut read = 0;
    for case in 0..cases {
        let mut random = ChaCha8Rng::seed_from_u64(case);
        let (name, mut bytes) = seeds.choose(&mut random).unwrap().clone();
        (0..random.random_range(1..4)).for_each(|_| mutate(&mut bytes, &mut random));
        read += u64::from(is_read(name, &bytes));
    }
    assert!(read > cases / 20, "only {read} mutants got past the parsers");
}
