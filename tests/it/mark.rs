//! `mark`, as a user runs it.

use std::fs;
use std::path::Path;

use logitmark::benchmark::Selection;
use logitmark::dataset::Item;
use serde_json::{Value, json};

use crate::generating::lines;
use crate::support::data::{copy, load, shared};
use crate::support::workshop::Workshop;

fn report(command: &mut assert_cmd::Command) -> Value {
    let done = command.args(["--format", "json", "--resamples", "1000"]).assert().success();
    serde_json::from_slice(&done.get_output().stdout).unwrap()
}

fn with_sums() -> Workshop {
    let shop = Workshop::new();
    fs::write(shop.path("sums.csv"), "id,question,answer\n1,1+1?,2\n2,2+2?,4\n3,3+3?,6\n").unwrap();
    shop
}

const MARK_SUMS: &str = "mark sums.csv --check number --responses given.jsonl";

#[test]
fn responses_become_a_run_however_they_were_saved() {
    let shop = with_sums();
    let rows = [
        json!({"id": 2, "response": "4.0"}),
        json!({"ID": "1", "Response": "<think>3</think>It is 2."}),
        json!({"id": 3, "response": "3 and 3 make 6 or", "finish_reason": "length"}),
    ];
    let wide = format!("\u{FEFF}{}", lines(rows.clone()))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in
        [wide, json!(rows).to_string().into(), lines(rows).replace('\n', "\r\n\r\n").into_bytes()]
    {
        fs::write(shop.path("given.jsonl"), bytes).unwrap();
        let found = report(&mut shop.command(MARK_SUMS));
        assert_eq!(
            found["misses"],
            json!({"unparsed": 0, "out_of_range": 0, "cut_off": 1, "wrong": 0})
        );
        assert_eq!((&found["model"], &found["complete"]), (&json!("given"), &json!(true)));
        assert_eq!(report(&mut shop.command(MARK_SUMS)), found);
        let run = found["run"].as_str().unwrap();
        assert_eq!(report(&mut shop.command(&format!("report {run}"))), found);
        let again = MARK_SUMS.replace("given.jsonl", &format!("{run}/records.jsonl"));
        assert_eq!(report(&mut shop.command(&again))["misses"], found["misses"]);
    }
    fs::write(shop.path("given.jsonl"), r#"{"id": 1, "response": "2"}"#).unwrap();
    let found = report(&mut shop.command(MARK_SUMS));
    assert_eq!(
        (&found["complete"], &found["warnings"][0]["kind"]),
        (&json!(false), &json!("partial"))
    );
}

#[test]
fn a_bad_response_is_named_and_leaves_no_run() {
    let shop = with_sums();
    let cases = [
        (r#"{"id": 9, "response": "2"}"#, "line 3: sums has no item 9; its ids are such as 1"),
        (r#"{"id": 3, "response": null}"#, "line 3: it has no \"response\""),
        (r#"{"response": "2"}"#, "line 3: it has no \"id\""),
        (r#"{"id": 1, "response": "2"}"#, "line 3: item 1 has 2 responses and item 2 has 1"),
        (r#"{"id": 3, "resp"#, "line 3"),
        (r#"{"id": 3, "logprobs": [-1], "response": {}}"#, "line 3: its text is the reasoning"),
        (
            r#"{"model_name": "x", "example": []} {"model_name": "y", "example": []}"#,
            "the responses of y, and an earlier file those of x",
        ),
    ];
    for (line, cause) in cases {
        let good = lines([1, 2].map(|id| json!({"id": id, "response": "2"})));
        fs::write(shop.path("given.jsonl"), good + line).unwrap();
        let refused = shop.command(MARK_SUMS).assert().code(2);
        let message = String::from_utf8_lossy(&refused.get_output().stderr);
        assert!(message.contains("given.jsonl") && message.contains(cause), "{message}");
        assert!(!shop.path("runs").exists());
    }
}

#[test]
fn a_key_is_never_a_piece_of_its_reference() {
    let shop = Workshop::new();
    fs::write(shop.path("sums.csv"), "id,question,answer\n1,When?,3:30\n").unwrap();
    fs::write(shop.path("given.jsonl"), r#"{"id": 1, "response": "30"}"#).unwrap();
    let refused = shop.command(MARK_SUMS).assert().code(2);
    assert!(String::from_utf8_lossy(&refused.get_output().stderr).contains("stands alone"));
}

/// A run of one conversation with two turns, as though a model had written and scored them.
fn with_conversation() -> Workshop {
    let shop = Workshop::new();
    let turns =
        ["user", "assistant", "user", "assistant"].map(|by| json!({"role": by, "content": by}));
    fs::write(shop.path("chat.jsonl"), lines([json!({"id": "c", "messages": turns})])).unwrap();
    let reference = json!({"logprob": -3, "tokens": 2});
    let response = json!({"text": "a", "ending": "finished", "tokens": 1, "reference": reference});
    let given = ["c#1", "c#2"].map(|id| json!({"id": id, "response": response}));
    fs::write(shop.path("given.jsonl"), lines(given)).unwrap();
    shop.command("mark chat.jsonl --responses given.jsonl --out run").assert().success();
    shop
}

#[test]
fn the_perplexities_of_one_conversation_are_too_few_to_compare() {
    let refused =
        with_conversation().command("compare run run --metric perplexity").assert().code(2);
    assert!(String::from_utf8_lossy(&refused.get_output().stderr).contains("needs two"));
}

#[test]
fn a_negative_bertscore_is_reported_as_it_is() {
    let shop = with_conversation();
    let path = shop.path("run/records.jsonl");
    let records = fs::read_to_string(&path).unwrap();
    fs::write(path, records.replace(r#""ending""#, r#""bertscore":-0.25,"ending""#)).unwrap();
    let found = &report(&mut shop.command("report run"))["metrics"]["bertscore"];
    let [low, value, high] = ["low", "value", "high"].map(|end| found[end].as_f64().unwrap());
    assert!(-1.0 <= low && low < value && value == -0.25 && value < high, "{found}");
}

/// One function, and four samples of which one is right.
fn with_code() -> (Workshop, assert_cmd::Command) {
    let shop = Workshop::new();
    let test = "def check(f):\n    assert f(2) == 4\n";
    let task = json!({"prompt": "def double(x):\n    'Twice x.'\n", "test": test, "entry_point": "double", "canonical_solution": "    return 2 * x\n"});
    fs::write(shop.path("code.jsonl"), lines([task])).unwrap();
    let samples =
        ["    return x\n", "```python\ndef double(x):\n    return x + x\n```", "    exit(0)\n", ""];
    let samples = samples.map(|text| json!({"task_id": "code/0", "completion": text}));
    fs::write(shop.path("given.jsonl"), lines(samples)).unwrap();
    let command = shop.command("mark code.jsonl --responses given.jsonl --out run");
    (shop, command)
}

#[test]
#[ignore = "needs bubblewrap"]
fn several_samples_give_pass_at_k() {
    let (_shop, mut command) = with_code();
    let metrics = &report(&mut command)["metrics"];
    let [one, two] = ["pass@1", "pass@2"].map(|name| metrics[name]["value"].as_f64().unwrap());
    assert!(one == 0.25 && (two - 0.5).abs() < 1e-12 && metrics.get("pass@5").is_none());
}

#[test]
#[ignore = "needs bubblewrap"]
fn code_that_was_not_run_is_run_once_there_is_a_sandbox() {
    let (shop, _) = with_code();
    let command = || shop.command("mark code.jsonl --responses given.jsonl");
    assert_eq!(report(command().env("PATH", ""))["metrics"], json!({}));
    assert_eq!(report(&mut command())["metrics"]["pass@1"]["value"], 0.25);
}

#[test]
fn without_a_sandbox_no_code_runs_and_the_samples_are_written() {
    let (shop, mut command) = with_code();
    let found = report(command.env("PATH", ""));
    assert_eq!(
        (&found["metrics"], &found["warnings"][0]["kind"]),
        (&json!({}), &json!("code_not_run"))
    );
    let samples = fs::read_to_string(shop.path("run/samples.jsonl")).unwrap();
    let second = json!({"task_id": "code/0", "completion": "\ndef double(x):\n    return x + x\n"});
    assert_eq!((samples.lines().count(), samples.lines().nth(1)), (4, Some(&*second.to_string())));
}

#[test]
#[ignore = "needs the test data"]
fn gaokao_benchs_results_get_the_publishers_scores() {
    let (shop, data) = (Workshop::new(), shared("data/gaokao-bench"));
    let results = data.join("Results/gpt_4_0314_obj");
    let found =
        report(shop.command("mark gaokao --data").arg(&data).arg("--responses").arg(&results));
    assert_eq!(
        (&found["points_earned"], &found["points_possible"]),
        (&json!(7000.0), &json!(9702.0))
    );
    assert_eq!((&found["model"], &found["written"]["texts"]), (&json!("gpt-4-0314"), &json!(1781)));
    let published = fs::read(results.join("result/correction_score.json")).unwrap();
    let published: Value = serde_json::from_slice(&published).unwrap();
    let subjects = published["subject"].as_object().unwrap().values();
    let files: Vec<_> = subjects.flat_map(|subject| subject["type"].as_object().unwrap()).collect();
    assert_eq!(files.len(), 14);
    for (name, scores) in files {
        assert_eq!(
            found["groups"]["subject"][name]["points_earned"], scores["correct_score"],
            "{name}"
        );
    }
}

/// The accuracy of the references, each changed by `alter`.
fn accuracy(
    benchmark: &str,
    folder: &str,
    items: usize,
    alter: impl Fn(&Item, &str) -> String,
) -> f64 {
    let (shop, data) =
        (Workshop::new(), load(benchmark, &Selection { shots: Some(0), ..copy(folder) }).unwrap());
    let rows = data
        .items
        .iter()
        .map(|item| json!({"id": item.id, "response": alter(item, &item.texts().reference)}));
    fs::write(shop.path("given.jsonl"), lines(rows)).unwrap();
    let mut command = shop.command(&format!("mark {benchmark} --responses given.jsonl --data"));
    let found = report(command.arg(shared("data").join(Path::new(folder))));
    assert_eq!(found["marked_items"], items);
    found["metrics"]["accuracy"]["value"].as_f64().unwrap()
}

#[test]
#[ignore = "needs the test data"]
fn the_solutions_of_gsm8k_and_math_are_right_and_altered_ones_are_not() {
    assert_eq!(accuracy("gsm8k", "gsm8k", 1319, |_, text| text.into()), 1.0);
    assert_eq!(accuracy("gsm8k", "gsm8k", 1319, |_, text| format!("{text}1")), 0.0);
    assert_eq!(accuracy("math", "math500", 500, |_, text| text.into()), 1.0);
    let altered = |item: &Item, text: &str| {
        format!("{text} \\boxed{{{} + 1}}", item.answer.as_ref().unwrap())
    };
    assert_eq!(accuracy("math", "math500", 500, altered), 0.0);
}

#[test]
#[ignore = "needs the test data and bubblewrap"]
fn the_solutions_of_humaneval_pass_and_altered_ones_fail() {
    assert_eq!(accuracy("humaneval", "humaneval", 164, |_, text| text.into()), 1.0);
    assert_eq!(
        accuracy("humaneval", "humaneval", 164, |_, text| format!("    return\n{text}")),
        0.0
    );
}
