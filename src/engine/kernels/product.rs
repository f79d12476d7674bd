//! Matrix products: one kernel for every weight type, and for mixtures of experts.
//!
//! Inputs and weights are rounded to 16 bits in blocks, each with its own step, which confines an
//! outlier to its block. Weights are rounded a strip at a time, so the model stays mapped.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::Zeroable;

use super::avx2::{self, Factors, LANES, LARGEST_FACTOR, Pairs, PanelRounding, ROWS, Rounding};
use super::matrix::{Matrix, Output};
use super::rows::{Chain, Rows};
use super::team::Team;

/// Shorter blocks are more exact, and longer ones convert their sums to floats less often. A wide
/// model averages its rounding errors over more terms, and can afford the longer.
fn longest_block(columns: usize) -> usize {
    if columns < 2048 { 576 } else { 1024 }
}

/// Values of an input block that are multiplied as floats.
const OUTLIERS: usize = 4;
/// A strip of this many weights, about 200 KiB, stays in a core's second-level cache.
const STRIP_VALUES: usize = 110_592;
/// The 16-bit values in a cache line.
const LINE_VALUES: usize = 32;

/// Inputs, rounded once for every product that reads them.
#[derive(Default)]
pub struct Rounded {
    columns: usize,
    blocks: usize,
    block_len: usize,
    values: Vec<i16>,
    roundings: Vec<Rounding<OUTLIERS>>,
}

impl Rounded {
    /// Runs the chain on the way, which may be what makes the rows.
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn fill(&mut self, rows: Rows, chain: &mut Chain, team: &Team) {
        self.columns = rows.columns;
        let blocks = self.columns.div_ceil(longest_block(self.columns));
        self.block_len = self.columns.div_ceil(blocks).next_multiple_of(32);
        self.blocks = self.columns.div_ceil(self.block_len);
        let (width, blocks, block_len) = (self.width(), self.blocks, self.block_len);
        // Never shortened, as growing again would clear the memory each time.
        self.values.resize(self.values.len().max(rows.count() * width), 0);
        self.roundings.resize(self.roundings.len().max(rows.count() * blocks), Rounding::default());
        let share = Chain::task_rows(&rows);
        let slots =
            self.values.chunks_mut(share * width).zip(self.roundings.chunks_mut(share * blocks));
        let tasks = slots.map(|slots| (slots, Vec::new()));
        chain.feed(rows, tasks, team, |((values, roundings), copy), place, row| {
            let rounded = values[place * width..][..width].chunks_mut(block_len);
            let slots = rounded.zip(&mut roundings[place * blocks..]);
            for (block, (rounded, rounding)) in row.chunks(block_len).zip(slots) {
                *rounding = avx2::round_without_outliers(block, copy, rounded);
            }
        });
    }

    /// One block of the inputs of the tile that starts at `first`.
    #[inline(always)]
    fn factors(
        &self,
        routes: &[Route],
        first: usize,
        block: usize,
        width: usize,
    ) -> Factors<'_, OUTLIERS> {
        let (mut values, mut roundings) = ([&[][..]; ROWS], [&self.roundings[0]; ROWS]);
        for row in 0..ROWS {
            let input = routes[avx2::tile_row(first, row, routes.len())].input;
            values[row] = &self.values[input * self.width() + block * self.block_len..][..width];
            roundings[row] = &self.roundings[input * self.blocks + block];
        }
        Factors::new(values, roundings)
    }

    fn width(&self) -> usize {
        self.columns.next_multiple_of(LANES)
    }
}

/// Which input row makes which output row.
#[derive(Clone, Copy)]
pub struct Route {
    pub input: usize,
    pub output: usize,
}

#[inline(always)]
fn outputs(routes: &[Route], first: usize) -> [usize; ROWS] {
    std::array::from_fn(|row| routes[avx2::tile_row(first, row, routes.len())].output)
}

/// One weight matrix and the rows that go through it.
pub struct Product<'a> {
    pub weights: Matrix<'a>,
    pub routes: Vec<Route>,
}

/// One block of some rows of weights, rounded, as panels of 16 rows.
#[derive(Default)]
struct Strip {
    pairs: Vec<Pairs>,
    roundings: Vec<PanelRounding>,
    decoded: Vec<f32>,
    staged: Vec<i16>,
}

thread_local!(static STRIP: RefCell<Strip> = RefCell::default());

