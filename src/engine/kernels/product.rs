//! Matrix products: one kernel for every weight type, and for mixtures of experts.
//!
//! Inputs and weights are rounded to 16 bits in blocks, each with its own step, which confines an
//! outlier to its block. Weights are rounded a strip at a time, so the model stays mapped.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::Zeroable;

use super::avx2::{self, LANES, LARGEST_FACTOR, Pairs, PanelRounding, ROWS, Rounding};
use super::matrix::{Matrix, Output};
use super::team::Team;

/// Shorter blocks are more exact, and longer ones convert their sums to floats less often. A wide
/// model averages its rounding errors over more terms, and can afford the longer.
fn longest_block(columns: usize) -> usize {
    if columns < 2048 { 576 } else { 1024 }
}

/// Values of an input block that are multiplied as floats.
const OUTLIERS: usize = 4;
/// A strip of this many columns and panels, about 200 KiB, stays in a core's second-level cache.
const STRIP_COLUMNS: usize = 1152;
const STRIP_PANELS: usize = 6;
/// The 16-bit values in a cache line.
const LINE_VALUES: usize = 32;

/// Inputs, rounded once for every product that reads them.
#[derive(Default)]
pub struct Rounded {
    columns: usize,
    block_len: usize,
    values: Vec<i16>,
    roundings: Vec<Rounding<OUTLIERS>>,
}

impl Rounded {
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn fill(&mut self, rows: &[&[f32]], team: &Team) {
        self.columns = rows[0].len();
        let blocks = self.columns.div_ceil(longest_block(self.columns));
        self.block_len = self.columns.div_ceil(blocks).next_multiple_of(32);
        let (width, blocks, block_len) = (self.width(), self.blocks(), self.block_len);
        // Never shortened, as growing again would clear the memory each time.
        self.values.resize(self.values.len().max(rows.len() * width), 0);
        self.roundings.resize(self.roundings.len().max(rows.len() * blocks), Rounding::default());
        let share = 8192usize.div_ceil(width);
        let slots =
            self.values.chunks_mut(share * width).zip(self.roundings.chunks_mut(share * blocks));
        team.share(rows.chunks(share).zip(slots), |(rows, (values, roundings))| {
            let mut copy = Vec::with_capacity(block_len);
            let mut roundings = roundings.iter_mut();
            for (row, values) in rows.iter().zip(values.chunks_mut(width)) {
                let blocks = row.chunks(block_len).zip(values.chunks_mut(block_len));
                for ((block, rounded), rounding) in blocks.zip(&mut roundings) {
                    *rounding = avx2::round_without_outliers(block, &mut copy, rounded);
                }
            }
        });
    }

    fn width(&self) -> usize {
        self.columns.next_multiple_of(LANES)
    }

    fn blocks(&self) -> usize {
        self.columns.div_ceil(self.block_len)
    }
}

/// Which input row makes which output row.
#[derive(Clone, Copy)]
pub struct Route {
    pub input: usize,
    pub output: usize,
}

/// One weight matrix and the rows that go through it.
pub struct Product<'a> {
    pub weights: Matrix<'a>,
    pub routes: Vec<Route>,
}

/// Part of a weight matrix, rounded, as panels of 16 rows.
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
    fn fill(
        &mut self,
        weights: &Matrix,
        rows: Range<usize>,
        columns: Range<usize>,
        block_len: usize,
    ) {
        let (width, blocks) =
            (columns.len().next_multiple_of(LANES), columns.len().div_ceil(block_len));
        let panels = rows.len().div_ceil(LANES);
        self.pairs.resize(self.pairs.len().max(panels * width / 2), Pairs::zeroed());
        self.roundings.resize(panels * blocks, PanelRounding::default());
        self.staged.resize(LANES * width, 0);
        let parts = self.pairs.chunks_mut(width / 2).zip(self.roundings.chunks_mut(blocks));
        for (first, (pairs, roundings)) in rows.clone().step_by(LANES).zip(parts) {
            // Lanes past the last row keep stale values, whose sums are never stored.
            for (lane, staged) in self.staged.chunks_mut(width).enumerate().take(rows.end - first) {
                let row = weights.read(first + lane, columns.clone(), &mut self.decoded);
                let blocks = row.chunks(block_len).zip(staged.chunks_mut(block_len));
                for ((block, rounded), rounding) in blocks.zip(roundings.iter_mut()) {
                    rounding.set(lane, avx2::round(block, LARGEST_FACTOR, rounded));
                }
            }
            avx2::interleave(&self.staged, pairs);
        }
    }
}

