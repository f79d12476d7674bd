//! Walks a trie depth first and cuts the walk into batches.
//!
//! Every open branch owns a sequence, and sequences are only ever copied or dropped whole. That
//! is the one use of llama.cpp's memory that is right for plain, sliding-window, recurrent and
//! hybrid models alike.

use super::Token;
use super::trie::{ROOT, Read, Trie};

pub type Sequence = i32;

/// What one context can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub batch_tokens: usize,
    /// Logit rows in a batch.
    pub rows: usize,
    /// At least `Shape::open_sequences`.
    pub sequences: usize,
    /// Tokens in the cache at once: at least `Shape::longest`.
    pub cells: usize,
    /// Whether a token may belong to several sequences, which lets a fork share a batch with its
    /// branches. Recurrent state cannot be shared that way.
    pub shared_tokens: bool,
}

/// Consecutive tokens that belong to the same sequences.
#[derive(Debug)]
pub struct Piece<'t> {
    pub start: usize,
    pub tokens: &'t [Token],
    pub sequences: Vec<Sequence>,
    /// The piece just before this one on its path, if that is in the same batch.
    above: Option<usize>,
}

/// The logits after one token of a batch, and what to take from them.
#[derive(Debug)]
pub struct Row<'t> {
    pub token_index: usize,
    pub reads: &'t [Read],
}

#[derive(Debug, Default)]
pub struct Batch<'t> {
    /// Sequences to copy, from and to, in this order, before evaluating.
    pub forks: Vec<(Sequence, Sequence)>,
    pub pieces: Vec<Piece<'t>>,
    pub rows: Vec<Row<'t>>,
    /// Sequences to drop afterwards.
    pub finished: Vec<Sequence>,
    pub token_count: usize,
}

/// A leaf that has been evaluated and keeps its sequence, to grow by a token a batch.
#[derive(Debug)]
pub struct Grower {
    pub request: usize,
    leaf: usize,
    sequence: Sequence,
    /// Of its next token.
    position: usize,
}

#[derive(Debug, Clone, Default)]
struct Progress {
    sequence: Option<Sequence>,
    tokens: usize,
    reads: usize,
    started_children: usize,
    finished_children: usize,
}

/// A segment that is ready to run, with its parent's piece if that is in the batch being filled.
type Step = (usize, Option<usize>);

pub struct Schedule<'t> {
    trie: &'t Trie,
    limits: Limits,
    progress: Vec<Progress>,
    /// The next step is last.
    pending: Vec<Step>,
    free: Vec<Sequence>,
    cells: usize,
    /// The tokens, and rows, that growers take of the batch being filled.
    growing: usize,
}

impl<'t> Schedule<'t> {
    pub fn new(trie: &'t Trie, limits: Limits) -> Self {
        Self {
            trie,
            limits,
            progress: vec![Progress::default(); trie.segments.len()],
            pending: trie.segments[ROOT].children.iter().rev().map(|&id| (id, None)).collect(),
            free: (0..limits.sequences as Sequence).rev().collect(),
            cells: 0,
            growing: 0,
        }
    }

