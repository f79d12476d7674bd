//! Which cells of the cache each token sees, worked out once for all the layers that share a mask.
//!
//! Sequences that grow together have their cells interleaved. Sums over cells are exact in any
//! order, so the cells are put in one where those of a sequence are neighbours again.

use half::f16;

use super::simd::{self, LANES, ROWS};
use super::team::Team;

/// What one token sees of the reordered cells.
#[derive(Clone, Default)]
pub struct Sight {
    /// For each block of 16 cells, a bit a cell.
    pub visible: Vec<u16>,
    pub cells: usize,
    /// A bit for each block in which it sees any.
    blocks: Vec<u64>,
    is_biased: bool,
}

pub struct Sights {
    /// The cells that any token sees, in blocks. The last is filled up with a cell that is hidden.
    pub blocks: Vec<[u32; LANES]>,
    pub tokens: Vec<Sight>,
    /// Whether the mask adds anything but zero to a visible cell's score.
    pub is_biased: bool,
}

impl Sights {
    /// The mask has a row of `cells` for each token, in which minus infinity hides a cell.
    pub fn new(mask: &[f16], tokens: usize, cells: usize, team: &Team) -> Self {
        const TASK_TOKENS: usize = 16;
        let mut tokens = vec![Sight::default(); tokens];
        let rows = mask.chunks(TASK_TOKENS * cells);
        team.share(tokens.chunks_mut(TASK_TOKENS).zip(rows), |(sights, rows)| {
            for (sight, row) in sights.iter_mut().zip(rows.chunks(cells)) {
                for block in row.as_chunks().0 {
                    let visible = simd::lanes_other_than(block, f16::NEG_INFINITY);
                    sight.is_biased |= visible & simd::lanes_other_than(block, f16::ZERO) != 0;
                    sight.visible.push(visible);
                }
            }
        });

        // Each token in turn brings the cells that none before it has seen.
        let (mut order, mut places) = (Vec::new(), vec![0; cells]);
        let mut taken = vec![0u16; cells / LANES];
        for sight in &tokens {
            for (block, (&visible, taken)) in sight.visible.iter().zip(&mut taken).enumerate() {
                for cell in set_bits(block * LANES, (visible & !*taken).into()) {
                    places[cell] = order.len();
                    order.push(cell as u32);
                }
                *taken |= visible;
            }
        }
        order.resize(order.len().next_multiple_of(LANES), 0);
        let blocks = order.as_chunks().0.to_vec();
        team.share(tokens.chunks_mut(TASK_TOKENS), |sights| {
            sights.iter_mut().for_each(|sight| sight.reorder(&places, blocks.len()));
        });
        Self { blocks, is_biased: tokens.iter().any(|sight| sight.is_biased), tokens }
    }
}

impl Sight {
    fn reorder(&mut self, places: &[usize], blocks: usize) {
        let stored = std::mem::replace(&mut self.visible, vec![0; blocks]);
        self.blocks = vec![0; blocks.div_ceil(64)];
        for (block, visible) in stored.into_iter().enumerate() {
            for cell in set_bits(block * LANES, visible.into()) {
                let (block, lane) = (places[cell] / LANES, places[cell] % LANES);
                self.visible[block] |= 1 << lane;
                self.blocks[block / 64] |= 1 << (block % 64);
                self.cells += 1;
            }
        }
    }
}

/// Lists the blocks that any of the tokens sees.
pub fn find_blocks(sights: [&Sight; ROWS], blocks: &mut Vec<usize>) {
    blocks.clear();
    for word in 0..sights[0].blocks.len() {
        let any = sights.iter().fold(0, |bits, sight| bits | sight.blocks[word]);
        blocks.extend(set_bits(word * 64, any));
    }
}

/// Their places, where the lowest bit's is `first`.
fn set_bits(first: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    (0..bits.count_ones()).map(move |_| {
        let lowest = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        first + lowest
    })
}
