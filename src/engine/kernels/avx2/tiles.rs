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

/// The dot products of four rounded blocks with the 16 of a panel, added to any sums `before`.
///
/// Winograd's formula, `a·w + b·x = (a + x)(b + w) − a·b − w·x`, trades half of the
/// multiplications for additions, which more of the processor's ports can run. Its last two terms
/// belong to one block each, and are worked out when that is rounded.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn multiply_add<const OUTLIERS: usize>(
    rows: [&[i16]; ROWS],
    row_roundings: [&Rounding<OUTLIERS>; ROWS],
    panel: &[Pairs],
    panel_rounding: &PanelRounding,
    before: Option<&Tile<f32>>,
) -> Tile<f32> {
    assert!(panel.len().is_multiple_of(2) && !panel.is_empty());
    assert!(rows.iter().all(|row| row.len() >= 2 * panel.len()));
    let mut dots = [[_mm256_setzero_si256(); 2]; ROWS];
    // Written out because the loop fills all 16 registers, and this order keeps the ports busiest.
    macro_rules! row {
        ($row:literal, $low:literal, $high:literal) => {
            concat!(
                "vpbroadcastd ymm14, [{",
                $row,
                "} + {at}]\n",
                "vpbroadcastd ymm15, [{",
                $row,
                "} + {at} + 4]\n",
                "vpaddw ymm8, ymm14, ymm12\n",
                "vpaddw ymm9, ymm15, ymm10\n",
                "vpaddw ymm14, ymm14, ymm13\n",
                "vpaddw ymm15, ymm15, ymm11\n",
                "vpmaddwd ymm8, ymm8, ymm9\n",
                "vpmaddwd ymm14, ymm14, ymm15\n",
                "vpaddd ",
                $low,
                ", ",
                $low,
                ", ymm8\n",
                "vpaddd ",
                $high,
                ", ",
                $high,
                ", ymm14\n",
            )
        };
    }
    let end = 2 * panel.len();
    // SAFETY: each turn reads two `Pairs` and four values of each row, as `at` counts up to zero
    // from before the rows' ends. The assertions keep that in bounds.
    unsafe {
        std::arch::asm!(
            ".p2align 6",
            "2:",
            "vmovdqa ymm10, [{panel}]",
            "vmovdqa ymm11, [{panel} + 32]",
            "vmovdqa ymm12, [{panel} + 64]",
            "vmovdqa ymm13, [{panel} + 96]",
            row!("a", "ymm0", "ymm1"),
            row!("b", "ymm2", "ymm3"),
            row!("c", "ymm4", "ymm5"),
            row!("d", "ymm6", "ymm7"),
            "sub {panel}, -128",
            "add {at}, 8",
            "jnz 2b",
            panel = inout(reg) panel.as_ptr() => _,
            at = inout(reg) -2 * end as isize => _,
            a = in(reg) rows[0].as_ptr().add(end),
            b = in(reg) rows[1].as_ptr().add(end),
            c = in(reg) rows[2].as_ptr().add(end),
            d = in(reg) rows[3].as_ptr().add(end),
            inout("ymm0") dots[0][0], inout("ymm1") dots[0][1],
            inout("ymm2") dots[1][0], inout("ymm3") dots[1][1],
            inout("ymm4") dots[2][0], inout("ymm5") dots[2][1],
            inout("ymm6") dots[3][0], inout("ymm7") dots[3][1],
            out("ymm8") _, out("ymm9") _, out("ymm10") _, out("ymm11") _,
            out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
            options(nostack, readonly),
        );
    }

    let own_terms: [__m256i; 2] = cast(panel_rounding.own_term);
    let steps = halves(&panel_rounding.step);
    let mut sums: [[__m256; 2]; ROWS] = cast(*before.unwrap_or(&[[0.0; LANES]; ROWS]));
    for ((total, dots), rounding) in sums.iter_mut().zip(dots).zip(row_roundings) {
        let mut real = [_mm256_setzero_ps(); 2];
        for half in 0..2 {
            let extra = _mm256_add_epi32(own_terms[half], _mm256_set1_epi32(rounding.own_term));
            let dot = _mm256_cvtepi32_ps(_mm256_sub_epi32(dots[half], extra));
            real[half] = _mm256_mul_ps(dot, _mm256_set1_ps(rounding.step));
        }
        for outlier in &rounding.outliers {
            for (real, pairs) in real.iter_mut().zip(panel[outlier.pair as usize].0) {
                let factors = _mm256_madd_epi16(pairs, _mm256_set1_epi32(cast(outlier.place)));
                *real = _mm256_fmadd_ps(
                    _mm256_cvtepi32_ps(factors),
                    _mm256_set1_ps(outlier.value),
                    *real,
                );
            }
        }
        for half in 0..2 {
            total[half] = _mm256_fmadd_ps(real[half], steps[half], total[half]);
        }
    }
    cast(sums)
}

/// For four rows of weights, the weighted sums of 16 dimensions of the cells' values. Each block
/// has its values `stride` after those of the block before.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn weighted_sums(
    weights: &[Tile<i16>],
    blocks: &[usize],
    values: &[[Pairs; LANES / 2]],
    stride: usize,
) -> Tile<i32> {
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
    cast(sums)
}
