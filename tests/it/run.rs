use std::fs;
use std::path::Path;

use logitmark::benchmark::{Average, Loaded};
use logitmark::engine::Kernels;
use logitmark::error::is_bad_input;
use logitmark::prompt::Prompter;
use logitmark::record::{Record, Run};
use logitmark::run::{Destination, Event, Job, run};
use tempfile::tempdir;

use crate::support::fake::{Fake, exam, item};

fn records(directory: &Path) -> Vec<Record> {
    Run::open(directory).unwrap().records().map(|(_, record)| record.clone()).collect()
}

fn refusal<T: std::fmt::Debug>(result: anyhow::Result<T>) -> String {
    let error = result.unwrap_err();
    assert!(is_bad_input(&error), "{error:#}");
    format!("{error:#}")
}

fn with_five_shots(mut data: Loaded) -> Loaded {
    data.benchmark.shots = 5;
    for subject in data.benchmark.subjects.keys() {
        data.shots
            .insert(subject.clone(), (100..105).map(|row| item(subject, row, true)).collect());
    }
    data
}

#[test]
fn a_failed_run_names_its_item_and_resumes_with_the_rest() {
    let (out, data) = (tempdir().unwrap(), exam(&[("law", 10, 7)]));
    let error = Fake { fail_at: Some(7), ..Fake::new() }.run(&data, out.path()).unwrap_err();
    assert!(error.to_string().contains("law/7") && !is_bad_input(&error), "{error:#}");
    assert_eq!(records(out.path()).len(), 6);

    let mut fake = Fake::new();
    fake.run(&data, out.path()).unwrap();
    assert_eq!(fake.prompts.len(), 4);
    fake.run(&data, out.path()).unwrap();
    assert_eq!(fake.prompts.len(), 4);
    let predictions: String = records(out.path()).into_iter().map(|r| r.prediction).collect();
    assert_eq!(predictions, "ABCDABCABC");
}

#[test]
fn a_log_cut_at_any_byte_resumes_with_nothing_lost_or_doubled() {
    let (out, data) = (tempdir().unwrap(), exam(&[("法学", 2, 1)]));
    Fake::new().run(&data, out.path()).unwrap();
    let (path, expected) = (out.path().join("records.jsonl"), records(out.path()));
    let whole = fs::read(&path).unwrap();
    for length in 0..whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        let kept = whole[..=length].iter().filter(|&&byte| byte == b'\n').count();
        assert_eq!(records(out.path()).len(), kept, "at {length}");
        let mut fake = Fake::new();
        fake.run(&data, out.path()).unwrap();
        assert_eq!(fake.prompts.len(), 2 - kept);
        assert_eq!(records(out.path()), expected);
        assert_eq!(fs::read(&path).unwrap().len(), whole.len());
    }
}

#[test]
fn damage_before_the_last_line_is_named_and_left_alone() {
    let (out, data) = (tempdir().unwrap(), exam(&[("law", 3, 1)]));
    Fake::new().run(&data, out.path()).unwrap();
    let path = out.path().join("records.jsonl");
    let whole = fs::read_to_string(&path).unwrap();
    let first = whole.lines().next().unwrap();
    for (log, line, cause) in [
        (format!("{{\n{whole}"), 1, "not a record"),
        (format!("{whole}{first}\n"), 4, "twice"),
        (whole.replace("law/1", "art/1"), 2, "no item art/1"),
        (whole.replacen("\"logprobs\":[", "\"logprobs\":[-1,", 1), 1, "does not match"),
    ] {
        fs::write(&path, &log).unwrap();
        for message in [refusal(Run::open(out.path())), refusal(Fake::new().run(&data, out.path()))]
        {
            assert!(
                message.contains(&format!("line {line} ")) && message.contains(cause),
                "{message}"
            );
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), log);
    }
}

#[test]
fn lost_or_edited_items_are_refused_until_the_run_restores_them() {
    let (out, data) = (tempdir().unwrap(), exam(&[("law", 3, 1)]));
    let mut fake = Fake::new();
    fake.run(&data, out.path()).unwrap();
    let path = out.path().join("items.jsonl");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("For", "Four")).unwrap();
    assert!(refusal(Run::open(out.path())).contains("items.jsonl"));
    fs::remove_file(&path).unwrap();
    fake.run(&data, out.path()).unwrap();
    assert_eq!((Run::open(out.path()).unwrap().items, fake.prompts.len()), (data.items, 3));
}

