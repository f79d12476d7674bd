//! Floats to blocks of 16-bit integers, laid out for multiplying.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};
use half::f16;

use super::{LANES, greatest, halves, narrow};

/// Two neighbouring values from each of 16 rows, which is what one `vpmaddwd` step takes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Pairs(pub(super) [__m256i; 2]);

/// What turns a rounded block's integer sums back into real ones.
#[derive(Clone, Copy)]
pub struct Rounding<const OUTLIERS: usize = 0> {
    pub step: f32,
    /// The block's own term in Winograd's formula; see `Factors::multiply`.
    pub(super) own_term: i32,
    pub(super) outliers: [Outlier; OUTLIERS],
}

impl<const OUTLIERS: usize> Default for Rounding<OUTLIERS> {
    fn default() -> Self {
        Self { step: 0.0, own_term: 0, outliers: [Outlier::zeroed(); OUTLIERS] }
    }
}

/// A value that is left out of its block, and multiplied as a float.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Outlier {
    pub(super) value: f32,
    /// Of its `Pairs` in a panel, in bytes.
    pub(super) offset: u32,
    /// 1 in the value's place in its pair, and 0 in the other.
    pub(super) place: [i16; 2],
}

/// The roundings of a panel's 16 rows.
#[derive(Clone, Copy, Default)]
pub struct PanelRounding {
    pub step: [f32; LANES],
    pub(super) minus_own_term: [i32; LANES],
}

impl PanelRounding {
    pub fn set(&mut self, lane: usize, rounding: Rounding) {
        self.step[lane] = rounding.step;
        self.minus_own_term[lane] = rounding.own_term.wrapping_neg();
    }
}

/// Two blocks of this length have a dot product below 2^31, by Cauchy-Schwarz, even when rounding
/// 1,024 values has added 16 to it.
const LARGEST_NORM: f32 = 46_320.0;
/// Two values of this size can be added in 16 bits.
pub const LARGEST_FACTOR: f32 = 16_383.0;

/// Converts half-precision floats, several times as fast as ggml's portable code.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn widen(stored: &[f16], floats: &mut [f32]) {
    let ((groups, rest), (slots, last_slots)) =
        (stored.as_chunks::<8>(), floats.as_chunks_mut::<8>());
    for (group, slot) in groups.iter().zip(slots) {
        *slot = cast(_mm256_cvtph_ps(cast(*group)));
    }
    for (value, slot) in rest.iter().zip(last_slots) {
        *slot = value.to_f32();
    }
}

/// Rounds a block to integers of at most `largest`, padding it with zeros to fill `rounded`. A
/// value that is not finite makes the step, and so every product, NaN.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn round(values: &[f32], largest: f32, rounded: &mut [i16]) -> Rounding {
    let (groups, rest) = values.as_chunks::<LANES>();
    if !rest.is_empty() {
        return round(&[values, &[0.0; LANES][rest.len()..]].concat(), largest, rounded);
    }

    round_by(step_for(groups, largest), groups, rounded)
}

/// As [`round`], for 16 short rows that follow each other, padded already. Finding all their steps
/// first lets the processor overlap the waits for roots and quotients.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn round_panel(rows: &[f32], largest: f32, rounded: &mut [i16]) -> PanelRounding {
    let (width, mut panel) = (rows.len() / LANES, PanelRounding::default());
    for (step, row) in panel.step.iter_mut().zip(rows.chunks_exact(width)) {
        *step = step_for(row.as_chunks().0, largest);
    }
    for (lane, (row, rounded)) in rows.chunks(width).zip(rounded.chunks_mut(width)).enumerate() {
        panel.set(lane, round_by(panel.step[lane], row.as_chunks().0, rounded));
    }
    panel
}

