//! Packed scoring against one request at a time, on tiny models of every kind of memory.

use logitmark::engine::{Engine, Kernels, Request, RequestIndex, Scorer, Settings, devices};
use logitmark::gguf::Value;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;

use crate::support::data::assert_refused;
use crate::support::tiny::{Arch, Tiny};

pub fn load(tiny: &Tiny, settings: &Settings) -> anyhow::Result<Engine> {
    let file = tempfile::NamedTempFile::new().unwrap();
    tiny.write(file.path());
    Engine::load(file.path(), settings)
}

pub fn on_cpu(kernels: Option<Kernels>, batch_tokens: usize, threads: usize) -> Settings {
    let (batch_tokens, threads) = (Some(batch_tokens), Some(threads));
    Settings { kernels, batch_tokens, threads, device: Some("cpu".into()), ..Settings::default() }
}

pub fn has_our_kernels() -> bool {
    devices().iter().any(|device| device.kernels() == Kernels::Logitmark)
}

fn logprobs(engine: &mut Engine, requests: &[Request]) -> Vec<Vec<f64>> {
    engine.score_all(requests.to_vec()).unwrap().into_iter().map(|scored| scored.logprobs).collect()
}

/// Questions under a few long headers, which branch at every depth, and repeat.
pub fn requests(seed: u64, count: usize) -> Vec<Request> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let headers = ["On the rivers of Europe and Asia: ", "On the rivers of Africa: ", "Q"];
    let mut words = |most: usize| -> String {
        let count = random.random_range(1..=most);
        (0..count)
            .map(|_| *[" A", " is", " it", " deep", "?"].choose(&mut random).unwrap())
            .collect()
    };
    (0..count)
        .map(|n| {
            Request::new(headers[n % 3].to_owned() + &words(9), [words(1), words(3), words(3)])
        })
        .collect()
}

/// Each continuation by itself, so that nothing is forked or shared.
fn one_at_a_time(engine: &mut Engine, requests: &[Request]) -> Vec<Vec<f64>> {
    let mut alone =
        |prompt: &String, text: &String| logprobs(engine, &[Request::new(prompt, [text])])[0][0];
    requests
        .iter()
        .map(|request| {
            request.continuations.iter().map(|text| alone(&request.prompt, text)).collect()
        })
        .collect()
}

