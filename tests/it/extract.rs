//! The answer extractor.

use logitmark::engine::Ending;
use logitmark::marking::completion;
use logitmark::marking::extract::{expression, letters, number};
use logitmark::record::Response;
use proptest::prelude::*;

#[track_caller]
fn assert_read(read: impl Fn(&str) -> Option<String>, cases: &[(&str, &str)]) {
    let found = cases.iter().map(|(text, wanted)| (text, read(text).unwrap_or_default(), wanted));
    let wrong: Vec<_> = found.filter(|(_, found, wanted)| found != *wanted).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_marker_beats_a_line_which_beats_the_last_letter() {
    let cases = [
        ("The answer is B.\nC", "B"),
        ("Answer: A\nWait. The final answer is **D**, as C fails.", "D"),
        ("The correct option is (C), not A.", "C"),
        ("answer: b", "B"),
        ("The answer is A because B is wrong", "A"),
        ("Answer: B, A being too small", "B"),
        ("The answer is:\n\nC. Paris", "C"),
        (r"So $\boxed{\text{D}}$", "D"),
        ("I choose option B over D", "B"),
        ("【解析】A 和 B 都不对。<eoe>\n【答案】: C <eoa>", "C"),
        ("【答案】D，而不是别的，例如A", "D"),
        ("答案：Ｂ。选项A错误", "B"),
        ("所以答案是C，因为D太大", "C"),
        ("故选：A．", "A"),
        ("正确答案为（D）", "D"),
        ("Think of C.\nB\nIt beats D by far.", "B"),
        (" B. Paris\nNeither C nor D is a capital.", "B"),
        ("(D)", "D"),
        ("Between C and D, it must be D really", "D"),
        ("B正确，C错误，D不对", "B"),
        ("It is B. A city like that is rare.", "B"),
        ("It is C, which has vitamin K", "C"),
        ("The answer is E", "E"),
        ("Answer: A and C", "AC"),
    ];
    assert_read(|text| letters(text, 4, false, false), &cases);
}

#[test]
fn no_match_is_never_a_guess() {
    let texts = [
        "",
        "I don't know.",
        "A good question. A hard one, I think.",
        "The answer is a mystery.",
        "The answer is not A.",
        "Answer: I cannot say",
        "The answer is A or B.",
        "答案是A或B",
        "The answer is DNA.",
        "Because Cats Bite Dogs.",
        "A. red\nB. green\nC. blue\nD. black",
        "这道题我不会。",
        "选项A错误。",
        "The answer is neither A nor B.",
        "The answer is A, or possibly B.",
        "Answer: A (or B)",
        "答案是A或者B",
        "B选项正确。但题目有误。\n【答案】无正确答案",
        "【答案】A. ①② B. ①③ C. ②④ D. ③④",
        "第一项没有问题，C选项也是正确的。然而D选项是错误的。",
        "答案是A还是B？",
        "I can't decide between A and B.",
        "None of them. A, B, C and D are all wrong.",
        "The answer is 25°C.",
        "Answer: Vitamin D",
        "共有C(4,2)=6种。",
        "The capital is Washington, D.C.",
        "- A: too small\n- B: fits\n- C: too big\n- D: too red",
        "选项A太小。\n选项B合适。\n选项C太大。\n选项D太红。",
    ];
    assert_read(|text| letters(text, 4, false, false), &texts.map(|text| (text, "")));
}

#[test]
fn an_option_that_is_only_discussed_is_not_the_answer() {
    let texts = [
        "The answer is B.\n\nWhy not pick A? Many would choose C, but that is a trap.",
        "Answer: B\nIncorrect answers: A, C, D",
        "If the answer is A, then x < 0, which fails. So B.",
        "The answer is B.\n#### A note\nNone.",
        "Answer: B\n\nQuestion: And next?\nA. x\nB. y\nC. z\nD. w\nAnswer: C",
        r#"{"answer": "B", "reason": "C is too big"}"#,
        "Option B is correct. Option D describes mitosis.",
        "The answer to this question is probably B, since C fails.",
        "B is right; A, C and D are wrong.",
        "It is B, not A or C.",
        "It is B rather than C.",
        "Answer: B (A is too small)",
        "Answer: B) A and C",
        "Answer: B, option A describes mitosis",
        "答案：B\n解析：不应选A，很多同学会误选C。",
        "正确答案是B，错误答案是A",
        "A项，太小；B项正确；C项，太大；D项，太红。",
        "B对，ACD错。",
        "答案：B C项太大",
    ];
    assert_read(|text| letters(text, 4, false, false), &texts.map(|text| (text, "B")));
    let cases = [
        ("Answer: B, C are both right", "BC"),
        ("The answer is B, C is also correct", "BC"),
        ("答案是B，C两项", "BC"),
    ];
    assert_read(|text| letters(text, 4, false, false), &cases);
    let cases = [("Answer: B, D, C being too small", "BD"), ("A正确，B错误，C也正确，D不对", "AC")];
    assert_read(|text| letters(text, 4, true, false), &cases);
}

#[test]
fn several_letters_come_sorted_however_they_are_joined() {
    let cases = [
        ("Answer: C, A", "AC"),
        ("The answers are A, B, and D.", "ABD"),
        ("The correct options are (B) and (D).", "BD"),
        (" A C D", "ACD"),
        ("【答案】 CA <eoa>", "AC"),
        ("故选B、D两项", "BD"),
        ("答案为A和C", "AC"),
        ("只有BD符合题意", "BD"),
    ];
    assert_read(|text| letters(text, 4, true, false), &cases);
}

#[test]
fn a_text_that_was_cut_off_needs_a_marker() {
    let cases = [("Consider B, and then", ""), ("Answer: B. For it", "B"), ("C\nFor it is", "C")];
    assert_read(|text| letters(text, 4, false, true), &cases);
    let cases = [("She has 3 + 4 = 7 and", ""), ("#### 7\nNow 8", "7")];
    assert_read(|text| number(text, true), &cases);
    let cases = [(r"The answer is $\boxed{\frac{1", ""), ("x\n5", ""), (r"\boxed{5} and so", "5")];
    assert_read(|text| expression(text, true), &cases);
}

#[test]
fn results_are_read_in_the_same_order() {
    let cases = [
        ("2 + 3 = <<2+3=5>>5\n#### 1,005\nThat is 2 more.", "1,005"),
        ("The answer is $18 for 9 eggs.", "18"),
        ("The answer is 3 + 4 = 7. It took 2 steps.", "7"),
        (r"The answer is 3? No: \boxed{-4} in 2 steps", "-4"),
        ("#### 1. Add them\n3 + 4 = 7\n#### Step 2\nShe has 9 left.", "9"),
        ("答案：42 个，共 3 步", "42"),
        ("First 3, then 4.\nShe makes 12.50 dollars.", "12.50"),
        ("The answer is 3, no, the answer is 4 for all 5", "4"),
        ("I cannot say.", ""),
    ];
    assert_read(|text| number(text, false), &cases);
    let cases = [
        (r"\boxed{1} no, $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        (r"Final Answer: The final answer is $\sqrt{2}$. I hope it is correct.", r"\sqrt{2}"),
        ("The answer is 3/4.", "3/4"),
        ("So we get\n$x+1$", "x+1"),
        ("We tried $x$ and then gave up.", ""),
    ];
    assert_read(|text| expression(text, false), &cases);
}

#[test]
fn a_piece_of_a_result_is_not_the_result() {
    let pieces = ["not 18", "18 or 19", "18 million", "3万", "2^10", "1e5", "3:30", "10-12", "5½"];
    for piece in pieces.into_iter().chain(["3 + 4", "1 000", "1,5", "18k", r"$3\sqrt{2}$"]) {
        for lead in ["The answer is", "She has"] {
            assert_eq!(number(&format!("{lead} {piece}."), false), None, "{lead} {piece}");
        }
    }
    let cases = [
        (r"\boxed{2^{10}}", "2^{10}"),
        (r"\boxed{\frac{x}{2}}", r"\frac{x}{2}"),
        (r"$\boxed{2}$ or $\boxed{3}$", "2, 3"),
        (r"The answer is $\boxed{\$18 \text{ a day}}$ for 2 weeks", "18"),
        (r"It is 1\,000 cm^2.", r"1\,000"),
        ("The answer is negative 5", "-5"),
        ("答案是–５", "-5"),
        ("The answer is 18, since 20 - 18 = 2.", "18"),
        ("答案是18。验证：18+2=20", "18"),
        ("The answer is 18.\n\nQuestion: And next?\nAnswer: 3", "18"),
        ("She makes **$18** every 2 days.", "18"),
    ];
    assert_read(|text| number(text, false), &cases);
    let cases = [
        ("The answer is $2$ or $3$.", "2, 3"),
        (r"So $x = \boxed{2}$ and $x = \boxed{3}$.", "2, 3"),
        (r"It is $\boxed{1.5},$ or $\boxed{\frac32}$.", r"\frac32"),
        ("The answer is not $2$.", ""),
        ("The answer is $5$ million", ""),
        ("Answer: For $2$ dice it is $5$.", "5"),
        ("答案是5。因为x=3", "5"),
        ("The final answer is:\n\\[\n5\n\\]", "5"),
    ];
    assert_read(|text| expression(text, false), &cases);
}

#[test]
fn the_working_after_a_marker_is_not_the_result() {
    let texts = [
        "Answer: She has 3 apples and buys 4 more, so she has 7.",
        "Answer: 1 + 2 = 3 eggs. Then 3 + 4 = 7.",
        "Answer:\n1. First add 3 and 4.\n2. We get 7.",
        "#### Day 1\nShe has 3.\n#### 2. Add them.\nShe has 7.",
    ];
    assert_read(|text| number(text, false), &texts.map(|text| (text, "7")));
    assert_read(|text| number(text, true), &texts.map(|text| (text, "")));
    assert_read(|text| expression(text, false), &[("#### 1. Setup\n#### Step 2\n$7$", "7")]);
}

#[test]
fn code_is_the_text_or_its_block_and_thinking_is_no_answer() {
    let code = |text: &str| Some(completion(&Response::new(text.into(), Ending::Finished, 0)));
    let cases = [
        ("    return 1\n", "    return 1\n"),
        ("\n    return 1\n```\nThat is all.", "\n    return 1"),
        (
            "Here:\n```python\ndef f():\n    return 1\n```\nUse:\n```\nf()\n```",
            "\ndef f():\n    return 1\n",
        ),
        ("<think>\n```\nno\n```</think>\n\n```py\ndef f(): pass\n```", "\ndef f(): pass\n"),
        ("<think>\n    return 1", ""),
        ("  Sure:\n```python\ndef f(): pass\n```", "\ndef f(): pass\n"),
    ];
    assert_read(code, &cases);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(300) })]

    #[test]
    fn the_last_marker_decides_whatever_stands_before_it(
        before in "([A-Ja-e0-9 ,.:()=$\n]|答案|【答案】|answer is |或|错|é|\\\\boxed\\{){0,30}",
        key in "[A-D]",
        is_multi: bool,
    ) {
        let (_, _) = (number(&before, false), expression(&before, false));
        let found = letters(&before, 4, is_multi, false);
        prop_assert!(found.is_none_or(|found| found.as_bytes().is_sorted_by(|a, b| a < b)));
        let text = format!("{before}.\nSo the answer is {key}.");
        prop_assert_eq!(letters(&text, 4, is_multi, false), Some(key));
    }
}
