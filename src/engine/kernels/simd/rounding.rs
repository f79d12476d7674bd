//! Floats to blocks of 16-bit integers.

use bytemuck::{Zeroable, cast};

use super::{Aligned, LANES, Pairs, PanelRounding, Vector, enabled, winograd};

/// What turns a rounded block's integer sums back into real ones.
#[derive(Clone, Copy)]
pub struct Rounding<const OUTLIERS: usize = 0> {
    pub step: f32,
    /// The block's own term in Winograd's formula, where that is used.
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

/// Two blocks of this length have a dot product below 2^31, by Cauchy-Schwarz, even when rounding
/// 1,024 values has added 16 to it.
const LARGEST_NORM: f32 = 46_320.0;
/// Two values of this size can be added in 16 bits.
pub const LARGEST_FACTOR: f32 = 16_383.0;

/// Rounds a block to integers of at most `largest`, padding it with zeros to fill `rounded`. A
/// value that is not finite makes the step, and so every product, NaN.
pub fn round<V: Vector>(values: &[f32], largest: f32, rounded: &mut [i16]) -> Rounding {
    let (groups, rest) = values.as_chunks::<LANES>();
    if !rest.is_empty() {
        return round::<V>(&[values, &[0.0; LANES][rest.len()..]].concat(), largest, rounded);
    }
    enabled!(V, round_by::<V>(step_for::<V>(groups, largest), groups, rounded))
}

/// As [`round`], for 16 short rows that follow each other, padded already. Finding all their steps
/// first lets the processor overlap the waits for roots and quotients.
pub fn round_panel<V: Vector>(rows: &[f32], largest: f32, rounded: &mut [i16]) -> PanelRounding {
    enabled!(V, {
        let (width, mut panel) = (rows.len() / LANES, PanelRounding::default());
        for (step, row) in panel.step.iter_mut().zip(rows.chunks_exact(width)) {
            *step = step_for::<V>(row.as_chunks().0, largest);
        }
        for (lane, (row, rounded)) in rows.chunks(width).zip(rounded.chunks_mut(width)).enumerate()
        {
            panel.set(lane, round_by::<V>(panel.step[lane], row.as_chunks().0, rounded));
        }
        panel
    })
}

/// The finest step that keeps the values within `largest`, and their norm within its limit.
#[inline(always)]
fn step_for<V: Vector>(groups: &[[f32; LANES]], largest: f32) -> f32 {
    // Two sets of lanes take turns, as each has to wait for its last operation.
    let (mut peaks, mut squares) = ([V::zeroed(); 2], [V::zeroed(); 2]);
    for &group in groups {
        let x: V = cast(group);
        peaks = [peaks[1], peaks[0].max(x.abs())];
        squares = [squares[1], x.mul_add(x, squares[0])];
    }
    let peak = peaks[0].max(peaks[1]).greatest();
    // The order of this sum is part of the arithmetic.
    let [a, b, c, d]: [[f32; 8]; 4] = cast(squares);
    let norm = cast::<_, V>([a, c]).add(cast([b, d])).sum().sqrt();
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

#[inline(always)]
fn round_by<V: Vector>(step: f32, groups: &[[f32; LANES]], rounded: &mut [i16]) -> Rounding {
    let (factor, rounded) = (V::splat(1.0 / step), &mut rounded.as_chunks_mut().0[..groups.len()]);
    for (&group, slot) in groups.iter().zip(&mut *rounded) {
        *slot = cast::<_, V>(group).mul(factor).rounded_to_i32().narrow();
    }
    let own_term = if V::IS_WIDE { 0 } else { winograd::own_term::<V>(rounded) };
    Rounding { step, own_term, outliers: [] }
}

/// Like [`round`], but sets a few of the largest values aside, which gives the rest a finer step.
/// A model's activations hold values thousands of times the size of their neighbours.
pub fn round_without_outliers<V: Vector, const OUTLIERS: usize>(
    values: &[f32],
    copy: &mut Aligned<f32>,
    rounded: &mut [i16],
) -> Rounding<OUTLIERS> {
    // A value's key is its size, with its index in place of the last bits.
    const INDEX: u32 = 0xfff;
    assert!(values.len() <= INDEX as usize);
    let copy = copy.resize(values.len().next_multiple_of(LANES));
    copy[..values.len()].copy_from_slice(values);
    copy[values.len()..].fill(0.0);
    let mut outliers = [Outlier::zeroed(); OUTLIERS];
    enabled!(V, {
        let mut indices: V = cast([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
        let mut keys = indices;
        for &group in copy.as_chunks::<LANES>().0 {
            keys = keys.max_u32(cast::<_, V>(group).abs().and(V::splat(!INDEX)).or(indices));
            indices = indices.add_i32(V::splat(LANES as u32));
        }
        for outlier in &mut outliers {
            let largest = keys.greatest_u32();
            keys = keys.where_unequal(keys, V::splat(largest));
            let index = (largest & INDEX) as usize;
            let value = std::mem::take(&mut copy[index]);
            let offset = (index / 2 * size_of::<Pairs>()) as u32;
            *outlier = Outlier { value, offset, place: [[1, 0], [0, 1]][index % 2] };
        }
    });
    let Rounding { step, own_term, .. } = round::<V>(copy, LARGEST_FACTOR, rounded);
    Rounding { step, own_term, outliers }
}
