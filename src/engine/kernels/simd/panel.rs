//! Sixteen rounded rows side by side, as the multiplications take them.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};

use super::{LANES, Rounding, Vector, enabled};

/// Two neighbouring values from each of 16 rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Pairs([[i16; 2]; LANES]);

/// The roundings of a panel's 16 rows.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct PanelRounding {
    pub step: [f32; LANES],
    pub(super) minus_own_term: [i32; LANES],
}

impl PanelRounding {
    #[inline(always)]
    pub fn set(&mut self, lane: usize, rounding: Rounding) {
        self.step[lane] = rounding.step;
        self.minus_own_term[lane] = rounding.own_term.wrapping_neg();
    }
}

/// Panels of one length, one after another.
#[derive(Clone, Copy)]
pub struct Panels<'a> {
    pub pairs: &'a [Pairs],
    pub roundings: &'a [PanelRounding],
}

/// Lays 16 rounded rows, stored one after another, side by side as a panel.
pub fn interleave<V: Vector>(rows: &[i16], panel: &mut [Pairs]) {
    // SAFETY: every vector has AVX2.
    enabled!(V, unsafe { transpose(rows, panel) });
}

#[inline]
#[target_feature(enable = "avx2")]
fn transpose(rows: &[i16], panel: &mut [Pairs]) {
    let groups = rows.as_chunks::<LANES>().0;
    let per_row = groups.len() / LANES;
    for (group, out) in cast_slice_mut::<_, [[__m256i; 2]; 8]>(panel).iter_mut().enumerate() {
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
                out[pair][half] = _mm256_permute2x128_si256::<0x20>(quads[pair], quads[pair + 4]);
                out[pair + 4][half] =
                    _mm256_permute2x128_si256::<0x31>(quads[pair], quads[pair + 4]);
            }
        }
    }
}

/// Pairs up 16 values of one row with those of another.
#[inline(always)]
pub fn pair_up<V: Vector>(first: &[i16; LANES], second: &[i16; LANES]) -> Pairs {
    // SAFETY: every vector has AVX2.
    let pairs: V = unsafe {
        let low = _mm256_unpacklo_epi16(cast(*first), cast(*second));
        let high = _mm256_unpackhi_epi16(cast(*first), cast(*second));
        cast([
            _mm256_permute2x128_si256::<0x20>(low, high),
            _mm256_permute2x128_si256::<0x31>(low, high),
        ])
    };
    cast(pairs)
}
