//! One layer's keys and values, rounded and laid out for attention.

use bytemuck::Zeroable;

use super::matrix::Matrix;
use super::simd::{self, Aligned, LANES, LARGEST_FACTOR, Pairs, PanelRounding, Vector, enabled};
use super::team::Team;

/// Values keep 14 bits, three more than the cache has. The rest of an `i32` is for the weights.
const LARGEST_VALUE: f32 = 8_191.0;
const TASK_BLOCKS: usize = 8;

/// For each group of heads.
#[derive(Default)]
pub struct RoundedCache(pub Vec<RoundedGroup>);

/// For each block of 16 cells.
#[derive(Default)]
pub struct RoundedGroup {
    pub keys: Vec<Pairs>,
    pub key_roundings: Vec<PanelRounding>,
    /// In a block, each 16 dimensions of all its cells lie together.
    pub values: Vec<[Pairs; LANES / 2]>,
    pub value_steps: Aligned<[f32; LANES]>,
}

impl RoundedCache {
    /// Takes the cells of `blocks` from each group's keys and values, which have a row a cell.
    pub fn fill<V: Vector>(
        &mut self,
        keys: &[Matrix],
        values: &[Matrix],
        blocks: &[[u32; LANES]],
        team: &Team,
    ) {
        let width = keys[0].columns.next_multiple_of(LANES);
        let parts = values[0].columns.div_ceil(LANES);
        self.0.resize_with(keys.len(), RoundedGroup::default);
        let mut tasks = Vec::new();
        for (group, matrices) in self.0.iter_mut().zip(keys.iter().zip(values)) {
            group.keys.resize(blocks.len() * width / 2, Pairs::zeroed());
            group.key_roundings.resize(blocks.len(), PanelRounding::default());
            group.values.resize(blocks.len() * parts, Zeroable::zeroed());
            group.value_steps.resize(blocks.len());
            let keys = group.keys.chunks_mut(TASK_BLOCKS * width / 2);
            let keys = keys.zip(group.key_roundings.chunks_mut(TASK_BLOCKS));
            let values = group.values.chunks_mut(TASK_BLOCKS * parts);
            let values = values.zip(group.value_steps.chunks_mut(TASK_BLOCKS));
            let shares = blocks.chunks(TASK_BLOCKS).zip(keys.zip(values));
            tasks.extend(shares.map(|share| (matrices, share)));
        }
        team.share(tasks, |((keys, values), (blocks, ((panels, roundings), (pairs, steps))))| {
            let mut rounder = BlockRounder::default();
            for (block, panel) in panels.chunks_mut(width / 2).enumerate() {
                roundings[block] = rounder.round::<V>(keys, &blocks[block..], LARGEST_FACTOR);
                simd::interleave::<V>(&rounder.rounded, panel);
            }
            for (block, pairs) in pairs.chunks_mut(parts).enumerate() {
                steps[block] = rounder.round::<V>(values, &blocks[block..], LARGEST_VALUE).step;
                enabled!(
                    V,
                    for (pair, cells) in rounder.rounded.as_chunks().0.chunks(2 * parts).enumerate()
                    {
                        for (part, pairs) in pairs.iter_mut().enumerate() {
                            pairs[pair] = simd::pair_up::<V>(&cells[part], &cells[parts + part]);
                        }
                    }
                );
            }
        });
    }
}

#[derive(Default)]
struct BlockRounder {
    decoded: Aligned<f32>,
    rounded: Aligned<i16>,
}

impl BlockRounder {
    /// Rounds the rows of the first block, while those of the second are fetched.
    fn round<V: Vector>(
        &mut self,
        matrix: &Matrix,
        blocks: &[[u32; LANES]],
        largest: f32,
    ) -> PanelRounding {
        let width = matrix.columns.next_multiple_of(LANES);
        enabled!(
            V,
            for (lane, row) in self.decoded.resize(LANES * width).chunks_mut(width).enumerate() {
                let (row, padding) = row.split_at_mut(matrix.columns);
                if let Some(next) = blocks.get(1) {
                    matrix.prefetch(next[lane] as usize, 0..matrix.columns);
                }
                matrix.decode::<V>(blocks[0][lane] as usize, 0, row);
                padding.fill(0.0);
            }
        );
        simd::round_panel::<V>(&self.decoded, largest, self.rounded.resize(LANES * width))
    }
}
