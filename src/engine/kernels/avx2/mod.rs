//! The inner loops, in AVX2. Everything that depends on the instruction set is here.
//!
//! They use plain loops: a closure inherits the instruction sets, so the standard library's
//! adapters, which lack them, cannot inline it.

mod rounding;
mod softmax;
mod tiles;

use std::arch::x86_64::*;

use bytemuck::cast;
pub use rounding::*;
pub use softmax::*;
pub use tiles::*;

/// Rows of a tile: tokens in a product, queries in attention.
pub const ROWS: usize = 4;
/// Columns of a tile: weight rows in a product, cache cells or value dimensions in attention.
pub const LANES: usize = 16;

pub type Tile<T> = [[T; LANES]; ROWS];

pub fn detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn halves(values: &[f32; LANES]) -> [__m256; 2] {
    cast(*values)
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn greatest(values: __m256) -> f32 {
    let half = _mm_max_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps::<1>(values));
    let quarter = _mm_max_ps(half, _mm_movehl_ps(half, half));
    _mm_cvtss_f32(_mm_max_ss(quarter, _mm_movehdup_ps(quarter)))
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn narrow([low, high]: [__m256i; 2]) -> __m256i {
    _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi32(low, high))
}

/// `e^x` for `x <= 0`, to a relative error of 3e-7, and exactly 0 below -80.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn exp(x: __m256) -> __m256 {
    let splat = |value| _mm256_set1_ps(value);
    let twos = _mm256_cvtps_epi32(_mm256_mul_ps(x, splat(std::f32::consts::LOG2_E)));
    let rest = _mm256_fnmadd_ps(_mm256_cvtepi32_ps(twos), splat(std::f32::consts::LN_2), x);
    let mut series = splat(1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = _mm256_fmadd_ps(series, rest, splat(coefficient));
    }
    let scaled = _mm256_add_epi32(_mm256_castps_si256(series), _mm256_slli_epi32::<23>(twos));
    _mm256_and_ps(_mm256_castsi256_ps(scaled), _mm256_cmp_ps::<_CMP_GT_OQ>(x, splat(-80.0)))
}

/// For a multiple of 16 values.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn sum_of_squares(values: &[f32]) -> f64 {
    let mut sums = [_mm256_setzero_pd(); 4];
    for &group in values.as_chunks::<LANES>().0 {
        for (sum, quarter) in sums.iter_mut().zip(cast::<_, [__m128; 4]>(group)) {
            let wide = _mm256_cvtps_pd(quarter);
            *sum = _mm256_fmadd_pd(wide, wide, *sum);
        }
    }
    let sum = _mm256_add_pd(_mm256_add_pd(sums[0], sums[1]), _mm256_add_pd(sums[2], sums[3]));
    cast::<_, [f64; 4]>(sum).iter().sum()
}

/// `silu(gate) × value`, for a multiple of 16 values.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn gate(gates: &[f32], values: &[f32], results: &mut [f32]) {
    let one = _mm256_set1_ps(1.0);
    let sources = gates.as_chunks::<8>().0.iter().zip(values.as_chunks::<8>().0);
    for (result, (&gate, &value)) in results.as_chunks_mut::<8>().0.iter_mut().zip(sources) {
        let gate = cast(gate);
        let decay = exp(_mm256_or_ps(gate, _mm256_set1_ps(-0.0)));
        let sigmoid = _mm256_div_ps(_mm256_blendv_ps(one, decay, gate), _mm256_add_ps(one, decay));
        *result = cast(_mm256_mul_ps(_mm256_mul_ps(gate, sigmoid), cast(value)));
    }
}
