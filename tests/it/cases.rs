//! The causes of misses, and `cases` as a user types it.

use logitmark::benchmark::design::{Design, Factor};
use logitmark::benchmark::{self, Loaded, MultiMethod, Scoring, Selection, Style};
use logitmark::cases::{Case, Cases, Cause};
use logitmark::record::Run;
use serde_json::{Value, json};

use crate::compare::{model, quiz};
use crate::support::data::load_file;
use crate::support::fake::{Fake, exam, item};
use crate::support::folder::Folder;

/// Each item has its key, and a question that gives its options' probabilities.
pub fn told(items: &[(&str, &str)]) -> Loaded {
    let mut data = exam(&[("law", items.len(), 0)]);
    for (item, (key, probabilities)) in data.items.iter_mut().zip(items) {
        (item.answer, item.question) = (Some(key.to_string()), format!("#{probabilities}#"));
    }
    data
}

/// Answers with the probabilities in the last question.
pub fn obedient() -> Fake {
    Fake::scripted(|request, text| {
        let place = request.continuations.iter().position(|other| other == text).unwrap();
        let told = request.prompt.rsplit('#').nth(1).unwrap().split(' ').nth(place);
        told.unwrap().parse::<f64>().unwrap().ln()
    })
}

fn causes(runs: &[&Run]) -> Vec<Option<Cause>> {
    of_each(runs, |case| case.cause)
}

fn of_each<T>(runs: &[&Run], take: impl Fn(&Case) -> T) -> Vec<T> {
    let (cases, mut all) = (Cases::of(runs).unwrap().swap_remove(0), Vec::new());
    let add = |_, case: &Case| {
        all.push(take(case));
        Ok(())
    };
    cases.visit(&cases.places(), add).unwrap();
    all
}

pub fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_miss_has_the_first_cause_that_applies() {
    use Cause::*;
    let rows = [
        ("A", ".9 .04 .03 .03", None),
        ("A", ".05 .85 .05 .05", Some(ConfidentlyWrong)),
        ("A", ".4 .05 .45 .1", Some(NearTie)),
        ("A", ".1 .44 .01 .45", Some(Wrong)),
        ("B", ".3 .01 .01 .01", Some(OutsideLetters)),
        ("C", ".9 .04 .03 .03", Some(DuplicateOptions)),
        ("D", ".04 .03 .9 .03", Some(LostShots)),
        ("AB", ".9 .04 .03 .03", Some(TooFew)),
        ("AB", ".3 .3 .3 .01", Some(TooMany)),
    ];
    let mut data = told(&rows.map(|(key, probabilities, _)| (key, probabilities)));
    data.items[5].options[1] = " w".into();
    data.items[6].question.insert_str(0, &"long ".repeat(600));
    data.items[7..].iter_mut().for_each(|item| item.multi = true);
    data.benchmark.scoring.multi = Some(MultiMethod::Threshold);
    let mut shot = item("law", 0, true);
    shot.question = "long ".repeat(400);
    data.shots.insert("law".into(), vec![shot]);
    assert_eq!(causes(&[&obedient().finish(&data).0]), rows.map(|row| row.2));
}

#[test]
fn a_liking_for_a_letter_shows_in_one_order_and_in_several() {
    let always_b = || Fake::scripted(|_, text| if text == " B" { 0.9_f64 } else { 0.03 }.ln());
    let count = |run: &Run, cause| causes(&[run]).iter().filter(|one| **one == Some(cause)).count();
    assert_eq!(count(&always_b().finish(&quiz(&[("law", 40)])).0, Cause::FollowsLetter), 30);
    // Four answers cannot show a liking, unless the options move.
    let mut few = quiz(&[("law", 4)]);
    assert_eq!(count(&always_b().finish(&few).0, Cause::ConfidentlyWrong), 3);
    few.design.cyclic = true;
    assert_eq!(count(&always_b().finish(&few).0, Cause::FollowsLetter), 4);
    let always_x = Fake::scripted(|request, text| {
        if request.prompt.contains(&format!("{}. x", text.trim())) { 0.9_f64 } else { 0.03 }.ln()
    });
    assert_eq!(count(&always_x.finish(&few).0, Cause::ConfidentlyWrong), 3);
}

#[test]
fn only_unrelated_models_make_an_item_suspect() {
    let data = quiz(&[("law", 80)]);
    let sit = |name, wrong: std::ops::Range<usize>| {
        model(name, move |at| wrong.contains(&at)).finish(&data).0
    };
    let [ours, other, twin, same] =
        [sit("a", 0..20), sit("b", 18..40), sit("c", 1..21), sit("a", 18..40)];
    let suspects = |runs: &[&Run]| {
        let all = causes(runs).into_iter().enumerate();
        Vec::from_iter(
            all.filter(|(_, cause)| *cause == Some(Cause::ModelsAgree)).map(|(at, _)| at),
        )
    };
    assert_eq!(suspects(&[&ours, &other]), [18, 19]);
    assert_eq!(suspects(&[&ours, &twin, &other]), [18, 19]);
    for runs in [&[&ours][..], &[&ours, &twin], &[&ours, &same]] {
        assert_eq!(suspects(runs), [0; 0]);
    }
}

