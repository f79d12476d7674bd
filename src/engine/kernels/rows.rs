//! The cheap operations between products, each of which makes a row from a row or two. A chain of
//! them runs row by row, so that a row stays in the first-level cache to its end.

use std::marker::PhantomData;
use std::ops::Range;

use super::simd::{self, Group, LANES, Vector, enabled};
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

/// The float rows of a tensor. ggml often writes a result over a source, so no slice can stand for
/// them.
#[derive(Clone, Copy, PartialEq)]
pub struct Rows {
    start: *const f32,
    pub columns: usize,
    /// The count and the stride in bytes along each outer dimension.
    dimensions: [(usize, usize); 3],
}

// SAFETY: only addresses; `new` says when they may be used.
unsafe impl Sync for Rows {}

impl Rows {
    /// # Safety
    /// The memory stays valid while this lives, and only the steps of a [`Chain`] write to it.
    pub unsafe fn new(
        start: *const f32,
        columns: usize,
        mut dimensions: [(usize, usize); 3],
    ) -> Self {
        // Evenly spaced rows are described in one way, whatever the tensor's shape.
        for outer in [1, 2] {
            let ((count, stride), (outer_count, outer_stride)) = (dimensions[0], dimensions[outer]);
            if outer_count > 1 && outer_stride != count * stride {
                break;
            }
            (dimensions[0].0, dimensions[outer]) = (count * outer_count, (1, 0));
        }
        Self { start, columns, dimensions }
    }

    pub fn count(&self) -> usize {
        self.dimensions.iter().map(|(count, _)| count).product()
    }

    /// How many rows [`Chain::feed`] gives to one task.
    pub fn in_a_task(&self) -> usize {
        8192usize.div_ceil(self.columns)
    }

    /// Past the last row comes the first again.
    #[inline]
    fn address(&self, mut index: usize) -> *const f32 {
        let mut address = self.start;
        for (count, stride) in self.dimensions {
            if index < count {
                return address.wrapping_byte_add(index * stride);
            }
            address = address.wrapping_byte_add(index % count * stride);
            index /= count;
        }
        address
    }

    fn bytes(&self) -> Range<usize> {
        self.start.addr()..self.address(self.count() - 1).addr() + 4 * self.columns
    }

    /// Whether a row of one can be another row of the other.
    fn crosses(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.bytes(), other.bytes());
        self != other && ours.start < theirs.end && theirs.start < ours.end
    }

    fn groups(&self, index: usize) -> &[Group] {
        // SAFETY: valid as promised to `new`. A row is written by one thread, and read by no other.
        unsafe { std::slice::from_raw_parts(self.address(index).cast(), self.columns / LANES) }
    }
}

/// Has rows of one length, a multiple of 16. `seconds` is repeated if it has fewer.
pub struct Step {
    pub operation: RowOperation,
    pub firsts: Rows,
    pub seconds: Rows,
    pub results: Rows,
}

impl Step {
    #[inline(always)]
    fn apply<V: Vector>(&self, index: usize) {
        let (first, second) = (self.firsts.groups(index), self.seconds.groups(index));
        let result = self.results.groups(index);
        match self.operation {
            RowOperation::Add => simd::add::<V>(first, second, result),
            RowOperation::Multiply => simd::multiply::<V>(first, second, result),
            RowOperation::Normalize { epsilon } => {
                let mean = (simd::sum_of_squares::<V>(first) / self.results.columns as f64) as f32;
                simd::scale::<V>(first, 1.0 / (mean + epsilon).sqrt(), result);
            }
            RowOperation::Gate => simd::gate::<V>(first, second, result),
        }
    }
}

/// Steps that have yet to run, in which no row depends on another.
pub struct Chain<V>(Vec<Step>, PhantomData<fn(V)>);

impl<V: Vector> Chain<V> {
    pub fn new() -> Self {
        Self(Vec::new(), PhantomData)
    }

    /// Adds a step, having run the others first if it cannot go row by row with them.
    pub fn push(&mut self, step: Step, team: &Team) {
        let overwrites = |step: &Step, other: &Step| {
            [other.firsts, other.seconds, other.results]
                .iter()
                .any(|rows| step.results.crosses(rows))
        };
        if self.0.iter().any(|earlier| {
            earlier.results.count() != step.results.count()
                || overwrites(earlier, &step)
                || overwrites(&step, earlier)
        }) {
            self.finish(team);
        }
        self.0.push(step);
    }

    pub fn finish(&mut self, team: &Team) {
        if let Some(rows) = self.0.last().map(|step| step.results) {
            let shares = rows.count().div_ceil(rows.in_a_task());
            self.feed(rows, vec![(); shares], team, |(), _, _| {});
        }
    }

    /// Runs the steps, and hands each of `rows`, as soon as it is made, to its task, with its place
    /// among that task's rows.
    pub fn feed<T: Send>(
        &mut self,
        rows: Rows,
        tasks: impl IntoIterator<Item = T>,
        team: &Team,
        take: impl Fn(&mut T, usize, &[f32]) + Sync,
    ) {
        if self.0.last().is_some_and(|step| step.results != rows) {
            self.finish(team);
        }
        let share = rows.in_a_task();
        team.share((0..rows.count()).step_by(share).zip(tasks), |(start, mut task)| {
            for index in start..rows.count().min(start + share) {
                for step in &self.0 {
                    enabled!(V, step.apply::<V>(index));
                }
                // SAFETY: valid as promised to `Rows::new`, and its steps have run.
                let row = unsafe { std::slice::from_raw_parts(rows.address(index), rows.columns) };
                take(&mut task, index - start, row);
            }
        });
        self.0.clear();
    }
}