/// The finest step that keeps the values within `largest`, and their norm within its limit.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn step_for(groups: &[[f32; LANES]], largest: f32) -> f32 {
    let (mut peaks, mut squares) = ([_mm256_setzero_ps(); 2], [[_mm256_setzero_ps(); 2]; 2]);
    for group in groups {
        // Two sets of sums take turns, as each has to wait for its last addition.
        let [mut first, second] = squares;
        for ((peak, square), x) in peaks.iter_mut().zip(&mut first).zip(halves(group)) {
            *peak = _mm256_max_ps(*peak, _mm256_andnot_ps(_mm256_set1_ps(-0.0), x));
            *square = _mm256_fmadd_ps(x, x, *square);
        }
        squares = [second, first];
    }
    let squares =
        [_mm256_add_ps(squares[0][0], squares[0][1]), _mm256_add_ps(squares[1][0], squares[1][1])];
    let peak = greatest(_mm256_max_ps(peaks[0], peaks[1]));
    let [a, b, c, d, e, f, g, h]: [f32; 8] = cast(_mm256_add_ps(squares[0], squares[1]));
    let norm = (((a + e) + (c + g)) + ((b + f) + (d + h))).sqrt();
    if norm.is_nan() || peak.is_infinite() {
        f32::NAN
    } else if (1e-15..1e15).contains(&peak) {
        (norm * (1.0 / LARGEST_NORM)).max(peak * (1.0 / largest))
    } else {
        // The squares have left the range of a float, so the norm is bounded instead.
        (peak * (((LANES * groups.len()) as f32).sqrt() / LARGEST_NORM).max(1.0 / largest))
            .max(f32::MIN_POSITIVE)
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn round_by(step: f32, groups: &[[f32; LANES]], rounded: &mut [i16]) -> Rounding {
    let factor = _mm256_set1_ps(1.0 / step);
    let mut own_terms = _mm256_setzero_si256();
    for (group, slot) in groups.iter().zip(&mut rounded.as_chunks_mut::<LANES>().0[..groups.len()])
    {
        let [low, high] = halves(group);
        let packed = narrow([
            _mm256_cvtps_epi32(_mm256_mul_ps(low, factor)),
            _mm256_cvtps_epi32(_mm256_mul_ps(high, factor)),
        ]);
        let first_by_second = _mm256_madd_epi16(packed, _mm256_srli_epi64::<32>(packed));
        own_terms = _mm256_add_epi32(own_terms, first_by_second);
        *slot = cast(packed);
    }
    let own_term = cast::<_, [i32; 8]>(own_terms).into_iter().fold(0, i32::wrapping_add);
    Rounding { step, own_term, outliers: [] }
}

/// Like [`round`], but sets a few of the largest values aside, which gives the rest a finer step.
/// A model's activations hold values thousands of times the size of their neighbours.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn round_without_outliers<const OUTLIERS: usize>(
    values: &[f32],
    copy: &mut Vec<f32>,
    rounded: &mut [i16],
) -> Rounding<OUTLIERS> {
    // A value's key is its size, with its index in place of the last bits.
    const INDEX: i32 = 0xfff;
    assert!(values.len() <= INDEX as usize);
    copy.clear();
    copy.extend_from_slice(values);
    copy.resize(values.len().next_multiple_of(LANES), 0.0);
    let mut indices: [__m256i; 2] = cast([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
    let mut keys = indices;
    for group in copy.as_chunks().0 {
        for ((key, index), x) in keys.iter_mut().zip(&mut indices).zip(halves(group)) {
            let size = _mm256_and_si256(cast(x), _mm256_set1_epi32(i32::MAX & !INDEX));
            *key = _mm256_max_epi32(*key, _mm256_or_si256(size, *index));
            *index = _mm256_add_epi32(*index, _mm256_set1_epi32(LANES as i32));
        }
    }

    let mut outliers = [Outlier::zeroed(); OUTLIERS];
    for outlier in &mut outliers {
        let largest =
            cast::<_, [i32; 8]>(_mm256_max_epi32(keys[0], keys[1])).into_iter().fold(0, i32::max);
        for key in &mut keys {
            *key = _mm256_andnot_si256(_mm256_cmpeq_epi32(*key, _mm256_set1_epi32(largest)), *key);
        }
        let index = (largest & INDEX) as usize;
        let value = std::mem::take(&mut copy[index]);
        let offset = (index / 2 * size_of::<Pairs>()) as u32;
        *outlier = Outlier { value, offset, place: [[1, 0], [0, 1]][index % 2] };
    }
    let Rounding { step, own_term, .. } = round(copy, LARGEST_FACTOR, rounded);
    Rounding { step, own_term, outliers }
}

/// Lays 16 rounded rows, stored one after another, side by side as a panel.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn interleave(rows: &[i16], panel: &mut [Pairs]) {
    let groups = rows.as_chunks::<LANES>().0;
    let per_row = groups.len() / LANES;
    for (group, out) in panel.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        for half in 0..2 {
            let mut r = [_mm256_setzero_si256(); 8];
            for (row, slot) in r.iter_mut().enumerate() {
                *slot = cast(groups[(half * 8 + row) * per_row + group]);
            }
            let mut quads = r;
            for four in [0, 4] {
                let low = _mm256_unpacklo_epi32(r[four], r[four + 1]);
                let high = _mm256_unpackhi_epi32(r[four], r[four + 1]);
                let next_low = _mm256_unpacklo_epi32(r[four + 2], r[four + 3]);
                let next_high = _mm256_unpackhi_epi32(r[four + 2], r[four + 3]);
                quads[four] = _mm256_unpacklo_epi64(low, next_low);
                quads[four + 1] = _mm256_unpackhi_epi64(low, next_low);
                quads[four + 2] = _mm256_unpacklo_epi64(high, next_high);
                quads[four + 3] = _mm256_unpackhi_epi64(high, next_high);
            }
            for pair in 0..4 {
                out[pair].0[half] = _mm256_permute2x128_si256::<0x20>(quads[pair], quads[pair + 4]);
                out[pair + 4].0[half] =
                    _mm256_permute2x128_si256::<0x31>(quads[pair], quads[pair + 4]);
            }
        }
    }
}

/// Pairs up 16 values of one row with those of another.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn pair_up(first: &[i16; LANES], second: &[i16; LANES]) -> Pairs {
    let low = _mm256_unpacklo_epi16(cast(*first), cast(*second));
    let high = _mm256_unpackhi_epi16(cast(*first), cast(*second));
    Pairs([
        _mm256_permute2x128_si256::<0x20>(low, high),
        _mm256_permute2x128_si256::<0x31>(low, high),
    ])
}