#[test]
fn probabilities_rank_as_the_prediction_does_in_every_method() {
    let cloze = Scoring { style: Some(Style::Cloze), ..Scoring::default() };
    let multi = |method| Scoring { multi: Some(method), ..Scoring::default() };
    for scoring in [cloze, multi(MultiMethod::Sets), multi(MultiMethod::YesNo)] {
        let subjects = vec![if scoring == cloze { "everyday" } else { "select" }.into()];
        let selection = Selection { scoring, subjects, ..Selection::default() };
        let data = benchmark::load("demo", &selection, &|_| {}).unwrap();
        let fake = Fake::scripted(|request, text| {
            let noise = blake3::hash([&request.prompt, text].concat().as_bytes()).as_bytes()[0];
            -(text.len() as f64) * (0.2 + f64::from(noise) / 100.0)
        });
        let run = fake.finish(&data).0;
        let checked = of_each(&[&run], |case| {
            let shares = case.probabilities(run.manifest.benchmark.scoring);
            let best = (0..shares.len()).max_by(|&a, &b| shares[a].total_cmp(&shares[b])).unwrap();
            assert!(shares.iter().all(|share| (0.0..=1.0 + 1e-9).contains(share)));
            let prediction = &case.outcome().mark.prediction;
            let is_picked = prediction.contains(logitmark::dataset::letter(best));
            assert!(is_picked || scoring.multi == Some(MultiMethod::Sets) && shares[best] < 0.9);
        });
        assert_eq!(checked.len(), data.items.len());
    }
}

#[test]
fn a_case_has_the_very_prompt_that_the_model_was_given() {
    let row = |row| format!("Question {row} of {},w{row},x,y,z,A\n", "length ".repeat(row % 9));
    let table = |rows: std::ops::Range<usize>| {
        format!("question,A,B,C,D,answer\n{}", String::from_iter(rows.map(row)))
    };
    let folder = Folder::new(1);
    std::fs::write(folder.path("dev.csv"), table(100..108)).unwrap();
    for (at, factor) in
        [Factor::Shots, Factor::ShotOrder, Factor::Options, Factor::Wording].into_iter().enumerate()
    {
        let design = Design { seed: 3, vary: Some([factor].into()), ..Design::default() };
        let selection = Selection {
            design,
            dev: Some(folder.path("dev.csv")),
            shots: Some(3),
            ..Selection::default()
        };
        let mut fake = Fake::scripted(|_, _| -2.0);
        fake.description.context = 380;
        fake.run(
            &load_file("quiz.csv", table(0..9), &selection).unwrap(),
            &folder.path(&at.to_string()),
        )
        .unwrap();
        let cases = lines(&folder.expect(0, &format!("cases {at} --show all --format jsonl")).0);
        assert_eq!(
            Vec::from_iter(cases.iter().map(|case| case["prompt"].as_str().unwrap())),
            fake.prompts
        );
    }
}

#[test]
fn any_selection_is_counted_and_exported() {
    let (folder, mut data) = (Folder::new(1), quiz(&[("law", 40), ("art", 40)]));
    let hard = std::sync::Arc::new([("hard".to_owned(), vec!["hard".to_owned()])].into());
    data.items[40..].iter_mut().for_each(|item| item.groups = std::sync::Arc::clone(&hard));
    model("a", |at| at >= 10).run(&data, &folder.path("a")).unwrap();
    model("b", |at| at >= 12).run(&data, &folder.path("b")).unwrap();
    let counts = folder.json(0, "cases a");
    assert_eq!(counts["causes"], json!({"wrong": 70}));
    assert_eq!(counts["subjects"], json!({"art": {"wrong": 40}, "law": {"wrong": 30}}));
    let ids = |flags: &str| -> Vec<String> {
        let cases = lines(&folder.expect(0, &format!("cases a {flags} --format jsonl")).0);
        cases.iter().map(|case| case["id"].as_str().unwrap().to_owned()).collect()
    };
    let sample = ids("--group Hard --sample 20");
    assert!(sample.len() == 20 && sample.iter().all(|id| id.starts_with("art/")));
    assert!(ids("--group hard --sample 5").iter().all(|id| sample.contains(id)));
    assert_ne!(ids("--group hard --sample 20 --seed 1"), sample);
    assert_eq!(ids("b --show flipped"), ["law/10", "law/11"]);
    assert_eq!(ids("--show all --search '#7#'"), ["law/7"]);
    assert_eq!(ids("--cause near_tie"), [""; 0]);
    assert!(folder.expect(2, "cases a --group easy").1.contains("hard=hard"));
}

