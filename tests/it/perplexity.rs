//! `run` on a text file, with a tiny model.

use std::fs;

use logitmark::engine::{Engine, Request, Scorer, Settings, TokenSpan};
use serde_json::Value;

use crate::support::folder::Folder;

fn with_text() -> (Folder, String) {
    let text: String = (0..40).map(|row| format!("Line {row} of a text, 第{row}行.\n")).collect();
    let folder = Folder::new(2);
    fs::write(folder.path("corpus.txt"), &text).unwrap();
    (folder, text)
}

fn figure(report: &Value, name: &str) -> f64 {
    report["metrics"][name]["value"].as_f64().unwrap()
}

#[test]
fn every_token_is_scored_once_with_half_a_window_before_it() {
    let (folder, text) = with_text();
    let report = folder.json(0, "run -m a.gguf corpus.txt --window 64");
    let mut engine = Engine::load(&folder.path("a.gguf"), &Settings::default()).unwrap();
    let whole = engine.tokens(&text).unwrap();
    let tokens = [&[whole.start.unwrap()][..], &whole.tokens].concat();
    let one_by_one = (1..tokens.len()).map(|at| {
        let mut context = tokens[(at / 32).saturating_sub(1) * 32..at].to_vec();
        context[0] = if whole.needs_start { tokens[0] } else { context[0] };
        Request {
            tokens: Some(TokenSpan { context, scored: vec![tokens[at]] }),
            ..Request::default()
        }
    });
    let nats: f64 = engine.score_all(one_by_one).unwrap().iter().map(|one| -one.logprobs[0]).sum();
    assert_eq!(report["text"]["scored_tokens"], whole.tokens.len());
    assert!((figure(&report, "perplexity").ln() - nats / whole.tokens.len() as f64).abs() < 1e-3);
    assert!((figure(&report, "bits_per_byte") - nats / 2f64.ln() / text.len() as f64).abs() < 1e-3);
    assert_eq!(report["warnings"], Value::Array(Vec::new()));
}

#[test]
fn a_text_resumes_and_its_encoding_changes_nothing() {
    let (folder, text) = with_text();
    let whole = folder.json(0, "run -m a.gguf corpus.txt --window 64 --out out");
    let log = fs::read(folder.path("out/records.jsonl")).unwrap();
    fs::write(folder.path("out/records.jsonl"), &log[..log.len() / 2]).unwrap();
    assert!(folder.expect(0, "report out").0.starts_with("corpus (PARTIAL): perplexity "));
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(folder.path("corpus.txt"), utf16).unwrap();
    let resumed = folder.json(0, "run -m a.gguf corpus.txt --window 64 --out out");
    assert!((figure(&resumed, "bits_per_byte") - figure(&whole, "bits_per_byte")).abs() < 1e-3);
    assert_eq!(resumed["complete"], true);
    assert!(
        folder.expect(2, "run -m a.gguf corpus.txt --window 32 --out out").1.contains("differs")
    );
}

#[test]
fn llama_cpp_s_protocol_scores_the_second_halves_of_whole_windows() {
    let (folder, _) = with_text();
    let report =
        folder.json(0, "run -m a.gguf corpus.txt --window 64 --protocol llama.cpp --limit 3");
    assert_eq!(
        (&report["text"]["scored_tokens"], &report["subset"]["limit"]),
        (&93.into(), &3.into())
    );
}

#[test]
fn questions_saved_as_txt_stay_questions_and_mistakes_are_refused() {
    let (folder, _) = with_text();
    fs::copy(folder.path("quiz.csv"), folder.path("quiz.txt")).unwrap();
    assert_eq!(folder.json(0, "run -m a.gguf quiz.txt")["headline"], "accuracy");
    assert_eq!(
        folder.json(0, "run -m a.gguf quiz.csv --style perplexity")["headline"],
        "perplexity"
    );
    fs::write(folder.path("empty.txt"), " \n").unwrap();
    for (arguments, cause) in [
        ("run -m a.gguf empty.txt", "empty"),
        ("run -m a.gguf corpus.txt --chat", "--chat"),
        ("run -m a.gguf corpus.txt --window 64 --context 32", "context"),
        ("run -m a.gguf quiz.csv --style perplexity --protocol llama.cpp", "too short"),
        ("prompts corpus.txt", "is a text"),
    ] {
        assert!(folder.expect(2, arguments).1.contains(cause), "{arguments}");
    }
}
