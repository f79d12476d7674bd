//! Written answers, from files to reports and comparisons.

use logitmark::benchmark::design::{Design, Factor};
use logitmark::benchmark::{Check, Loaded, Scoring, Selection, Style};
use logitmark::compare::{Comparisons, Question};
use logitmark::engine::Generation;
use logitmark::record::Run;
use logitmark::report::Report;
use serde_json::{Value, json};

use crate::support::data::{assert_refused, copy, folder, load, load_file, requests};
use crate::support::fake::{Fake, assert_figures};

pub const CHAT: &str = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</>{% endfor %}\
                        {% if add_generation_prompt %}<assistant>{% endif %}";

pub fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

pub fn scored(scoring: Scoring) -> Selection {
    Selection { scoring, ..Selection::default() }
}

pub fn kinds(report: &Report) -> Vec<&str> {
    report.warnings.iter().map(|warning| warning.kind()).collect()
}

/// Each question holds what the fake is to write.
fn dictation(pairs: &[(&str, &str)], selection: &Selection) -> Loaded {
    let row = |(at, (said, reference)): (usize, &(&str, &str))| json!({"instruction": format!("{at} «{said}»"), "output": reference});
    load_file("set.jsonl", lines(pairs.iter().enumerate().map(row)), selection).unwrap()
}

fn dictated(generation: &Generation) -> String {
    generation.prompt.rsplit_once('«').unwrap().1.split_once('»').unwrap().0.into()
}

#[test]
fn a_fine_tunes_file_gives_the_same_items_in_every_form() {
    let chat = json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": [{"type": "text", "text": "Add:\n1, 2"}]}, {"role": "assistant", "content": "3"}]);
    let shared = json!([{"from": "human", "value": "Add:\n1, 2"}, {"from": "gpt", "value": "3"}]);
    let files = [
        (
            "a.json",
            json!([{"system": "Be brief.", "instruction": "Add:", "input": "1, 2", "output": 3}])
                .to_string(),
        ),
        ("a.jsonl", lines([json!({"messages": chat})])),
        ("a.jsonl", lines([json!({"conversations": shared, "system": "Be brief."})])),
        (
            "a.jsonl",
            lines([json!({"prompt": "Add:\n1, 2", "completion": " 3", "system": "Be brief."})]),
        ),
        ("a.jsonl", lines([json!({"messages": chat.as_array().unwrap()[..2], "answer": "3"})])),
        ("a.csv", "My set\n\nSystem;Instruction;Input;Output\r\nBe brief.;Add:;1, 2;3\r\n".into()),
    ];
    for (name, text) in files {
        let data = load_file(name, &text, &Selection::default()).unwrap();
        let request = &requests(&data)[0];
        assert_eq!(request.prompt, "Be brief.\n\nQuestion: Add:\n1, 2\nAnswer:", "{text}");
        assert_eq!(request.continuations, [" 3"]);
    }
    let pairs = "question,answer\nCapital of France?,Paris\nAnd of Peru?,Lima\n";
    assert_refused(load_file("a.csv", pairs, &Selection::default()), &["--task generate"]);
    let written = scored(Scoring { style: Some(Style::Generate), ..Scoring::default() });
    assert_eq!(load_file("a.csv", pairs, &written).unwrap().items[1].texts().reference, "Lima");
}

#[test]
fn a_bad_conversation_is_named() {
    let said = |role: &str| json!({"role": role, "content": "x"});
    let cases = [
        (json!([said("user"), said("tool")]), "message 2 has the role \"tool\""),
        (json!([said("user"), said("user")]), "must take turns"),
        (json!([said("system")]), "no message from the user"),
        (json!([{"role": "user"}]), "no field named content"),
        (json!("hello"), "not a list"),
        (json!(vec![said("user"); 300]), "limit of 100 turns"),
    ];
    for (messages, cause) in cases {
        let text = lines([json!({"messages": [said("user")]}), json!({"messages": messages})]);
        assert_refused(
            load_file("a.jsonl", text, &Selection::default()),
            &["a.jsonl", "line 2", cause],
        );
    }
}