#[test]
fn other_settings_get_their_own_directory_and_never_mix() {
    type Change = fn(&mut Fake, &mut Loaded);
    let changes: [(&str, Change); 8] = [
        ("model", |fake, _| fake.model.hash = "1".into()),
        ("release of the engine", |fake, _| fake.description.arithmetic += 1),
        ("kernels", |fake, _| fake.description.kernels = Kernels::Llama),
        ("device", |fake, _| fake.description.device = "GPU".into()),
        ("prompts", |fake, _| fake.description.context = 200),
        ("prompts", |_, data| data.benchmark.templates.values_mut().for_each(|t| t.item += "!")),
        ("items or shots", |_, data| data.items[0].answer = Some("D".into())),
        ("adapter", |_, _| {}),
    ];
    let (parent, data) = (tempdir().unwrap(), with_five_shots(exam(&[("law", 3, 1)])));
    let (model, out) = (&Fake::new().model, Destination::Under(parent.path()));
    let job = Job { data: &data, model, adapter: None, chat: false, out, stop: Default::default() };
    let first = run(&job, &mut Fake::new(), &mut |_| {}).unwrap();
    assert!(first.file_name().unwrap().to_str().unwrap().starts_with("fake-Q8_0_exam_"));
    let files =
        || ["run.json", "items.jsonl", "records.jsonl"].map(|f| fs::read(first.join(f)).unwrap());
    let before = files();
    for (difference, change) in changes {
        let (mut fake, mut data) = (Fake::new(), data.clone());
        change(&mut fake, &mut data);
        let model = &fake.model.clone();
        let job =
            Job { data: &data, model, adapter: (difference == "adapter").then_some(model), ..job };
        assert_ne!(run(&job, &mut fake, &mut |_| {}).unwrap(), first);
        let job = Job { out: Destination::Directory(&first), ..job };
        let message = refusal(run(&job, &mut fake, &mut |_| {}));
        assert!(message.contains(&format!("in its {difference}:")), "{message}");
        assert_eq!(message.contains("still read it"), difference.starts_with("release"));
        assert_eq!(files(), before);
    }
}

#[test]
fn what_changes_no_record_does_not_restart_a_run() {
    let (out, mut data) = (tempdir().unwrap(), exam(&[("law", 3, 1)]));
    Fake::new().run(&data, out.path()).unwrap();
    let mut fake = Fake::new();
    (fake.description.threads, fake.description.context) = (8, 1000);
    fake.model.name = "renamed".into();
    data.benchmark.average = Average::Macro;
    fake.run(&data, out.path()).unwrap();
    assert!(fake.prompts.is_empty());
    assert_eq!(Run::open(out.path()).unwrap().manifest.benchmark.average, Average::Macro);
}

#[test]
fn a_second_writer_is_refused_but_a_reader_is_not() {
    let (out, data) = (tempdir().unwrap(), &exam(&[("law", 7, 1)]));
    let (model, directory) = (&Fake::new().model, out.path());
    let job = Job {
        data,
        model,
        adapter: None,
        chat: false,
        out: Destination::Directory(directory),
        stop: Default::default(),
    };
    let mut seen = Vec::new();
    let mut intrude = |_: Event| {
        assert!(refusal(Fake::new().run(data, directory)).contains("another process"));
        seen.push(records(directory).len());
    };
    run(&job, &mut Fake::new(), &mut intrude).unwrap();
    assert_eq!(seen, [0, 3, 6, 7]);
}

