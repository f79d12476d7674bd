//! Runs that stop after a sample.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use logitmark::benchmark::design::Design;
use logitmark::benchmark::{Average, Loaded};
use logitmark::dataset::Part;
use logitmark::error::is_bad_input;
use logitmark::record::Run;
use logitmark::report::Report;
use logitmark::run::Stop;
use logitmark::stats::Intervals;
use tempfile::tempdir;

use crate::support::fake::{Fake, exam};
use crate::support::folder::Folder;
use crate::sweeps::{reader, seeds};

fn precision(reach: f64) -> Stop {
    Stop { precision: Some((reach, 0.95)), time: None }
}

fn time(limit: Duration) -> Stop {
    Stop { precision: None, time: Some(limit) }
}

/// The report, and the prompts that this command scored.
fn stop(data: &Loaded, stop: Stop, out: &Path) -> (Report, Vec<String>) {
    let mut fake = Fake { stop, ..reader() };
    fake.run(data, out).unwrap();
    let intervals = Intervals { resamples: 1000, ..Intervals::default() };
    (Report::new(&Run::open(out).unwrap(), &intervals), fake.prompts)
}

/// Each subject's right items come first, so the first items are no fair sample.
fn unequal() -> Loaded {
    exam(&[("art", 40, 36), ("law", 400, 120), ("maths", 160, 100)])
}

#[test]
fn a_precision_is_met_and_the_run_carries_on_to_the_whole() {
    let (data, out) = (unequal(), tempdir().unwrap());
    let mut scored = 0;
    for reach in [0.1, 0.04] {
        let (report, prompts) = stop(&data, precision(reach), out.path());
        scored += prompts.len();
        // The textbook size, with the finite-population correction.
        let endless = (1.96 * 0.5 / reach).powi(2);
        let size = endless / (1.0 + (endless - 1.0) / 600.0);
        assert!((scored as f64 - size).abs() < 3.0, "{scored} for {size}");
        let accuracy = report.metrics["accuracy"];
        assert!(accuracy.high - accuracy.low <= 2.0 * reach, "{accuracy:?}");
        assert_eq!((report.items, report.complete, report.sampled), (scored, false, true));
        assert!((report.groups["subject"]["art"].items as f64 - scored as f64 / 15.0).abs() < 1.5);
        assert!(report.to_table().contains("PARTIAL") && report.warnings[0].kind() == "partial");
        // In the data's order, so that neighbours share a prefix.
        let row = |prompt: &String| {
            prompt.split(['r', ',']).find_map(|word| word.trim().parse::<u32>().ok())
        };
        assert_eq!(prompts.windows(2).filter(|pair| row(&pair[0]) > row(&pair[1])).count(), 2);
    }
    let (coarser, prompts) = stop(&data, precision(0.2), out.path());
    assert_eq!((coarser.items, prompts.len()), (scored, 0));
    let (whole, prompts) = stop(&data, Stop::default(), out.path());
    assert_eq!((scored + prompts.len(), whole.complete, whole.sampled), (600, true, false));
    assert_eq!(whole.metrics["accuracy"].value, 256.0 / 600.0);
    assert_eq!(stop(&data, precision(0.2), out.path()).0, whole);
}

#[test]
fn samples_hold_the_whole_benchmarks_score() {
    let truths = [("accuracy_micro", 256.0 / 600.0), ("accuracy_macro", (0.9 + 0.3 + 0.625) / 3.0)];
    for average in [Average::Micro, Average::Macro] {
        let (mut data, mut covered, mut errors) = (unequal(), 0, [0.0; 2]);
        data.benchmark.average = average;
        for seed in 0..20 {
            data.design = Design { seed, ..Design::default() };
            let (report, _) = stop(&data, precision(0.1), tempdir().unwrap().path());
            for ((name, truth), error) in truths.iter().zip(&mut errors) {
                let found = report.metrics[*name];
                covered += usize::from((found.low..=found.high).contains(truth));
                *error += (found.value - truth) / 20.0;
            }
        }
        assert!(
            covered >= 36 && errors.iter().all(|error| error.abs() < 0.035),
            "{covered} {errors:?}"
        );
    }
}

#[test]
fn a_time_limit_ends_on_a_sample_and_each_command_adds_to_it() {
    let (data, out) = (unequal(), tempdir().unwrap());
    for items in 1..=3 {
        let (report, _) = stop(&data, time(Duration::ZERO), out.path());
        assert_eq!((report.items, report.sampled), (items, true));
        let accuracy = report.metrics["accuracy"];
        assert!(accuracy.high - accuracy.low > 0.5 && report.to_table().contains("PARTIAL"));
    }
    let day = Duration::from_secs(86_400);
    let (timed, _) = stop(&data, Stop { time: Some(day), ..precision(0.1) }, out.path());
    assert_eq!(timed.metrics, stop(&data, precision(0.1), tempdir().unwrap().path()).0.metrics);
    assert!(stop(&data, time(day), out.path()).0.complete);
}

#[test]
fn items_scored_out_of_turn_stay_out_of_the_sample() {
    let (data, out) = (unequal(), tempdir().unwrap());
    Fake { fail_at: Some(200), ..reader() }.run(&data, out.path()).unwrap_err();
    let cut_short = Report::new(&Run::open(out.path()).unwrap(), &Intervals::default());
    assert!(!cut_short.sampled && cut_short.to_table().contains("no fair sample"));
    let (resumed, _) = stop(&data, precision(0.1), out.path());
    let (fresh, _) = stop(&data, precision(0.1), tempdir().unwrap().path());
    assert!(resumed.sampled && (fresh.items..fresh.items + 10).contains(&resumed.items));
}

#[test]
fn a_sample_takes_whole_items_with_keys_in_every_seed_and_order() {
    let mut data = exam(&[("law", 90, 60)]);
    for (row, item) in data.items.iter_mut().enumerate() {
        let (of, label) = (format!("law/text{}", row / 3), row.to_string());
        item.part = Some(Box::new(Part { of, label, distinct: false }));
        item.answer.take_if(|_| row >= 75);
    }
    data.design = Design { cyclic: true, ..seeds(2, &[]) };
    let (report, prompts) = stop(&data, precision(0.2), tempdir().unwrap().path());
    assert!(report.sampled && report.items < 75 && report.sweep.is_some());
    assert_eq!([report.marked_items, 3 * report.whole_items, prompts.len() / 8], [report.items; 3]);

    data.items.iter_mut().for_each(|item| item.answer = None);
    let error = Fake { stop: precision(0.2), ..reader() }.run(&data, tempdir().unwrap().path());
    assert!(
        error.is_err_and(|error| is_bad_input(&error) && error.to_string().contains("no keys"))
    );
}

#[test]
fn the_command_stops_early_and_carries_on_in_one_directory() {
    let folder = Folder::new(40);
    let run = |flags: &str| folder.json(0, &format!("run -m a.gguf quiz.csv {flags}"));
    let reports =
        [run("--precision 0.3"), run("--precision 0.3 --confidence 0.99"), run("--time-limit 1h")];
    assert_eq!(reports.each_ref().map(|report| report["items"].as_u64().unwrap()), [9, 13, 40]);
    assert_eq!(
        reports.iter().map(|report| report["run"].to_string()).collect::<HashSet<_>>().len(),
        1
    );
    assert_eq!(run("--style cloze --precision 0.3")["sampled"], true);
    for flags in
        ["--precision 2", "--precision 0", "--time-limit 10", "--precision 0.1 --debias pride"]
    {
        folder.expect(2, &format!("run -m a.gguf quiz.csv {flags}"));
    }
}
