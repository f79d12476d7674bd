//! Rounds the inputs of matrix products.

use super::rows::{Chain, Rows};
use super::simd::{self, Aligned, Factors, LANES, Rounding, Vector};
use super::team::Team;

/// Shorter blocks are more exact, and longer ones convert their sums to floats less often. A wide
/// model averages its rounding errors over more terms, and can afford the longer.
fn longest_block(columns: usize) -> usize {
    if columns < 2048 { 576 } else { 1024 }
}

/// Values of an input block that are multiplied as floats.
const OUTLIERS: usize = 4;

/// Inputs, rounded once for every product that reads them.
#[derive(Default)]
pub struct Rounded {
    pub columns: usize,
    pub blocks: usize,
    pub block_len: usize,
    values: Aligned<i16>,
    roundings: Vec<Rounding<OUTLIERS>>,
}

impl Rounded {
    /// Runs the chain on the way, which may be what makes the rows.
    pub fn fill<V: Vector>(&mut self, rows: Rows, chain: &mut Chain<V>, team: &Team) {
        self.columns = rows.columns;
        let blocks = self.columns.div_ceil(longest_block(self.columns));
        self.block_len = self.columns.div_ceil(blocks).next_multiple_of(32);
        self.blocks = self.columns.div_ceil(self.block_len);
        let (width, blocks, block_len) = (self.width(), self.blocks, self.block_len);
        self.values.resize(rows.count() * width);
        self.roundings.resize(self.roundings.len().max(rows.count() * blocks), Rounding::default());
        let share = rows.in_a_task();
        let slots =
            self.values.chunks_mut(share * width).zip(self.roundings.chunks_mut(share * blocks));
        let tasks = slots.map(|slots| (slots, Aligned::default()));
        chain.feed(rows, tasks, team, |((values, roundings), copy), place, row| {
            let rounded = values[place * width..][..width].chunks_mut(block_len);
            let slots = rounded.zip(&mut roundings[place * blocks..]);
            for (block, (rounded, rounding)) in row.chunks(block_len).zip(slots) {
                *rounding = simd::round_without_outliers::<V, OUTLIERS>(block, copy, rounded);
            }
        });
    }

    /// One block of the inputs of the tile that starts at `first`.
    #[inline(always)]
    pub fn factors<const N: usize>(
        &self,
        routes: &[Route],
        first: usize,
        block: usize,
        width: usize,
    ) -> Factors<'_, N, OUTLIERS> {
        let (mut values, mut roundings) = ([&[][..]; N], [&self.roundings[0]; N]);
        for row in 0..N {
            let input = routes[simd::tile_row(first, row, routes.len())].input;
            values[row] = &self.values[input * self.width() + block * self.block_len..][..width];
            roundings[row] = &self.roundings[input * self.blocks + block];
        }
        Factors::new(values, roundings)
    }

    /// Where `factors` would read. Only for prefetching.
    #[inline(always)]
    pub fn starts<const N: usize>(
        &self,
        routes: &[Route],
        first: usize,
        block: usize,
    ) -> [*const i16; N] {
        let start = self.values[block * self.block_len..].as_ptr();
        std::array::from_fn(|row| {
            start
                .wrapping_add(routes[simd::tile_row(first, row, routes.len())].input * self.width())
        })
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
