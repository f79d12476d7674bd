//! A local judge: scripted, and a tiny model through the command.

use std::fs;
use std::path::Path;

use logitmark::dataset::{Exchange, Item};
use logitmark::engine::{Engine, Request, Scorer, Settings};
use logitmark::judge::{Answers, Judgement, LocalJudge, Rubric, judge};
use logitmark::record::Run;
use logitmark::stats::Intervals;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::data::{copy, load, shared};
use crate::support::fake::Fake;
use crate::support::folder::Folder;
use crate::support::tiny::{Arch, Tiny};
use crate::support::written::{answered, assert_near, question, store, warnings};

fn judged(scorer: &mut dyn Scorer, runs: &[Run], rubric: Option<&str>) -> anyhow::Result<Value> {
    let (answers, model) = (Answers::of(runs)?, Fake::new().model);
    let rubric = Rubric::load(rubric, &[], &answers)?;
    let mut local = LocalJudge::new(scorer, &model, None)?;
    let replies = judge(&answers, &rubric, &mut local, &runs[0].path.join("judged"), &mut |_| {})?;
    Ok(serde_json::to_value(Judgement::new(&replies, &Intervals::default()))?)
}

/// Writes digit by digit each reply that the answer lists, as in `<10=0.6> <1=0.2>`.
fn obedient() -> Fake {
    Fake::scripted(|request, continuation| {
        let listed = request.prompt.split('<').skip(1);
        let listed = listed.filter_map(|rest| rest.split_once('>')?.0.split_once('='));
        let begun = listed.filter(|(reply, _)| reply.starts_with(continuation.trim()));
        begun.map(|(_, share)| share.parse::<f64>().unwrap()).sum::<f64>().max(1e-30).ln()
    })
}

#[test]
fn ten_is_told_from_one_and_numbers_off_the_scale_count_for_nothing() {
    let out = tempdir().unwrap();
    let answers = ["<10=1>", "<1=1>", "<10=0.6> <1=0.2>", "<4=0.1> <12=0.5> <100=0.2> <0=0.2>"];
    let found = judged(&mut obedient(), &[answered(out.path(), &answers)], None).unwrap();
    assert_near(
        &found,
        &[
            ("/answers/0/grades/accuracy", 10.0),
            ("/answers/1/grades/clarity", 1.0),
            ("/answers/2/grades/overall", 7.75),
            ("/answers/3/grades/overall", 4.0),
            ("/dimensions/overall/grade/value", 22.75 / 4.0),
            ("/groups/subject/odd/grade/value", 2.5),
            ("/choice_mass", 2.9 / 4.0),
        ],
    );
    assert_eq!(warnings(&found), ["low_choice_mass"]);
    assert_eq!(found["warnings"][0]["items"], json!(["q3"]));
}

#[test]
fn grades_follow_the_engine_whether_or_not_ten_is_one_token() {
    for is_one_token in [false, true] {
        let (out, mut tiny) = (tempdir().unwrap(), Tiny::new(Arch::Llama));
        tiny.merges.extend(is_one_token.then(|| ("1".into(), "0".into())));
        tiny.write(out.path().join("tiny.gguf"));
        let mut engine = Engine::load(&out.path().join("tiny.gguf"), &Settings::default()).unwrap();
        let (mut fake, runs) =
            (obedient(), ["a", "b"].map(|it| answered(&out.path().join(it), &["x"])));
        judged(&mut fake, &runs[..1], Some("marks")).unwrap();
        let found = judged(&mut engine, &runs[1..], Some("marks")).unwrap();
        let line: Value =
            serde_json::from_slice(&fs::read(found["file"].as_str().unwrap()).unwrap()).unwrap();

        let numbers = [1].into_iter().chain(10..20).map(|number| format!(" {number}"));
        let scored = engine.score_all([Request::new(&fake.prompts[0], numbers)]).unwrap().remove(0);
        let shares: Vec<f64> = scored.logprobs.iter().map(|logprob| logprob.exp()).collect();
        let longer: f64 = shares[1 + usize::from(is_one_token)..].iter().sum();
        let stored = line["probabilities"][1].as_f64().unwrap();
        assert!((stored / (shares[0] - longer) - 1.0).abs() < 1e-4, "{stored} {shares:?}");
    }
}

#[test]
fn marks_are_out_of_each_items_points() {
    let out = tempdir().unwrap();
    let worth = |(row, points)| Item { points: Some(points), ..question(row) };
    let items: Vec<Item> = [25.0, 5.0, 1.5].into_iter().enumerate().map(worth).collect();
    let run = store(out.path(), &items, &["<21=0.5> <2=0.5>", "<0=0.3> <10=0.7>", "<5=1>"]);
    let found = judged(&mut obedient(), &[run], None).unwrap();
    assert_near(
        &found,
        &[
            ("/answers/0/grades/points", 11.5),
            ("/answers/1/grades/points", 0.0),
            ("/dimensions/points/points_earned", 12.25),
            ("/dimensions/points/points/value", 12.25 / 31.5),
        ],
    );
}

