//! `rate`, from blind sheets to the report. The ratings are made up by the tests.

use std::fs;

use serde_json::{Value, json};

use crate::support::folder::Folder;
use crate::support::written::{answered, assert_near, warnings};

type Sheet = Vec<Vec<String>>;

/// Each run's answers say how good they are: `top` beats `mid` in three items of four.
fn study(arguments: &str) -> Folder {
    let folder = Folder::new(0);
    for (run, worth) in [("top", [5, 5, 4, 3]), ("mid", [3; 4]), ("low", [1, 2, 1, 2])] {
        let answers = worth.repeat(3).into_iter().map(|worth| format!("worth {worth}, 这是回答"));
        answered(&folder.path(run), &answers.collect::<Vec<_>>());
    }
    folder.expect(0, &format!("rate sheets --out r {arguments}"));
    folder
}

fn read(folder: &Folder, rater: usize) -> Sheet {
    let bytes = fs::read(folder.path(&format!("r/sheets/rater-{rater}.csv"))).unwrap();
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap();
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(bytes);
    reader.deserialize().map(Result::unwrap).collect()
}

fn save(folder: &Folder, rater: usize, sheet: &Sheet) {
    let path = folder.path(&format!("r/sheets/rater-{rater}.csv"));
    let mut writer = csv::Writer::from_path(path).unwrap();
    sheet.iter().for_each(|row| writer.write_record(row).unwrap());
}

/// Writes the column before the comment, from the worth of each answer in the row.
fn fill(folder: &Folder, rater: usize, rating: impl Fn(&[u8]) -> String) -> Sheet {
    let mut sheet = read(folder, rater);
    for row in &mut sheet[1..] {
        let worths = row.iter().filter_map(|cell| cell.split_once("worth "));
        let worths: Vec<u8> = worths.map(|(_, rest)| rest.as_bytes()[0] - b'0').collect();
        *row.iter_mut().nth_back(1).unwrap() = rating(&worths);
    }
    save(folder, rater, &sheet);
    sheet
}

fn report(folder: &Folder) -> Value {
    folder.json(0, "rate report r --resamples 1000")
}

#[test]
fn sheets_are_blind_shuffled_and_never_overwritten() {
    let folder = study("top mid low");
    let sheets = [1, 2].map(|rater| read(&folder, rater));
    assert_eq!(sheets[0][0][..5], ["code", "question", "reference", "answer", "accuracy (1-5)"]);
    assert!(
        !["top", "mid", "low", "model"].iter().any(|it| sheets[0].concat().concat().contains(it))
    );
    let [mut first, mut second] = sheets;
    assert!(first != second && first.len() == 1 + 3 * 12);
    first.sort();
    second.sort();
    assert_eq!(first, second);
    // Sorting by code does not put the runs in turn either.
    let key: Value = serde_json::from_slice(&fs::read(folder.path("r/key.json")).unwrap()).unwrap();
    let numbers =
        key["rows"].as_object().unwrap().keys().map(|code| code[5..].parse::<u8>().unwrap());
    assert!(!numbers.is_sorted());
    assert!(folder.expect(2, "rate sheets top --out r").1.contains("holds sheets already"));
    assert!(folder.expect(2, "rate report r").1.contains("no sheet has a rating"));
}

#[test]
fn no_cell_is_a_formula_or_a_date_or_too_long_for_excel() {
    let (folder, long) = (Folder::new(0), "x".repeat(40_000));
    answered(&folder.path("a"), &["=1+1", " - a list", "@SUM(A1)", "1/2", "007", "May 5", &long]);
    let (_, log) = folder.expect(0, "rate sheets a --out r");
    assert!(log.contains("1 item (q6): left out"), "{log}");
    let sheet = read(&folder, 1);
    assert!(sheet.len() == 7 && sheet[1..].iter().all(|row| row[3].starts_with('\'')));
}

