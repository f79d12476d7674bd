//! Attention over the cells that each query can see, so that other requests in the cache cost
//! nothing. Every sum over cells is a sum of integers: their order cannot change a bit.

use std::cell::RefCell;

use bytemuck::cast;
use half::f16;

use super::cache::{RoundedCache, RoundedGroup};
use super::matrix::{Matrix, Output, TileRows};
use super::sights::{Sight, Sights, find_blocks};
use super::simd::{
    self, Aligned, Factors, LANES, LARGEST_FACTOR, Panels, ROWS, Rounding, Tile, Vector, enabled,
};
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
    decoded: Aligned<f32>,
    rounded: Aligned<i16>,
    blocks: Vec<usize>,
    scores: Aligned<Tile<f32>>,
    digits: [Aligned<Tile<i16>>; 2],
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
    pub fn run<V: Vector>(
        &self,
        sights: &Sights,
        cache: &mut RoundedCache,
        output: &Output,
        team: &Team,
    ) {
        cache.fill::<V>(&self.keys, &self.values, &sights.blocks, team);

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
                let highest = enabled!(V, self.score::<V>(queries, seeing, sights, cache, scratch));
                let digits =
                    enabled!(V, self.soften::<V>(queries, seeing, highest, cache, scratch));
                enabled!(V, self.mix::<V>(digits, cache, scratch, &results));
            }
            SCRATCH.set(std::mem::take(scratch));
        });
    }

    /// A group's rows go by token, and then by head.
    #[inline]
    fn tile(&self, group: usize, first: usize) -> [Query; ROWS] {
        let group_size = self.queries.len() / self.keys.len();
        std::array::from_fn(|row| {
            let row = simd::tile_row(first, row, self.queries[0].rows * group_size);
            Query { token: row / group_size, head: group * group_size + row % group_size }
        })
    }

    /// Scores the cells of the tile's blocks, and returns each row's highest.
    #[inline(always)]
    fn score<V: Vector>(
        &self,
        queries: [Query; ROWS],
        seeing: [&Sight; ROWS],
        sights: &Sights,
        cache: &RoundedGroup,
        scratch: &mut Scratch,
    ) -> [f32; ROWS] {
        let width = self.keys[0].columns.next_multiple_of(LANES);
        scratch.rounded.resize(ROWS * width);
        let mut roundings = [Rounding::default(); ROWS];
        for (row, rounded) in scratch.rounded.chunks_mut(width).enumerate() {
            let matrix = &self.queries[queries[row].head];
            let query =
                matrix.read::<V>(queries[row].token, 0..matrix.columns, &mut scratch.decoded);
            roundings[row] = simd::round::<V>(query, LARGEST_FACTOR, rounded);
            roundings[row].step *= self.scale;
        }
        let mut rows = [&[][..]; ROWS];
        for (row, rounded) in rows.iter_mut().zip(scratch.rounded.chunks(width)) {
            *row = rounded;
        }
        let panels = Panels { pairs: &cache.keys, roundings: &cache.key_roundings };
        let (blocks, hidden) = (&scratch.blocks[..], V::splat(f32::NEG_INFINITY));
        let (tiles, mut highest) = (scratch.scores.resize(blocks.len()), [hidden; ROWS]);
        Factors::new(rows, roundings.each_ref()).multiply::<V, 4>(
            panels,
            blocks.len(),
            |place| blocks[place],
            #[inline(always)]
            |place, mut scores| {
                let block = blocks[place];
                if self.soft_cap.is_some() || sights.is_biased {
                    scores = self.adjust(queries, &sights.blocks[block], scores);
                }
                for row in 0..ROWS {
                    // Replaced, not added to: a hidden cell may hold another request's NaN.
                    let visible = seeing[row].visible[block];
                    if V::IS_WIDE || visible != u16::MAX {
                        scores[row] = scores[row].where_set(visible, hidden);
                    }
                    highest[row] = highest[row].max(scores[row]);
                }
                tiles[place] = cast(scores);
            },
        );
        let [a, b, c, d] = highest;
        [a.greatest(), b.greatest(), c.greatest(), d.greatest()]
    }

    /// Applies any soft cap, and what the mask adds.
    #[inline(never)]
    fn adjust<V: Vector>(
        &self,
        queries: [Query; ROWS],
        cells: &[u32; LANES],
        mut scores: [V; ROWS],
    ) -> [V; ROWS] {
        enabled!(
            V,
            for (query, scores) in queries.into_iter().zip(&mut scores) {
                if let Some(cap) = self.soft_cap {
                    *scores = simd::soft_cap(*scores, cap);
                }
                let mask = &self.mask[query.token * self.keys[0].rows..];
                let biases = V::widen(cells.map(|cell| mask[cell as usize]));
                *scores = scores.add(biases.mul(V::splat(self.slopes[query.head])));
            }
        );
        scores
    }

    /// Turns the scores into weights, and chooses how to round them.
    #[inline(always)]
    fn soften<V: Vector>(
        &self,
        queries: [Query; ROWS],
        seeing: [&Sight; ROWS],
        highest: [f32; ROWS],
        cache: &RoundedGroup,
        Scratch { blocks, scores, .. }: &mut Scratch,
    ) -> Digits {
        let (sums, largest) = simd::exponentiate::<V>(scores, blocks, &cache.value_steps, highest);
        let spreads = simd::shares_of_largest::<V>(scores, largest);
        let mut digits = Digits::default();
        for (row, query) in queries.into_iter().enumerate() {
            let cells = seeing[row].cells as f32;
            if cells == 0.0 || largest[row] < 1e-20 {
                continue;
            }
            let sink = self.sinks.map_or(0.0, |sinks| (sinks[query.head] - highest[row]).exp());
            let sum = sums[row] + sink * simd::WEIGHT_OF_HIGHEST;
            let room = LARGEST_WEIGHT_SUM - cells / 2.0;
            let spread = spreads[row] + cells * simd::SHARE_ERROR;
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
    #[inline(always)]
    fn mix<V: Vector>(
        &self,
        digits: Digits,
        cache: &RoundedGroup,
        scratch: &mut Scratch,
        results: &TileRows<ROWS>,
    ) {
        let parts = self.values[0].columns.div_ceil(LANES);
        // A row that needs no second digit gets zeros there, which leave its result as it is.
        let needed = 1 + usize::from(digits.factors[1] != [0.0; ROWS]);
        for (digit, rounded) in scratch.digits[..needed].iter_mut().enumerate() {
            let rounded = rounded.resize(scratch.blocks.len());
            simd::take_digit::<V>(&scratch.scores, &digits.factors[..=digit], rounded);
        }
        let mix = Mix {
            digits: &scratch.digits[..needed],
            worth: digits.worth,
            blocks: &scratch.blocks,
            cache,
            parts,
        };
        let in_fours = if V::IS_WIDE { parts / 4 * 4 } else { 0 };
        for part in (0..in_fours).step_by(4) {
            mix.write::<V, 4>(part, results);
        }
        for part in in_fours..parts {
            mix.write::<V, 1>(part, results);
        }
    }
}

/// A tile's rounded weights, and the values that they weigh.
struct Mix<'a> {
    digits: &'a [Aligned<Tile<i16>>],
    worth: [[f32; ROWS]; 2],
    blocks: &'a [usize],
    cache: &'a RoundedGroup,
    /// How many times 16 dimensions a value has.
    parts: usize,
}

impl Mix<'_> {
    #[inline(always)]
    fn write<V: Vector, const PARTS: usize>(&self, first: usize, results: &TileRows<ROWS>) {
        let values = self.cache.values.get(first..).unwrap_or_default();
        let mut totals = [[V::zeroed(); ROWS]; PARTS];
        for (weights, worth) in self.digits.iter().zip(self.worth) {
            simd::add_weighted(weights, worth, self.blocks, values, self.parts, &mut totals);
        }
        for (part, totals) in (first..).zip(totals) {
            for (row, total) in totals.into_iter().enumerate() {
                results.put(row, part * LANES, total, false);
            }
        }
    }
}