#[test]
fn files_that_are_no_run_of_ours_are_never_overwritten() {
    for (name, content, cause) in [
        ("items.jsonl", "mine", "not a run"),
        ("records.jsonl", "mine", "not a run"),
        ("run.json", "{}", "cannot read"),
        ("run.json", r#"{"format": 99}"#, "update logitmark"),
    ] {
        let out = tempdir().unwrap();
        fs::write(out.path().join(name), content).unwrap();
        assert!(refusal(Fake::new().run(&exam(&[("law", 1, 1)]), out.path())).contains(cause));
        assert_eq!(fs::read_to_string(out.path().join(name)).unwrap(), content);
    }
}

#[test]
fn shots_kept_are_recorded_and_each_prompt_can_be_shown_again() {
    let (out, mut data) = (tempdir().unwrap(), with_five_shots(exam(&[("law", 2, 1)])));
    data.items[1].question.insert_str(0, &"long ".repeat(40));
    let mut fake = Fake::new();
    fake.description.context = 420;
    fake.run(&data, out.path()).unwrap();
    let stored = Run::open(out.path()).unwrap();
    let prompter = Prompter::new(&stored.manifest.benchmark, &stored.shots, None).unwrap();
    for ((item, record), prompt) in stored.records().zip(&fake.prompts) {
        assert_eq!(&prompter.request(item, record.shots).unwrap().prompt, prompt);
        assert_eq!(prompt.matches("say").count(), record.shots + 1);
    }
    let shots: Vec<_> = stored.records().map(|(_, r)| (r.shots, r.shots_dropped)).collect();
    assert_eq!(shots, [(5, 0), (2, 3)]);
}

#[test]
fn items_that_cannot_fit_are_all_named_before_any_is_scored() {
    let (out, mut data) = (tempdir().unwrap(), with_five_shots(exam(&[("law", 9, 1)])));
    [4, 8].into_iter().for_each(|row| data.items[row].question += &"x".repeat(500));
    let mut fake = Fake::new();
    fake.description.context = 128;
    let message = refusal(fake.run(&data, out.path()));
    assert!(["2 of 9", "law/4", "law/8"].iter().all(|part| message.contains(part)), "{message}");
    assert!(fake.prompts.is_empty() && fs::read_dir(out.path()).unwrap().next().is_none());
}

#[test]
fn logits_that_are_not_numbers_fail_and_are_not_stored() {
    let out = tempdir().unwrap();
    let mut fake = Fake { probabilities: (f64::NAN, f64::NAN), ..Fake::new() };
    assert!(refusal(fake.run(&exam(&[("law", 3, 1)]), out.path())).contains("not finite"));
    assert_eq!(records(out.path()), []);
}

#[test]
fn chat_needs_a_template() {
    let (out, data) = (tempdir().unwrap(), &exam(&[("law", 1, 1)]));
    let (model, out) = (&Fake::new().model, Destination::Under(out.path()));
    let job = Job { data, model, adapter: None, chat: true, out, stop: Default::default() };
    assert!(refusal(run(&job, &mut Fake::new(), &mut |_| {})).contains("no chat template"));
}

#[test]
fn a_shared_prefix_is_paid_for_once() {
    let (out, data) = (tempdir().unwrap(), &with_five_shots(exam(&[("law", 9, 1)])));
    let (model, out) = (&Fake::new().model, Destination::Under(out.path()));
    let (mut planned, mut costs) = (0, Vec::new());
    let mut note = |event: Event| match event {
        Event::Started { pending, .. } => planned = pending.cost,
        Event::Scored(amount) => costs.push(amount.cost),
        Event::Note(note) => panic!("{note}"),
    };
    run(
        &Job { data, model, adapter: None, chat: false, out, stop: Default::default() },
        &mut Fake::new(),
        &mut note,
    )
    .unwrap();
    assert_eq!(costs.iter().sum::<u64>(), planned);
    assert!(costs[0] > 3 * costs[1] && costs[1] == costs[2], "{costs:?}");
}

#[test]
fn a_resumed_run_pays_for_the_prefix_again() {
    let (out, data) = (tempdir().unwrap(), &with_five_shots(exam(&[("law", 9, 1)])));
    let (model, out) = (&Fake::new().model, Destination::Under(out.path()));
    let job = Job { data, model, adapter: None, chat: false, out, stop: Default::default() };
    let mut planned = Vec::new();
    let mut note = |event: Event| {
        if let Event::Started { pending, .. } = event {
            planned.push(pending.cost);
        }
    };
    run(&job, &mut Fake { fail_at: Some(3), ..Fake::new() }, &mut note).unwrap_err();
    run(&job, &mut Fake::new(), &mut note).unwrap();
    let question = "0, say A.\nA. w\nB. x\nC. y\nD. z\nAnswer:".len() as u64;
    assert_eq!(planned[0] - planned[1], 3 * question);
}