#[test]
fn ratings_give_means_win_rates_and_cohens_kappa() {
    let folder = study("top mid low --dimensions overall --raters 3");
    fill(&folder, 1, |worth| worth[0].to_string());
    fill(&folder, 2, |worth| worth[0].min(4).to_string());
    let found = report(&folder);
    assert_eq!((warnings(&found), &found["complete"]), (vec!["empty_sheets"], &json!(true)));
    let overall = &found["dimensions"]["overall"];
    // Of 12 answers they agree on 10, and by chance on (2 * 2 + 2 * 2 + 5 * 5 + 1 * 3) / 144.
    let kappa = (10.0 / 12.0 - 0.25) / 0.75;
    assert_near(overall, &[("/means/0/mean/value", 4.0), ("/means/2/mean/value", 1.5)]);
    assert_near(overall, &[("/pairs/0/win_rate/value", 0.875), ("/agreement/kappa/value", kappa)]);
    assert_eq!(overall["agreement"]["statistic"], "Cohen");
    let (table, _) = folder.expect(0, "rate report r/key.json --resamples 1000");
    assert!(table.contains("1 against 2") && table.contains("Cohen's kappa"), "{table}");
    let (csv, _) = folder.expect(0, "rate report r --resamples 1000 --format csv");
    assert!(csv.contains("\noverall,top,mid,win_rate,12,0.875,"), "{csv}");
}

#[test]
fn choices_give_elo_ratings_and_fleisss_kappa() {
    let folder = study("low top mid --pairs --raters 3");
    for (rater, words) in
        [["A", "B", "tie"], ["a", " b ", "TIE"], ["Ａ", "Ｂ", "平局"]].iter().enumerate()
    {
        let place =
            |worth: &[u8]| if worth[0] == worth[1] { 2 } else { usize::from(worth[0] < worth[1]) };
        fill(&folder, rater + 1, |worth| words[place(worth)].into());
    }
    let overall = &report(&folder)["dimensions"]["overall"];
    assert_near(overall, &[("/pairs/0/losses", 12.0), ("/pairs/2/win_rate/value", 0.875)]);
    assert_near(overall, &[("/agreement/kappa/value", 1.0), ("/agreement/rows", 36.0)]);
    assert_eq!(overall["agreement"]["statistic"], "Fleiss");
    let elo = |run: usize| overall["elo"][run]["value"].as_f64().unwrap();
    assert!(elo(0) < elo(2) && elo(2) < elo(1));

    // Each run is A in half the rows, so a rater who always says A favours none.
    let folder = study("low top --pairs --sample 8");
    fill(&folder, 1, |_| "A".into());
    let overall = &report(&folder)["dimensions"]["overall"];
    let figures = [("/pairs/0/wins", 4.0), ("/elo/0/value", 1000.0), ("/first_shown/value", 1.0)];
    assert_near(overall, &figures);
}

#[test]
fn a_sheet_reads_alike_however_it_is_saved() {
    let folder = study("top mid --dimensions overall --raters 1");
    let sheet = fill(&folder, 1, |worth| worth[0].to_string());
    let clean = report(&folder);
    let line = |row: &Vec<String>| {
        let rating = row[4].parse::<u8>().map_or("Overall".into(), |rating| format!("{rating},0"));
        format!("{rating};{};{}\r\n;;\r\n", row[0].to_uppercase(), row[3])
    };
    let rows: String = sheet[..1].iter().chain(sheet[1..].iter().rev()).map(line).collect();
    let text = format!("My ratings;;\r\n{rows};All done;\r\n");
    fs::write(folder.path("r/sheets/rater-1.csv"), encoding_rs::GBK.encode(&text).0).unwrap();
    assert_eq!(report(&folder), clean);
}

#[test]
fn faults_in_a_sheet_are_named() {
    let folder = study("top mid --dimensions overall --raters 1");
    let sheet = fill(&folder, 1, |worth| worth[0].to_string());
    let changed = |row: usize, column: usize, text: &str| {
        let mut sheet = sheet.clone();
        sheet[row][column] = text.into();
        save(&folder, 1, &sheet);
    };
    for (row, column, text, words) in [
        (2, 4, "6", "line 3: overall is \"6\"; it takes 1-5"),
        (2, 4, "3.5", "line 3: overall is \"3.5\""),
        (2, 0, "zzzz-1", "line 3: the key has no code"),
        (2, 0, &sheet[1][0], "is rated twice"),
        (0, 4, "grade", "one column named \"overall\""),
    ] {
        changed(row, column, text);
        let (_, log) = folder.expect(2, "rate report r");
        assert!(log.contains("rater-1.csv") && log.contains(words), "{log}");
    }
    changed(2, 4, "n/a");
    let found = report(&folder);
    assert_eq!((warnings(&found), &found["complete"]), (vec!["unrated"], &json!(false)));
    fs::copy(folder.path("r/sheets/rater-1.csv"), folder.path("r/sheets/rater-1.tsv")).unwrap();
    assert!(folder.expect(2, "rate report r").1.contains("would count as two raters"));
}