#[test]
fn a_spreadsheet_gets_every_text_as_text() {
    let long = "😀".repeat(20_000);
    let texts = [
        "=1+1",
        " @SUM(A1)",
        "\t-2",
        "＝1",
        "3/4",
        "007",
        "7-Mar",
        "1e5",
        "中文, \"q\"\nx",
        "12",
        &long,
    ];
    let (folder, mut data) = (Folder::new(1), exam(&[("=cmd", texts.len(), 0)]));
    data.items.iter_mut().zip(texts).for_each(|(item, text)| item.question = text.into());
    data.items[0].options[0] = "=HYPERLINK(1)".into();
    let mut fake = Fake::scripted(|_, _| -2.0);
    fake.description.context = 100_000;
    fake.run(&data, &folder.path("a")).unwrap();
    let (file, _) = folder.expect(0, "cases a --show all --format csv");
    assert!(file.starts_with("\u{feff}id,") && file.ends_with("\r\n"));
    let rows: Vec<_> =
        csv::Reader::from_reader(file.as_bytes()).records().map(Result::unwrap).collect();
    for (at, (row, text)) in rows.iter().zip(texts).enumerate() {
        assert!(
            row.iter().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])),
            "{row:?}"
        );
        match at {
            0..8 => assert_eq!(row[3], format!("'{text}")),
            8..10 => assert_eq!(&row[3], text),
            _ => assert!(row[3].encode_utf16().count() <= 32_767 && row[3].contains("[cut")),
        }
    }
    assert_eq!(rows.len(), texts.len());
}

/// Sums, and answers to them that were written elsewhere, as the run `name`.
pub fn mark_sums(folder: &Folder, name: &str, flags: &str) -> String {
    let sums = "id,question,answer\n1,1+1?,2\n2,2+2?,4\n3,3+3?,6\n4,4+4?,8\n";
    let answers = [
        ("It is 2.", "stop"),
        ("<b>5</b>", "stop"),
        ("No idea.", "stop"),
        ("4 and 4 or", "length"),
    ];
    let line = |((response, end), id)| {
        format!("{}\n", json!({"id": id, "response": response, "finish_reason": end}))
    };
    std::fs::write(folder.path("sums.csv"), sums).unwrap();
    std::fs::write(
        folder.path("given.jsonl"),
        String::from_iter(answers.into_iter().zip(1..).map(line)),
    )
    .unwrap();
    folder.expect(0, &format!("mark sums.csv --responses given.jsonl --out {name} {flags}")).0
}

#[test]
fn written_answers_have_causes_of_their_own() {
    let folder = Folder::new(1);
    mark_sums(&folder, "number", "--check number");
    let cases = lines(&folder.expect(0, "cases number --format jsonl").0);
    assert_eq!(
        Vec::from_iter(cases.iter().map(|case| &case["cause"])),
        ["wrong", "unparsed", "cut_off"]
    );
    assert_eq!(
        [&cases[0]["response"], &cases[0]["prediction"], &cases[0]["answer"]],
        ["<b>5</b>", "5", "4"]
    );
    assert!(cases[0]["prompt"].is_null());
    assert!(
        folder
            .expect(0, "cases number --search idea --format csv")
            .0
            .contains(",unparsed,3+3?,,6,,,,No idea.,")
    );

    let data = "instruction,output\nsay one two,one two\nsay one,one two\nsay six,one two\n";
    let data = load_file("own.csv", data, &Selection::default()).unwrap();
    let mut fake = Fake::writing(|asked| {
        asked.prompt.rsplit_once("say ").unwrap().1.lines().next().unwrap().into()
    });
    fake.run(&data, &folder.path("own")).unwrap();
    let cases = lines(&folder.expect(0, "cases own --show all --format jsonl").0);
    let column = |key| Value::from_iter(cases.iter().map(|case| case[key].clone()));
    assert_eq!(column("cause"), json!([null, "partial_overlap", "low_overlap"]));
    assert_eq!(column("prompt"), Value::from_iter(fake.generations.iter().map(|one| &*one.prompt)));
}

#[test]
fn reasoning_that_is_cut_off_is_the_cause_of_its_miss() {
    let mut data = told(&[("A", ".05 .85 .05 .05"), ("A", ".05 .9 .02 .03")]);
    (data.benchmark.scoring.cot, data.benchmark.scoring.new_tokens) = (true, Some(20));
    let writer = |asked: &logitmark::engine::Generation| {
        " so".repeat(if asked.prompt.contains(".85") { 1 } else { 9 })
    };
    let run = Fake { writer: Box::new(writer), ..obedient() }.finish(&data).0;
    assert_eq!(causes(&[&run]), [Some(Cause::ConfidentlyWrong), Some(Cause::CutOff)]);
}