#[test]
fn each_turn_follows_the_datas_own_answers_in_the_models_template() {
    let turns = ["«a»", "a", "«b»", "c"].iter().zip(["user", "assistant"].iter().cycle());
    let messages: Vec<_> =
        turns.map(|(text, role)| json!({"role": role, "content": text})).collect();
    let text = lines([json!({"messages": messages})]);
    let files = folder(&[
        ("test.jsonl", &text),
        ("dev.jsonl", &lines([json!({"prompt": "p", "completion": "c"})])),
    ]);
    let data = load(files.path().join("test.jsonl"), &Selection::default()).unwrap();
    let mut fake = Fake { template: Some(CHAT), ..Fake::writing(dictated) };
    fake.run(&data, &files.path().join("run")).unwrap();
    let prompts: Vec<_> = fake.generations.iter().map(|one| &*one.prompt).collect();
    let first = "<user>«a»</><assistant>";
    assert_eq!(prompts, [first, &format!("{first}a</><user>«b»</><assistant>")]);
    assert!(fake.generations[0].stop.is_empty());
    let (run, report) = Fake::writing(dictated).finish(&data);
    assert!(run.items[1].id.ends_with("/0#2") && !report.chat);
    let figures =
        [("/whole_items", 1.0), ("/metrics/exact_match/value", 0.5), ("/misses/wrong", 1.0)];
    assert_figures(&report, &figures);
    assert_figures(&report, &[("/metrics/perplexity/value", std::f64::consts::E)]);
}

#[test]
fn a_reports_overlap_is_that_of_sacrebleu_and_rouge_score() {
    let sets: Vec<Value> = serde_json::from_str(include_str!("../fixtures/overlap.json")).unwrap();
    for set in &sets {
        let items = set["items"].as_array().unwrap();
        let text = |item: &'static str| move |row: &Value| row[item].as_str().unwrap().to_owned();
        let pairs: Vec<_> =
            items.iter().map(|row| (text("answer")(row), text("reference")(row))).collect();
        if pairs.iter().any(|(_, reference)| reference.trim().is_empty()) {
            continue;
        }
        let pairs: Vec<_> =
            pairs.iter().map(|(answer, reference)| (&**answer, &**reference)).collect();
        let selection = scored(Scoring { new_tokens: Some(2000), ..Scoring::default() });
        let (_, report) = Fake::writing(dictated).finish(&dictation(&pairs, &selection));
        assert_figures(&report, &[("/metrics/bleu/value", set["bleu"].as_f64().unwrap())]);
        for name in ["rouge1", "rouge2", "rougeL"] {
            let sum: f64 = items.iter().map(|row| row[name].as_f64().unwrap()).sum();
            assert_figures(
                &report,
                &[(&format!("/metrics/{name}/value"), sum / items.len() as f64)],
            );
        }
    }
}

#[test]
fn every_text_metric_feeds_the_gate() {
    let texts: Vec<String> =
        (0..60).map(|at| format!("the {at} cats sat on {} mats all day", at % 7)).collect();
    let data = dictation(
        &texts.iter().map(|text| (&**text, &**text)).collect::<Vec<_>>(),
        &Selection::default(),
    );
    let (good, _) = Fake::writing(dictated).finish(&data);
    let mut worse =
        Fake::writing(|one| dictated(one).replace("on 1 mats", "by it").replace("on 2", "in"));
    worse.script = Some(Box::new(|_, text| -1.5 * text.len() as f64));
    let (worse, report) = worse.finish(&data);
    for metric in ["exact_match", "bleu", "rouge1", "rouge2", "rougeL", "perplexity"] {
        let question =
            Question { metrics: vec![metric.into()], threshold: Some(0.5), ..Question::default() };
        let compared = Comparisons::new(&[&good, &worse], &question).unwrap();
        let (one, reported) = (&compared.comparisons[0], report.metrics[metric]);
        assert!((one.value - reported.value).abs() < 1e-9, "{metric}");
        assert!(reported.low <= reported.value && reported.value <= reported.high, "{metric}");
        assert!(!compared.gate.unwrap().passed, "{metric}");
        for runs in [[&worse, &good], [&good, &good]] {
            assert!(Comparisons::new(&runs, &question).unwrap().gate.unwrap().passed, "{metric}");
        }
    }
}

