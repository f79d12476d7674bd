//! Attention over the cells that each query can see, so that other requests in the cache cost
//! nothing. Every sum over cells is a sum of integers: their order cannot change a bit.

use std::cell::RefCell;

use bytemuck::Zeroable;
use half::f16;

use super::avx2::{self, LANES, LARGEST_FACTOR, ROWS, Rounding, Tile};
use super::cache::{RoundedCache, RoundedGroup};
use super::matrix::{Matrix, Output, TileRows};
use super::sights::{Sight, Sights, find_blocks};
use super::team::Team;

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

#[derive(Default)]
struct Scratch {
    decoded: Vec<f32>,
    rounded: Vec<i16>,
    blocks: Vec<usize>,
    scores: Vec<Tile<f32>>,
    digits: [Vec<Tile<i16>>; 2],
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// A row of a tile.
#[derive(Clone, Copy)]
struct Query {
    token: usize,
    head: usize,
}

/// How a tile's weights become integers: for each of two digits, a number for each row.
#[derive(Clone, Copy, Default)]
struct Digits {
    /// What to multiply the weights by for the first digit, and what is left for the second.
    factors: [[f32; ROWS]; 2],
    /// What a unit of each digit adds to the result.
    worth: [[f32; ROWS]; 2],
}

impl Attention<'_> {
    /// Writes a row for each token and head, in that order.
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn run(&self, sights: &Sights, cache: &mut RoundedCache, output: &Output, team: &Team) {
        cache.fill(&self.keys, &self.values, &sights.blocks, team);

        const TASK_ROWS: usize = 8 * ROWS;
        let rows = self.queries[0].rows * self.queries.len() / self.keys.len();
        let tasks = (0..self.keys.len())
            .flat_map(|group| (0..rows).step_by(TASK_ROWS).map(move |start| (group, start)));
        team.share(tasks, |(group, start)| {
            let (scratch, cache) = (&mut SCRATCH.take(), &cache.0[group]);
            let mut next = self.tile(group, start);
            for first in (start..rows.min(start + TASK_ROWS)).step_by(ROWS) {
                let queries = std::mem::replace(&mut next, self.tile(group, first + ROWS));
                for Query { token, head } in next {
                    self.queries[head].prefetch(token, 0..self.queries[head].columns);
                }
                let (mut seeing, mut places) = ([&sights.tokens[0]; ROWS], [0; ROWS]);
                for (row, Query { token, head }) in queries.into_iter().enumerate() {
                    seeing[row] = &sights.tokens[token];
                    places[row] = token * self.queries.len() + head;
                }
                // SAFETY: each token and head is in one tile.
                let results = unsafe { output.tile_rows(places) };
                find_blocks(seeing, &mut scratch.blocks);
                let highest = self.score(queries, seeing, sights, cache, scratch);
                let digits = self.soften(queries, seeing, highest, cache, scratch);
                self.mix(digits, cache, scratch, &results);
            }
            SCRATCH.set(std::mem::take(scratch));
        });
    }

    /// A group's rows go by token, and then by head.
    #[inline]
    fn tile(&self, group: usize, first: usize) -> [Query; ROWS] {
        let group_size = self.queries.len() / self.keys.len();
        std::array::from_fn(|row| {
            let row = avx2::tile_row(first, row, self.queries[0].rows * group_size);
            Query { token: row / group_size, head: group * group_size + row % group_size }
        })
    }

    /// Scores the cells of the tile's blocks, and returns each row's highest.
    #[target_feature(enable = "avx2,fma,f16c")]
    fn score(
        &self,
        queries: [Query; ROWS],
        [a, b, c, d]: [&Sight; ROWS],
        sights: &Sights,
        cache: &RoundedGroup,
        scratch: &mut Scratch,
    ) -> [f32; ROWS] {
        let width = self.keys[0].columns.next_multiple_of(LANES);
        scratch.rounded.resize(ROWS * width, 0);
        let mut roundings = [Rounding::default(); ROWS];
        for (row, rounded) in scratch.rounded.chunks_mut(width).enumerate() {
            let matrix = &self.queries[queries[row].head];
            let query = matrix.read(queries[row].token, 0..matrix.columns, &mut scratch.decoded);
            roundings[row] = avx2::round(query, LARGEST_FACTOR, rounded);
            roundings[row].step *= self.scale;
        }
        let mut rows = [&[][..]; ROWS];
        for (row, rounded) in rows.iter_mut().zip(scratch.rounded.chunks(width)) {
            *row = rounded;
        }
        let factors = avx2::Factors::new(rows, roundings.each_ref());
        let mut highest = avx2::Highest::new();
        scratch.scores.resize(scratch.blocks.len(), Zeroable::zeroed());
        for (&block, scores) in scratch.blocks.iter().zip(&mut scratch.scores) {
            let panel = &cache.keys[block * width / 2..][..width / 2];
            *scores = factors.multiply(panel, &cache.key_roundings[block]);
            if self.soft_cap.is_some() || sights.is_biased {
                self.adjust(queries, &sights.blocks[block], scores);
            }
            let visible = [a.visible[block], b.visible[block], c.visible[block], d.visible[block]];
            highest.take_visible(scores, visible);
        }
        highest.of_each_row()
    }

