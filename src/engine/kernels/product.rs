//! Matrix products: one kernel for every weight type, and for mixtures of experts.
//!
//! Inputs and weights are rounded to 16 bits in blocks, each with its own step, which confines an
//! outlier to its block. Weights are rounded a strip at a time, so the model stays mapped.

use std::cell::RefCell;
use std::ops::Range;

use super::inputs::{Rounded, Route};
use super::matrix::{Matrix, Output};
use super::simd::{
    self, AMX_ROWS, Aligned, Amx, LANES, LARGEST_FACTOR, Pairs, PanelRounding, Panels, ROWS,
    Vector, enabled,
};
use super::team::Team;

/// A strip of this many weights, about 200 KiB, stays in a core's second-level cache.
const STRIP_VALUES: usize = 110_592;
/// The 16-bit values in a cache line.
const LINE_VALUES: usize = 32;

#[inline(always)]
fn outputs<const N: usize>(routes: &[Route], first: usize) -> [usize; N] {
    std::array::from_fn(|row| routes[simd::tile_row(first, row, routes.len())].output)
}

/// One weight matrix and the rows that go through it.
pub struct Product<'a> {
    pub weights: Matrix<'a>,
    pub routes: Vec<Route>,
}

/// One block of some rows of weights, rounded, as panels of 16 rows.
#[derive(Default)]
struct Strip {
    pairs: Aligned<Pairs>,
    roundings: Vec<PanelRounding>,
    decoded: Aligned<f32>,
    staged: Aligned<i16>,
    amx: Amx,
}

thread_local!(static STRIP: RefCell<Strip> = RefCell::default());

impl Strip {
    #[inline(always)]
    fn fill<V: Vector>(&mut self, weights: &Matrix, rows: Range<usize>, columns: Range<usize>) {
        const ROWS_AHEAD: usize = 4;
        let (width, panels) = (columns.len().next_multiple_of(LANES), rows.len().div_ceil(LANES));
        self.pairs.resize(panels * width / 2);
        self.roundings.resize(panels, PanelRounding::default());
        self.staged.resize(LANES * width);
        let parts = self.pairs.chunks_mut(width / 2).zip(&mut self.roundings);
        for (index, (pairs, rounding)) in parts.enumerate() {
            let first = rows.start + index * LANES;
            // Lanes past the last row keep stale values, whose sums are never stored.
            for (lane, staged) in self.staged.chunks_mut(width).enumerate().take(rows.end - first) {
                weights.prefetch((first + lane + ROWS_AHEAD).min(rows.end - 1), columns.clone());
                let block = weights.read::<V>(first + lane, columns.clone(), &mut self.decoded);
                rounding.set(lane, simd::round::<V>(block, LARGEST_FACTOR, staged));
            }
            simd::interleave::<V>(&self.staged, pairs);
            if V::HAS_AMX {
                self.amx.set_panel::<V>(index, pairs);
            }
        }
    }
}

/// Into how many strips to cut the weights, and how many shares the tokens, to finish soonest.
/// Each share rounds the weights again, and each strip reads the inputs again.
fn divide<V: Vector>(
    panels: usize,
    most_panels: usize,
    tokens: usize,
    threads: usize,
) -> (usize, usize) {
    let (rounding_in_tokens, reading_in_panels) = if V::HAS_AMX { (200, 2.0) } else { (48, 0.15) };
    // Threads are never equally fast, so some wait for about this much of the last task.
    const UNEVENNESS: f32 = 0.2;
    let time = |&(strips, shares): &(usize, usize)| {
        let task = (panels.div_ceil(strips) as f32 + reading_in_panels)
            * (tokens.div_ceil(shares) + rounding_in_tokens) as f32;
        (task * ((strips * shares).div_ceil(threads) as f32 + UNEVENNESS)) as u64
    };
    let fewest = panels.div_ceil(most_panels);
    let strips = fewest..=panels.min(2 * fewest + threads);
    let choices =
        strips.flat_map(|strips| (1..=threads.min(8)).map(move |shares| (strips, shares)));
    choices.min_by_key(time).unwrap_or((fewest, 1))
}