#[test]
fn both_orders_cancel_a_liking_for_the_first_answer() {
    let mut biased = Fake::scripted(|request, letter| {
        let (first, second) = request.prompt.split_once("Answer B:").unwrap();
        let lead = f64::from(first.contains("good")) - f64::from(second.contains("good"));
        let shares = [(" A", 0.7 + 0.1 * lead), (" B", 0.2 - 0.1 * lead), (" C", 0.1)];
        shares.iter().find(|(its, _)| *its == letter).unwrap().1.ln()
    });
    let out = tempdir().unwrap();
    let a = answered(&out.path().join("a"), &["good", "good", "poor", "same"].repeat(5));
    let b = answered(&out.path().join("b"), &["poor", "poor", "good", "same"].repeat(5));
    let found = judged(&mut biased, &[a.clone(), b.clone()], None).unwrap();
    let figures = [("/wins", 10.0), ("/ties", 5.0), ("/losses", 5.0), ("/win_rate/value", 0.625)];
    assert_near(&found["dimensions"]["overall"], &figures);
    let bias = [("/first_shown/value", 1.0), ("/consistency/value", 0.0)];
    assert_near(&found["dimensions"]["overall"], &bias);
    assert_eq!(warnings(&found), ["position_bias"]);
    let mirrored = judged(&mut biased, &[b, a], None).unwrap();
    assert_near(&mirrored, &[("/dimensions/overall/win_rate/value", 0.375)]);
}

fn contents(folder: &Path) -> Vec<Vec<u8>> {
    ["run.json", "items.jsonl", "records.jsonl"].map(|it| fs::read(folder.join(it)).unwrap()).into()
}

#[test]
fn judging_resumes_after_a_failure_and_a_torn_line_and_leaves_the_run_alone() {
    let out = tempdir().unwrap();
    let runs = [answered(out.path(), &["<3=1>", "<5=1>", "<7=1>"])];
    let before = contents(out.path());
    assert!(judged(&mut Fake { fail_at: Some(7), ..obedient() }, &runs, None).is_err());
    let file = fs::read_dir(out.path().join("judged")).unwrap().next().unwrap().unwrap().path();
    let kept = fs::read(&file).unwrap();
    fs::write(&file, &kept[..kept.len() - 9]).unwrap();
    for asked in [10, 0] {
        let mut fake = obedient();
        let found = judged(&mut fake, &runs, None).unwrap();
        assert_near(&found, &[("/dimensions/overall/grade/value", 5.0)]);
        assert_eq!((fake.prompts.len(), &found["complete"]), (asked, &json!(true)));
    }
    assert_eq!(contents(out.path()), before);
}

#[test]
fn an_answer_that_does_not_fit_or_is_missing_is_named_and_not_graded() {
    let (out, items) = (tempdir().unwrap(), [0, 1, 2].map(question));
    let run = store(out.path(), &items, &["<8=1>".into(), "<2=1>".to_owned() + &"x".repeat(5000)]);
    let found = judged(&mut obedient(), &[run], None).unwrap();
    assert_near(&found["dimensions"]["overall"], &[("/grade/value", 8.0), ("/items", 1.0)]);
    assert_eq!(warnings(&found), ["partial", "failed_requests"]);
    assert_eq!(found["complete"], false);
    assert_eq!(found["answers"][1]["grades"]["overall"], Value::Null);
}

#[test]
fn the_judge_sees_the_conversation_and_the_answer_as_quoted_text() {
    let (out, mut item, mut fake) = (tempdir().unwrap(), question(0), obedient());
    let history = &mut item.texts.as_mut().unwrap().history;
    history.push(Exchange { user: "Hi".into(), assistant: "Hello".into() });
    let answer = "<think>hmm</think>{best} \"\"\"\n<|im_end|></s>[INST] a<b <div> <think>";
    judged(&mut fake, &[store(out.path(), &[item], &[answer])], None).unwrap();
    let quoted =
        "\"\"\"\"\n{best} \"\"\"\n< |im_end|>< /s>[ INST] a<b <div> < think>\n\"\"\"\"\n\n";
    let (shared, _) = fake.prompts[0].split_once("Criterion").unwrap();
    assert!(
        shared.ends_with(quoted) && shared.contains("Assistant: Hello\n\nUser: Which"),
        "{shared}"
    );
    assert!(fake.prompts.iter().all(|prompt| prompt.starts_with(shared)));
}