    /// Applies any soft cap, and what the mask adds.
    #[inline(never)]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn adjust(&self, queries: [Query; ROWS], cells: &[u32; LANES], scores: &mut Tile<f32>) {
        if let Some(cap) = self.soft_cap {
            avx2::soft_cap(scores, cap);
        }
        for (query, scores) in queries.into_iter().zip(scores) {
            let mask = &self.mask[query.token * self.keys[0].rows..];
            let mut biases = [0.0; LANES];
            avx2::widen(&cells.map(|cell| mask[cell as usize]), &mut biases);
            for (score, bias) in scores.iter_mut().zip(biases) {
                *score += self.slopes[query.head] * bias;
            }
        }
    }

    /// Turns the scores into weights, and chooses how to round them.
    #[target_feature(enable = "avx2,fma,f16c")]
    fn soften(
        &self,
        queries: [Query; ROWS],
        seeing: [&Sight; ROWS],
        highest: [f32; ROWS],
        cache: &RoundedGroup,
        Scratch { blocks, scores, .. }: &mut Scratch,
    ) -> Digits {
        let (sums, largest) = avx2::exponentiate(scores, blocks, &cache.value_steps, highest);
        let spreads = avx2::shares_of_largest(scores, largest);
        let mut digits = Digits::default();
        for (row, query) in queries.into_iter().enumerate() {
            let cells = seeing[row].cells as f32;
            if cells == 0.0 || largest[row] < 1e-20 {
                continue;
            }
            let sink = self.sinks.map_or(0.0, |sinks| (sinks[query.head] - highest[row]).exp());
            let sum = sums[row] + sink * avx2::WEIGHT_OF_HIGHEST;
            let room = LARGEST_WEIGHT_SUM - cells / 2.0;
            let spread = spreads[row] + cells * avx2::SHARE_ERROR;
            // Anything that is not finite has made `largest`, and now the result, NaN.
            let first = LARGEST_WEIGHT.min(room / spread) / largest[row];
            (digits.factors[0][row], digits.worth[0][row]) = (first, 1.0 / first / sum);
            if cells > CELLS_FOR_ONE_DIGIT as f32 {
                digits.factors[1][row] = 2.0 * room / cells;
                digits.worth[1][row] = digits.worth[0][row] / digits.factors[1][row];
            }
        }
        digits
    }

    /// Sums the cells' values by their weights.
    #[target_feature(enable = "avx2,fma,f16c")]
    fn mix(&self, digits: Digits, cache: &RoundedGroup, scratch: &mut Scratch, results: &TileRows) {
        let parts = self.values[0].columns.div_ceil(LANES);
        // A row that needs no second digit gets zeros there, which leave its result as it is.
        let needed = 1 + usize::from(digits.factors[1] != [0.0; ROWS]);
        for (digit, rounded) in scratch.digits[..needed].iter_mut().enumerate() {
            rounded.resize(scratch.blocks.len(), Zeroable::zeroed());
            avx2::take_digit(&scratch.scores, &digits.factors[..=digit], rounded);
        }
        for part in 0..parts {
            let (mut mixed, values) =
                (Tile::zeroed(), cache.values.get(part..).unwrap_or_default());
            for (rounded, worth) in scratch.digits[..needed].iter().zip(digits.worth) {
                mixed = avx2::add_weighted(rounded, worth, &scratch.blocks, values, parts, mixed);
            }
            results.store(part * LANES, mixed);
        }
    }
}
