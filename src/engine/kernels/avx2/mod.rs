//! The inner loops, in AVX2. Everything that depends on the instruction set is here.
//!
//! They use plain loops: a closure inherits the instruction sets, so the standard library's
//! adapters, which lack them, cannot inline it.

mod rounding;
mod softmax;
mod tiles;

use std::arch::x86_64::*;
use std::cell::Cell;

use bytemuck::cast;
pub use rounding::*;
pub use softmax::*;
pub use tiles::*;

/// Rows of a tile: tokens in a product, queries in attention.
pub const ROWS: usize = 4;
/// Columns of a tile: weight rows in a product, cache cells or value dimensions in attention.
pub const LANES: usize = 16;

pub type Tile<T> = [[T; LANES]; ROWS];

/// Which of `count` rows stands in a tile that starts at `first`. A short tile repeats the last.
#[inline(always)]
pub fn tile_row(first: usize, row: usize, count: usize) -> usize {
    (first + row).min(count - 1)
}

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

/// `e^x × 2^TWOS` for `x <= 0`, to a relative error of 3e-7. Below -80 it is that of -80, and a
/// NaN stays one.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn exp<const TWOS: i32>(x: __m256) -> __m256 {
    let splat = |value| _mm256_set1_ps(value);
    let (x, log2_e) = (_mm256_max_ps(splat(-80.0), x), splat(std::f32::consts::LOG2_E));
    // Adding this rounds to a whole number, and leaves its biased exponent in the last bits.
    let shift = splat(((3 << 22) + 127 + TWOS) as f32);
    let shifted = _mm256_fmadd_ps(x, log2_e, shift);
    let rest = _mm256_fmsub_ps(x, log2_e, _mm256_sub_ps(shifted, shift));
    // The closest polynomial to 2^rest from -1/2 to 1/2.
    let mut series = splat(0.001_326_472_7);
    for coefficient in
        [0.009_671_513, 0.055_507_336, 0.240_222_42, std::f32::consts::LN_2 - 1.8e-7, 1.0]
    {
        series = _mm256_fmadd_ps(series, rest, splat(coefficient));
    }
    _mm256_mul_ps(series, cast(_mm256_slli_epi32::<23>(cast(shifted))))
}

/// Eight floats that a result may be written over while they are read.
pub type Group = Cell<[f32; 8]>;

/// For an even number of groups.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn sum_of_squares(values: &[Group]) -> f64 {
    let mut sums = [_mm256_setzero_pd(); 4];
    for [low, high] in values.as_chunks().0 {
        for (sum, quarter) in sums.iter_mut().zip(cast::<_, [__m128; 4]>([low.get(), high.get()])) {
            let wide = _mm256_cvtps_pd(quarter);
            *sum = _mm256_fmadd_pd(wide, wide, *sum);
        }
    }
    let sum = _mm256_add_pd(_mm256_add_pd(sums[0], sums[1]), _mm256_add_pd(sums[2], sums[3]));
    cast::<_, [f64; 4]>(sum).iter().sum()
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn add(firsts: &[Group], seconds: &[Group], results: &[Group]) {
    for ((result, first), second) in results.iter().zip(firsts).zip(seconds) {
        result.set(cast(_mm256_add_ps(cast(first.get()), cast(second.get()))));
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn multiply(firsts: &[Group], seconds: &[Group], results: &[Group]) {
    for ((result, first), second) in results.iter().zip(firsts).zip(seconds) {
        result.set(cast(_mm256_mul_ps(cast(first.get()), cast(second.get()))));
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn scale(values: &[Group], factor: f32, results: &[Group]) {
    for (result, value) in results.iter().zip(values) {
        result.set(cast(_mm256_mul_ps(cast(value.get()), _mm256_set1_ps(factor))));
    }
}

/// `silu(gate) × value`.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn gate(gates: &[Group], values: &[Group], results: &[Group]) {
    let one = _mm256_set1_ps(1.0);
    for ((result, gate), value) in results.iter().zip(gates).zip(values) {
        let gate = cast(gate.get());
        let decay = exp::<0>(_mm256_or_ps(gate, _mm256_set1_ps(-0.0)));
        let sigmoid = _mm256_div_ps(_mm256_blendv_ps(one, decay, gate), _mm256_add_ps(one, decay));
        result.set(cast(_mm256_mul_ps(_mm256_mul_ps(gate, sigmoid), cast(value.get()))));
    }
}
