//! Integer dot products on the tile unit of Intel's Xeons.
//!
//! It multiplies bytes, so a value is split into a signed high byte and an unsigned low one. The
//! four products of those add up to exactly what 16-bit arithmetic gives.

use std::arch::asm;

use bytemuck::{Pod, Zeroable, cast, cast_slice};

use super::{Aligned, Factors, LANES, Pairs, Panels, Vector, enabled};

pub const AMX_ROWS: usize = 16;
/// How many values of a block one step multiplies.
const DEPTH: usize = 64;

/// The high and the low bytes of a step, each as a tile.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Step {
    high: [Pairs; AMX_ROWS],
    low: [Pairs; AMX_ROWS],
}

impl Step {
    /// Makes a row of both tiles from two vectors of 16-bit values, whose bytes take turns. The
    /// order does not matter, as both sides of a product have it.
    #[inline(always)]
    fn set<V: Vector>(&mut self, row: usize, first: V, second: V) {
        let (even, odd, byte) = (V::splat(0x00ff_00ffu32), V::splat(0xff00_ff00u32), V::splat(8));
        self.high[row] = cast(first.shift_right_u32(byte).and(even).or(second.and(odd)));
        self.low[row] = cast(first.and(even).or(second.shift_left_u32(byte).and(odd)));
    }
}

/// Panels and factors in bytes.
#[derive(Default)]
pub struct Amx {
    panels: Aligned<Step>,
    factors: Aligned<Step>,
}

impl Amx {
    /// Takes in the panel that `multiply` will find at `index`.
    pub fn set_panel<V: Vector>(&mut self, index: usize, pairs: &[Pairs]) {
        let steps = pairs.len().div_ceil(DEPTH / 2);
        let slots = &mut self.panels.resize((index + 1) * steps)[index * steps..];
        enabled!(V, {
            for (step, pairs) in slots.iter_mut().zip(pairs.chunks(DEPTH / 2)) {
                let at = |place| pairs.get(place).copied().unwrap_or(Pairs::zeroed());
                for row in 0..AMX_ROWS {
                    step.set::<V>(row, cast(at(row)), cast(at(AMX_ROWS + row)));
                }
            }
        });
    }

    /// Runs `work` with this thread's tiles set up for `multiply`.
    #[inline(always)]
    pub fn with_tiles<V: Vector>(work: impl FnOnce()) {
        assert!(V::HAS_AMX);
        let mut shapes = [0u8; 64];
        shapes[0] = 1;
        for tile in 0..8 {
            (shapes[16 + 2 * tile], shapes[48 + tile]) = (DEPTH as u8, AMX_ROWS as u8);
        }
        // SAFETY: the vector stands for AMX, and the compiler keeps nothing in the tiles.
        unsafe { asm!("ldtilecfg [{}]", in(reg) &shapes, options(nostack, readonly)) };
        work();
        // SAFETY: as above.
        unsafe { asm!("tilerelease", options(nostack, nomem)) };
    }

    /// Gives `take` each panel's index, a row's, and that row's dot products with the panel.
    ///
    /// # Safety
    /// To be called within `with_tiles`.
    #[inline(always)]
    pub unsafe fn multiply<V: Vector, const N: usize, const OUTLIERS: usize>(
        &mut self,
        factors: &Factors<N, OUTLIERS>,
        panels: Panels,
        mut take: impl FnMut(usize, usize, V),
    ) {
        let steps = self.factors.resize(factors.rows[0].len().div_ceil(DEPTH));
        for (row, values) in factors.rows.iter().enumerate() {
            let (whole, rest) = values.as_chunks::<DEPTH>();
            for (step, &values) in steps.iter_mut().zip(whole) {
                let [first, second]: [V; 2] = cast(values);
                step.set(row, first, second);
            }
            if let Some(last) = steps.get_mut(whole.len()) {
                let mut padded = [[0; LANES]; DEPTH / LANES];
                for (slot, group) in padded.iter_mut().zip(cast_slice::<_, [i16; LANES]>(rest)) {
                    *slot = *group;
                }
                let [first, second]: [V; 2] = cast(padded);
                last.set(row, first, second);
            }
        }

        // The vector units finish one panel, a few rows a step, while the tiles work on the next.
        let (count, rows_a_step) = (panels.roundings.len(), N.div_ceil(steps.len()));
        let (mut sums, stored) = ([[Pairs::zeroed(); AMX_ROWS]; 3], &*self.panels);
        for index in 0..=count {
            let before = factors.panel(panels, index.saturating_sub(1));
            let mut row = if index == 0 { N } else { 0 };
            for (place, step) in steps.iter().enumerate() {
                if index < count {
                    // SAFETY: the tiles are set up.
                    unsafe { accumulate(step, &stored[index * steps.len() + place], place == 0) };
                }
                let end = N.min(row + rows_a_step);
                while row < end {
                    let [high, middle, low]: [V; 3] =
                        cast([sums[0][row], sums[1][row], sums[2][row]]);
                    let upper = high.shift_left_u32(V::splat(8)).add_i32(middle);
                    let dots = upper.shift_left_u32(V::splat(8)).add_i32(low);
                    take(index - 1, row, factors.real(row, dots, before));
                    row += 1;
                }
            }
            if index < count {
                // SAFETY: the tiles are set up, and `sums` holds three.
                unsafe {
                    asm!(
                        "tilestored [{sums} + {stride}], tmm0",
                        "tilestored [{sums} + {stride} + 1024], tmm1",
                        "tilestored [{sums} + {stride} + 2048], tmm2",
                        sums = in(reg) &mut sums, stride = in(reg) DEPTH,
                        options(nostack, preserves_flags),
                    );
                }
            }
        }
    }
}

/// Adds a step's high, mixed and low products to tiles 0, 1 and 2. A panel is read once, so it is
/// kept from pushing the factors out of the first-level cache.
///
/// # Safety
/// The tiles are set up.
#[inline(always)]
unsafe fn accumulate(factors: &Step, panel: &Step, is_first: bool) {
    // SAFETY: a step holds two tiles.
    unsafe {
        if is_first {
            asm!("tilezero tmm0", "tilezero tmm1", "tilezero tmm2", options(nostack, nomem));
        }
        asm!(
            "tileloadd tmm4, [{factors} + {stride}]",
            "tileloaddt1 tmm6, [{panel} + {stride}]",
            "tdpbssd tmm0, tmm4, tmm6",
            "tileloadd tmm5, [{factors} + {stride} + 1024]",
            "tdpbusd tmm1, tmm5, tmm6",
            "tileloaddt1 tmm7, [{panel} + {stride} + 1024]",
            "tdpbsud tmm1, tmm4, tmm7",
            "tdpbuud tmm2, tmm5, tmm7",
            factors = in(reg) factors, panel = in(reg) panel, stride = in(reg) DEPTH,
            options(nostack, readonly, preserves_flags),
        );
    }
}
