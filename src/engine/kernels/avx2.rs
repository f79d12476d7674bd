//! The inner loops, in AVX2. Everything that depends on the instruction set is here.
//!
//! They use plain loops: a closure inherits the instruction sets, so the standard library's
//! adapters, which lack them, cannot inline it.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};
use half::f16;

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

/// Two neighbouring values from each of 16 rows, which is what one `vpmaddwd` step takes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Pairs([__m256i; 2]);

/// What turns a rounded block's integer sums back into real ones.
#[derive(Clone, Copy)]
pub struct Rounding<const OUTLIERS: usize = 0> {
    pub step: f32,
    /// The block's own term in Winograd's formula; see [`multiply_add`].
    own_term: i32,
    outliers: [Outlier; OUTLIERS],
}

impl<const OUTLIERS: usize> Default for Rounding<OUTLIERS> {
    fn default() -> Self {
        Self { step: 0.0, own_term: 0, outliers: [Outlier::zeroed(); OUTLIERS] }
    }
}

/// A value that is left out of its block, and multiplied as a float.
#[derive(Clone, Copy, Zeroable)]
struct Outlier {
    value: f32,
    pair: u32,
    /// 1 in the value's place in its pair, and 0 in the other.
    place: [i16; 2],
}

/// The roundings of a panel's 16 rows.
#[derive(Clone, Copy, Default)]
pub struct PanelRounding {
    step: [f32; LANES],
    own_term: [i32; LANES],
}

impl PanelRounding {
    pub fn set(&mut self, lane: usize, rounding: Rounding) {
        self.step[lane] = rounding.step;
        self.own_term[lane] = rounding.own_term;
    }
}

/// Two blocks of this length have a dot product below 2^31, by Cauchy-Schwarz.
const LARGEST_NORM: f32 = 46_000.0;
/// Two values of this size can be added in 16 bits.
pub const LARGEST_FACTOR: f32 = 16_383.0;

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

/// Converts half-precision floats, several times as fast as ggml's portable code.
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

    let (mut peaks, mut squares) = ([_mm256_setzero_ps(); 2], [_mm256_setzero_ps(); 2]);
    for group in groups {
        for ((peak, square), x) in peaks.iter_mut().zip(&mut squares).zip(halves(group)) {
            *peak = _mm256_max_ps(*peak, _mm256_andnot_ps(_mm256_set1_ps(-0.0), x));
            *square = _mm256_fmadd_ps(x, x, *square);
        }
    }
    let peak = greatest(_mm256_max_ps(peaks[0], peaks[1]));
    let [a, b, c, d, e, f, g, h]: [f32; 8] = cast(_mm256_add_ps(squares[0], squares[1]));
    let norm = (((a + e) + (c + g)) + ((b + f) + (d + h))).sqrt();
    let step = if norm.is_nan() || peak.is_infinite() {
        f32::NAN
    } else if (1e-15..1e15).contains(&peak) {
        (norm / LARGEST_NORM).max(peak / largest)
    } else {
        // The squares have left the range of a float, so the norm is bounded instead.
        (peak * ((values.len() as f32).sqrt() / LARGEST_NORM).max(1.0 / largest))
            .max(f32::MIN_POSITIVE)
    };

    let factor = _mm256_set1_ps(1.0 / step);
    let mut own_terms = _mm256_setzero_si256();
    for (group, slot) in groups.iter().zip(rounded[..values.len()].as_chunks_mut::<LANES>().0) {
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
        *outlier = Outlier { value, pair: index as u32 / 2, place: [[1, 0], [0, 1]][index % 2] };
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

/// Asks for memory that will be needed soon.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn prefetch<T>(address: *const T) {
    _mm_prefetch::<_MM_HINT_T0>(address.cast());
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

/// Adds the dot products of four rounded blocks with the 16 of a panel to `sums`.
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
    sums: &mut Tile<f32>,
) {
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
    for ((sums, dots), rounding) in sums.iter_mut().zip(dots).zip(row_roundings) {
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
        let mut total = halves(sums);
        for half in 0..2 {
            total[half] = _mm256_fmadd_ps(real[half], steps[half], total[half]);
        }
        *sums = cast(total);
    }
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