fn largest_gap(a: &[Vec<f64>], b: &[Vec<f64>]) -> f64 {
    assert_eq!(a.concat().len(), b.concat().len());
    a.concat().iter().zip(b.concat()).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn packing_is_right_for_every_kind_of_memory() {
    let requests = requests(1, 24);
    for arch in [Arch::Llama, Arch::Moe, Arch::SlidingWindow, Arch::Recurrent, Arch::Hybrid] {
        let tiny = Tiny::new(arch);
        let mut reference = load(&tiny, &on_cpu(Some(Kernels::Llama), 512, 1)).unwrap();
        let expected = one_at_a_time(&mut reference, &requests);
        for kernels in [None, Some(Kernels::Llama)] {
            for batch_tokens in [1, 7, 512] {
                let mut engine = load(&tiny, &on_cpu(kernels, batch_tokens, 1)).unwrap();
                let gap = largest_gap(&logprobs(&mut engine, &requests), &expected);
                assert!(gap < 0.02, "{arch:?}, {kernels:?}, batches of {batch_tokens}: {gap}");
            }
        }
    }
}

#[test]
fn our_kernels_give_the_same_bits_however_the_work_is_arranged() {
    if !has_our_kernels() {
        return;
    }
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for (seed, arch) in [Arch::Llama, Arch::Moe, Arch::SlidingWindow].into_iter().enumerate() {
        let tiny = Tiny { width: 96, heads: 6, ..Tiny::new(arch) };
        let mut requests = requests(seed as u64, 30);
        requests.push(Request::new("A long way. ".repeat(100), [" A", " B"]));
        let mut engine = load(&tiny, &on_cpu(None, 2048, 1)).unwrap();
        let alone = requests
            .iter()
            .map(|request| logprobs(&mut engine, std::slice::from_ref(request)).remove(0));
        let mut pairs: Vec<_> = requests.iter().cloned().zip(alone).collect();
        for batch_tokens in [1, 7, 64, 2048] {
            pairs.shuffle(&mut random);
            let (some, expected): (Vec<_>, Vec<_>) =
                pairs[..random.random_range(15..=pairs.len())].iter().cloned().unzip();
            let threads = if batch_tokens < 64 { 1 } else { random.random_range(2..=3) };
            let mut engine = load(&tiny, &on_cpu(None, batch_tokens, threads)).unwrap();
            assert_eq!(
                logprobs(&mut engine, &some),
                expected,
                "{arch:?}, {batch_tokens}, {threads}"
            );
        }
    }
}

#[test]
fn a_shared_prefix_is_evaluated_once_and_letters_share_a_row() {
    let mut engine = load(&Tiny::new(Arch::Llama), &Settings::default()).unwrap();
    let question = |n: u8| {
        Ok(Request::new(
            format!("{}{}?:", "x".repeat(1000), char::from(b'A' + n)),
            [" A", " B", " C"],
        ))
    };
    let usage = engine.score(&mut (0..50).map(question), &mut |_| Ok(())).unwrap();
    assert_eq!((usage.evaluated_tokens, usage.logit_rows), (1000 + 50 * 3, 50));
    assert_eq!(usage.requested_tokens, 50 * 1003);
}

#[test]
fn a_continuation_scores_as_the_sum_of_its_tokens_and_probabilities_sum_to_one() {
    for add_bos in [false, true] {
        let mut engine =
            load(&Tiny { add_bos, ..Tiny::new(Arch::Llama) }, &Settings::default()).unwrap();
        let steps: Vec<_> =
            (1..5).map(|len| Request::new(&"12345"[..len], [&"12345"[len..=len]])).collect();
        let sum: f64 = logprobs(&mut engine, &steps).concat().iter().sum();
        let whole = logprobs(&mut engine, &[Request::new("1", ["2345"])])[0][0];
        assert!((sum - whole).abs() < 0.01, "{sum} against {whole}");
        let ascii = Request::new("1", (0..128u8).map(|byte| char::from(byte).to_string()));
        let mass: f64 =
            logprobs(&mut engine, &[ascii])[0].iter().map(|logprob| logprob.exp()).sum();
        assert!((0.25..0.75).contains(&mass), "half of the vocabulary holds {mass}");
    }
}

#[test]
fn results_stream_before_the_requests_end() {
    let mut engine = load(&Tiny::new(Arch::Llama), &Settings::default()).unwrap();
    let mut endless = std::iter::repeat_with(|| Ok(Request::new("a", ["b"; 64])));
    let mut seen = Vec::new();
    let stopped = engine.score(&mut endless, &mut |batch| {
        seen.extend(batch.iter().map(|scored| scored.index));
        anyhow::ensure!(seen.len() < 700, "enough");
        Ok(())
    });
    assert_eq!(stopped.unwrap_err().to_string(), "enough");
    seen.sort_unstable();
    assert!(seen.iter().copied().eq(0..seen.len()));
}

#[test]
fn a_split_file_scores_as_the_whole_and_an_adapter_changes_it() {
    let (folder, tiny, requests) =
        (TempDir::new().unwrap(), Tiny::new(Arch::Llama), requests(3, 6));
    let whole = logprobs(&mut load(&tiny, &Settings::default()).unwrap(), &requests);
    let first = tiny.write_split(folder.path(), 3);
    assert_eq!(
        logprobs(&mut Engine::load(&first, &Settings::default()).unwrap(), &requests),
        whole
    );

    let lora = folder.path().join("adapter.gguf");
    tiny.write_lora(&lora);
    let [ours, theirs] = [None, Some(Kernels::Llama)].map(|kernels| {
        let settings = Settings { lora: Some(lora.clone()), ..on_cpu(kernels, 512, 1) };
        logprobs(&mut load(&tiny, &settings).unwrap(), &requests)
    });
    assert!(largest_gap(&ours, &theirs) < 0.02 && largest_gap(&ours, &whole) > 0.2);

    std::fs::remove_file(folder.path().join("tiny-00003-of-00003.gguf")).unwrap();
    assert_refused(Engine::load(&first, &Settings::default()), &["tiny-00003-of-00003.gguf"]);
    assert_refused(Engine::load(&lora, &Settings::default()), &["--lora"]);
}

#[test]
fn files_that_are_not_language_models_are_refused() {
    let settings = Settings::default();
    assert_refused(load(&Tiny::new(Arch::Embedding), &settings), &["embedding model"]);
    let metadata = vec![("llama.block_count".into(), Value::U32(0))];
    assert_refused(load(&Tiny { metadata, ..Tiny::new(Arch::Llama) }, &settings), &["no layers"]);

    let file = tempfile::NamedTempFile::new().unwrap();
    Tiny::new(Arch::Llama).write(file.path());
    let bytes = std::fs::read(file.path()).unwrap();
    for (len, cause) in [(0, "not a GGUF"), (300, "cut short"), (bytes.len() - 100, "incomplete")] {
        std::fs::write(file.path(), &bytes[..len]).unwrap();
        assert_refused(Engine::load(file.path(), &settings), &[cause]);
    }
}

#[test]
fn broken_logits_and_oversized_requests_name_the_request() {
    for kernels in [None, Some(Kernels::Llama)] {
        let broken = Tiny { nan_weights: true, ..Tiny::new(Arch::Llama) };
        let mut engine = load(&broken, &on_cpu(kernels, 512, 1)).unwrap();
        assert_refused(engine.score_all(requests(4, 1)), &["not finite"]);
    }

    let mut engine =
        load(&Tiny { context: 64, ..Tiny::new(Arch::Llama) }, &Settings::default()).unwrap();
    let [fits, too_long] = [63, 64].map(|len| Request::new("x".repeat(len), [" A"]));
    assert_eq!(
        (engine.overflow(&fits).unwrap(), engine.overflow(&too_long).unwrap()),
        (None, Some(65))
    );
    assert_refused(engine.score_all([Request::new("x", ["y"; 4097])]), &["the limit is 4096"]);
    let error = assert_refused(engine.score_all([fits, too_long]), &["needs 65 tokens"]);
    assert_eq!(error.downcast_ref(), Some(&RequestIndex(1)));
}
