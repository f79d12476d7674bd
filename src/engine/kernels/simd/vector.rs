//! Sixteen lanes of 32 bits, in one register or two. Each operation gives the same bits in both, so
//! a loop that is written on [`Vector`] does too.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};
use half::f16;

use super::LANES;

/// Compiles a body, and all that is always inlined into it, for a vector's instruction sets.
macro_rules! enabled {
    ($vector:ty, $body:expr) => {
        <$vector>::enabled(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use enabled;

/// To be named only where [`super::Instructions`] has found AVX2, and AVX-VNNI if that is asked.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Avx2<const VNNI: bool>([__m256i; 2]);

/// To be named only where [`super::Instructions`] has found AVX-512, and AMX if that is asked.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Avx512<const AMX: bool>(__m512i);

macro_rules! lanewise {
    ($($(#[$doc:meta])* $name:ident($($other:ident),*): $narrow:ident, $wide:ident;)*) => {
        /// On floats, unless the name says otherwise.
        pub trait Lanewise: Pod {
            $($(#[$doc])* fn $name(self, $($other: Self),*) -> Self;)*
        }

        impl<const VNNI: bool> Lanewise for Avx2<VNNI> {
            $(#[inline(always)]
            fn $name(self, $($other: Self),*) -> Self {
                // SAFETY: the type stands for its instructions.
                cast(unsafe {[
                    $narrow(cast(self.0[0]), $(cast($other.0[0])),*),
                    $narrow(cast(self.0[1]), $(cast($other.0[1])),*),
                ]})
            })*
        }

        impl<const AMX: bool> Lanewise for Avx512<AMX> {
            $(#[inline(always)]
            fn $name(self, $($other: Self),*) -> Self {
                // SAFETY: the type stands for its instructions.
                cast(unsafe { $wide(cast(self), $(cast($other)),*) })
            })*
        }
    };
}

lanewise! {
    add(other): _mm256_add_ps, _mm512_add_ps;
    sub(other): _mm256_sub_ps, _mm512_sub_ps;
    mul(other): _mm256_mul_ps, _mm512_mul_ps;
    div(other): _mm256_div_ps, _mm512_div_ps;
    /// The other, if either is NaN.
    max(other): _mm256_max_ps, _mm512_max_ps;
    mul_add(factor, term): _mm256_fmadd_ps, _mm512_fmadd_ps;
    mul_sub(factor, term): _mm256_fmsub_ps, _mm512_fmsub_ps;
    and(other): _mm256_and_ps, _mm512_and_ps;
    or(other): _mm256_or_ps, _mm512_or_ps;
    rounded_to_i32(): _mm256_cvtps_epi32, _mm512_cvtps_epi32;
    i32_to_f32(): _mm256_cvtepi32_ps, _mm512_cvtepi32_ps;
    add_i32(other): _mm256_add_epi32, _mm512_add_epi32;
    sub_i32(other): _mm256_sub_epi32, _mm512_sub_epi32;
    max_u32(other): _mm256_max_epu32, _mm512_max_epu32;
    shift_left_u32(bits): _mm256_sllv_epi32, _mm512_sllv_epi32;
    shift_right_u32(bits): _mm256_srlv_epi32, _mm512_srlv_epi32;
    /// Each lane holds two `i16`. Multiplies them by the other's, and adds the two products.
    pair_dots(other): _mm256_madd_epi16, _mm512_madd_epi16;
}

pub trait Vector: Lanewise {
    /// Whether it takes one register of 32, and not two of 16.
    const IS_WIDE: bool;
    const HAS_VNNI: bool;
    const HAS_AMX: bool;

    /// See [`enabled!`].
    fn enabled<T>(body: impl FnOnce() -> T) -> T;

    fn splat<T: Pod>(value: T) -> Self;

    fn widen(values: [f16; LANES]) -> Self;

    /// From `i32`, saturating.
    fn narrow(self) -> [i16; LANES];

    fn add_pair_dots(self, first: Self, second: Self) -> Self;

    /// Takes the other's lanes where `bits` has a zero.
    fn where_set(self, bits: u16, other: Self) -> Self;

    /// Takes the other's lanes where `signs` has no minus.
    fn where_negative(self, signs: Self, other: Self) -> Self;

    /// Clears the lanes in which the two have the same bits.
    fn where_unequal(self, first: Self, second: Self) -> Self;

    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::splat(i32::MAX))
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        let [a, b, c, d]: [__m128; 4] = cast(self);
        // SAFETY: every vector has AVX2.
        unsafe {
            let four = _mm_max_ps(_mm_max_ps(a, c), _mm_max_ps(b, d));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        }
    }

    #[inline(always)]
    fn greatest_u32(self) -> u32 {
        let [a, b, c, d]: [__m128i; 4] = cast(self);
        // SAFETY: every vector has AVX2.
        unsafe {
            let four = _mm_max_epu32(_mm_max_epu32(a, c), _mm_max_epu32(b, d));
            let two = _mm_max_epu32(four, _mm_shuffle_epi32::<0b11_10>(four));
            _mm_cvtsi128_si32(_mm_max_epu32(two, _mm_shuffle_epi32::<1>(two))) as u32
        }
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        let [a, b, c, d]: [__m128; 4] = cast(self);
        // SAFETY: every vector has AVX2.
        unsafe {
            let four = _mm_add_ps(_mm_add_ps(a, c), _mm_add_ps(b, d));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }

    /// Wrapping.
    #[inline(always)]
    fn sum_i32(self) -> i32 {
        let [a, b, c, d]: [__m128i; 4] = cast(self);
        // SAFETY: every vector has AVX2.
        unsafe {
            let four = _mm_add_epi32(_mm_add_epi32(a, c), _mm_add_epi32(b, d));
            let two = _mm_add_epi32(four, _mm_shuffle_epi32::<0b11_10>(four));
            _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_shuffle_epi32::<1>(two)))
        }
    }

    /// `e^x × 2^TWOS` for `x <= 0`, to a relative error of 3e-7. Below -80 it is that of -80, and a
    /// NaN stays one.
    #[inline(always)]
    fn exp<const TWOS: i32>(self) -> Self {
        use std::f32::consts::{LN_2, LOG2_E};
        let (x, log2_e) = (Self::splat(-80f32).max(self), Self::splat(LOG2_E));
        // Adding this rounds to a whole number, and leaves its biased exponent in the last bits.
        let shift = Self::splat(((3 << 22) + 127 + TWOS) as f32);
        let shifted = x.mul_add(log2_e, shift);
        let rest = x.mul_sub(log2_e, shifted.sub(shift));
        // The closest polynomial to 2^rest from -1/2 to 1/2.
        let mut series = Self::splat(0.001_326_472_7f32);
        for coefficient in [0.009_671_513, 0.055_507_336, 0.240_222_42, LN_2 - 1.8e-7, 1.0] {
            series = series.mul_add(rest, Self::splat(coefficient));
        }
        series.mul(shifted.shift_left_u32(Self::splat(23)))
    }
}

// Every unsafe block below calls only the instructions that its type stands for.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<const VNNI: bool> Vector for Avx2<VNNI> {
    const IS_WIDE: bool = false;
    const HAS_VNNI: bool = VNNI;
    const HAS_AMX: bool = false;

    #[inline(always)]
    fn enabled<T>(body: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn plain<T>(body: impl FnOnce() -> T) -> T {
            body()
        }
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        fn with_vnni<T>(body: impl FnOnce() -> T) -> T {
            body()
        }
        unsafe { if VNNI { with_vnni(body) } else { plain(body) } }
    }

    #[inline(always)]
    fn splat<T: Pod>(value: T) -> Self {
        Self([unsafe { _mm256_set1_epi32(cast(value)) }; 2])
    }

    #[inline(always)]
    fn widen(values: [f16; LANES]) -> Self {
        let [low, high] = cast(values);
        cast(unsafe { [_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)] })
    }

    #[inline(always)]
    fn narrow(self) -> [i16; LANES] {
        let [low, high] = self.0;
        cast(unsafe { _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi32(low, high)) })
    }

    #[inline(always)]
    fn add_pair_dots(self, first: Self, second: Self) -> Self {
        if !VNNI {
            return self.add_i32(first.pair_dots(second));
        }
        Self(unsafe {
            [
                _mm256_dpwssd_avx_epi32(self.0[0], first.0[0], second.0[0]),
                _mm256_dpwssd_avx_epi32(self.0[1], first.0[1], second.0[1]),
            ]
        })
    }

    #[inline(always)]
    fn where_set(self, bits: u16, other: Self) -> Self {
        let to_sign = cast([31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16]);
        self.where_negative(Self::splat(u32::from(bits)).shift_left_u32(to_sign), other)
    }

    #[inline(always)]
    fn where_negative(self, signs: Self, other: Self) -> Self {
        let [ours, signs, other]: [[__m256; 2]; 3] = cast([self, signs, other]);
        cast(unsafe {
            [
                _mm256_blendv_ps(other[0], ours[0], signs[0]),
                _mm256_blendv_ps(other[1], ours[1], signs[1]),
            ]
        })
    }

    #[inline(always)]
    fn where_unequal(self, first: Self, second: Self) -> Self {
        Self(unsafe {
            [
                _mm256_andnot_si256(_mm256_cmpeq_epi32(first.0[0], second.0[0]), self.0[0]),
                _mm256_andnot_si256(_mm256_cmpeq_epi32(first.0[1], second.0[1]), self.0[1]),
            ]
        })
    }
}

#[allow(clippy::undocumented_unsafe_blocks)]
impl<const AMX: bool> Vector for Avx512<AMX> {
    const IS_WIDE: bool = true;
    const HAS_VNNI: bool = true;
    const HAS_AMX: bool = AMX;

    #[inline(always)]
    fn enabled<T>(body: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        fn wide<T>(body: impl FnOnce() -> T) -> T {
            body()
        }
        unsafe { wide(body) }
    }

    #[inline(always)]
    fn splat<T: Pod>(value: T) -> Self {
        Self(unsafe { _mm512_set1_epi32(cast(value)) })
    }

    #[inline(always)]
    fn widen(values: [f16; LANES]) -> Self {
        cast(unsafe { _mm512_cvtph_ps(cast(values)) })
    }

    #[inline(always)]
    fn narrow(self) -> [i16; LANES] {
        cast(unsafe { _mm512_cvtsepi32_epi16(self.0) })
    }

    #[inline(always)]
    fn add_pair_dots(self, first: Self, second: Self) -> Self {
        Self(unsafe { _mm512_dpwssd_epi32(self.0, first.0, second.0) })
    }

    #[inline(always)]
    fn where_set(self, bits: u16, other: Self) -> Self {
        Self(unsafe { _mm512_mask_blend_epi32(bits, other.0, self.0) })
    }

    #[inline(always)]
    fn where_negative(self, signs: Self, other: Self) -> Self {
        self.where_set(unsafe { _mm512_movepi32_mask(signs.0) }, other)
    }

    #[inline(always)]
    fn where_unequal(self, first: Self, second: Self) -> Self {
        self.where_set(unsafe { _mm512_cmpneq_epi32_mask(first.0, second.0) }, Self::zeroed())
    }
}
