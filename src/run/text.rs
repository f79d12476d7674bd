//! Scores a text for its perplexity. Its items are passages, cut between the model's tokens.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;

use super::session::{self, Meter, Sink};
use super::{Amount, Event, Job};
use crate::benchmark::shard::Group;
use crate::benchmark::{Benchmark, LLAMA_PROTOCOL};
use crate::dataset::{Item, Items};
use crate::engine::{Request, Scorer, TokenSpan};
use crate::error::refuse;
use crate::record::{Key, Manifest, Record, TextSize};

/// That of `llama-perplexity`.
const DEFAULT_WINDOW: usize = 512;
/// An interval needs many passages. Those of one window share its tokens, so they cost nothing.
const LEAST_PASSAGES: usize = 32;

/// Tokens to score, after those from `seen_from` on.
struct Passage {
    seen_from: usize,
    scored: Range<usize>,
}

pub(super) fn run(
    job: &Job,
    text: &str,
    scorer: &mut dyn Scorer,
    on_event: &mut dyn FnMut(Event),
) -> Result<PathBuf> {
    let mut benchmark = job.data.benchmark.clone();
    if job.chat {
        refuse!("{} is scored as plain text: leave out --chat", benchmark.name);
    }
    let context = scorer.description().context;
    let window = *benchmark.scoring.window.get_or_insert(DEFAULT_WINDOW.min(context).max(4));
    if window > context {
        refuse!("a window of {window} tokens is more than the context of {context} holds");
    }
    let whole = scorer.tokens(text)?;
    let size = TextSize { bytes: text.len(), tokens: whole.tokens.len() };
    let start = whole.start.filter(|_| whole.needs_start || benchmark.protocol != LLAMA_PROTOCOL);
    let tokens: Vec<i32> = start.into_iter().chain(whole.tokens).collect();
    let passages = cut(tokens.len(), window, &mut benchmark)?;

    // The items stand for the text, which a run need not hold.
    let hash = blake3::hash(bytemuck::cast_slice(&tokens)).to_hex();
    let item = |(number, Passage { scored, .. }): (usize, &Passage)| Item {
        id: format!("{}/{number}", benchmark.name),
        subject: benchmark.name.clone(),
        question: format!("tokens {} to {} of {}", scored.start, scored.end - 1, &hash[..32]),
        options: vec![String::new()],
        ..Item::default()
    };
    let items = Items::from(Vec::from_iter(passages.iter().enumerate().map(item)));
    let prompts_hash = blake3::hash(format!("{hash} {} {window}", benchmark.protocol).as_bytes());
    let manifest = job.manifest(&items, prompts_hash.to_string(), scorer.description());
    let (directory, mut writer, done) =
        job.open(Manifest { benchmark, text: Some(size), ..manifest }, &items)?;

    let in_shard = job.data.shard.map(|shard| shard.select(&windows(&passages)));
    let ours = items.iter().zip(&passages).zip(0..);
    let left = ours.filter(|&(_, place)| in_shard.as_ref().is_none_or(|chosen| chosen[place]));
    let planned = left.clone().count();
    writer.amend(|manifest| manifest.take_on(job.data.shard, planned))?;
    let left = left.filter(|&(_, place)| !done.contains(Key { seed: 0, rotation: 0, place }));
    let (left, passages): (Vec<&Item>, Vec<&Passage>) = left.map(|(pair, _)| pair).unzip();
    let cost = passages.iter().map(|passage| passage.scored.len() as u64).sum();
    let (done, pending) = (planned - left.len(), Amount { items: left.len(), cost });
    on_event(Event::Started {
        directory: &directory,
        done,
        pending,
        shortened: 0,
        repeats: false,
        time: None,
    });
    if left.is_empty() {
        return Ok(directory);
    }
    let request = |at: usize| {
        let Passage { seen_from, scored } = passages[at];
        let mut context = tokens[*seen_from..scored.start].to_vec();
        if whole.needs_start {
            context[0] = tokens[0];
        }
        let span = TokenSpan { context, scored: tokens[scored.clone()].to_vec() };
        Ok(Request { tokens: Some(span), ..Request::default() })
    };
    let (mut meter, mut sink) = (Meter::new(scorer), Sink::new(writer, on_event));
    let id = |at: usize| left[at].id.clone();
    meter.score(left.len(), id, request, |batch| {
        let cost = batch.iter().map(|scored| passages[scored.index].scored.len() as u64).sum();
        let records: Vec<_> = batch
            .into_iter()
            .map(|one| session::with_scores(Record::blank(left[one.index]), one))
            .collect();
        sink.add(&records, cost)
    })?;
    meter.finish(sink)?;
    Ok(directory)
}

/// The passages of a window share its tokens.
fn windows(passages: &[Passage]) -> Vec<Group> {
    let group = |window: &[Passage]| Group {
        prefix: (window[0].scored.start - window[0].seen_from) as u64,
        units: window.iter().map(|passage| passage.scored.len() as u64).collect(),
    };
    passages.chunk_by(|a, b| a.seen_from == b.seen_from).map(group).collect()
}

/// Applies the benchmark's limit to the windows, and unsets it if it leaves none out.
fn cut(tokens: usize, window: usize, benchmark: &mut Benchmark) -> Result<Vec<Passage>> {
    let half = window / 2;
    let mut windows = Vec::new();
    let least = if benchmark.protocol == LLAMA_PROTOCOL {
        let chunks = (0..tokens / window).map(|chunk| chunk * window);
        windows.extend(
            chunks.map(|from| Passage { seen_from: from, scored: from + half + 1..from + window }),
        );
        window
    } else {
        let (mut seen_from, mut done) = (0, 1);
        while done < tokens {
            let end = tokens.min(seen_from + window);
            windows.push(Passage { seen_from, scored: done..end });
            (seen_from, done) = (seen_from + half, end);
        }
        // Two to score, for an interval, and one before them.
        3
    };
    if tokens < least {
        refuse!(
            "{} is too short: it makes {tokens} tokens, and {least} are needed",
            benchmark.name
        );
    }
    benchmark.subset.limit.take_if(|limit| *limit >= windows.len());
    windows.truncate(benchmark.subset.limit.unwrap_or(usize::MAX));
    let scored: usize = windows.iter().map(|window| window.scored.len()).sum();
    let length = (scored / LEAST_PASSAGES).clamp(1, half);
    let split = |Passage { seen_from, scored }| {
        let end = scored.end;
        scored
            .step_by(length)
            .map(move |at| Passage { seen_from, scored: at..end.min(at + length) })
    };
    Ok(windows.into_iter().flat_map(split).collect())
}