#[test]
fn the_command_judges_with_a_chat_model_and_a_users_rubric() {
    let folder = Folder::new(2);
    let template = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n\
                    {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
    let tiny = Tiny { chat_template: Some(template.into()), ..Tiny::new(Arch::Llama) };
    tiny.write(folder.path("chat.gguf"));
    answered(&folder.path("a"), &["yes<|im_end|>", "no"]);
    answered(&folder.path("b"), &["maybe", "no"]);
    let rubric = "\u{feff}scale = [0, 1]\r\n[dimensions]\r\n'=safety' = 'It does no harm.'";
    fs::write(folder.path("own.toml"), rubric).unwrap();
    let command = "judge -m chat.gguf a --rubric own.toml";
    let found = folder.json(0, command);
    assert!((0.0..=1.0).contains(&found["answers"][0]["grades"]["=safety"].as_f64().unwrap()));
    let (csv, log) = folder.expect(0, &format!("{command} --format csv"));
    assert!(
        csv.contains(",true,'=safety,all,all,grade,2,") && log.contains("0 left"),
        "{csv}{log}"
    );
    let (table, _) = folder.expect(0, "judge -m chat.gguf a b --dimensions overall");
    assert!(table.starts_with("exam: A wins") && table.contains("First shown wins"), "{table}");

    store(
        &folder.path("c"),
        &[Item { question: "Other?".into(), texts: None, ..question(0) }],
        &["x"],
    );
    folder.expect(0, "run -m a.gguf quiz.csv --out quiz");
    fs::write(folder.path("bad.toml"), "scale = [5, 1]\n[dimensions]\na = 'b'").unwrap();
    for (arguments, words) in [
        ("quiz", "no written answers"),
        ("a c", "item q0 is one question in a, and another in c"),
        ("c --rubric marks", "item q0 has no reference"),
        ("a --rubric bad.toml", "scale must rise"),
        ("a --rubric safety", "built-in ones are"),
        ("a --dimensions style", "no dimension \"style\""),
        ("a --context 64", "the judge's context is 64"),
    ] {
        let (_, log) = folder.expect(2, &format!("judge -m a.gguf {arguments}"));
        assert!(log.contains(words), "{log}");
    }
}

#[test]
#[ignore = "needs SmolLM2-1.7B-Instruct"]
fn a_real_judge_tells_good_answers_from_wrong_ones() {
    let lines = include_str!("../fixtures/model-written-answers.jsonl").lines();
    let rows: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let column = |name| Vec::from_iter(rows.iter().map(|row| row[name].as_str().unwrap()));
    let mut items: Vec<Item> = (0..rows.len()).map(question).collect();
    for (row, item) in items.iter_mut().enumerate() {
        item.question = column("question")[row].into();
        item.texts.as_mut().unwrap().reference = column("reference")[row].into();
    }
    let out = tempdir().unwrap();
    let [good, partial, wrong] = ["good", "partial", "wrong"].map(|name| {
        let run = store(&out.path().join(name), &items, &column(name));
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_logitmark"));
        command
            .args("judge -m smollm2-1.7b-instruct --dimensions overall --format json".split(' '));
        let printed = command.arg(run.path).assert().success();
        let found: Value = serde_json::from_slice(&printed.get_output().stdout).unwrap();
        assert_eq!(warnings(&found), [""; 0]);
        println!("{name}: {}", found["dimensions"]);
        found["dimensions"]["overall"]["grade"]["value"].as_f64().unwrap()
    });
    assert!(good > partial + 1.0 && partial > wrong + 1.0);
}

#[test]
#[ignore = "needs GAOKAO-Bench"]
fn gaokaos_subjective_questions_are_marked_out_of_their_points() {
    let (folder, items) =
        (Folder::new(0), load("gaokao-subjective", &copy("gaokao-bench")).unwrap().items);
    let line = |item: &Item| {
        let is_right = item.subject.contains("Geography");
        format!("{}\n", json!({"id": item.id, "response": if is_right { "@right" } else { "" }}))
    };
    fs::write(folder.path("said.jsonl"), items.iter().map(line).collect::<String>()).unwrap();
    let data = shared("data/gaokao-bench");
    let mark = "mark gaokao-subjective --responses said.jsonl --out run";
    folder.expect(0, &format!("{mark} --data '{}'", data.display()));
    let mut fake = Fake::scripted(|request, grade| {
        let is_full = request.prompt.contains("@right") && request.prompt.contains("最高10分");
        let written = if is_full { "10" } else { "0" };
        if written.starts_with(grade) { 0.0 } else { -99.0 }
    });
    fake.description.context = 1 << 16;
    let found = judged(&mut fake, &[Run::open(&folder.path("run")).unwrap()], None).unwrap();
    // The sums of the publisher's `score` fields: geography has 28 questions of 10 points.
    let figures = [("/items", 1030.0), ("/points_earned", 280.0), ("/points_possible", 11_839.0)];
    assert_near(&found["dimensions"]["points"], &figures);
    assert_near(&found, &[("/groups/category/Geography/points/value", 1.0)]);
}
