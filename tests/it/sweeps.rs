//! Seeds: what they change, how a sweep is stored and extended, and its report.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use logitmark::benchmark::design::{self, Design, Factor};
use logitmark::benchmark::{self, Loaded, MultiMethod, Selection, Style};
use logitmark::dataset::{Item, OptionKind, Part};
use logitmark::engine::Request;
use logitmark::error::is_bad_input;
use logitmark::marking::{self, Metric};
use logitmark::prompt::Variant;
use logitmark::record::Run;
use logitmark::report::{Report, to_csv};
use logitmark::stats::Intervals;
use serde_json::Value;
use tempfile::tempdir;

use crate::support::data::assert_refused;
use crate::support::fake::{Fake, assert_figures, exam, item};
use crate::support::folder::Folder;

pub fn seeds(seeds: usize, vary: &[Factor]) -> Design {
    let vary = (!vary.is_empty()).then(|| vary.iter().copied().collect());
    Design { seeds, vary, ..Design::default() }
}

/// Whatever letters they stand under, picks the options that the question's `say` names in the
/// dataset's order: `w` for A, and so on.
pub fn reader() -> Fake {
    Fake::scripted(|request: &Request, continuation: &str| {
        let question = request.prompt.rsplit_once("say ").unwrap().1;
        let said = question.split('.').next().unwrap();
        let is_said = |shown: &char| {
            let text = question.split_once(&format!("\n{shown}. ")).unwrap().1.as_bytes()[0];
            said.contains(char::from(text - b'w' + b'A'))
        };
        let wanted: String = "ABCD".chars().filter(is_said).collect();
        let letters = continuation.replace(' ', "");
        let chance = match continuation.strip_prefix("Is \"") {
            Some(check) if wanted.contains(&check[..1]) == check.ends_with("Yes") => 0.1,
            Some(_) => 0.001,
            None if wanted.starts_with(&letters) => 0.5 * 0.9f64.powi(letters.len() as i32),
            None if letters.len() == 1 && wanted.contains(&letters) => 0.25,
            None => 0.01f64.powi(letters.len() as i32),
        };
        chance.ln()
    })
}

pub fn always_a() -> Fake {
    Fake::scripted(|_, continuation| if continuation == " A" { -0.5 } else { -3.0 })
}

#[track_caller]
/// Runs it on a scorer that stands in for a model.
pub fn attempt(data: &Loaded) -> anyhow::Result<()> {
    Fake::new().run(data, tempdir().unwrap().path())
}

fn with_shots(mut data: Loaded, shots: usize, spare: usize) -> Loaded {
    let examples = |rows: std::ops::Range<usize>| rows.map(|row| item("law", 100 + row, true));
    data.benchmark.shots = shots;
    data.shots.insert("law".into(), examples(0..shots).collect());
    data.spare.by_subject.insert("law".into(), examples(shots..shots + spare).collect());
    data
}

fn prompts(data: &Loaded) -> Vec<String> {
    let of_seed = |variant: &Variant| {
        let shown = variant.shown(&data.items[0], 0);
        variant.prompter.request(&shown, variant.prompter.shots(&shown)).unwrap().prompt
    };
    Variant::all(data, None).unwrap().iter().map(of_seed).collect()
}

/// These never change: stored runs and published sweeps rest on them.
#[test]
fn a_seed_gives_the_same_prompts_in_every_release() {
    let mut data = with_shots(exam(&[("law", 3, 3)]), 3, 7);
    data.design = seeds(4, &[Factor::Shots, Factor::Options, Factor::Wording]);
    let variants = Variant::all(&data, None).unwrap();
    let summary = |variant: &Variant| {
        let shots: Vec<&str> = variant.shots["law"].iter().map(|shot| &shot.id[4..]).collect();
        let orders: Vec<String> = data.items.iter().map(|item| variant.order(item, 0)).collect();
        format!("{} {}", shots.join(" "), orders.join(" "))
    };
    assert_eq!(
        variants.iter().map(summary).collect::<Vec<_>>(),
        [
            "100 101 102 ABCD ABCD ABCD",
            "100 102 103 BCDA BCDA DABC",
            "102 108 109 CBAD ABCD ADBC",
            "107 100 102 CDBA CBAD CABD"
        ]
    );
    let hash = blake3::hash(prompts(&data).concat().as_bytes()).to_hex();
    assert_eq!(&hash[..16], "476a032e7cd68a3e");
}