#[test]
fn a_difference_in_perplexity_is_that_of_the_two_figures() {
    // A plain prompt puts a space before each reference, and a chat prompt does not.
    let data = dictation(&[("a", "a"), ("b", "bb"), ("c", "cccc")], &Selection::default());
    let fake = || Fake::scripted(|_, _| -3.0);
    let [plain, chat] =
        [None, Some(CHAT)].map(|template| Fake { template, ..fake() }.finish(&data).0);
    let question = Question { metrics: vec!["perplexity".into()], ..Question::default() };
    let found = Comparisons::new(&[&plain, &chat], &question).unwrap().comparisons[0].difference;
    assert!((found.value - (f64::exp(9.0 / 7.0) - f64::exp(0.9))).abs() < 1e-9, "{found:?}");
}

#[test]
fn perplexities_under_two_tokenizers_are_not_compared() {
    let data = dictation(&[("a", "eleven bytes"), ("b", "and a few more")], &Selection::default());
    let [fine, coarse] = [1, 4]
        .map(|bytes_a_token| Fake { bytes_a_token, ..Fake::writing(dictated) }.finish(&data).0);
    let compare = |metric: &str| {
        let question = Question { metrics: vec![metric.into()], ..Question::default() };
        Comparisons::new(&[&fine, &coarse], &question)
    };
    assert_refused(compare("perplexity"), &["28 tokens", "and 8 to", "one tokenizer"]);
    assert_eq!(compare("rougeL").unwrap().comparisons[0].difference.value, 0.0);
}

#[test]
fn misses_are_sorted_by_their_cause() {
    let said = [
        "The answer is B",
        "C",
        "Answer: F",
        "No idea.",
        "Let me weigh B up at great length, first",
    ];
    let rows = said.map(
        |said| json!({"question": format!("«{said}»"), "options": ["w", "x", "y"], "answer": "B"}),
    );
    let scoring =
        Scoring { style: Some(Style::Generate), new_tokens: Some(20), ..Scoring::default() };
    let data = load_file("quiz.jsonl", lines(rows), &scored(scoring)).unwrap();
    let (run, report) = Fake::writing(dictated).finish(&data);
    let misses = json!({"unparsed": 1, "out_of_range": 1, "cut_off": 1, "wrong": 1});
    assert_eq!((json!(report.misses), report.metrics["accuracy"].value), (misses, 0.2));
    let predictions: Vec<_> = run.records().map(|(_, record)| &*record.prediction).collect();
    assert_eq!(predictions, ["B", "C", "", "", ""]);
    assert!(kinds(&report).ends_with(&["cut_off", "unparsed"]), "{:?}", report.warnings);
    assert!(report.to_table().contains("1 wrong, 1 unparsed, 1 out of range, 1 cut off"));
}

#[test]
fn written_letters_are_those_shown_in_every_order() {
    let scoring = Scoring { style: Some(Style::Generate), ..Scoring::default() };
    let selection =
        Selection { design: Design { cyclic: true, ..Design::default() }, ..scored(scoring) };
    let data =
        load_file("a.csv", "question,A,B,C,answer\nWhich?,no,yes,nope,B\n", &selection).unwrap();
    let finder = Fake::writing(|one| {
        one.prompt.split_once(". yes").unwrap().0.lines().last().unwrap().into()
    });
    assert_figures(
        &finder.finish(&data).1,
        &[("/records", 3.0), ("/metrics/accuracy_circular/value", 1.0)],
    );
}

fn sums(scoring: Scoring, design: Design) -> anyhow::Result<Loaded> {
    let rows = (0..40)
        .map(|at| json!({"question": format!("«{at}»"), "answer": format!("1 + 1\n#### {at}")}));
    let scoring = Scoring { check: Some(Check::Number), ..scoring };
    load_file("sums.jsonl", lines(rows), &Selection { design, ..scored(scoring) })
}

#[test]
fn a_sweep_covers_sampling_and_resumes() {
    let seeds = |seeds| Design { seeds, ..Design::default() };
    assert_refused(sums(Scoring::default(), seeds(3)), &["there is no --temperature"]);
    let warm = Scoring { temperature: Some(0.7), ..Scoring::default() };
    let lucky = || {
        Fake::writing(
            |one| if one.sampling.unwrap().seed % 2 == 0 { dictated(one) } else { "99".into() },
        )
    };
    let (whole, report) = lucky().finish(&sums(warm, seeds(3)).unwrap());
    assert_eq!(report.varied, [Factor::Sampling].into());
    assert!(report.sweep.unwrap().sometimes_right > 20 && report.chance.is_none());

    let out = tempfile::tempdir().unwrap();
    let broken =
        Fake { fail_at: Some(9), ..lucky() }.run(&sums(warm, seeds(1)).unwrap(), out.path());
    assert!(format!("{:#}", broken.unwrap_err()).contains("item sums/9"));
    let mut fake = lucky();
    fake.run(&sums(warm, seeds(3)).unwrap(), out.path()).unwrap();
    assert_eq!(fake.generations.len(), 120 - 30);
    assert!(Run::open(out.path()).unwrap().passes().flatten().eq(whole.passes().flatten()));
    for other in
        [Scoring { temperature: Some(0.8), ..warm }, Scoring { new_tokens: Some(9), ..warm }]
    {
        assert_refused(lucky().run(&sums(other, seeds(1)).unwrap(), out.path()), &["generation"]);
    }
}

