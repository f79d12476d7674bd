//! Arithmetic on rows of floats.

use std::arch::x86_64::*;
use std::cell::Cell;

use bytemuck::cast;
use half::f16;

use super::{LANES, Vector};

/// Floats that a result may be written over while they are read.
pub type Group = Cell<[f32; LANES]>;

#[inline(always)]
fn load<V: Vector>(group: &Group) -> V {
    cast(group.get())
}

/// Converts half-precision floats, several times as fast as ggml's portable code.
#[inline(always)]
pub fn widen<V: Vector>(stored: &[f16], floats: &mut [f32]) {
    let ((groups, rest), (slots, last_slots)) =
        (stored.as_chunks::<LANES>(), floats.as_chunks_mut::<LANES>());
    for (group, slot) in groups.iter().zip(slots) {
        *slot = cast(V::widen(*group));
    }
    for (value, slot) in rest.iter().zip(last_slots) {
        *slot = value.to_f32();
    }
}

#[inline(always)]
pub fn sum_of_squares<V: Vector>(values: &[Group]) -> f64 {
    // SAFETY: every vector has AVX2 and FMA.
    unsafe {
        let mut sums = [_mm256_setzero_pd(); 4];
        for group in values {
            for (sum, quarter) in sums.iter_mut().zip(cast::<V, [__m128; 4]>(load(group))) {
                let wide = _mm256_cvtps_pd(quarter);
                *sum = _mm256_fmadd_pd(wide, wide, *sum);
            }
        }
        let sum = _mm256_add_pd(_mm256_add_pd(sums[0], sums[1]), _mm256_add_pd(sums[2], sums[3]));
        cast::<_, [f64; 4]>(sum).iter().sum()
    }
}

#[inline(always)]
pub fn add<V: Vector>(firsts: &[Group], seconds: &[Group], results: &[Group]) {
    for ((result, first), second) in results.iter().zip(firsts).zip(seconds) {
        result.set(cast(load::<V>(first).add(load(second))));
    }
}

#[inline(always)]
pub fn multiply<V: Vector>(firsts: &[Group], seconds: &[Group], results: &[Group]) {
    for ((result, first), second) in results.iter().zip(firsts).zip(seconds) {
        result.set(cast(load::<V>(first).mul(load(second))));
    }
}

#[inline(always)]
pub fn scale<V: Vector>(values: &[Group], factor: f32, results: &[Group]) {
    for (result, value) in results.iter().zip(values) {
        result.set(cast(load::<V>(value).mul(V::splat(factor))));
    }
}

/// `silu(gate) × value`.
#[inline(always)]
pub fn gate<V: Vector>(gates: &[Group], values: &[Group], results: &[Group]) {
    let one = V::splat(1f32);
    for ((result, gate), value) in results.iter().zip(gates).zip(values) {
        let gate = load::<V>(gate);
        let decay = gate.or(V::splat(-0f32)).exp::<0>();
        let sigmoid = decay.where_negative(gate, one).div(one.add(decay));
        result.set(cast(gate.mul(sigmoid).mul(load(value))));
    }
}
