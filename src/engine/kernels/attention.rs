//! Attention over the cells that each query can see, so that other requests in the cache cost
//! nothing. Every sum over cells is a sum of integers: their order cannot change a bit.

use std::cell::RefCell;

use bytemuck::Zeroable;
use half::f16;

use super::avx2::{
    self, LANES, LARGEST_FACTOR, Pairs, PanelRounding, ROWS, Rounding, Scores, Tile,
};
use super::matrix::{Matrix, Output};
use super::team::Team;

/// Values keep 14 bits, three more than the cache has. The rest of an `i32` is for the weights.
const LARGEST_VALUE: f32 = 8_191.0;
const LARGEST_WEIGHT: f32 = 32_767.0;
const LARGEST_WEIGHT_SUM: f32 = 260_000.0;
/// Rounding errors add up over cells. A query that sees more gets a second digit in its weights.
const CELLS_FOR_ONE_DIGIT: usize = 1024;
/// Rounding may add a half to each weight, which has to fit in the sum as well.
pub const MOST_CELLS: usize = 1 << 18;

pub struct Attention<'a> {
    /// For each head, a row a token.
    pub queries: Vec<Matrix<'a>>,
    /// For each group of heads, a row a cell. The number of cells is a multiple of 16.
    pub keys: Vec<Matrix<'a>>,
    pub values: Vec<Matrix<'a>>,
    /// A row a token: minus infinity hides a cell, and anything else is added to its score.
    pub mask: &'a [f16],
    pub scale: f32,
    pub soft_cap: Option<f32>,
    /// What each head multiplies the mask by: 1, or its ALiBi slope.
    pub slopes: Vec<f32>,
    /// For each head, the score of one more cell whose value is zero.
    pub sinks: Option<&'a [f32]>,
}

/// The blocks of 16 cells in which a token sees any, as a bit set, and how many cells it sees.
#[derive(Clone, Default)]
struct Sight {
    blocks: Vec<u64>,
    cells: usize,
}

/// One layer's keys and values, rounded: for each group of heads, each block of 16 cells.
#[derive(Default)]
pub struct RoundedCache {
    keys: Vec<Pairs>,
    key_roundings: Vec<PanelRounding>,
    /// In a block, each 16 dimensions of all its cells lie together.
    values: Vec<[Pairs; LANES / 2]>,
    value_steps: Vec<[f32; LANES]>,
}

#[derive(Default)]
struct Scratch {
    decoded: Vec<f32>,
    rounded: Vec<i16>,
    blocks: Vec<usize>,
    scores: Vec<Tile<f32>>,
    digits: Vec<Tile<i16>>,
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// A row of a tile.
#[derive(Clone, Copy)]
struct Query {
    token: usize,
    head: usize,
}

/// How one query's weights become integers.
#[derive(Clone, Copy, Default)]
struct Digits {
    /// What to multiply the weights by for the first digit, and what is left for the second.
    factors: [f32; 2],
    /// What a unit of each digit adds to the result.
    worth: [f32; 2],
}

impl Attention<'_> {
    fn blocks(&self) -> usize {
        self.keys[0].rows / LANES
    }

    fn key_width(&self) -> usize {
        self.keys[0].columns.next_multiple_of(LANES)
    }

    fn value_parts(&self) -> usize {
        self.values[0].columns.div_ceil(LANES)
    }

    fn mask_row(&self, token: usize) -> &[[f16; LANES]] {
        &self.mask.as_chunks().0[token * self.blocks()..][..self.blocks()]
    }