/// # Safety
/// No two routes may have the same output row.
pub unsafe fn multiply<V: Vector>(
    products: &[Product],
    inputs: &Rounded,
    output: &Output,
    team: &Team,
) {
    // Xeons with AMX have a larger cache, and their tiles wait longest for inputs.
    let strip_values = if V::HAS_AMX { 3 * STRIP_VALUES } else { STRIP_VALUES };
    let most_panels = strip_values / (LANES * inputs.block_len);
    let (mut tasks, threads) = (Vec::new(), team.size.div_ceil(products.len()));
    for Product { weights, routes } in products.iter().filter(|product| !product.routes.is_empty())
    {
        let panels = weights.rows.div_ceil(LANES);
        let (strips, shares) = divide::<V>(panels, most_panels, routes.len(), threads);
        for strip in 0..strips {
            let edge = |strip: usize| (panels * strip / strips * LANES).min(weights.rows);
            let share = routes.len().div_ceil(shares);
            tasks.extend(
                routes.chunks(share).map(|routes| (weights, edge(strip)..edge(strip + 1), routes)),
            );
        }
    }
    team.share(tasks, |(weights, rows, routes)| {
        let task = Task { weights, rows, routes, inputs, output };
        // SAFETY: tasks differ in their weight rows or their routes, so in the part they write.
        STRIP.with_borrow_mut(|strip| unsafe {
            if V::HAS_AMX {
                Amx::with_tiles::<V>(|| task.run::<V, AMX_ROWS>(strip));
            } else if V::IS_WIDE {
                task.run::<V, { 2 * ROWS }>(strip);
            } else {
                task.run::<V, ROWS>(strip);
            }
        });
    });
}

/// Some rows of weights, times some inputs.
struct Task<'a> {
    weights: &'a Matrix<'a>,
    rows: Range<usize>,
    routes: &'a [Route],
    inputs: &'a Rounded,
    output: &'a Output,
}

impl Task<'_> {
    /// Takes `N` inputs at a time.
    ///
    /// # Safety
    /// No other thread may use columns `rows` of the routes' output rows. AMX is set up, if used.
    unsafe fn run<V: Vector, const N: usize>(&self, strip: &mut Strip) {
        for block in 0..self.inputs.blocks {
            let start = block * self.inputs.block_len;
            let columns = start..(start + self.inputs.block_len).min(self.inputs.columns);
            let width = columns.len().next_multiple_of(LANES);
            enabled!(V, strip.fill::<V>(self.weights, self.rows.clone(), columns));
            for first in (0..self.routes.len()).step_by(N) {
                // SAFETY: as promised by the caller.
                enabled!(V, unsafe { self.run_tile::<V, N>(strip, block, width, first) });
            }
        }
    }

    /// # Safety
    /// As for `run`.
    #[inline(always)]
    unsafe fn run_tile<V: Vector, const N: usize>(
        &self,
        strip: &mut Strip,
        block: usize,
        width: usize,
        first: usize,
    ) {
        let Self { routes, inputs, .. } = *self;
        let factors = inputs.factors::<N>(routes, first, block, width);
        // SAFETY: the caller gives the columns of `rows` to this thread alone.
        let results = unsafe { self.output.tile_rows::<N>(outputs(routes, first)) };
        let panels = Panels { pairs: &strip.pairs, roundings: &strip.roundings };
        let (count, present) = (panels.roundings.len(), routes.len() - first);

        // Wide inputs do not stay in the cache from one strip to the next.
        let is_far = V::IS_WIDE || inputs.columns >= 4096;
        let lines = if is_far { width.div_ceil(LINE_VALUES).div_ceil(count) } else { 0 };
        let upcoming = inputs.starts::<N>(routes, first + N, block);
        let (start, ahead) = (self.rows.start, if V::IS_WIDE { 3 * LANES } else { LANES });
        let put = {
            #[inline(always)]
            |index: usize, row: usize, sums: V| {
                let column = start + index * LANES;
                if row < present {
                    results.put(row, column, sums, block > 0);
                }
                results.prefetch(row, column + ahead);
                for line in index * lines..(index + 1) * lines {
                    simd::prefetch_far(upcoming[row].wrapping_add(line * LINE_VALUES));
                }
            }
        };
        if V::HAS_AMX {
            // SAFETY: as promised by the caller.
            return unsafe { strip.amx.multiply(&factors, panels, put) };
        }
        factors.multiply::<V, 2>(
            panels,
            count,
            |index| index,
            #[inline(always)]
            |index, sums| {
                for (row, sums) in sums.into_iter().enumerate() {
                    put(index, row, sums);
                }
            },
        );
    }
}