#[test]
fn seed_0_is_the_official_prompt_and_vary_changes_only_what_it_names() {
    let mut data = with_shots(exam(&[("law", 1, 1)]), 4, 20);
    let official = prompts(&data).remove(0);
    let lines = |prompt: &str| prompt.lines().map(String::from).collect::<BTreeSet<_>>();
    let halves = |prompt: &str| prompt.split_once("For 0,").map(|(a, b)| [a, b].map(String::from));
    let [shots, question] = halves(&official).unwrap();
    for factor in [Factor::Shots, Factor::ShotOrder, Factor::Options, Factor::Wording] {
        data.design = seeds(6, &[factor]);
        let all = prompts(&data);
        assert_eq!((&all[0], data.varied()), (&official, [factor].into()));
        assert!(all.iter().collect::<HashSet<_>>().len() > 3, "{factor:?}");
        for prompt in &all[1..] {
            let [its_shots, its_question] = halves(prompt).unwrap();
            assert_eq!(prompt.matches("For 1").count(), 4);
            match factor {
                Factor::Shots => {
                    assert!(its_question == question && lines(prompt) != lines(&official))
                }
                Factor::ShotOrder => {
                    assert!(its_question == question && lines(prompt) == lines(&official))
                }
                Factor::Options => assert_eq!(its_shots, shots),
                _ => assert!(its_question != question && its_shots != shots),
            }
        }
    }
}

#[test]
fn every_order_is_about_as_likely() {
    let (item, mut counts) = (item("law", 0, true), std::collections::HashMap::new());
    for seed in 1..=4800 {
        *counts.entry(design::order(&item, Default::default(), seed, 0)).or_insert(0) += 1;
    }
    assert_eq!(counts.len(), 24);
    assert!(counts.values().all(|count| (150..250).contains(count)), "{counts:?}");
}

#[test]
fn options_that_speak_of_others_keep_their_meaning() {
    for (options, moving) in [
        (["red", "blue", "green", "All of the above"], 3),
        (["red", "blue", "all of the above.", "None of these"], 2),
        (["红", "蓝", "绿", "以上都不对"], 3),
        (["红", "蓝", "绿", "A和B"], 0),
        (["红", "蓝", "绿", "前两者"], 0),
        (["red", "blue", "green", "all of the above except the first"], 0),
        (["red", "blue", "both A and B", "none of the above"], 0),
        (["red", "blue", "green", "vitamin A"], 4),
    ] {
        let item = Item { options: options.map(String::from).into(), ..item("law", 0, true) };
        let mut moved = BTreeSet::new();
        for (seed, rotation) in
            (0..40).flat_map(|seed| (0..moving.max(1)).map(move |at| (seed, at)))
        {
            let order = design::order(&item, Default::default(), seed, rotation);
            let shown = design::arranged(&item, &order);
            moved.extend((0..4).filter(|&at| shown.options[at] != options[at]));
            assert_eq!(shown.options[shown.key_places().next().unwrap()], options[0]);
        }
        assert!(moved.into_iter().eq(0..moving), "{options:?}");
    }
}

