//! The inner loops. Everything that depends on the instruction set is here, and every set gives
//! the same bits.
//!
//! They use plain loops: the standard library's adapters lack the instruction sets, so a closure
//! that goes through one may not be compiled for them.

mod aligned;
mod amx;
mod instructions;
mod panel;
mod rounding;
mod rowwise;
mod softmax;
mod tiles;
mod vector;
mod winograd;

pub use aligned::Aligned;
pub use amx::{AMX_ROWS, Amx};
pub use instructions::Instructions;
pub use panel::*;
pub use rounding::*;
pub use rowwise::*;
pub use softmax::*;
pub use tiles::*;
pub(crate) use vector::enabled;
pub use vector::{Avx2, Avx512, Vector};

/// Rows of a tile: queries in attention, and with AVX2 tokens in a product.
pub const ROWS: usize = 4;
/// Columns of a tile: weight rows in a product, cache cells or value dimensions in attention.
pub const LANES: usize = 16;

pub type Tile<T> = [[T; LANES]; ROWS];

/// Which of `count` rows stands in a tile that starts at `first`. A short tile repeats the last.
#[inline(always)]
pub fn tile_row(first: usize, row: usize, count: usize) -> usize {
    (first + row).min(count - 1)
}

/// Asks for memory that will be needed soon.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has it, and it reads nothing.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
}

/// As [`prefetch`], but no closer than the second-level cache.
#[inline(always)]
pub fn prefetch_far<T>(address: *const T) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: every x86-64 has it, and it reads nothing.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) };
}
