//! The noise floor. llama.cpp's kernels round differently in each batch shape, so some answers flip
//! with no change of model at all.

use std::path::Path;

use anyhow::Result;

use super::{Destination, Event, Job, Stop, run};
use crate::benchmark::design::Design;
use crate::benchmark::{Check, Loaded};
use crate::dataset::Items;
use crate::engine::{Kernels, Scorer};
use crate::marking::Marker;
use crate::record::{NOISE_FOLDER, Run};

/// The sample is an eighth of the run within these limits, and never more than half of it.
const LEAST_ITEMS: usize = 16;
const MOST_ITEMS: usize = 128;
/// Each stretch of the run that is sampled pays for its subject's shots again.
const STRETCHES: usize = 8;

/// Rescores a sample of the finished run in `directory`, if its kernels have noise and that is not
/// done yet. `on_start` gets the count of items.
pub fn measure_noise(
    job: &Job,
    directory: &Path,
    scorer: &mut dyn Scorer,
    on_start: &mut dyn FnMut(usize),
) -> Result<()> {
    let is_unmarked = job.data.benchmark.scoring.check == Some(Check::Judge);
    if scorer.description().kernels != Kernels::Llama || is_unmarked {
        return Ok(());
    }
    let items = sample(&job.data.items);
    if items.is_empty() {
        return Ok(());
    }
    let mut benchmark = job.data.benchmark.clone();
    let whole = Run::open_as(directory, Some(&job.data.design))?;
    if whole.manifest.fitted.is_some() {
        benchmark.scoring.threshold = Some(Marker::new(&whole.manifest).threshold);
    }
    let design = Design { debias: Default::default(), ..job.data.design.clone() };
    let data = &Loaded { benchmark, items, design, shard: None, ..job.data.clone() };
    // The few items of the sample may be ones that no seed or rotation changes.
    if !whole.extent.complete || data.check_design().is_err() {
        return Ok(());
    }
    let folder = directory.join(NOISE_FOLDER);
    let job = Job { data, out: Destination::Directory(&folder), stop: Stop::default(), ..*job };
    let mut on_event = |event: Event| match event {
        Event::Started { pending, .. } if pending.items > 0 => on_start(pending.items),
        _ => {}
    };
    run(&job, scorer, &mut on_event).map(drop)
}

/// Every second item of a few stretches, so that each has other neighbours in its batch.
fn sample(items: &Items) -> Items {
    let wholes: Vec<_> = items.wholes().map(|(places, _)| places).collect();
    let candidates: Vec<_> = wholes.iter().skip(1).step_by(2).collect();
    let wanted = (wholes.len() / 8).clamp(LEAST_ITEMS, MOST_ITEMS);
    let stretches = candidates.chunks(candidates.len().div_ceil(STRETCHES).max(1));
    let taken = stretches.flat_map(|stretch| stretch.iter().take(wanted.div_ceil(STRETCHES)));
    items.select(taken.flat_map(|&places| places.clone()))
}