#[test]
fn records_follow_the_dataset_whatever_was_shown() {
    for method in
        [None, Some(MultiMethod::Threshold), Some(MultiMethod::Sets), Some(MultiMethod::YesNo)]
    {
        let mut data = exam(&[("law", 8, 6)]);
        data.design = Design { cyclic: true, ..seeds(3, &[]) };
        data.benchmark.scoring.multi = method;
        if method.is_some() {
            let (question, answer) = ("For 1, say AD.".into(), Some("AD".into()));
            data.items[1] = Item { question, answer, multi: true, ..item("law", 1, true) };
        }
        let (run, report) = reader().finish(&data);
        let records: Vec<_> = run.passes().flatten().collect();
        assert_eq!(records.len(), 8 * 3 * 4);
        for (place, record) in records {
            assert!(data.items[place].question.ends_with(&format!("say {}.", record.prediction)));
        }
        let figures =
            [("/metrics/accuracy/value", 0.75), ("/metrics/accuracy_circular/value", 0.75)];
        assert_figures(&report, &figures);
        assert_figures(&report, &[("/sweep/standard_deviation", 0.0), ("/items", 8.0)]);
        assert!(report.complete && report.sweep.unwrap().flipped_items.is_empty());
    }
}

#[test]
fn parts_that_compete_for_letters_do_so_within_each_seed() {
    let mut data = exam(&[("law", 3, 3)]);
    for (row, item) in data.items.iter_mut().enumerate() {
        item.part =
            Some(Box::new(Part { of: "law/text".into(), label: row.to_string(), distinct: true }));
    }
    data.design = Design { cyclic: true, ..seeds(2, &[]) };
    let (run, report) = reader().finish(&data);
    for pass in run.passes() {
        assert_eq!(pass.clone().map(|(_, record)| &*record.prediction).collect::<String>(), "ABC");
        assert_eq!(pass.map(|(_, record)| &record.order).collect::<HashSet<_>>().len(), 1);
    }
    assert_eq!((report.whole_items, report.metrics["accuracy"].value), (1, 1.0));
}

#[test]
fn the_report_has_each_seed_and_counts_no_seed_as_more_questions() {
    let mut data = exam(&[("law", 30, 30), ("art", 10, 10)]);
    data.design = seeds(5, &[]);
    let (run, report) = always_a().finish(&data);
    let is_right =
        |record: &logitmark::record::Record| record.answer.as_deref() == Some(&record.order[..1]);
    let scores: Vec<f64> = run
        .passes()
        .map(|pass| pass.filter(|(_, record)| is_right(record)).count() as f64 / 40.0)
        .collect();
    let mean = scores.iter().sum::<f64>() / 5.0;
    let deviation = (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / 4.0).sqrt();
    assert!(deviation > 0.0);
    let figures =
        [("/sweep/scores/0", 11.0 / 40.0), ("/sweep/scores/4", scores[4]), ("/items", 40.0)];
    assert_figures(&report, &figures);
    assert_figures(
        &report,
        &[("/metrics/accuracy/value", mean), ("/sweep/standard_deviation", deviation)],
    );
    let values = marking::values(&run, Metric::Accuracy);
    assert!((values.iter().map(|item| item.value).sum::<f64>() / 40.0 - mean).abs() < 1e-12);
    assert!(report.sweep.as_ref().unwrap().flipped_items.len() > 35);
    assert!(
        report
            .warnings
            .iter()
            .any(|warning| warning.to_string().contains("100.0% of the answers are A"))
    );
    for text in [report.to_table(), report.to_markdown()] {
        for words in
            ["right over 5 seeds", "the order of options", "standard deviation", "from the seeds"]
        {
            assert!(text.contains(words), "{words}: {text}");
        }
    }
    assert!(to_csv(&[report]).unwrap().contains(&format!(",seed,4,accuracy,40,{},,,", scores[4])));

    let width = |count| {
        let data = Loaded { design: seeds(count, &[]), ..exam(&[("law", 60, 30)]) };
        let accuracy = reader().finish(&data).1.metrics["accuracy"];
        accuracy.high - accuracy.low
    };
    assert!((width(20) / width(1) - 1.0).abs() < 0.05);
}

