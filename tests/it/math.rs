//! Boxed answers, numbers in prose, and equivalent forms.

use logitmark::checks::math::{equivalent, last_boxed, numbers};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::support::data::shared;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(0);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// An answer, a verdict and a reference a line.
const VERDICTS: &str = r"
0.5 == \frac12
1/2 == \dfrac{1}{2}
.50 == 0.5
0.333 != \frac13
0.3333333333333333333333 != \frac13
0.\overline{3} == \frac13
0.1\overline{6} == 1/6
\frac95 == 1\frac{4}{5}
-1 4/5 == -1.8
\frac45 != 1\frac{4}{5}
10080 == 10,\!080
11,111,111,100 == 11,\! 111,\! 111,\! 100
1{,}000 == 1000
12102 != (12,102)
(12, 102) == (12,102)
12 != 1,2
1 2 != 12
1 2 != 2
2\sqrt2 == \sqrt{8}
sqrt(8) == 2^{3/2}
\sqrt2-1 == \frac{1}{1+\sqrt2}
\sqrt[3]{-8} == -2
\sqrt{-4} == 2i
\sqrt{10^{20}+1} != 10^{10}
\sqrt{x^2} != x
\sqrt{-2}\sqrt{-3} != \sqrt6
3.141592653589793 != \pi
2^{2005} != 2^{2005}+1
2^{2004+1} == 2^{2005}
2^10 == 1024
-2^2 != 4
6.72 \times 10^{-5} == .0000672
1/0 != 2/0
0^0 != 1
(1+i)^2 == 2\mathrm{i}
6+5i != 6 - 5i
ab+2a+5b+10 == (a+5)(b+2)
3r^2 != 3R^2
r != R
x_1 != x_2
1/2x != \frac{x}{2}
1/2x != \frac{1}{2x}
\cot(x) == \cot x
\sin 2x != 2\sin x
\sin^{-1} x != \frac{1}{\sin x}
\cos 58 != \cos 58^\circ
\log_2 3 != \log_3 2
90 == 90^\circ
90° == 90\text{ degrees}
90^{\circ} == 90
18.9 == \$18.90
-$5 == -5
15 == 15\mbox{ cm}^2
15 \text{ square centimeters} == 15\mbox{ cm}^2
15 \text{ cm} != 15\mbox{ cm}^2
5 \text{ m} != 5 \text{ cm}
5 cm == 5
5 \text{ million} != 5
5 \text{ or more} != 5
5 \text{ or } 6 != 5
5x != 5
5! != 5
25 == 25\%
25\% == 25
25\% == \frac14
0.25\% != 0.25
52 == 52_8
52_{8} == 52_8
52_9 != 52_8
52_8 != 52
A_{16} != 1A_{16}
0.3... != 0.3
evelyn == \text{Evelyn}
seat != \text{east}
BA != AB
C == \text{(C)}
B != \text{(C)}
\text{13} == 13.
(1.5,-13) == \left( \frac{3}{2}, -13 \right)
(2,1) != (1,2)
(3,4) != (3,4]
-2, 1 == 1,-2
\{1,-2\} == 1,-2
1 != 1,-2
1,1,-2 != 1,-2
x=1 \text{ or } x=-2 == 1,-2
3, 5, \text{ and } 7 == 3, 5, 7
x=1, y=2 != 2,1
x=1, y=2 != x=2, y=1
-2, 1-\sqrt5, 1+\sqrt5 == \{1\pm\sqrt{5},-2\}
1+\sqrt{19} != 1 \pm \sqrt{19}
1+i, -1-i != \pm 1 \pm i
(3,+\infty)\cup(-\infty,2) == (-\infty, 2) \cup (3, \infty)
(3,\infty),(-\infty,2) != (-\infty, 2) \cup (3, \infty)
[-2,7] == x \in [-2,7]
-2 \le x \le 7 == x \in [-2,7]
-2 < x \le 7 != [-2,7]
x > 5 == (5,\infty)
x \le 0 == (-\infty, 0]
x \ge 0 != (-\infty, 0]
x > 5 != 5
5 == x=5
y=5 != x=5
2x - y + 3 = 0 == y = 2x + 3
-5x+7y-11z=4 == 5x - 7y + 11z + 4 = 0
5x - 7y + 11z + 4 != 5x - 7y + 11z + 4 = 0
0 = 0 != x + y = 1
(0.2, -3.6) == \begin{pmatrix} 1/5 \\ -18/5 \end{pmatrix}
\begin{bmatrix}1&2\\3&4\\\end{bmatrix} == \begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}
\begin{pmatrix}1&3\\2&4\end{pmatrix} != \begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}
\left(\begin{array}{c}1\\7\end{array}\right) == \begin{pmatrix} 1 \\ 7 \end{pmatrix}
0.25 == 25\%
1:3 != 3:1
 != 0";