impl Strip {
    #[target_feature(enable = "avx2,fma,f16c")]
    fn fill(&mut self, weights: &Matrix, rows: Range<usize>, columns: Range<usize>) {
        const ROWS_AHEAD: usize = 4;
        let (width, panels) = (columns.len().next_multiple_of(LANES), rows.len().div_ceil(LANES));
        self.pairs.resize(self.pairs.len().max(panels * width / 2), Pairs::zeroed());
        self.roundings.resize(panels, PanelRounding::default());
        self.staged.resize(LANES * width, 0);
        let parts = self.pairs.chunks_mut(width / 2).zip(&mut self.roundings);
        for (first, (pairs, rounding)) in rows.clone().step_by(LANES).zip(parts) {
            // Lanes past the last row keep stale values, whose sums are never stored.
            for (lane, staged) in self.staged.chunks_mut(width).enumerate().take(rows.end - first) {
                weights.prefetch((first + lane + ROWS_AHEAD).min(rows.end - 1), columns.clone());
                let block = weights.read(first + lane, columns.clone(), &mut self.decoded);
                rounding.set(lane, avx2::round(block, LARGEST_FACTOR, staged));
            }
            avx2::interleave(&self.staged, pairs);
        }
    }
}

/// Into how many strips to cut the weights, and how many shares the tokens, to finish soonest.
/// Each share rounds the weights again, and each strip reads the inputs again.
fn divide(panels: usize, most_panels: usize, tokens: usize, threads: usize) -> (usize, usize) {
    const ROUNDING_IN_TOKENS: usize = 48;
    const READING_IN_PANELS: f32 = 0.15;
    // Threads are never equally fast, so some wait for about this much of the last task.
    const UNEVENNESS: f32 = 0.2;
    let time = |&(strips, shares): &(usize, usize)| {
        let task = (panels.div_ceil(strips) as f32 + READING_IN_PANELS)
            * (tokens.div_ceil(shares) + ROUNDING_IN_TOKENS) as f32;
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
#[target_feature(enable = "avx2,fma,f16c")]
pub unsafe fn multiply(products: &[Product], inputs: &Rounded, output: &Output, team: &Team) {
    let most_panels = STRIP_VALUES / (LANES * inputs.block_len);
    let (mut tasks, threads) = (Vec::new(), team.size.div_ceil(products.len()));
    for Product { weights, routes } in products.iter().filter(|product| !product.routes.is_empty())
    {
        let panels = weights.rows.div_ceil(LANES);
        let (strips, shares) = divide(panels, most_panels, routes.len(), threads);
        for strip in 0..strips {
            let edge = |strip: usize| (panels * strip / strips * LANES).min(weights.rows);
            let share = routes.len().div_ceil(shares);
            tasks.extend(
                routes.chunks(share).map(|routes| (weights, edge(strip)..edge(strip + 1), routes)),
            );
        }
    }
    team.share(tasks, |(weights, rows, routes)| {
        // SAFETY: tasks differ in their weight rows or their routes, so in the part they write.
        STRIP.with_borrow_mut(|strip| unsafe {
            multiply_strip(weights, rows, routes, inputs, output, strip)
        });
    });
}

/// # Safety
/// No other thread may use columns `rows` of the routes' output rows.
#[target_feature(enable = "avx2,fma,f16c")]
unsafe fn multiply_strip(
    weights: &Matrix,
    rows: Range<usize>,
    routes: &[Route],
    inputs: &Rounded,
    output: &Output,
    strip: &mut Strip,
) {
    let (input_width, blocks) = (inputs.width(), inputs.blocks);
    for block in 0..blocks {
        let start = block * inputs.block_len;
        let columns = start..(start + inputs.block_len).min(inputs.columns);
        let width = columns.len().next_multiple_of(LANES);
        strip.fill(weights, rows.clone(), columns);

        let lines = width.div_ceil(LINE_VALUES).div_ceil(strip.roundings.len());
        for first in (0..routes.len()).step_by(ROWS) {
            let factors = inputs.factors(routes, first, block, width);
            // SAFETY: the caller gives the columns of `rows` to this thread alone.
            let results = unsafe { output.tile_rows(outputs(routes, first)) };
            // Wide inputs do not stay in the cache from one strip to the next.
            let upcoming = if inputs.columns >= 4096 { first + ROWS } else { routes.len() };
            let upcoming = &routes[upcoming.min(routes.len())..(upcoming + ROWS).min(routes.len())];
            let panels = strip.pairs.chunks_exact(width / 2).zip(&strip.roundings);
            for (index, (panel, panel_rounding)) in panels.enumerate() {
                let column = rows.start + index * LANES;
                results.prefetch(column);
                for route in upcoming {
                    let ahead = inputs.values[route.input * input_width + start..].as_ptr();
                    for line in index * lines..(index + 1) * lines {
                        avx2::prefetch(ahead.wrapping_add(line * LINE_VALUES));
                    }
                }
                let sums = factors.multiply(panel, panel_rounding);
                if block == 0 { results.store(column, sums) } else { results.add(column, sums) }
            }
        }
    }
}
