//! Attention scores to integer weights.

use std::arch::x86_64::*;

use bytemuck::cast;
use half::f16;

use super::{LANES, ROWS, Tile, Vector};

/// `cap × tanh(score / cap)`.
#[inline(always)]
pub fn soft_cap<V: Vector>(scores: V, cap: f32) -> V {
    let (one, sign) = (V::splat(1f32), V::splat(-0f32));
    let decay = scores.or(sign).mul(V::splat(2.0 / cap)).exp::<0>();
    one.sub(decay).div(one.add(decay)).mul(V::splat(cap)).or(scores.and(sign))
}

/// A bit for each of 16 values.
#[inline(always)]
pub fn lanes_other_than(values: &[f16; LANES], other: f16) -> u16 {
    let [low, high] = cast(*values);
    // SAFETY: every x86-64 has SSE2.
    unsafe {
        let other = _mm_set1_epi16(cast(other));
        let same = _mm_packs_epi16(_mm_cmpeq_epi16(low, other), _mm_cmpeq_epi16(high, other));
        !(_mm_movemask_epi8(same) as u16)
    }
}

const WEIGHT_BITS: i32 = 30;
/// Exponentials are this much too large, so that they can be summed as integers, in any order.
pub const WEIGHT_OF_HIGHEST: f32 = (1 << WEIGHT_BITS) as f32;

/// Replaces each score by `e^(score − highest)` times its cell's value step. Returns each row's
/// sum of the exponentials and its largest product, which is NaN if anything visible is not finite.
#[inline(always)]
pub fn exponentiate<V: Vector>(
    tiles: &mut [Tile<f32>],
    blocks: &[usize],
    steps: &[[f32; LANES]],
    highest: [f32; ROWS],
) -> ([f32; ROWS], [f32; ROWS]) {
    // A sum is kept as its last 32 bits, and roughly. The bits that the rough one drops add up to
    // less than 2^32, even over the most cells.
    const DROPPED: u32 = 14;
    let mut results = ([0.0; ROWS], [0.0; ROWS]);
    for row in 0..ROWS {
        let [mut last_bits, mut rough, mut largest] = [V::zeroed(); 3];
        for (tile, &block) in tiles.iter_mut().zip(blocks) {
            let gap = cast::<_, V>(tile[row]).sub(V::splat(highest[row]));
            let power = gap.exp::<WEIGHT_BITS>();
            let whole = power.rounded_to_i32();
            last_bits = last_bits.add_i32(whole);
            rough = rough.add_i32(whole.shift_right_u32(V::splat(DROPPED)));
            let weights =
                power.mul(cast(steps[block])).where_unequal(gap, V::splat(f32::NEG_INFINITY));
            // As integers, NaN compares above every weight, and so is kept.
            largest = largest.max_u32(weights);
            tile[row] = cast(weights);
        }
        let mut sum = 0u64;
        for lane in cast::<_, [u32; LANES]>(rough) {
            sum += u64::from(lane) << DROPPED;
        }
        sum += u64::from((last_bits.sum_i32() as u32).wrapping_sub(sum as u32));
        (results.0[row], results.1[row]) = (sum as i64 as f32, cast(largest.greatest_u32()));
    }
    results
}

/// Shares are summed in these units, which leaves room for the most cells.
const SHARE_UNITS: f32 = 4096.0;
/// How much each cell's share may be understated.
pub const SHARE_ERROR: f32 = 0.5 / SHARE_UNITS;

/// The sum of each row's weights, in units of its largest.
#[inline(always)]
pub fn shares_of_largest<V: Vector>(tiles: &[Tile<f32>], largest: [f32; ROWS]) -> [f32; ROWS] {
    let (factors, mut sums) = (largest.map(|largest| SHARE_UNITS / largest), [V::zeroed(); ROWS]);
    for tile in tiles {
        for row in 0..ROWS {
            let shares = cast::<_, V>(tile[row]).mul(V::splat(factors[row]));
            sums[row] = sums[row].add_i32(shares.rounded_to_i32());
        }
    }
    let mut shares = [0.0; ROWS];
    for row in 0..ROWS {
        shares[row] = sums[row].sum_i32() as f32 / SHARE_UNITS;
    }
    shares
}

/// Rounds each weight times its row's factor. With a second set of factors, rounds what that
/// rounding loses times those.
#[inline(always)]
pub fn take_digit<V: Vector>(
    tiles: &[Tile<f32>],
    factors: &[[f32; ROWS]],
    digits: &mut [Tile<i16>],
) {
    let (first, second) = (factors[0], factors.get(1));
    for (tile, digits) in tiles.iter().zip(digits) {
        for row in 0..ROWS {
            let scaled = cast::<_, V>(tile[row]).mul(V::splat(first[row]));
            let mut digit = scaled.rounded_to_i32();
            if let Some(second) = second {
                digit = scaled.sub(digit.i32_to_f32()).mul(V::splat(second[row])).rounded_to_i32();
            }
            digits[row] = digit.narrow();
        }
    }
}
