//! Tiles of integer dot products, where most of the time goes.

use bytemuck::cast;

use super::{LANES, Pairs, Panels, ROWS, Rounding, Tile, Vector, tile_row, winograd};

/// `N` rounded blocks of one length, to be multiplied by many panels.
pub struct Factors<'a, const N: usize, const OUTLIERS: usize> {
    pub(super) rows: [&'a [i16]; N],
    roundings: [&'a Rounding<OUTLIERS>; N],
}

impl<'a, const N: usize, const OUTLIERS: usize> Factors<'a, N, OUTLIERS> {
    #[inline(always)]
    pub fn new(rows: [&'a [i16]; N], roundings: [&'a Rounding<OUTLIERS>; N]) -> Self {
        let len = rows[0].len();
        assert!(len > 0 && len.is_multiple_of(LANES) && rows.iter().all(|row| row.len() == len));
        let outliers = roundings.iter().flat_map(|rounding| &rounding.outliers);
        assert!(
            outliers.fold(0, |last, outlier| last.max(outlier.offset as usize)) < LANES * 2 * len
        );
        Self { rows, roundings }
    }

    /// Multiplies by `count` panels, of which `which` gives the indices. `take` gets a panel's
    /// place among them, and each row's dot products with its 16 blocks.
    ///
    /// Wide vectors go through `AT_ONCE` panels together. Narrow ones take four rows.
    #[inline(always)]
    pub fn multiply<V: Vector, const AT_ONCE: usize>(
        &self,
        panels: Panels,
        count: usize,
        which: impl Fn(usize) -> usize,
        mut take: impl FnMut(usize, [V; N]),
    ) {
        for first in (0..count).step_by(if V::IS_WIDE { AT_ONCE } else { 1 }) {
            let mut dots = [[V::zeroed(); N]; AT_ONCE];
            if V::IS_WIDE {
                let mut group = [&[][..]; AT_ONCE];
                for (place, pairs) in group.iter_mut().enumerate() {
                    *pairs = self.panel(panels, which(tile_row(first, place, count))).0;
                }
                dots = self.plain_dots(group);
            } else {
                dots[0].copy_from_slice(&self.winograd_dots(panels, which(first)));
            }
            for (place, mut sums) in (first..count).zip(dots) {
                let panel = self.panel(panels, which(place));
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = self.real(row, *sum, panel);
                }
                take(place, sums);
                if !V::IS_WIDE {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn panel<'p>(&self, panels: Panels<'p>, index: usize) -> Panel<'p> {
        let len = self.rows[0].len() / 2;
        Panel(&panels.pairs[index * len..][..len], &panels.roundings[index].step)
    }

    #[inline(always)]
    fn plain_dots<V: Vector, const PANELS: usize>(
        &self,
        panels: [&[Pairs]; PANELS],
    ) -> [[V; N]; PANELS] {
        let mut dots = [[V::zeroed(); N]; PANELS];
        for at in 0..self.rows[0].len() / 2 {
            for (row, values) in self.rows.iter().enumerate() {
                // SAFETY: the rows are equally long, and the panels have a `Pairs` for each pair.
                unsafe {
                    let pair = V::splat(values.as_ptr().cast::<[i16; 2]>().add(at).read());
                    for (dots, panel) in dots.iter_mut().zip(panels) {
                        dots[row] = dots[row].add_pair_dots(pair, cast(*panel.get_unchecked(at)));
                    }
                }
            }
        }
        dots
    }

    #[inline(always)]
    fn winograd_dots<V: Vector>(&self, panels: Panels, index: usize) -> [V; ROWS] {
        let ends = self.rows.map(|row| row.as_ptr_range().end);
        let start = cast(panels.roundings[index].minus_own_term);
        // SAFETY: every vector has AVX2, and the panel is as long as the rows.
        let mut dots = unsafe { winograd::dots::<V>(&ends, self.panel(panels, index).0, start) };
        for (dots, rounding) in dots.iter_mut().zip(self.roundings) {
            *dots = dots.sub_i32(V::splat(rounding.own_term));
        }
        dots
    }

    /// One row's integer dot products as real ones, with its outliers.
    #[inline(always)]
    pub(super) fn real<V: Vector>(&self, row: usize, dots: V, Panel(pairs, steps): Panel) -> V {
        let rounding = self.roundings[row];
        let mut real = dots.i32_to_f32().mul(V::splat(rounding.step));
        for outlier in &rounding.outliers {
            // SAFETY: `new` found the offset, which is that of a `Pairs`, within such a panel.
            let pairs: V = cast(unsafe { *pairs.as_ptr().byte_add(outlier.offset as usize) });
            let factors = pairs.pair_dots(V::splat(outlier.place)).i32_to_f32();
            real = factors.mul_add(V::splat(outlier.value), real);
        }
        real.mul(cast(*steps))
    }
}

/// A panel that is as long as the factors that gave it, and its steps.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a>(&'a [Pairs], &'a [f32; LANES]);

/// For four rows of weights, adds the weighted sums of `PARTS` times 16 dimensions of the cells'
/// values, times each row's worth. Each block has its values `stride` after those of the one before.
#[inline(always)]
pub fn add_weighted<V: Vector, const PARTS: usize>(
    weights: &[Tile<i16>],
    worth: [f32; ROWS],
    blocks: &[usize],
    values: &[[Pairs; LANES / 2]],
    stride: usize,
    totals: &mut [[V; ROWS]; PARTS],
) {
    let mut sums = [[V::zeroed(); ROWS]; PARTS];
    // An opaque length keeps the compiler from unrolling the loop and spilling the sums.
    let pairs = std::hint::black_box(LANES / 2).min(LANES / 2);
    for (weights, &block) in weights.iter().zip(blocks) {
        let values = &values[block * stride..][..PARTS];
        for pair in 0..pairs {
            for (row, weights) in weights.iter().enumerate() {
                let weight = V::splat(weights.as_chunks::<2>().0[pair]);
                for (sums, values) in sums.iter_mut().zip(values) {
                    sums[row] = sums[row].add_pair_dots(weight, cast(values[pair]));
                }
            }
        }
    }
    for (totals, sums) in totals.iter_mut().zip(sums) {
        for row in 0..ROWS {
            totals[row] = sums[row].i32_to_f32().mul_add(V::splat(worth[row]), totals[row]);
        }
    }
}
