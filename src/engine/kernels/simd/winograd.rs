//! Integer dot products in 256-bit registers.
//!
//! Winograd's formula, `a·w + b·x = (a + x)(b + w) − a·b − w·x`, trades half of the
//! multiplications for additions, which more of the processor's ports can run. Its last two terms
//! belong to one block each, and are worked out when that is rounded.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{LANES, Pairs, ROWS, Vector};

/// A block's own term, `a·b` summed over its values.
#[inline(always)]
pub fn own_term<V: Vector>(rounded: &[[i16; LANES]]) -> i32 {
    // SAFETY: every vector has AVX2.
    unsafe {
        let mut sums = [_mm256_setzero_si256(); 2];
        for &group in rounded {
            let products = _mm256_madd_epi16(cast(group), _mm256_srli_epi64::<32>(cast(group)));
            sums[0] = _mm256_add_epi32(sums[0], products);
        }
        cast::<_, V>(sums).sum_i32()
    }
}

#[rustfmt::skip]
macro_rules! row {
    (plain, $low:literal, $high:literal) => {
        concat!(
            "vpmaddwd ymm8, ymm8, ymm9\n",
            "vpmaddwd ymm14, ymm14, ymm15\n",
            "vpaddd ", $low, ", ", $low, ", ymm8\n",
            "vpaddd ", $high, ", ", $high, ", ymm14\n",
        )
    };
    (vnni, $low:literal, $high:literal) => {
        concat!(
            "{{vex}} vpdpwssd ", $low, ", ymm8, ymm9\n",
            "{{vex}} vpdpwssd ", $high, ", ymm14, ymm15\n",
        )
    };
    ($kind:ident, $step:literal, $row:literal, $low:literal, $high:literal) => {
        concat!(
            "vpbroadcastd ymm14, [{", $row, "} + {at} + 8 * ", $step, "]\n",
            "vpbroadcastd ymm15, [{", $row, "} + {at} + 8 * ", $step, " + 4]\n",
            "vpaddw ymm8, ymm14, ymm12\n",
            "vpaddw ymm9, ymm15, ymm10\n",
            "vpaddw ymm14, ymm14, ymm13\n",
            "vpaddw ymm15, ymm15, ymm11\n",
            row!($kind, $low, $high),
        )
    };
}

#[rustfmt::skip]
macro_rules! step {
    ($kind:ident, $step:literal) => {
        concat!(
            "vmovdqa ymm10, [{panel} + 128 * ", $step, "]\n",
            "vmovdqa ymm11, [{panel} + 128 * ", $step, " + 32]\n",
            "vmovdqa ymm12, [{panel} + 128 * ", $step, " + 64]\n",
            "vmovdqa ymm13, [{panel} + 128 * ", $step, " + 96]\n",
            row!($kind, $step, "a", "ymm0", "ymm1"),
            row!($kind, $step, "b", "ymm2", "ymm3"),
            row!($kind, $step, "c", "ymm4", "ymm5"),
            row!($kind, $step, "d", "ymm6", "ymm7"),
        )
    };
}

/// Adds Winograd's products to `start`. Written out because the loop fills all 16 registers, and
/// this order keeps the ports busiest. Four steps a turn leave few enough turns for the processor
/// to foresee the last.
///
/// # Safety
/// The panel has eight `Pairs` for every 16 values, which each row has before its end.
#[inline]
#[target_feature(enable = "avx2")]
pub unsafe fn dots<V: Vector>(ends: &[*const i16], panel: &[Pairs], start: V) -> [V; ROWS] {
    let mut dots = [cast::<_, [__m256i; 2]>(start); ROWS];
    macro_rules! run {
        ($kind:ident) => {
            std::arch::asm!(
                ".p2align 6",
                "2:",
                step!($kind, 0),
                step!($kind, 1),
                step!($kind, 2),
                step!($kind, 3),
                "add {panel}, 512",
                "add {at}, 32",
                "jnz 2b",
                panel = inout(reg) panel.as_ptr() => _,
                at = inout(reg) -4 * panel.len() as isize => _,
                a = in(reg) ends[0], b = in(reg) ends[1], c = in(reg) ends[2], d = in(reg) ends[3],
                inout("ymm0") dots[0][0], inout("ymm1") dots[0][1],
                inout("ymm2") dots[1][0], inout("ymm3") dots[1][1],
                inout("ymm4") dots[2][0], inout("ymm5") dots[2][1],
                inout("ymm6") dots[3][0], inout("ymm7") dots[3][1],
                out("ymm8") _, out("ymm9") _, out("ymm10") _, out("ymm11") _,
                out("ymm12") _, out("ymm13") _, out("ymm14") _, out("ymm15") _,
                options(nostack, readonly),
            )
        };
    }
    // SAFETY: each turn reads eight `Pairs` and 16 values of each row, as `at` counts up to zero
    // from before the rows' ends.
    unsafe { if V::HAS_VNNI { run!(vnni) } else { run!(plain) } };
    cast(dots)
}