#[test]
fn a_prompt_must_leave_room_for_its_answer() {
    let data = sums(Scoring { new_tokens: Some(4090), ..Scoring::default() }, Design::default());
    let out = tempfile::tempdir().unwrap();
    assert_refused(
        Fake::new().run(&data.unwrap(), out.path()),
        &["40 of 40 items", "4090 --new-tokens"],
    );
}

#[test]
fn math_is_read_in_the_full_sets_layout() {
    let problem = |kind: &str| {
        json!({"problem": "Halve 1.", "level": "Level 1", "type": kind, "solution": r"It is $\boxed{\frac{1}{2}}$."}).to_string()
    };
    let files = folder(&[
        ("test/counting_and_probability/7.json", problem("Counting & Probability")),
        ("test/geometry/1.json", problem("Geometry")),
        ("train/geometry/1.json", problem("Geometry")),
    ]);
    let data = load("math", &Selection { data: Some(files.path().into()), ..Selection::default() })
        .unwrap();
    let ids: Vec<_> = data.items.iter().map(|item| &*item.id).collect();
    assert_eq!(ids, ["counting_and_probability/0", "geometry/0"]);
    assert_eq!(data.items[0].answer.as_deref(), Some(r"\frac{1}{2}"));
}

#[test]
#[ignore = "needs the test data"]
fn the_benchmarks_have_their_publishers_prompts() {
    let gsm8k = load("gsm8k", &copy("gsm8k")).unwrap();
    let prompt = &requests(&gsm8k)[0].prompt;
    assert!(prompt.starts_with("Question: Natalia sold") && prompt.ends_with("market?\nAnswer:"));
    assert!(
        prompt.contains("May.\n#### 72\n\nQuestion: Weng") && prompt.matches("####").count() == 5
    );
    assert_eq!((gsm8k.items.len(), gsm8k.items[0].answer.as_deref()), (1319, Some("18")));

    let generating =
        Selection { protocol: Some("generate".into()), limit: Some(1), ..copy("gaokao-bench") };
    let subjective = load("gaokao-subjective", &copy("gaokao-bench")).unwrap();
    assert_eq!(subjective.items.len(), 1030);
    assert!(subjective.items.iter().all(|item| item.points.is_some() && item.is_solved()));
    let (data, out) = (load("gaokao", &generating).unwrap(), tempfile::tempdir().unwrap());
    let mut fake =
        Fake { template: Some(CHAT), ..Fake::writing(|_| "【答案】 B <eoa>".into()) };
    fake.description.context = 1 << 16;
    fake.run(&data, out.path()).unwrap();
    let (first, run) = (&fake.generations[0].prompt, Run::open(out.path()).unwrap());
    assert!(
        first.starts_with("<system>请你做一道英语选择题\n")
            && first.contains("题目如下：</><user>")
    );
    assert!(fake.generations.len() == 14 && run.extent.complete && run.items.len() > 40);
}

/// The stored run is never regenerated: every release must open it, and find it again to resume it.
#[test]
fn a_run_of_format_2_opens() {
    let run = Run::open("tests/fixtures/run-format-2".as_ref()).unwrap();
    let report = Report::new(&run, &Default::default());
    assert_eq!((report.items, report.headline, report.complete), (4, "rougeL", true));
    // From sacreBLEU with its `zh` tokenizer.
    assert_figures(
        &report,
        &[("/metrics/bleu/value", 0.20713067620389272), ("/written/cut_off", 3.0)],
    );
    assert_eq!(logitmark::record::data_hash(&run.items, &run.shots), run.manifest.data_hash);
    assert_eq!(run.manifest.directory_name(), "smollm2-135m-instruct-Q8_0_ft_81623a8245");
}
