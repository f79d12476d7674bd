//! Tiles of integer dot products, where most of the time goes.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{LANES, Pairs, PanelRounding, ROWS, Rounding, Tile, halves};

/// Asks for memory that will be needed soon.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn prefetch<T>(address: *const T) {
    _mm_prefetch::<_MM_HINT_T0>(address.cast());
}

/// Four rounded blocks of one length, to be multiplied by many panels.
pub struct Factors<'a, const OUTLIERS: usize> {
    ends: [*const i16; ROWS],
    len: usize,
    roundings: [&'a Rounding<OUTLIERS>; ROWS],
}

impl<'a, const OUTLIERS: usize> Factors<'a, OUTLIERS> {
    #[inline]
    pub fn new(rows: [&'a [i16]; ROWS], roundings: [&'a Rounding<OUTLIERS>; ROWS]) -> Self {
        let len = rows[0].len();
        assert!(len > 0 && len.is_multiple_of(LANES) && rows.iter().all(|row| row.len() == len));
        let outliers = roundings.iter().flat_map(|rounding| &rounding.outliers);
        assert!(
            outliers.fold(0, |last, outlier| last.max(outlier.offset as usize)) < LANES * 2 * len
        );
        Self { ends: rows.map(|row| row.as_ptr_range().end), len, roundings }
    }

    /// The dot products with the 16 blocks of a panel.
    ///
    /// Winograd's formula, `a·w + b·x = (a + x)(b + w) − a·b − w·x`, trades half of the
    /// multiplications for additions, which more of the processor's ports can run. Its last two terms
    /// belong to one block each, and are worked out when that is rounded.
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn multiply(&self, panel: &[Pairs], panel_rounding: &PanelRounding) -> Tile<f32> {
        assert_eq!(2 * panel.len(), self.len);
        let dots = self.integer_dots(panel, panel_rounding);
        let steps = halves(&panel_rounding.step);
        let mut sums = [[_mm256_setzero_ps(); 2]; ROWS];
        for row in 0..ROWS {
            let (rounding, mut real) = (self.roundings[row], [_mm256_setzero_ps(); 2]);
            for half in 0..2 {
                let dot = _mm256_sub_epi32(dots[row][half], _mm256_set1_epi32(rounding.own_term));
                real[half] = _mm256_mul_ps(_mm256_cvtepi32_ps(dot), _mm256_set1_ps(rounding.step));
            }
            for outlier in &rounding.outliers {
                // SAFETY: `new` found the offset, which is that of a `Pairs`, within such a panel.
                let pairs = unsafe { *panel.as_ptr().byte_add(outlier.offset as usize) };
                for (real, pairs) in real.iter_mut().zip(pairs.0) {
                    let factors = _mm256_madd_epi16(pairs, _mm256_set1_epi32(cast(outlier.place)));
                    *real = _mm256_fmadd_ps(
                        _mm256_cvtepi32_ps(factors),
                        _mm256_set1_ps(outlier.value),
                        *real,
                    );
                }
            }
            for half in 0..2 {
                sums[row][half] = _mm256_mul_ps(real[half], steps[half]);
            }
        }
        cast(sums)
    }

