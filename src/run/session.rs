//! One command's scoring: requests to the engine, records to the disk.

use std::time::Instant;

use anyhow::{Result, ensure};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Amount, Event};
use crate::engine::{Generated, Generation, Request, RequestIndex, Scored, Scorer, Usage};
use crate::error::refuse;
use crate::record::{Record, Work, Writer};

/// The engine, and the work that it has done so far.
pub(super) struct Meter<'a> {
    scorer: &'a mut dyn Scorer,
    usage: Usage,
    start: Instant,
    peak_memory_bytes: Option<u64>,
}

impl<'a> Meter<'a> {
    pub fn new(scorer: &'a mut dyn Scorer) -> Self {
        Self { scorer, usage: Usage::default(), start: Instant::now(), peak_memory_bytes: None }
    }

    /// Scores so many requests. `id` names the item of each, and `request` makes it, from its place.
    pub fn score(
        &mut self,
        count: usize,
        id: impl Fn(usize) -> String,
        request: impl Fn(usize) -> Result<Request> + Send,
        mut on_batch: impl FnMut(Vec<Scored>) -> Result<()>,
    ) -> Result<()> {
        self.ask(count, &id, |scorer, tally| {
            scorer.score(&mut (0..count).map(request), &mut |batch| {
                // JSON would store such a number as null, and the run could not be read again.
                if let Some(broken) =
                    batch.iter().find(|s| !s.logprobs.iter().all(|n| n.is_finite()))
                {
                    refuse!(
                        "{}: the model's logits are not finite",
                        cannot_score(id(broken.index))
                    );
                }
                tally(batch.len());
                on_batch(batch)
            })
        })
    }

    /// The same for a text that the model is to write.
    pub fn generate(
        &mut self,
        count: usize,
        id: impl Fn(usize) -> String,
        generation: impl Fn(usize) -> Result<Generation> + Send,
        mut on_batch: impl FnMut(Vec<Generated>) -> Result<()>,
    ) -> Result<()> {
        self.ask(count, &id, |scorer, tally| {
            scorer.generate(&mut (0..count).map(generation), &mut |batch| {
                tally(batch.len());
                on_batch(batch)
            })
        })
    }

    /// `call` tells its second argument how many results each batch has.
    fn ask(
        &mut self,
        count: usize,
        id: impl Fn(usize) -> String,
        call: impl FnOnce(&mut dyn Scorer, &mut dyn FnMut(usize)) -> Result<Usage>,
    ) -> Result<()> {
        let mut answered = 0;
        let usage = call(self.scorer, &mut |results| {
            answered += results;
            self.peak_memory_bytes = self.peak_memory_bytes.max(resident_bytes());
        });
        let usage = usage.map_err(|error| match error.downcast_ref::<RequestIndex>() {
            Some(&RequestIndex(index)) => error.context(cannot_score(id(index))),
            None => error,
        })?;
        ensure!(answered == count, "the engine answered {answered} of {count} requests");
        self.usage.evaluated_tokens += usage.evaluated_tokens;
        self.usage.requested_tokens += usage.requested_tokens;
        self.usage.logit_rows += usage.logit_rows;
        Ok(())
    }

    pub fn finish(self, sink: Sink) -> Result<()> {
        let engine = self.scorer.description();
        sink.writer.finish(Work {
            records: sink.records,
            seconds: self.start.elapsed().as_secs_f64(),
            usage: self.usage,
            peak_memory_bytes: self.peak_memory_bytes,
            threads: engine.threads,
            build: engine.build.clone(),
        })
    }
}

fn cannot_score(id: String) -> String {
    format!("cannot score item {id}")
}

/// The system's own high-water mark would not do: it counts a model's conversion, and the runs before.
fn resident_bytes() -> Option<u64> {
    let (us, mut system) = (sysinfo::get_current_pid().ok()?, System::new().ok()?);
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[us]), false, memory);
    Some(system.process(us)?.memory())
}

/// Where finished records go.
pub(super) struct Sink<'a> {
    pub writer: Writer,
    on_event: &'a mut dyn FnMut(Event),
    records: usize,
}

impl<'a> Sink<'a> {
    pub fn new(writer: Writer, on_event: &'a mut dyn FnMut(Event)) -> Self {
        Self { writer, on_event, records: 0 }
    }

    pub fn add(&mut self, records: &[Record], cost: u64) -> Result<()> {
        self.writer.append(records)?;
        self.records += records.len();
        (self.on_event)(Event::Scored(Amount { items: records.len(), cost }));
        Ok(())
    }
}

/// The record, with the engine's result as it stands.
pub(super) fn with_scores(record: Record, scored: Scored) -> Record {
    Record {
        logprobs: scored.logprobs,
        tokens: scored.continuation_tokens,
        prompt_tokens: scored.prompt_tokens,
        added_tokens: scored.added_tokens,
        ..record
    }
}
