//! Attention scores to integer weights.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_slice_mut};
use half::f16;

use super::{LANES, ROWS, Tile, exp, greatest, halves, narrow};

/// Replaces each score `s` by `cap × tanh(s / cap)`.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn soft_cap(scores: &mut Tile<f32>, cap: f32) {
    let (one, sign) = (_mm256_set1_ps(1.0), _mm256_set1_ps(-0.0));
    for group in cast_slice_mut::<_, [f32; 8]>(scores) {
        let score = cast(*group);
        let decay = exp::<0>(_mm256_mul_ps(_mm256_or_ps(score, sign), _mm256_set1_ps(2.0 / cap)));
        let tanh = _mm256_div_ps(_mm256_sub_ps(one, decay), _mm256_add_ps(one, decay));
        let size = _mm256_mul_ps(tanh, _mm256_set1_ps(cap));
        *group = cast(_mm256_or_ps(size, _mm256_and_ps(score, sign)));
    }
}

/// A bit for each of 16 values.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn lanes_other_than(values: &[f16; LANES], other: f16) -> u16 {
    let [low, high] = cast(_mm256_cmpeq_epi16(cast(*values), _mm256_set1_epi16(cast(other))));
    !(_mm_movemask_epi8(_mm_packs_epi16(low, high)) as u16)
}

/// The highest visible score of each row so far.
pub struct Highest([__m256; ROWS]);

impl Highest {
    pub fn new() -> Self {
        Self(cast([[f32::NEG_INFINITY; 8]; ROWS]))
    }

    /// Takes in a tile, and sets its hidden scores to minus infinity. They are replaced, not added
    /// to: a hidden cell may hold another request's NaN.
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn take_visible(&mut self, tile: &mut Tile<f32>, visible: [u16; ROWS]) {
        if cast::<_, u64>(visible) != u64::MAX {
            // What brings each lane's bit to the sign.
            let shifts: [__m256i; 2] =
                cast([31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16]);
            for (row, visible) in tile.iter_mut().zip(visible) {
                let mut scores = halves(row);
                for (score, shifts) in scores.iter_mut().zip(shifts) {
                    let shown = cast(_mm256_sllv_epi32(_mm256_set1_epi32(visible.into()), shifts));
                    *score = _mm256_blendv_ps(_mm256_set1_ps(f32::NEG_INFINITY), *score, shown);
                }
                *row = cast(scores);
            }
        }
        for (highest, row) in self.0.iter_mut().zip(tile) {
            let [low, high] = halves(row);
            *highest = _mm256_max_ps(*highest, _mm256_max_ps(low, high));
        }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn of_each_row(self) -> [f32; ROWS] {
        let [a, b, c, d] = self.0;
        [greatest(a), greatest(b), greatest(c), greatest(d)]
    }
}

const WEIGHT_BITS: i32 = 30;
/// Exponentials are this much too large, so that they can be summed as integers, in any order.
pub const WEIGHT_OF_HIGHEST: f32 = (1 << WEIGHT_BITS) as f32;

/// Replaces each score by `e^(score − highest)` times its cell's value step. Returns each row's
/// sum of the exponentials and its largest product, which is NaN if anything visible is not finite.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn exponentiate(
    tiles: &mut [Tile<f32>],
    blocks: &[usize],
    steps: &[[f32; LANES]],
    highest: [f32; ROWS],
) -> ([f32; ROWS], [f32; ROWS]) {
    let zero = _mm256_setzero_si256();
    let (mut sums, mut largest) = ([zero; ROWS], [zero; ROWS]);
    for (tile, &block) in tiles.iter_mut().zip(blocks) {
        for row in 0..ROWS {
            let (mut weights, mut both) = (halves(&tile[row]), zero);
            for (weight, step) in weights.iter_mut().zip(halves(&steps[block])) {
                let gap = _mm256_sub_ps(*weight, _mm256_set1_ps(highest[row]));
                let power = exp::<WEIGHT_BITS>(gap);
                both = _mm256_add_epi32(both, _mm256_cvtps_epi32(power));
                let shown = _mm256_cmp_ps::<_CMP_NEQ_UQ>(gap, _mm256_set1_ps(f32::NEG_INFINITY));
                *weight = _mm256_and_ps(_mm256_mul_ps(power, step), shown);
                // As integers, NaN compares above every weight, and so is kept.
                largest[row] = _mm256_max_epu32(largest[row], _mm256_castps_si256(*weight));
            }
            let even = _mm256_and_si256(both, _mm256_set1_epi64x(u32::MAX.into()));
            let wide = _mm256_add_epi64(even, _mm256_srli_epi64::<32>(both));
            sums[row] = _mm256_add_epi64(sums[row], wide);
            tile[row] = cast(weights);
        }
    }
    let mut results = ([0.0; ROWS], [0.0; ROWS]);
    for row in 0..ROWS {
        results.0[row] = cast::<_, [i64; 4]>(sums[row]).iter().sum::<i64>() as f32;
        results.1[row] = cast(cast::<_, [u32; 8]>(largest[row]).into_iter().fold(0, u32::max));
    }
    results
}

/// Shares are summed in these units, which leaves room for the most cells.
const SHARE_UNITS: f32 = 4096.0;
/// How much each cell's share may be understated.
pub const SHARE_ERROR: f32 = 0.5 / SHARE_UNITS;

/// The sum of each row's weights, in units of its largest.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn shares_of_largest(tiles: &[Tile<f32>], largest: [f32; ROWS]) -> [f32; ROWS] {
    let factors: [f32; ROWS] = cast(_mm_div_ps(_mm_set1_ps(SHARE_UNITS), cast(largest)));
    let mut sums = [_mm256_setzero_si256(); ROWS];
    for tile in tiles {
        for row in 0..ROWS {
            for weights in halves(&tile[row]) {
                let share = _mm256_mul_ps(weights, _mm256_set1_ps(factors[row]));
                sums[row] = _mm256_add_epi32(sums[row], _mm256_cvtps_epi32(share));
            }
        }
    }
    let [a, b, c, d] = sums;
    let [low, high] = cast(_mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d)));
    cast(_mm_div_ps(_mm_cvtepi32_ps(_mm_add_epi32(low, high)), _mm_set1_ps(SHARE_UNITS)))
}

/// Rounds each weight times its row's factor. With a second set of factors, rounds what that
/// rounding loses times those.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn take_digit(tiles: &[Tile<f32>], factors: &[[f32; ROWS]], digits: &mut [Tile<i16>]) {
    let (first, second) = (factors[0], factors.get(1));
    for (tile, digits) in tiles.iter().zip(digits) {
        for row in 0..ROWS {
            let mut digit = [_mm256_setzero_si256(); 2];
            for (digit, weights) in digit.iter_mut().zip(halves(&tile[row])) {
                let scaled = _mm256_mul_ps(weights, _mm256_set1_ps(first[row]));
                *digit = _mm256_cvtps_epi32(scaled);
                if let Some(second) = second {
                    let lost = _mm256_sub_ps(scaled, _mm256_cvtepi32_ps(*digit));
                    *digit = _mm256_cvtps_epi32(_mm256_mul_ps(lost, _mm256_set1_ps(second[row])));
                }
            }
            digits[row] = cast(narrow(digit));
        }
    }
}