    /// The sums of Winograd's products, less the panel's own terms. Written out because the loop fills
    /// all 16 registers, and this order keeps the ports busiest. Four steps a turn leave few enough
    /// turns for the processor to foresee the last.
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn integer_dots(
        &self,
        panel: &[Pairs],
        panel_rounding: &PanelRounding,
    ) -> [[__m256i; 2]; ROWS] {
        let mut dots = [cast::<_, [__m256i; 2]>(panel_rounding.minus_own_term); ROWS];
        #[rustfmt::skip]
    macro_rules! row {
        ($step:literal, $row:literal, $low:literal, $high:literal) => {
            concat!(
                "vpbroadcastd ymm14, [{", $row, "} + {at} + 8 * ", $step, "]\n",
                "vpbroadcastd ymm15, [{", $row, "} + {at} + 8 * ", $step, " + 4]\n",
                "vpaddw ymm8, ymm14, ymm12\n",
                "vpaddw ymm9, ymm15, ymm10\n",
                "vpaddw ymm14, ymm14, ymm13\n",
                "vpaddw ymm15, ymm15, ymm11\n",
                "vpmaddwd ymm8, ymm8, ymm9\n",
                "vpmaddwd ymm14, ymm14, ymm15\n",
                "vpaddd ", $low, ", ", $low, ", ymm8\n",
                "vpaddd ", $high, ", ", $high, ", ymm14\n",
            )
        };
    }
        #[rustfmt::skip]
    macro_rules! step {
        ($step:literal) => {
            concat!(
                "vmovdqa ymm10, [{panel} + 128 * ", $step, "]\n",
                "vmovdqa ymm11, [{panel} + 128 * ", $step, " + 32]\n",
                "vmovdqa ymm12, [{panel} + 128 * ", $step, " + 64]\n",
                "vmovdqa ymm13, [{panel} + 128 * ", $step, " + 96]\n",
                row!($step, "a", "ymm0", "ymm1"),
                row!($step, "b", "ymm2", "ymm3"),
                row!($step, "c", "ymm4", "ymm5"),
                row!($step, "d", "ymm6", "ymm7"),
            )
        };
    }
        // SAFETY: each turn reads eight `Pairs` and 16 values of each row, as `at` counts up to zero
        // from before the rows' ends. The lengths have been checked.
        unsafe {
            std::arch::asm!(
                ".p2align 6",
                "2:",
                step!(0),
                step!(1),
                step!(2),
                step!(3),
                "add {panel}, 512",
                "add {at}, 32",
                "jnz 2b",
                panel = inout(reg) panel.as_ptr() => _,
                at = inout(reg) -2 * self.len as isize => _,
                a = in(reg) self.ends[0], b = in(reg) self.ends[1],
                c = in(reg) self.ends[2], d = in(reg) self.ends[3],
                inout("ymm0") dots[0][0], inout("ymm1") dots[0][1],
                inout("ymm2") dots[1][0], inout("ymm3") dots[1][1],
                inout("ymm4") dots[2][0], inout("ymm5") dots[2][1],
                inout("ymm6") dots[3][0], inout("ymm7") dots[3][1],
                out("ymm8") _, out("ymm9") _, out("ymm10") _, out("ymm11") _,
                out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
                options(nostack, readonly),
            );
        }
        dots
    }
}

/// For four rows of weights, adds the weighted sums of 16 dimensions of the cells' values, times
/// each row's worth. Each block has its values `stride` after those of the block before.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn add_weighted(
    weights: &[Tile<i16>],
    worth: [f32; ROWS],
    blocks: &[usize],
    values: &[[Pairs; LANES / 2]],
    stride: usize,
    before: Tile<f32>,
) -> Tile<f32> {
    let mut sums = [[_mm256_setzero_si256(); 2]; ROWS];
    // An opaque length keeps the compiler from unrolling the loop and spilling the sums.
    let pairs = std::hint::black_box(LANES / 2).min(LANES / 2);
    for (weights, &block) in weights.iter().zip(blocks) {
        for (pair, values) in values[block * stride][..pairs].iter().enumerate() {
            for (weights, sums) in weights.iter().zip(&mut sums) {
                let weight = _mm256_set1_epi32(cast(weights.as_chunks::<2>().0[pair]));
                for (sum, values) in sums.iter_mut().zip(values.0) {
                    *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(weight, values));
                }
            }
        }
    }
    let mut totals: [[__m256; 2]; ROWS] = cast(before);
    for row in 0..ROWS {
        for (total, sum) in totals[row].iter_mut().zip(sums[row]) {
            *total = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sum), _mm256_set1_ps(worth[row]), *total);
        }
    }
    cast(totals)
}