    /// The next batch: a token for each grower, and as much of the walk as fits. Leaves that it
    /// reaches join the growers, and then it has a row for each of them, in their order.
    pub fn next_with<'b>(
        &mut self,
        growers: &mut Vec<Grower>,
        tokens: &'b [Token],
    ) -> Option<Batch<'b>>
    where
        't: 'b,
    {
        self.growing = growers.len();
        let (mut batch, leaves): (Batch<'b>, _) = self.walk();
        for (grower, tokens) in growers.iter_mut().zip(tokens.chunks(1)) {
            let sequences = vec![grower.sequence];
            batch.pieces.push(Piece { start: grower.position, tokens, sequences, above: None });
            batch.rows.push(Row { token_index: batch.token_count, reads: &[] });
            batch.token_count += 1;
            grower.position += 1;
        }
        batch.rows.rotate_right(growers.len());
        for leaf in leaves {
            let segment = &self.trie.segments[leaf];
            let sequence = self.progress[leaf].sequence.expect("it has been evaluated");
            if segment.growth.is_some() {
                let (request, position) = (segment.reads[0].request, segment.start + 1);
                growers.push(Grower { request, leaf, sequence, position });
            } else {
                batch.finished.push(sequence);
                self.close(leaf);
            }
        }
        assert!(batch.token_count > 0 || self.pending.is_empty(), "the limits hold the trie");
        (batch.token_count > 0).then_some(batch)
    }

    /// Makes room for others. The sequence must be dropped before the next batch.
    pub fn release(&mut self, grower: Grower) -> Sequence {
        self.close(grower.leaf);
        grower.sequence
    }

    /// Fills a batch from the walk, and lists the leaves that it completes.
    fn walk(&mut self) -> (Batch<'t>, Vec<usize>) {
        let mut batch = Batch::default();
        let (mut deferred, mut leaves) = (Vec::new(), Vec::new());
        while let Some(step @ (id, _)) = self.pending.pop() {
            let segment = &self.trie.segments[id];
            if !self.take(step, &mut batch) || self.progress[id].tokens < segment.tokens.len() {
                self.pending.push(step);
                break;
            }
            if segment.children.is_empty() {
                leaves.push(id);
            } else if self.limits.shared_tokens {
                let piece = Some(batch.pieces.len() - 1);
                self.pending.extend(segment.children.iter().rev().map(|&child| (child, piece)));
            } else {
                deferred.extend(&segment.children);
            }
        }

        for (_, above) in self.pending.iter_mut().rev().take_while(|(_, above)| above.is_some()) {
            *above = None;
        }
        self.pending.extend(deferred.into_iter().rev().map(|id| (id, None)));
        (batch, leaves)
    }

    /// Adds as much of a segment as fits, and says whether any did.
    fn take(&mut self, (id, above): Step, batch: &mut Batch<'t>) -> bool {
        let segment = &self.trie.segments[id];
        // Without shared tokens a batch is filled from branches that are not next in the walk.
        // They must leave the walk itself the room to finish.
        let (spare_sequences, spare_cells) = if self.limits.shared_tokens || batch.token_count == 0
        {
            (0, 0)
        } else {
            (self.trie.shape.open_sequences(), self.trie.shape.longest)
        };

        let Progress { tokens: done, reads: reads_done, .. } = self.progress[id];
        // A leaf that grows is a single token, so its room is set aside once.
        let (start, growth) = (segment.start + done, segment.growth.unwrap_or(0));
        let mut len = (segment.tokens.len() - done)
            .min(self.limits.batch_tokens - self.growing - batch.token_count)
            .min(self.limits.cells.saturating_sub(self.cells + growth + spare_cells));
        let rows = segment.reads[reads_done..].chunk_by(|a, b| a.position == b.position);
        if let Some(excess) = rows.clone().nth(self.limits.rows - self.growing - batch.rows.len()) {
            len = len.min(excess[0].position - start);
        }
        if len == 0 {
            return false;
        }
        let Some(sequence) =
            self.progress[id].sequence.or_else(|| self.open(id, above, spare_sequences, batch))
        else {
            return false;
        };

        let progress = &mut self.progress[id];
        for reads in rows.take_while(|reads| reads[0].position < start + len) {
            let token_index = batch.token_count + reads[0].position - start;
            batch.rows.push(Row { token_index, reads });
            progress.reads += reads.len();
        }
        let tokens = &segment.tokens[done..done + len];
        batch.pieces.push(Piece { start, tokens, sequences: vec![sequence], above });
        batch.token_count += len;
        progress.sequence = Some(sequence);
        progress.tokens += len;
        self.cells += len + growth;
        true
    }

    /// Finds the sequence for a segment's first token. The last child takes over its parent's.
    fn open(
        &mut self,
        id: usize,
        mut above: Option<usize>,
        spare: usize,
        batch: &mut Batch<'t>,
    ) -> Option<Sequence> {
        let parent_id = self.trie.segments[id].parent;
        let parent = &mut self.progress[parent_id];
        let is_last = parent.started_children + 1 == self.trie.segments[parent_id].children.len();
        let sequence = match parent.sequence {
            Some(inherited) if is_last => inherited,
            _ if self.free.len() <= spare => return None,
            source => {
                let fresh = self.free.pop()?;
                batch.forks.extend(source.map(|source| (source, fresh)));
                while let Some(piece) = above.map(|index| &mut batch.pieces[index]) {
                    piece.sequences.push(fresh);
                    above = piece.above;
                }
                fresh
            }
        };
        parent.started_children += 1;
        Some(sequence)
    }

    /// Gives back a leaf's sequence and cells, and the cells of the ancestors that waited only for it.
    fn close(&mut self, mut id: usize) {
        let segments = &self.trie.segments;
        self.free.extend(self.progress[id].sequence);
        while id != ROOT && self.progress[id].finished_children == segments[id].children.len() {
            self.cells -= segments[id].cells();
            id = segments[id].parent;
            self.progress[id].finished_children += 1;
        }
    }
}

impl<'t> Iterator for Schedule<'t> {
    type Item = Batch<'t>;

    fn next(&mut self) -> Option<Batch<'t>> {
        self.next_with(&mut Vec::new(), &[])
    }
}