/// Into how many strips to cut the weights, and how many shares the tokens, to finish soonest.
/// Each share rounds the weights again, and each strip reads the inputs again.
fn divide(panels: usize, tokens: usize, threads: usize) -> (usize, usize) {
    const ROUNDING_IN_TOKENS: usize = 48;
    const READING_IN_PANELS: f32 = 0.15;
    // Threads are never equally fast, so some wait for about this much of the last task.
    const UNEVENNESS: f32 = 0.2;
    let time = |&(strips, shares): &(usize, usize)| {
        let task = (panels.div_ceil(strips) as f32 + READING_IN_PANELS)
            * (tokens.div_ceil(shares) + ROUNDING_IN_TOKENS) as f32;
        (task * ((strips * shares).div_ceil(threads) as f32 + UNEVENNESS)) as u64
    };
    let fewest = panels.div_ceil(STRIP_PANELS);
    let strips = fewest..=panels.min(2 * fewest + threads);
    let choices =
        strips.flat_map(|strips| (1..=threads.min(8)).map(move |shares| (strips, shares)));
    choices.min_by_key(time).unwrap_or((fewest, 1))
}

/// # Safety
/// No two routes may have the same output row.
#[target_feature(enable = "avx2,fma,f16c")]
pub unsafe fn multiply(products: &[Product], inputs: &Rounded, output: &Output, team: &Team) {
    let mut tasks = Vec::new();
    for Product { weights, routes } in products.iter().filter(|product| !product.routes.is_empty())
    {
        let panels = weights.rows.div_ceil(LANES);
        let (strips, shares) = divide(panels, routes.len(), team.size.div_ceil(products.len()));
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
    let (block_len, input_width, input_blocks) =
        (inputs.block_len, inputs.width(), inputs.blocks());
    let strip_blocks = input_blocks.div_ceil(input_blocks.div_ceil(STRIP_COLUMNS / block_len));
    for first_block in (0..input_blocks).step_by(strip_blocks) {
        let start = first_block * block_len;
        let columns = start..(start + strip_blocks * block_len).min(inputs.columns);
        let (width, blocks) =
            (columns.len().next_multiple_of(LANES), columns.len().div_ceil(block_len));
        strip.fill(weights, rows.clone(), columns, block_len);

        let mut tiles = [[[0.0; LANES]; ROWS]; STRIP_PANELS];
        let mut upcoming = routes.chunks(ROWS).skip(1);
        let lines = width.div_ceil(LINE_VALUES).div_ceil(rows.len().div_ceil(LANES));
        for routes in routes.chunks(ROWS) {
            // Wide inputs do not stay in the cache from one strip to the next.
            let next = upcoming.next().filter(|_| inputs.columns >= 4096).unwrap_or_default();
            let (mut values, mut roundings) = ([&[][..]; ROWS], [&[][..]; ROWS]);
            for row in 0..ROWS {
                // A short tile repeats its last row.
                let input = routes[row.min(routes.len() - 1)].input;
                values[row] = &inputs.values[input * input_width + start..][..width];
                roundings[row] = &inputs.roundings[input * input_blocks + first_block..][..blocks];
            }
            let panels = strip.pairs.chunks(width / 2).zip(strip.roundings.chunks(blocks));
            for (index, ((panel, panel_roundings), sums)) in panels.zip(&mut tiles).enumerate() {
                for route in routes {
                    avx2::prefetch(output.address(route.output, rows.start + index * LANES));
                }
                for route in next {
                    let ahead = inputs.values[route.input * input_width + start..].as_ptr();
                    for line in index * lines..(index + 1) * lines {
                        avx2::prefetch(ahead.wrapping_add(line * LINE_VALUES));
                    }
                }
                for (block, pairs) in panel.chunks(block_len / 2).enumerate() {
                    let mut block_values = values;
                    let mut block_roundings = [&roundings[0][block]; ROWS];
                    for row in 0..ROWS {
                        block_values[row] = &values[row][block * block_len..];
                        block_roundings[row] = &roundings[row][block];
                    }
                    *sums = avx2::multiply_add(
                        block_values,
                        block_roundings,
                        pairs,
                        &panel_roundings[block],
                        (block > 0).then_some(sums),
                    );
                }
            }
            for (row, route) in routes.iter().enumerate() {
                // SAFETY: the caller gives this part to this thread alone.
                let part = unsafe { output.part(route.output, rows.clone()) };
                let (whole, rest) = part.as_chunks_mut::<LANES>();
                for (part, sums) in whole.iter_mut().zip(&tiles) {
                    store(part, &sums[row], first_block > 0);
                }
                if !rest.is_empty() {
                    store(rest, &tiles[whole.len()][row], first_block > 0);
                }
            }
        }
    }
}

#[inline(always)]
fn store(output: &mut [f32], sums: &[f32; LANES], accumulate: bool) {
    if accumulate {
        output.iter_mut().zip(sums).for_each(|(output, sum)| *output += sum);
    } else {
        output.copy_from_slice(&sums[..output.len()]);
    }
}
