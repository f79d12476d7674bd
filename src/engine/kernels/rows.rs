//! The cheap operations between products, each of which makes a row from a row or two. Taking
//! them keeps most of a layer on one set of threads.

use super::avx2;
use super::matrix::Output;
use super::team::Team;

#[derive(Debug, Clone, Copy)]
pub enum RowOperation {
    Add,
    Multiply,
    /// Divides by the root of the mean square.
    Normalize {
        epsilon: f32,
    },
    /// `silu(first) × second`.
    Gate,
}

/// Where a row starts. ggml often writes a result over a source, so no slice can stand for it.
#[derive(Clone, Copy)]
pub struct Row(pub *const f32);

// SAFETY: only an address; `apply` says when it may be read.
unsafe impl Sync for Row {}

impl RowOperation {
    /// `seconds` is repeated if it is shorter than `firsts`.
    ///
    /// # Safety
    /// Each row has `columns` floats, and is either the output row made from it or outside the
    /// output.
    #[target_feature(enable = "avx2,fma,f16c")]
    pub unsafe fn apply(
        self,
        firsts: &[Row],
        seconds: &[Row],
        columns: usize,
        output: &Output,
        team: &Team,
    ) {
        let share = 8192usize.div_ceil(columns);
        team.share(firsts.chunks(share).enumerate(), |(task, firsts)| {
            let mut copy = Vec::new();
            for (index, first) in (task * share..).zip(firsts) {
                let target = output.address(index, 0);
                // SAFETY: a source that is the output row is copied before that is borrowed, and
                // each output row is taken once.
                let (first, second, result) = unsafe {
                    let sources = [first.0, seconds[index % seconds.len()].0];
                    if sources.contains(&target) {
                        copy.clear();
                        copy.extend_from_slice(std::slice::from_raw_parts(target, columns));
                    }
                    let read = |source| {
                        if source == target {
                            &copy[..]
                        } else {
                            std::slice::from_raw_parts(source, columns)
                        }
                    };
                    (read(sources[0]), read(sources[1]), output.part(index, 0..columns))
                };
                match self {
                    Self::Add => {
                        for ((result, first), second) in result.iter_mut().zip(first).zip(second) {
                            *result = first + second;
                        }
                    }
                    Self::Multiply => {
                        for ((result, first), second) in result.iter_mut().zip(first).zip(second) {
                            *result = first * second;
                        }
                    }
                    Self::Normalize { epsilon } => {
                        let mean = (avx2::sum_of_squares(first) / columns as f64) as f32;
                        let factor = 1.0 / (mean + epsilon).sqrt();
                        for (result, value) in result.iter_mut().zip(first) {
                            *result = value * factor;
                        }
                    }
                    Self::Gate => avx2::gate(first, second, result),
                }
            }
        });
    }
}
