//! The engine's generation: together against alone, endings, sampling, and transformers' text.

use logitmark::engine::{
    Ending, Engine, Generated, Generation, Kernels, RequestIndex, Sampling, Scorer,
};
use serde::Deserialize;

use crate::engine::{has_our_kernels, load, on_cpu, requests};
use crate::support::tiny::{Arch, Tiny};

fn greedy(prompt: &str, new_tokens: usize) -> Generation {
    Generation { prompt: prompt.into(), new_tokens, ..Generation::default() }
}

fn alone(engine: &mut Engine, generation: Generation) -> Generated {
    engine.generate_all([generation]).unwrap().remove(0)
}

fn tiny_engine() -> Engine {
    load(&Tiny::new(Arch::Llama), &on_cpu(None, 64, 1)).unwrap()
}

#[test]
fn texts_written_together_are_those_written_alone_for_every_kind_of_memory() {
    let prompts = requests(3, 36).into_iter().enumerate();
    let all: Vec<_> = prompts.map(|(n, request)| greedy(&request.prompt, 1 + n % 9)).collect();
    for arch in [Arch::Llama, Arch::Moe, Arch::SlidingWindow, Arch::Recurrent, Arch::Hybrid] {
        let tiny = Tiny::new(arch);
        let mut reference = load(&tiny, &on_cpu(Some(Kernels::Llama), 512, 1)).unwrap();
        let expected: Vec<_> = all.iter().map(|one| alone(&mut reference, one.clone())).collect();
        for batch_tokens in [5, 512] {
            let mut engine = load(&tiny, &on_cpu(None, batch_tokens, 1)).unwrap();
            let texts = engine.generate_all(all.clone()).unwrap();
            let same = texts.iter().zip(&expected).filter(|(a, b)| a.text == b.text).count();
            // Rounding may turn a near tie.
            assert!(same >= 34, "{arch:?}, batches of {batch_tokens}: {same} of 36");
        }
    }
}

#[test]
fn our_kernels_by_name_write_the_same_text_in_any_batch() {
    if !has_our_kernels() {
        return;
    }
    let all: Vec<_> = requests(5, 24).iter().map(|request| greedy(&request.prompt, 12)).collect();
    let (folder, tiny) = (tempfile::tempdir().unwrap(), Tiny::new(Arch::Llama));
    let [plain, quantized] = ["plain.gguf", "q8.gguf"].map(|name| folder.path().join(name));
    tiny.write(&plain);
    const Q8_0: u32 = 7;
    logitmark::engine::quantize(&plain, &quantized, Q8_0).unwrap();
    let [together, in_threes] = [512, 3].map(|batch_tokens| {
        let settings = on_cpu(Some(Kernels::Logitmark), batch_tokens, 1);
        Engine::load(&quantized, &settings).unwrap().generate_all(all.clone()).unwrap()
    });
    assert_eq!(together, in_threes);
}

#[test]
fn a_text_ends_by_itself_at_its_length_or_before_its_first_stop() {
    let mut engine = tiny_engine();
    let all: Vec<_> = requests(4, 30).iter().map(|request| greedy(&request.prompt, 20)).collect();
    let texts = engine.generate_all(all.clone()).unwrap();
    assert!(texts.iter().any(|text| text.ending == Ending::Finished && text.new_tokens < 20));
    let longest = texts.iter().find(|text| text.ending == Ending::CutOff).unwrap();
    let generation = &all[longest.index];
    let whole = alone(&mut engine, generation.clone());
    assert_eq!(whole.new_tokens, 20);
    let letters = whole.text.match_indices(|c: char| c.is_ascii());
    let stops: Vec<_> = letters.filter_map(|(at, _)| whole.text.get(at..at + 2)).collect();
    assert!(!stops.is_empty(), "{:?}", whole.text);
    for stop in stops {
        let both = vec!["never written".into(), stop.into()];
        let cut = alone(&mut engine, Generation { stop: both, ..generation.clone() });
        assert_eq!(cut.text, whole.text[..whole.text.find(stop).unwrap()]);
        assert_eq!(cut.ending, Ending::Stopped);
    }
}

#[test]
fn a_seed_decides_a_sample_and_samples_share_their_prompt() {
    let sampled = |seed| Generation {
        sampling: Some(Sampling { temperature: 1.0, top_p: 0.95, seed }),
        ..greedy("On the rivers of Europe and Asia: ", 8)
    };
    let (mut engine, mut texts) = (tiny_engine(), Vec::new());
    let mut keep = |batch: Vec<Generated>| {
        texts.extend(batch);
        Ok(())
    };
    let usage =
        engine.generate(&mut [1, 2, 1].map(sampled).into_iter().map(Ok), &mut keep).unwrap();
    texts.sort_by_key(|generated| generated.index);
    assert_eq!(texts[0].text, texts[2].text);
    assert_ne!(texts[0].text, texts[1].text);
    assert_eq!(texts[1].text, alone(&mut engine, sampled(2)).text);
    let new_tokens: usize = texts.iter().map(|generated| generated.new_tokens).sum();
    assert_eq!(usage.evaluated_tokens, texts[0].prompt_tokens - 1 + new_tokens);
}

#[test]
fn a_generation_that_cannot_be_done_is_named() {
    let mut engine = tiny_engine();
    let cold = Sampling { temperature: 0.0, top_p: 1.0, seed: 0 };
    for (bad, cause) in [
        (greedy("Q", usize::MAX), "the context holds"),
        (greedy("Q", 0), "at least one new token"),
        (Generation { stop: vec![String::new()], ..greedy("Q", 1) }, "no stop text may be empty"),
        (Generation { sampling: Some(cold), ..greedy("Q", 1) }, "a temperature above 0"),
    ] {
        let error = engine.generate_all([greedy("Q", 1), bad]).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&RequestIndex(1)));
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
    let context = engine.description().context;
    let prompt_tokens = alone(&mut engine, greedy("Q", 1)).prompt_tokens;
    let overflow = |new_tokens| engine.generation_overflow(&greedy("Q", new_tokens)).unwrap();
    assert_eq!(overflow(context - prompt_tokens), None);
    assert_eq!(overflow(context - prompt_tokens + 1), Some(context + 1));
}

#[test]
#[ignore = "downloads SmolLM2-135M"]
fn greedy_text_is_that_of_transformers_up_to_its_first_near_tie() {
    #[derive(Deserialize)]
    struct Reference {
        prompt: String,
        new_tokens: usize,
        text: String,
        finished: bool,
    }
    let lines = std::fs::read_to_string("tests/fixtures/smollm2-135m-texts.jsonl").unwrap();
    let references: Vec<Reference> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let path = logitmark::model::resolve("smollm2-135m:F16", &|_| {}).unwrap().path;
    let mut engine = Engine::load(&path, &on_cpu(None, 512, 1)).unwrap();
    let texts =
        engine.generate_all(references.iter().map(|row| greedy(&row.prompt, row.new_tokens)));
    for (ours, theirs) in texts.unwrap().iter().zip(&references) {
        assert_eq!(ours.text, theirs.text, "after {:?}", theirs.prompt);
        assert_eq!(ours.ending == Ending::Finished, theirs.finished);
    }
}
