//! What reaches the model as tokens.

use logitmark::engine::{Request, Settings, Tokenized};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::engine::load;
use crate::support::data::assert_refused;
use crate::support::tiny::{Arch, Tiny, Vocabulary};

const BOS: i32 = 1;
const CONTROL: std::ops::RangeInclusive<i32> = 1..=4;

fn tiny(vocabulary: Vocabulary, more_merges: &[(&str, &str)]) -> Tiny {
    let mut tiny = Tiny { vocabulary, ..Tiny::new(Arch::Llama) };
    tiny.merges.extend(more_merges.iter().map(|&(left, right)| (left.into(), right.into())));
    tiny
}

fn tokens(tiny: &Tiny, request: Request) -> anyhow::Result<Tokenized> {
    Ok(load(tiny, &Settings::default())?.tokenize(&[request])?.remove(0))
}

fn marked(prompt: &str, markup: &[&str]) -> Request {
    let range = |part: &&str| prompt.find(part).map(|start| start..start + part.len()).unwrap();
    Request { markup: markup.iter().map(range).collect(), ..Request::new(prompt, ["A"]) }
}

#[test]
fn the_letter_that_is_scored_is_the_one_in_the_shots() {
    let tiny = tiny(Vocabulary::SentencePiece, &[]);
    let tokenized = tokens(&tiny, Request::new("答案是：B\n\n答案是：", ["A", "B"])).unwrap();
    assert_eq!(tokenized.tails, [[tiny.token("A")], [tiny.token("B")]]);
    assert!(tokenized.prefix.contains(&tiny.token("B")));
}

#[test]
fn the_space_may_stand_on_either_side_of_the_boundary() {
    for vocabulary in [Vocabulary::Bpe, Vocabulary::SentencePiece] {
        let tiny = tiny(vocabulary, &[]);
        let after = tokens(&tiny, Request::new("Answer:", [" A", " B", " C", " D"])).unwrap();
        let before = tokens(&tiny, Request::new("Answer: ", ["A", "B", "C", "D"])).unwrap();
        assert_eq!(after.tails, [" A", " B", " C", " D"].map(|letter| [tiny.token(letter)]));
        assert_eq!((before.prefix, before.tails), (after.prefix, after.tails));
    }
}

#[test]
fn a_merge_across_the_boundary_moves_every_continuation_back() {
    let tiny = tiny(Vocabulary::SentencePiece, &[(":", " C")]);
    let tokenized = tokens(&tiny, Request::new("Answer:", [" A", " C"])).unwrap();
    assert_eq!(tokenized.prefix.last(), Some(&tiny.token("r")));
    assert_eq!(tokenized.tails, [vec![tiny.token(":"), tiny.token(" A")], vec![tiny.token(": C")]]);
}

#[test]
fn there_is_one_bos_where_the_model_or_its_template_wants_one() {
    for (add_bos, request, wanted) in [
        (false, marked("hi", &[]), 0),
        (true, marked("hi", &[]), 1),
        (true, marked("<s>hi", &["<s>"]), 1),
        (false, marked("<s>hi", &["<s>"]), 1),
        (true, marked("<|im_start|>hi", &["<|im_start|>"]), 1),
        (false, marked("<s>hi", &[]), 0),
    ] {
        let prefix = tokens(&Tiny { add_bos, ..Tiny::new(Arch::Llama) }, request).unwrap().prefix;
        assert_eq!(prefix.iter().filter(|&&token| token == BOS).count(), wanted);
        assert_eq!(prefix[0] == BOS, wanted == 1);
    }
}

#[test]
fn marker_text_in_the_data_stays_text() {
    for vocabulary in [Vocabulary::Bpe, Vocabulary::SentencePiece] {
        let prompt = "<|im_start|>What do <s>, </s>, <|im_end|> and <think> mean?";
        let tokenized = tokens(&tiny(vocabulary, &[]), marked(prompt, &["<|im_start|>"])).unwrap();
        let controls: Vec<_> =
            tokenized.prefix.iter().filter(|token| CONTROL.contains(token)).collect();
        assert_eq!((controls, tokenized.added_tokens), (vec![&3], 1));
    }
    let spells_it = tiny(Vocabulary::SentencePiece, &[("<", "s")]);
    assert_refused(tokens(&spells_it, Request::new("a <s>", ["A"])), &["control token"]);
}

#[test]
fn requests_with_nothing_to_score_are_refused() {
    let tiny = Tiny::new(Arch::Llama);
    assert_refused(tokens(&tiny, Request::new("a", [""])), &["none may be empty"]);
    assert_refused(tokens(&tiny, Request::new("a", [""; 0])), &["at least one"]);
    assert_refused(tokens(&tiny, Request::new("", ["a"])), &["no BOS"]);
    assert_eq!(
        tokens(&Tiny { add_bos: true, ..tiny }, Request::new("", ["a"])).unwrap().prefix,
        [BOS]
    );
}

#[test]
fn splicing_gives_the_tokens_of_the_whole_text() {
    let merges =
        [("a", "a"), ("a", "b"), ("aa", "aa"), ("b", "ab"), (" ", "aa"), ("\n", "\n"), ("1", "1")];
    for vocabulary in [Vocabulary::Bpe, Vocabulary::SentencePiece] {
        let engine =
            load(&Tiny { add_bos: true, ..tiny(vocabulary, &merges) }, &Settings::default())
                .unwrap();
        let text = |most: usize| {
            let pieces =
                vec!["a", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "b", " ", "\n", "1", "答", "<think>"];
            vec(prop::sample::select(pieces), 1..most).prop_map(|pieces| pieces.concat())
        };
        let config = ProptestConfig {
            cases: 60,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        };
        let property = |(opening, rests): (String, Vec<(String, String)>)| {
            let requests: Vec<_> = rests
                .iter()
                .map(|(rest, more)| Request::new(opening.clone() + rest, [more]))
                .collect();
            for (request, spliced) in requests.iter().zip(engine.tokenize(&requests).unwrap()) {
                // With no prompt there is nothing to splice.
                let whole = Request::new("", [request.prompt.clone() + &request.continuations[0]]);
                let whole = engine.tokenize(&[whole]).unwrap().remove(0);
                prop_assert_eq!(
                    [spliced.prefix, spliced.tails.concat()].concat(),
                    [whole.prefix, whole.tails.concat()].concat()
                );
            }
            Ok(())
        };
        TestRunner::new(config).run(&(text(200), vec((text(30), text(4)), 4)), property).unwrap();
    }
}

#[test]
fn only_qwen_tokenizers_compose_accents() {
    for (pre, composes) in [("qwen2", true), ("gpt-2", false)] {
        let tiny = Tiny {
            metadata: vec![("tokenizer.ggml.pre".into(), pre.into())],
            ..Tiny::new(Arch::Llama)
        };
        let [apart, composed] = ["cafe\u{301}", "caf\u{e9}"]
            .map(|text| tokens(&tiny, Request::new(text, [" A"])).unwrap());
        assert_eq!(apart == composed, composes);
    }
}
