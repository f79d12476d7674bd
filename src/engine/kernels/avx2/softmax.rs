//! Attention scores to integer weights.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_slice_mut};
use half::f16;

use super::{LANES, Tile, exp, greatest, halves, narrow};

/// Replaces each score `s` by `cap × tanh(s / cap)`.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn soft_cap(scores: &mut Tile<f32>, cap: f32) {
    let (one, sign) = (_mm256_set1_ps(1.0), _mm256_set1_ps(-0.0));
    for group in cast_slice_mut::<_, [f32; 8]>(scores) {
        let score = cast(*group);
        let decay = exp(_mm256_mul_ps(_mm256_or_ps(score, sign), _mm256_set1_ps(2.0 / cap)));
        let tanh = _mm256_div_ps(_mm256_sub_ps(one, decay), _mm256_add_ps(one, decay));
        let size = _mm256_mul_ps(tanh, _mm256_set1_ps(cap));
        let capped = _mm256_or_ps(size, _mm256_and_ps(score, sign));
        // Adding 0 × s keeps a NaN.
        *group = cast(_mm256_fmadd_ps(score, _mm256_setzero_ps(), capped));
    }
}

/// How many of 16 cells a mask lets a query see.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn count_visible(mask: &[f16; LANES]) -> usize {
    let hidden = _mm256_cmpeq_epi16(cast(*mask), _mm256_set1_epi16(cast(f16::NEG_INFINITY)));
    if _mm256_testc_si256(hidden, _mm256_set1_epi8(-1)) == 1 {
        return 0;
    }
    _mm256_movemask_epi8(hidden).count_zeros() as usize / 2
}

/// A sum of floats from 0 to 1, in fixed point so that their order does not matter.
#[derive(Clone, Copy)]
struct ExactSum(__m256i);

impl ExactSum {
    const ONE: f32 = (1 << 30) as f32;

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn add(&mut self, values: __m256) {
        let fixed = _mm256_cvtps_epi32(_mm256_mul_ps(values, _mm256_set1_ps(Self::ONE)));
        let even = _mm256_and_si256(fixed, _mm256_set1_epi64x(u32::MAX.into()));
        self.0 = _mm256_add_epi64(self.0, _mm256_add_epi64(even, _mm256_srli_epi64::<32>(fixed)));
    }

    fn total(self) -> f32 {
        cast::<_, [i64; 4]>(self.0).iter().sum::<i64>() as f32 / Self::ONE
    }
}

/// One row of some tiles, each of which holds the scores of a block of cells.
pub struct Scores<'a> {
    pub tiles: &'a mut [Tile<f32>],
    pub blocks: &'a [usize],
    pub index: usize,
}

/// Adds `slope × mask` to one row's scores, and returns the highest, or NaN if a visible one is.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn apply_mask(row: &mut Scores, mask: &[[f16; LANES]], slope: f32) -> f32 {
    let never = _mm256_set1_ps(f32::NEG_INFINITY);
    let (mut highest, mut invalid) = (never, _mm256_setzero_ps());
    for (tile, &block) in row.tiles.iter_mut().zip(row.blocks) {
        let (scores, mask) = (&mut tile[row.index], &mask[block]);
        let mut masked = halves(scores);
        for (score, bias) in masked.iter_mut().zip(cast::<_, [__m128i; 2]>(*mask)) {
            let bias = _mm256_cvtph_ps(bias);
            // Chosen, not added: a hidden cell may hold another request's NaN.
            let hidden = _mm256_cmp_ps::<_CMP_EQ_OQ>(bias, never);
            let biased = _mm256_fmadd_ps(bias, _mm256_set1_ps(slope), *score);
            *score = _mm256_blendv_ps(biased, never, hidden);
        }
        highest = _mm256_max_ps(highest, _mm256_max_ps(masked[0], masked[1]));
        invalid = _mm256_or_ps(invalid, _mm256_cmp_ps::<_CMP_UNORD_Q>(masked[0], masked[1]));
        *scores = cast(masked);
    }
    if _mm256_movemask_ps(invalid) == 0 { greatest(highest) } else { f32::NAN }
}

/// Replaces each score by `e^(score − highest)` times its cell's value step. Returns the sum of
/// the exponentials and the largest product.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn exponentiate(row: &mut Scores, steps: &[[f32; LANES]], highest: f32) -> (f32, f32) {
    let (mut sum, mut largest) = (ExactSum(_mm256_setzero_si256()), _mm256_setzero_si256());
    for (tile, &block) in row.tiles.iter_mut().zip(row.blocks) {
        let (scores, steps) = (&mut tile[row.index], &steps[block]);
        let mut weights = halves(scores);
        for (weight, step) in weights.iter_mut().zip(halves(steps)) {
            let power = exp(_mm256_sub_ps(*weight, _mm256_set1_ps(highest)));
            sum.add(power);
            let counts = _mm256_cmp_ps::<_CMP_GT_OQ>(power, _mm256_setzero_ps());
            *weight = _mm256_and_ps(_mm256_mul_ps(power, step), counts);
            // As integers, NaN compares above every weight, and so is kept.
            largest = _mm256_max_epu32(largest, _mm256_castps_si256(*weight));
        }
        *scores = cast(weights);
    }
    (sum.total(), f32::from_bits(cast::<_, [u32; 8]>(largest).into_iter().fold(0, u32::max)))
}

/// The sum of weights that `factor` brings to at most 1.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn scaled_sum(row: &Scores, factor: f32) -> f32 {
    let mut sum = ExactSum(_mm256_setzero_si256());
    for tile in row.tiles.iter() {
        for weights in halves(&tile[row.index]) {
            sum.add(_mm256_mul_ps(weights, _mm256_set1_ps(factor)));
        }
    }
    sum.total()
}

/// Rounds `factor` times each weight, and leaves in its place what the rounding lost.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn take_digit(weights: &mut [f32; LANES], factor: f32) -> [i16; LANES] {
    let (mut rest, mut digits) = (halves(weights), [_mm256_setzero_si256(); 2]);
    for (rest, digit) in rest.iter_mut().zip(&mut digits) {
        let scaled = _mm256_mul_ps(*rest, _mm256_set1_ps(factor));
        *digit = _mm256_cvtps_epi32(scaled);
        *rest = _mm256_sub_ps(scaled, _mm256_cvtepi32_ps(*digit));
    }
    *weights = cast(rest);
    cast(narrow(digits))
}
