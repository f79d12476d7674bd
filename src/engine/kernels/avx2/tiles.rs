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
    assert!(rows.iter().all(|row| row.len() >= 2 * panel.len()));
    let mut dots = [[_mm256_setzero_si256(); 2]; ROWS];
    for (index, [w, x]) in panel.as_chunks::<2>().0.iter().enumerate() {
        for (row, dots) in rows.iter().zip(&mut dots) {
            // SAFETY: by the assertion, each row has four values for every two `Pairs`.
            let (a, b) = unsafe {
                let pair = row.as_ptr().cast::<i32>().add(2 * index);
                (pair.read_unaligned(), pair.add(1).read_unaligned())
            };
            let (a, b) = (_mm256_set1_epi32(a), _mm256_set1_epi32(b));
            for (half, dot) in dots.iter_mut().enumerate() {
                let product = _mm256_madd_epi16(
                    _mm256_add_epi16(a, x.0[half]),
                    _mm256_add_epi16(b, w.0[half]),
                );
                *dot = _mm256_add_epi32(*dot, product);
            }
        }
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