#[test]
fn more_seeds_extend_a_run_and_an_unfinished_seed_does_not_count() {
    let (out, mut data) = (tempdir().unwrap(), with_shots(exam(&[("law", 6, 3)]), 2, 6));
    let report =
        |design| Report::new(&Run::open_as(out.path(), design).unwrap(), &Intervals::default());
    let mut scored = |count, fail_at| {
        let mut fake = Fake { fail_at, ..reader() };
        data.design = seeds(count, &[]);
        assert_eq!(fake.run(&data, out.path()).is_err(), fail_at.is_some());
        fake.prompts.len()
    };
    assert_eq!(scored(1, None), 6);
    let plain = report(None);
    scored(4, Some(10));
    let partial = report(None);
    assert_eq!((partial.complete, &partial.sweep.as_ref().unwrap().seeds), (false, &vec![0, 1]));
    assert!(
        partial.to_table().contains("PARTIAL") && partial.to_table().contains("at 2 of 4 seeds")
    );
    assert_eq!([scored(4, None), scored(2, None), scored(1, None)], [9, 0, 0]);

    let whole = report(None);
    assert!(whole.to_markdown().contains("not counting 9 prompts"));
    assert!(whole.complete && whole.varied == [Factor::Shots, Factor::Options].into());
    let narrowed = report(Some(&Design::default()));
    assert_eq!(Report { work: plain.work.clone(), ..narrowed }, plain);
    assert_eq!(fs::read_to_string(out.path().join("draws.jsonl")).unwrap().lines().count(), 4);
    data.design = seeds(4, &[]);
    assert_eq!(reader().finish(&data).1.sweep, whole.sweep);

    data.design = seeds(5, &[Factor::Options]);
    let error = reader().run(&data, out.path()).unwrap_err();
    assert!(is_bad_input(&error) && error.to_string().contains("seeds' prompts"), "{error}");
}

#[test]
fn a_sweep_in_which_nothing_can_vary_is_refused() {
    let mut data = exam(&[("law", 4, 4)]);
    data.design = seeds(3, &[Factor::Shots]);
    assert_refused(attempt(&data), &["there are no shots"]);
    assert_refused(attempt(&with_shots(data.clone(), 1, 0)), &["one shot"]);
    data.design = Design { seed: 2, ..Design::default() };
    data.items.iter_mut().for_each(|item| item.option_kind = OptionKind::InQuestion);
    assert_refused(attempt(&data), &["inside the questions"]);

    let mut cloze = exam(&[("law", 4, 4)]);
    (cloze.benchmark.scoring.style, cloze.design) = (Some(Style::Cloze), seeds(3, &[]));
    assert_refused(attempt(&cloze), &["--style letters"]);
    let report = Fake::new().finish(&with_shots(cloze, 3, 0)).1;
    assert_eq!(report.varied, [Factor::ShotOrder].into());
    assert_figures(&report, &[("/metrics/accuracy_per_byte/value", 1.0), ("/sweep/seeds/2", 2.0)]);
}

