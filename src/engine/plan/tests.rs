//! llama.cpp accepts malformed batches and returns wrong logits, so the rules are checked here,
//! on a model of its memory.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::schedule::Sequence;
use super::*;

type Paths = (Vec<Token>, Vec<Vec<Token>>);

fn trie_of(requests: &[Paths]) -> Trie {
    let mut builder = TrieBuilder::default();
    for (index, (prefix, tails)) in requests.iter().enumerate() {
        builder.add(index, prefix, tails);
    }
    builder.finish()
}

fn prefixes<'a>(paths: impl Iterator<Item = &'a [Token]>) -> BTreeSet<&'a [Token]> {
    paths.flat_map(|path| (1..=path.len()).map(move |len| &path[..len])).collect()
}

#[derive(Default)]
struct Memory(BTreeMap<Sequence, Vec<Token>>);

impl Memory {
    /// Returns, for each token of the batch, all that it sees.
    fn evaluate(&mut self, batch: &Batch, limits: Limits) -> Vec<Vec<Token>> {
        let memory = &mut self.0;
        assert!(batch.token_count <= limits.batch_tokens && batch.rows.len() <= limits.rows);
        for &(from, to) in &batch.forks {
            let copy = memory.get(&from).cloned().unwrap_or_default();
            assert!(memory.insert(to, copy).is_none(), "a fork's target is empty");
        }
        let mut histories = Vec::new();
        for piece in &batch.pieces {
            assert!(limits.shared_tokens || piece.sequences.len() == 1);
            let before = memory.get(&piece.sequences[0]).cloned().unwrap_or_default();
            assert_eq!(before.len(), piece.start);
            for &sequence in &piece.sequences {
                assert!((sequence as usize) < limits.sequences);
                let history = memory.entry(sequence).or_default();
                assert_eq!(*history, before, "sequences that share a token share its past");
                history.extend(piece.tokens);
            }
            histories
                .extend((1..=piece.tokens.len()).map(|n| [&before, &piece.tokens[..n]].concat()));
        }
        assert!(prefixes(memory.values().map(Vec::as_slice)).len() <= limits.cells);
        batch.finished.iter().for_each(|&sequence| self.drop_sequence(sequence));
        histories
    }

    fn drop_sequence(&mut self, sequence: Sequence) {
        self.0.remove(&sequence).expect("a finished sequence was in use");
    }
}

/// Runs the schedule, and returns the number of batches.
fn check(requests: &[Paths], trie: &Trie, limits: Limits) -> usize {
    let mut memory = Memory::default();
    let mut read: BTreeMap<(usize, usize), Vec<Token>> = BTreeMap::new();
    let (mut evaluated, mut batches) = (0, 0);
    for batch in Schedule::new(trie, limits) {
        let histories = memory.evaluate(&batch, limits);
        for row in &batch.rows {
            for wanted in row.reads {
                let so_far = read.entry((wanted.request, wanted.continuation)).or_default();
                let expected = [&requests[wanted.request].0[..], so_far].concat();
                assert_eq!(histories[row.token_index], expected);
                so_far.push(wanted.target);
            }
        }
        evaluated += histories.len();
        batches += 1;
    }

    assert!(memory.0.is_empty());
    let mut paths = Vec::new();
    for (request, (prefix, tails)) in requests.iter().enumerate() {
        for (continuation, tail) in tails.iter().enumerate() {
            assert_eq!(&read[&(request, continuation)], tail);
            paths.push([prefix, &tail[..tail.len() - 1]].concat());
        }
    }
    assert_eq!(evaluated, prefixes(paths.iter().map(Vec::as_slice)).len());
    assert_eq!(evaluated, trie.shape.tokens);
    batches
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_prefix_runs_once_and_every_read_sees_its_own_past(
        requests in vec((vec(0..3, 1..12), vec(vec(0..3, 1..5), 1..4)), 1..30),
        batch_tokens in 1..40usize,
        rows in 1..12usize,
        extra_sequences in 0..12usize,
        extra_cells in 0..60usize,
        shared_tokens: bool,
    ) {
        let trie = trie_of(&requests);
        let sequences = trie.shape.open_sequences() + extra_sequences;
        let cells = trie.shape.longest + extra_cells;
        check(&requests, &trie, Limits { batch_tokens, rows, sequences, cells, shared_tokens });
    }

    #[test]
    fn every_text_grows_on_its_own_past_within_the_limits(
        texts in vec((vec(0..3, 1..12), 0..6usize, 0..4usize), 1..30),
        rows in 1..12usize,
        extra_tokens in 0..30usize,
        extra_sequences in 0..12usize,
        extra_cells in 0..60usize,
        shared_tokens: bool,
    ) {
        let mut builder = TrieBuilder::default();
        for (request, (prompt, grown, unused)) in texts.iter().enumerate() {
            builder.add_growing(request, prompt, grown + unused);
        }
        let trie = builder.finish();
        let sequences = trie.shape.open_sequences() + extra_sequences;
        let (batch_tokens, cells) = (rows + extra_tokens, trie.shape.longest + extra_cells);
        let limits = Limits { batch_tokens, rows, sequences, cells, shared_tokens };
        let (mut schedule, mut memory) = (Schedule::new(&trie, limits), Memory::default());
        let (mut growers, mut counts) = (Vec::<Grower>::new(), vec![0; texts.len()]);
        let own_token = |grower: &Grower| 10 + grower.request as Token;
        loop {
            let tokens: Vec<_> = growers.iter().map(own_token).collect();
            let Some(batch) = schedule.next_with(&mut growers, &tokens) else { break };
            let histories = memory.evaluate(&batch, limits);
            assert_eq!(batch.rows.len(), growers.len());
            for (place, row) in batch.rows.iter().enumerate().rev() {
                let request = growers[place].request;
                let grown = vec![own_token(&growers[place]); counts[request]];
                assert_eq!(histories[row.token_index], [&texts[request].0[..], &grown].concat());
                counts[request] += 1;
                if counts[request] > texts[request].1 {
                    memory.drop_sequence(schedule.release(growers.remove(place)));
                }
            }
        }
        assert!(memory.0.is_empty());
        assert_eq!(counts, texts.iter().map(|text| text.1 + 1).collect::<Vec<_>>());
    }
}

#[test]
fn a_comb_of_forks_needs_few_sequences() {
    let requests: Vec<Paths> =
        (1..200).map(|len| ([vec![0; len], vec![1]].concat(), vec![vec![2]])).collect();
    let trie = trie_of(&requests);
    for shared_tokens in [true, false] {
        let limits = Limits { batch_tokens: 64, rows: 64, sequences: 8, cells: 200, shared_tokens };
        check(&requests, &trie, limits);
    }
}

#[test]
fn questions_after_one_prefix_share_a_batch_and_letters_share_a_row() {
    let letters: Vec<_> = (0..4).map(|letter| vec![letter]).collect();
    let requests: Vec<Paths> =
        (1..=50).map(|item| ([vec![0; 100], vec![item; 8]].concat(), letters.clone())).collect();
    let trie = trie_of(&requests);
    assert_eq!(trie.shape, Shape { tokens: 500, longest: 108, leaves: 50, rows: 50 });
    let limits =
        Limits { batch_tokens: 512, rows: 64, sequences: 64, cells: 1024, shared_tokens: true };
    assert_eq!(check(&requests, &trie, limits), 1);
    assert_eq!(check(&requests, &trie, Limits { shared_tokens: false, ..limits }), 2);
}