#[test]
fn tells_equivalent_forms_from_near_misses() {
    let is_misjudged = |line: &&str| {
        let (answer, reference) = line.split_once(" == ").or(line.split_once(" != ")).unwrap();
        equivalent(answer, reference) != line.contains(" == ")
    };
    assert_eq!(VERDICTS.lines().skip(1).filter(is_misjudged).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn agrees_with_math_verify() {
    // From `scripts/reference_math.py`.
    let mut cases: Vec<(String, String, bool)> =
        serde_json::from_str(include_str!("../fixtures/math.json")).unwrap();
    assert!(cases.len() > 200);
    cases.retain(|(answer, reference, verdict)| equivalent(answer, reference) != *verdict);
    assert_eq!(cases, []);
}

#[test]
fn takes_the_last_box_or_none() {
    assert_eq!(last_boxed(r"\boxed{1}, no: $\boxed {\frac{1}{2}}$."), Some(r"\frac{1}{2}"));
    assert_eq!(last_boxed(r"\boxed{1} \fbox{\{2}"), Some(r"\{2"));
    assert_eq!(last_boxed(r"so $\boxed 9$."), Some("9"));
    for text in ["9", r"\boxed{1} or \boxed{\frac{1}{2}", r"\boxed{ }", r"\boxed"] {
        assert_eq!(last_boxed(text), None, "{text}");
    }
}

#[test]
fn finds_numbers_as_they_are_written() {
    let text =
        r"Lost -$1,250.50 on days 10-12, i.e.7; 3/4 or .5 of 1,2345 是-3, 2 1/2, \frac{1}{8}.";
    let expected = r"-$1,250.50|10|12|7|3/4|.5|1|2345|-3|2 1/2|\frac{1}{8}";
    assert_eq!(numbers(text).collect::<Vec<_>>().join("|"), expected);
}

#[test]
fn gives_up_on_what_is_too_deep_or_too_large() {
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "2" + &close.repeat(depth);
    for text in [
        nested("(", ")", 900),
        nested("{", "}", 1_000_000),
        nested(r"\text{", "}", 250) + "+1",
        nested(r"\{\pm1,", r"\}", 200),
        nested("9^{", "}", 30),
        nested(r"\sin", " ", 300),
        "(a+b+c+d+x+y)^{99999999999}".into(),
    ] {
        assert!(!equivalent(&text, "2") && equivalent(&text, &text), "{text:.40}");
    }
}

fn rows(path: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(shared(path)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The answer with each of its digits changed in turn, and with something added.
fn altered(answer: &str) -> impl Iterator<Item = String> {
    let digits = answer.match_indices(|c: char| c.is_ascii_digit());
    let changed = digits.map(|(at, digit)| {
        let other = digit.parse::<u8>().unwrap() % 9 + 1;
        format!("{}{other}{}", &answer[..at], &answer[at + 1..])
    });
    changed.chain([format!("{answer}+1"), format!("2{answer}"), format!("{answer}, 77")])
}

#[test]
#[ignore = "needs LOGITMARK_TEST_DATA"]
fn reference_solutions_match_and_altered_ones_do_not() {
    let (math, gsm8k) = (rows("data/math500/test.jsonl"), rows("data/gsm8k/test.jsonl"));
    assert_eq!((math.len(), gsm8k.len()), (500, 1319));
    let math = math.iter().map(|row| {
        (last_boxed(row["solution"].as_str().unwrap()).unwrap(), row["answer"].as_str().unwrap())
    });
    let gsm8k = gsm8k.iter().map(|row| {
        let solution = row["answer"].as_str().unwrap();
        (numbers(solution).last().unwrap(), solution.rsplit_once("####").unwrap().1)
    });
    for (found, reference) in math.chain(gsm8k) {
        assert!(equivalent(found, reference), "{found} is not {reference}");
        assert_eq!(altered(found).find(|wrong| equivalent(wrong, reference)), None, "{reference}");
    }
}

/// An expression in LaTeX, and its value in floating point.
fn expression() -> impl Strategy<Value = (String, f64)> {
    let leaf = prop_oneof![
        (1..5_u8).prop_map(|n| (n.to_string(), f64::from(n))),
        (1..9_u8).prop_map(|n| (format!(r"\sqrt{{{n}}}"), f64::from(n).sqrt())),
    ];
    leaf.prop_recursive(2, 6, 2, |inner| {
        (inner.clone(), inner, 0..4).prop_map(|((a, x), (b, y), operation)| match operation {
            0 => (format!("{a}+{b}"), x + y),
            1 => (format!("({a})({b})"), x * y),
            2 => (format!(r"{{\frac{{{a}}}{{{b}}}}}"), x / y),
            _ => (format!("({a})^{{-2}}"), x.powi(-2)),
        })
    })
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn verdicts_follow_the_values((a, x) in expression(), (b, y) in expression()) {
        prop_assert_eq!(equivalent(&a, &b), (x / y - 1.0).abs() < 1e-12);
        let (square, expanded) = (format!("({a}-({b}))({a}+{b})"), format!("({a})^2-({b})^2"));
        prop_assert!(equivalent(&square, &expanded));
    }

    #[test]
    fn any_text_gets_a_verdict(
        text in r"(\\(frac|sqrt|text\{|pm|boxed|sin|overline|\{|\})|9{38}|[-+^_/(){}\[,=<.0-2x天\\ ]){0,24}",
    ) {
        let text = last_boxed(&text).unwrap_or(&text);
        prop_assert!(!equivalent(text, "73") && !equivalent("73", text));
    }
}