#[test]
fn another_split_can_be_the_pool_but_gives_no_item_away() {
    let folder = tempdir().unwrap();
    for (split, rows) in [("test", 0..4), ("dev", 100..102), ("val", 2..12)] {
        let rows: String = rows.map(|row| format!("number {row}?,w,x,y,z,B\n")).collect();
        let path = folder.path().join(format!("quiz_{split}.csv"));
        fs::write(path, format!("question,A,B,C,D,answer\n{rows}")).unwrap();
    }
    let load = |pool: Option<&str>| {
        let design = Design { pool: pool.map(String::from), ..seeds(30, &[]) };
        let selection = Selection {
            design,
            limit: Some(1),
            split: Some("test".into()),
            ..Selection::default()
        };
        benchmark::load(folder.path().to_str().unwrap(), &selection, &|_| {})
    };
    let (own, pooled) = (load(None).unwrap(), load(Some("val")).unwrap());
    assert!(own.varied().contains(&Factor::ShotOrder) && pooled.varied().contains(&Factor::Shots));
    assert_eq!(prompts(&own)[0], prompts(&pooled)[0]);
    let all = prompts(&pooled).concat();
    let shown = |row: &usize| all.contains(&format!("number {row}?"));
    assert!((1..102).filter(shown).eq((4..12).chain(100..102)));
    for (pool, words) in [("test", "is scored"), ("train", "no train split"), ("vale", "vale")] {
        let error = load(Some(pool)).unwrap_err();
        assert!(is_bad_input(&error) && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn the_commands_sweep_into_the_plain_runs_directory() {
    let folder = Folder::new(6);
    let run = |flags: &str| folder.json(0, &format!("run -m a.gguf quiz.csv {flags}"));
    let (plain, sweep, one) = (run(""), run("--seeds 3"), run("--seed 2"));
    assert_eq!(plain["run"], sweep["run"]);
    assert_eq!(sweep["sweep"]["scores"][0], plain["metrics"]["accuracy"]["value"]);
    assert_eq!(sweep["sweep"]["scores"][2], one["metrics"]["accuracy"]["value"]);
    assert_eq!(run("")["metrics"], plain["metrics"]);
    assert_eq!(folder.json(0, &format!("report {}", plain["run"].as_str().unwrap())), sweep);
    for other in [one, run("--seeds 2 --vary wording"), run("--orders cyclic")] {
        assert_ne!(other["run"], plain["run"]);
    }

    let lines = |flags: &str| -> Vec<Value> {
        let (out, _) = folder.expect(0, &format!("prompts quiz.csv {flags}"));
        out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let all = lines("--seeds 3");
    assert_eq!((&all[12..], lines("--seed 0")), (&lines("--seed 2")[..], lines("")));
    for line in all.iter().chain(&lines("--seeds 2 --orders cyclic")) {
        let key = format!("\n{}. x\n", line["answer"].as_str().unwrap());
        assert!(line["prompt"].as_str().unwrap().contains(&key), "{line}");
    }
    fs::write(folder.path("story.txt"), "Once upon a time. ".repeat(9)).unwrap();
    for flags in [
        "quiz.csv --seeds 0",
        "quiz.csv --seeds 2 --seed 1",
        "quiz.csv --vary options",
        "quiz.csv --seeds 2 --vary shots",
        "story.txt --seeds 2",
        "story.txt --orders cyclic",
        "story.txt --precision 0.1",
    ] {
        let (_, error) = folder.expect(2, &format!("run -m missing.gguf {flags}"));
        assert!(!error.contains("missing.gguf"), "{error}");
    }
}

#[test]
fn sweeps_compare_by_their_means_and_pass_a_gate_only_with_the_same_seeds() {
    let folder = Folder::new(0);
    let write = |name: &str, mut model: Fake, count| {
        let data = Loaded { design: seeds(count, &[]), ..exam(&[("law", 40, 40)]) };
        model.run(&data, &folder.path(name)).ok();
        folder.json(0, &format!("report {name}"))["metrics"]["accuracy"]["value"].as_f64().unwrap()
    };
    let gap = write("worse", always_a(), 3) - write("base", reader(), 3);
    let comparison = &folder.json(0, "compare base worse")["comparisons"][0];
    assert!((comparison["difference"]["value"].as_f64().unwrap() - gap).abs() < 1e-12);
    assert_eq!(comparison["items"], 40);

    write("same", reader(), 3);
    folder.expect(0, "compare base same --gate");
    write("fewer", reader(), 2);
    assert!(folder.expect(1, "compare base fewer --gate").0.contains("different seeds"));
    write("fewer", Fake { fail_at: Some(9), ..reader() }, 3);
    assert!(folder.expect(1, "compare base fewer --gate").0.contains("2 of 3 seeds"));
}