    /// Writes a row for each token and head, in that order.
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn run(&self, cache: &mut RoundedCache, output: &Output, team: &Team) {
        let tokens = self.queries[0].rows;
        let mut sights = vec![Sight::default(); tokens];
        team.share(sights.chunks_mut(16).enumerate(), |(task, sights)| {
            for (token, sight) in (task * 16..).zip(sights) {
                *sight = self.sight(token);
            }
        });
        self.round_cache(cache, team);

        const TASK_ROWS: usize = 8 * ROWS;
        let group_size = self.queries.len() / self.keys.len();
        let rows = tokens * group_size;
        let tasks = (0..self.keys.len())
            .flat_map(|group| (0..rows).step_by(TASK_ROWS).map(move |start| (group, start)));
        team.share(tasks, |(group, start)| {
            let scratch = &mut SCRATCH.take();
            for first in (start..rows.min(start + TASK_ROWS)).step_by(ROWS) {
                // A short tile repeats its last row.
                let queries = std::array::from_fn(|row| {
                    let row = (first + row).min(rows - 1);
                    Query { token: row / group_size, head: group * group_size + row % group_size }
                });
                find_blocks(queries.map(|query| &sights[query.token]), &mut scratch.blocks);
                self.score(queries, group, cache, scratch);
                let mut digits = [Digits::default(); ROWS];
                for (row, query) in queries.into_iter().enumerate() {
                    digits[row] =
                        self.soften(query, sights[query.token].cells, row, group, cache, scratch);
                }
                let mut results = queries.iter().take(rows - first).map(|query| {
                    let row = query.token * self.queries.len() + query.head;
                    // SAFETY: each token and head is in one tile, and is taken from it once.
                    unsafe { output.part(row, 0..self.values[0].columns) }
                });
                let results = std::array::from_fn(|_| results.next().unwrap_or_default());
                self.mix(digits, group, cache, scratch, results);
            }
            SCRATCH.set(std::mem::take(scratch));
        });
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    fn sight(&self, token: usize) -> Sight {
        let mut sight = Sight { blocks: vec![0; self.blocks().div_ceil(64)], cells: 0 };
        for (block, mask) in self.mask_row(token).iter().enumerate() {
            let visible = avx2::count_visible(mask);
            if visible > 0 {
                sight.blocks[block / 64] |= 1 << (block % 64);
                sight.cells += visible;
            }
        }
        sight
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    fn round_cache(&self, cache: &mut RoundedCache, team: &Team) {
        let (blocks, width, parts) = (self.blocks(), self.key_width(), self.value_parts());
        let count = self.keys.len() * blocks;
        cache.keys.resize(count * width / 2, Pairs::zeroed());
        cache.key_roundings.resize(count, PanelRounding::default());
        cache.values.resize(count * parts, Zeroable::zeroed());
        cache.value_steps.resize(count, [0.0; LANES]);
        let keys = cache.keys.chunks_mut(width / 2).zip(&mut cache.key_roundings);
        let values = cache.values.chunks_mut(parts).zip(&mut cache.value_steps);
        team.share(
            keys.zip(values).enumerate(),
            |(index, ((panel, roundings), (pairs, steps)))| {
                let mut scratch = SCRATCH.take();
                let Scratch { decoded, rounded, .. } = &mut scratch;
                let (keys, values) = (&self.keys[index / blocks], &self.values[index / blocks]);
                let first = index % blocks * LANES;
                rounded.resize(LANES * width, 0);
                for (lane, rounded) in rounded.chunks_mut(width).enumerate() {
                    let key = keys.read(first + lane, 0..keys.columns, decoded);
                    roundings.set(lane, avx2::round(key, LARGEST_FACTOR, rounded));
                }
                avx2::interleave(rounded, panel);

                rounded.resize(LANES * parts * LANES, 0);
                for (lane, rounded) in rounded.chunks_mut(parts * LANES).enumerate() {
                    let value = values.read(first + lane, 0..values.columns, decoded);
                    steps[lane] = avx2::round(value, LARGEST_VALUE, rounded).step;
                }
                for (pair, cells) in rounded.as_chunks().0.chunks(2 * parts).enumerate() {
                    for (part, pairs) in pairs.iter_mut().enumerate() {
                        pairs[pair] = avx2::pair_up(&cells[part], &cells[parts + part]);
                    }
                }
                SCRATCH.set(scratch);
            },
        );
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    fn score(
        &self,
        queries: [Query; ROWS],
        group: usize,
        cache: &RoundedCache,
        scratch: &mut Scratch,
    ) {
        let width = self.key_width();
        scratch.rounded.resize(ROWS * width, 0);
        let mut roundings = [Rounding::default(); ROWS];
        for (row, rounded) in scratch.rounded.chunks_mut(width).enumerate() {
            let matrix = &self.queries[queries[row].head];
            let query = matrix.read(queries[row].token, 0..matrix.columns, &mut scratch.decoded);
            roundings[row] = avx2::round(query, LARGEST_FACTOR, rounded);
            roundings[row].step *= self.scale;
        }
        let rows = std::array::from_fn(|row| &scratch.rounded[row * width..]);
        scratch.scores.resize(scratch.blocks.len(), Zeroable::zeroed());
        let first = group * self.blocks();
        for (&block, scores) in scratch.blocks.iter().zip(&mut scratch.scores) {
            let panel = &cache.keys[(first + block) * width / 2..][..width / 2];
            *scores = avx2::multiply_add(
                rows,
                roundings.each_ref(),
                panel,
                &cache.key_roundings[first + block],
                None,
            );
        }
        if let Some(cap) = self.soft_cap {
            scratch.scores.iter_mut().for_each(|scores| avx2::soft_cap(scores, cap));
        }
    }

    /// Turns one row's scores into weights, and chooses how to round them.
    #[target_feature(enable = "avx2,fma,f16c")]
    fn soften(
        &self,
        query: Query,
        cells: usize,
        row: usize,
        group: usize,
        cache: &RoundedCache,
        Scratch { blocks, scores, .. }: &mut Scratch,
    ) -> Digits {
        let (mask, steps) =
            (self.mask_row(query.token), &cache.value_steps[group * self.blocks()..]);
        let mut row = Scores { tiles: scores, blocks, index: row };
        let highest = avx2::apply_mask(&mut row, mask, self.slopes[query.head]);
        let (sum, largest) = avx2::exponentiate(&mut row, steps, highest);
        if highest.is_nan() || highest == f32::INFINITY || largest.is_nan() {
            return Digits { factors: [0.0; 2], worth: [f32::NAN, 0.0] };
        }
        if largest < 1e-30 {
            return Digits::default();
        }

        let sum = sum + self.sinks.map_or(0.0, |sinks| (sinks[query.head] - highest).exp());
        let spread = avx2::scaled_sum(&row, 1.0 / largest);
        let room = LARGEST_WEIGHT_SUM - cells as f32 / 2.0;
        let first = LARGEST_WEIGHT.min(room / spread) / largest;
        let worth = 1.0 / first / sum;
        if cells <= CELLS_FOR_ONE_DIGIT {
            return Digits { factors: [first, 0.0], worth: [worth, 0.0] };
        }
        let second = 2.0 * room / cells as f32;
        Digits { factors: [first, second], worth: [worth, worth / second] }
    }

    /// Sums the cells' values by their weights.
    #[target_feature(enable = "avx2,fma,f16c")]
    fn mix(
        &self,
        digits: [Digits; ROWS],
        group: usize,
        cache: &RoundedCache,
        scratch: &mut Scratch,
        mut results: [&mut [f32]; ROWS],
    ) {
        let parts = self.value_parts();
        let values = &cache.values[group * self.blocks() * parts..];
        scratch.digits.resize(scratch.blocks.len(), Zeroable::zeroed());
        results.iter_mut().for_each(|result| result.fill(0.0));
        // A row that needs no second digit gets zeros there, which leave its result as it is.
        let needed = 1 + usize::from(digits.iter().any(|digits| digits.factors[1] > 0.0));
        for digit in 0..needed {
            for (weights, rounded) in scratch.scores.iter_mut().zip(&mut scratch.digits) {
                for row in 0..ROWS {
                    rounded[row] = avx2::take_digit(&mut weights[row], digits[row].factors[digit]);
                }
            }
            for part in 0..parts {
                let sums =
                    avx2::weighted_sums(&scratch.digits, &scratch.blocks, &values[part..], parts);
                for ((result, sums), digits) in results.iter_mut().zip(&sums).zip(&digits) {
                    let result = result.get_mut(part * LANES..).unwrap_or_default();
                    for (result, &sum) in result.iter_mut().zip(sums) {
                        *result += sum as f32 * digits.worth[digit];
                    }
                }
            }
        }
    }
}

/// Lists the blocks that any of the tokens sees.
fn find_blocks(sights: [&Sight; ROWS], blocks: &mut Vec<usize>) {
    blocks.clear();
    for word in 0..sights[0].blocks.len() {
        let mut bits = sights.iter().fold(0, |bits, sight| bits | sight.blocks[word]);
        while bits != 0 {
            blocks.push(word * 64 + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}
