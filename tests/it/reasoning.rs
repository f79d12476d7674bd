//! Chain of thought.

use logitmark::benchmark::{Loaded, MultiMethod, Scoring, Selection};
use logitmark::compare::{Comparisons, Question};
use logitmark::engine::Request;
use logitmark::record::Run;

use crate::generating::{CHAT, kinds, scored};
use crate::support::data::{copy, folder, load, requests};
use crate::support::fake::{Fake, assert_figures};

const COT: fn() -> Scoring = || Scoring { cot: true, ..Scoring::default() };

fn quiz(selection: &Selection) -> Loaded {
    let files = folder(&[
        ("quiz.csv", "question,A,B,answer,explanation\nsay A?,x,y,B,secret\nsay A!,x,y,B,secret\n"),
        ("quiz_dev.csv", "question,A,B,answer,explanation\nShot,x,y,A,It is x.\n"),
    ]);
    load(files.path().join("quiz.csv"), selection).unwrap()
}

fn reasoner(text: &'static str) -> Fake {
    Fake { writer: Box::new(move |_| text.into()), ..Fake::new() }
}

fn run(fake: &mut Fake, data: &Loaded) -> Run {
    let out = tempfile::tempdir().unwrap();
    fake.run(data, out.path()).unwrap();
    Run::open(out.path()).unwrap()
}

#[test]
fn the_letters_are_read_after_the_reasoning() {
    let mut fake = reasoner(" So say B. The answer is A.\n\nNext: say A");
    let reasoned = run(&mut fake, &quiz(&scored(COT())));
    let expected = "\n\nShot\nA. x\nB. y\nAnswer: Let's think step by step. It is x.\nSo the answer is A.\n\n\
                    say A?\nA. x\nB. y\nAnswer: Let's think step by step. So say B.\nSo the answer is";
    assert!(fake.prompts[0].ends_with(expected), "{}", fake.prompts[0]);
    let direct = run(&mut Fake::new(), &quiz(&Selection::default()));
    assert_eq!((direct.manifest.format, reasoned.manifest.format), (1, 2));
    assert!(direct.shots["quiz"][0].texts.is_none());
    let compared = Comparisons::new(&[&direct, &reasoned], &Question::default()).unwrap();
    assert_eq!(compared.comparisons[0].agreement.flips.to_right, 2);
    assert!(compared.differences.iter().any(|found| found.values[1].contains("cot true")));
}

#[test]
fn the_options_of_a_made_up_question_are_never_answered() {
    let data = quiz(&scored(COT()));
    let (_, report) = reasoner(" say B.\n\nWhich?\nA. say A\nB. y\nAnswer: A").finish(&data);
    assert_figures(&report, &[("/metrics/accuracy/value", 1.0)]);
}

#[test]
fn reasoning_that_hits_the_limit_is_counted_and_still_answers() {
    let data = quiz(&scored(Scoring { new_tokens: Some(10), ..COT() }));
    let (_, report) = reasoner(" say B, and on and on").finish(&data);
    assert_figures(&report, &[("/written/cut_off", 2.0), ("/metrics/accuracy/value", 1.0)]);
    assert!(kinds(&report).contains(&"cut_off") && report.misses.is_none());
}

#[test]
fn a_thinking_model_thinks_in_its_own_way() {
    let switched = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</>{% endfor %}\
                    <assistant>{% if not enable_thinking %}<think></think>{% endif %}";
    let opened =
        "{% for m in messages %}<{{ m.role }}>{{ m.content }}</>{% endfor %}<assistant><think>\n\n";
    let cases = [
        (
            switched,
            "<think>So the answer is: say B</think>Done.",
            "Answer:</><assistant><think>So the answer is: say B</think>Done.\n",
        ),
        (switched, "<think>say B", "<assistant><think>say B\n</think>\n\n"),
        (opened, "say B", "<assistant><think>\nsay B\n</think>\n\n"),
        (
            CHAT,
            " say B. So the answer is A",
            "<assistant>Answer: Let's think step by step. say B.\n",
        ),
    ];
    for (template, text, end) in cases {
        let mut fake = Fake { template: Some(template), chat: true, ..reasoner(text) };
        let run = run(&mut fake, &quiz(&Selection { shots: Some(0), ..scored(COT()) }));
        assert!(
            fake.prompts[0].ends_with(&format!("{end}So the answer is")),
            "{}",
            fake.prompts[0]
        );
        assert!(
            run.records().all(|(_, record)| record.prediction == "B" && record.added_tokens == 0)
        );
    }
}

#[test]
fn every_multi_select_method_follows_the_reasoning() {
    for method in [MultiMethod::YesNo, MultiMethod::Sets, MultiMethod::Threshold] {
        let scoring = Scoring { multi: Some(method), ..COT() };
        let data = load("demo", &Selection { subjects: vec!["select".into()], ..scored(scoring) })
            .unwrap();
        assert!(
            data.shots.is_empty() && data.notes.iter().any(|note| note.contains("no explanations"))
        );
        let mut fake = Fake::writing(|_| " Hmm.".into());
        assert!(run(&mut fake, &data).extent.complete);
        let end = if method == MultiMethod::YesNo { " Hmm.\n" } else { " Hmm.\nSo the answer is" };
        assert!(fake.prompts.iter().all(|prompt| prompt.ends_with(end)), "{}", fake.prompts[0]);
    }
}

#[test]
#[ignore = "needs the test data"]
fn c_evals_shots_show_their_explanations() {
    let selection = Selection { scoring: COT(), subjects: vec!["logic".into()], ..copy("ceval") };
    let data = load("ceval", &selection).unwrap();
    let (shot, Request { prompt, continuations, .. }) =
        (&data.shots["logic"][0], &requests(&data)[0]);
    let (explanation, key) = (&shot.texts().explanation, shot.answer.as_ref().unwrap());
    assert!(explanation.starts_with("1."));
    assert!(
        prompt.contains(&format!(
            "\n答案：让我们一步一步思考，\n{explanation}\n所以答案是{key}。\n\n"
        ))
    );
    assert!(prompt.ends_with("\n答案：让我们一步一步思考，\n1.") && continuations[0] == "A");
}
