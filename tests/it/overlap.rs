//! Exact match, BLEU and ROUGE.

use logitmark::checks::overlap::{BleuCounts, BleuTokenizer, Rouge, exact_match};
use proptest::prelude::*;
use serde::Deserialize;

/// From `scripts/reference_overlap.py`.
#[derive(Deserialize)]
struct Corpus {
    bleu: f64,
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    answer: String,
    reference: String,
    bleu: f64,
    #[serde(flatten)]
    rouge: Rouge,
}

fn measures(rouge: Rouge) -> [f64; 3] {
    [rouge.rouge1, rouge.rouge2, rouge.rouge_l]
}

#[test]
fn matches_sacrebleu_and_rouge_score_in_english_and_chinese() {
    let corpora: [Corpus; 2] =
        serde_json::from_str(include_str!("../fixtures/overlap.json")).unwrap();
    for Corpus { bleu, items } in corpora {
        let tokenizer = BleuTokenizer::suiting(items.iter().map(|item| item.reference.as_str()));
        let counts = |item: &Item| BleuCounts::new(&item.answer, &item.reference, tokenizer);
        for item in &items {
            let ours = measures(Rouge::new(&item.answer, &item.reference));
            let pairs = ours.into_iter().zip(measures(item.rouge));
            for (ours, theirs) in pairs.chain([(counts(item).bleu(), item.bleu)]) {
                assert!((ours - theirs).abs() < 1e-12, "{:?}: {ours}, not {theirs}", item.answer);
            }
        }
        assert!((items.iter().map(counts).sum::<BleuCounts>().bleu() - bleu).abs() < 1e-12);
    }
}

#[test]
fn rouge_keeps_the_words_of_every_script() {
    assert_eq!(Rouge::new("Привет, мир", "привет друг").rouge1, 0.5);
    assert_eq!(Rouge::new("café", "cafè").rouge1, 0.0);
    assert_eq!(Rouge::new("ねこ", "ねる").rouge1, 0.5);
}

#[test]
fn exact_match_forgives_only_looks() {
    for (answer, reference) in [(" New\n York. ", "new york"), ("北京 ２０２４。", "北京2024")]
    {
        assert!(exact_match(answer, reference), "{answer}");
    }
    for (answer, reference) in [("-5", "5"), ("1.5", "15"), ("A", "the"), ("1 2", "12"), ("", ".")]
    {
        assert!(!exact_match(answer, reference), "{answer}");
    }
}

proptest! {
    #![proptest_config(crate::math::seeded(128))]

    #[test]
    fn scores_are_bounded_symmetric_and_full_on_a_copy(a in "\\PC{0,30}", b in "[ab 天,.]{0,30}") {
        let (rouge, copy) = (Rouge::new(&a, &b), format!("{a} w x y z"));
        prop_assert_eq!(rouge, Rouge::new(&b, &a));
        prop_assert!(rouge.rouge_l <= rouge.rouge1 && rouge.rouge1 <= 1.0);
        prop_assert_eq!(measures(Rouge::new(&copy, &copy)), [1.0; 3]);
        for tokenizer in [BleuTokenizer::Spaced, BleuTokenizer::Chinese] {
            prop_assert!((0.0..=1.0).contains(&BleuCounts::new(&a, &b, tokenizer).bleu()));
            prop_assert_eq!(BleuCounts::new(&copy, &copy, tokenizer).bleu(), 1.0);
        }
    }
}
