//! The distinct token prefixes of many requests, as a radix tree.

use std::collections::HashMap;

use super::{Token, shared_len};

pub const ROOT: usize = 0;

/// A log-probability to take from the logits that follow the token at `position`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Read {
    pub position: usize,
    pub target: Token,
    pub request: usize,
    pub continuation: usize,
}

/// A run of tokens without a branch.
#[derive(Debug, Default)]
pub struct Segment {
    pub parent: usize,
    /// The position of the first token.
    pub start: usize,
    pub tokens: Vec<Token>,
    /// Fewest leaves first. A fork is then held open only while a branch with at most half of its
    /// leaves runs, so the forks open at once grow with the logarithm of the leaves.
    pub children: Vec<usize>,
    /// In order of position.
    pub reads: Vec<Read>,
    /// Of a leaf whose text goes on: the most tokens that will be evaluated after it.
    pub growth: Option<usize>,
}

impl Segment {
    pub fn cells(&self) -> usize {
        self.tokens.len() + self.growth.unwrap_or(0)
    }
}

/// The sizes that decide how large a context a trie needs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Shape {
    /// This and `longest` count what leaves may grow by.
    pub tokens: usize,
    pub longest: usize,
    pub leaves: usize,
    pub rows: usize,
}

impl Shape {
    /// The most sequences that a depth-first walk holds at once.
    pub fn open_sequences(&self) -> usize {
        self.leaves.max(1).ilog2() as usize + 1
    }
}

#[derive(Debug)]
pub struct Trie {
    pub(super) segments: Vec<Segment>,
    pub shape: Shape,
}

pub struct TrieBuilder {
    segments: Vec<Segment>,
    child_by_token: HashMap<(usize, Token), usize>,
    /// Each read with a segment at or below its position: later splits may move the position up.
    reads: Vec<(usize, Read)>,
}

impl Default for TrieBuilder {
    fn default() -> Self {
        let segments = vec![Segment::default()];
        Self { segments, child_by_token: HashMap::new(), reads: Vec::new() }
    }
}

impl TrieBuilder {
    /// Asks for every token of each tail after `prefix`. None of them may be empty.
    pub fn add(&mut self, request: usize, prefix: &[Token], tails: &[Vec<Token>]) {
        let fork = self.insert(ROOT, prefix);
        for (continuation, tail) in tails.iter().enumerate() {
            // A tail's last token is predicted, never evaluated.
            let end = self.insert(fork, &tail[..tail.len() - 1]);
            self.reads.extend(tail.iter().enumerate().map(|(offset, &target)| {
                (end, Read { position: prefix.len() - 1 + offset, target, request, continuation })
            }));
        }
    }

    /// Asks for the logits after `prompt`, in a leaf of its own, which no other prompt shares.
    pub fn add_growing(&mut self, request: usize, prompt: &[Token], growth: usize) {
        let position = prompt.len() - 1;
        let parent = self.insert(ROOT, &prompt[..position]);
        self.segments.push(Segment {
            parent,
            start: position,
            tokens: prompt[position..].to_vec(),
            children: Vec::new(),
            reads: vec![Read { position, target: 0, request, continuation: 0 }],
            growth: Some(growth),
        });
    }

    /// Returns the segment that ends with the last of `tokens`.
    fn insert(&mut self, mut at: usize, mut tokens: &[Token]) -> usize {
        while let Some(&first) = tokens.first() {
            let Some(&child) = self.child_by_token.get(&(at, first)) else {
                return self.attach(at, tokens.to_vec());
            };
            let shared = shared_len(&self.segments[child].tokens, tokens);
            let whole = shared == self.segments[child].tokens.len();
            at = if whole { child } else { self.split(child, shared) };
            tokens = &tokens[shared..];
        }
        at
    }

    fn attach(&mut self, parent: usize, tokens: Vec<Token>) -> usize {
        let id = self.segments.len();
        let start = self.segments[parent].start + self.segments[parent].tokens.len();
        self.child_by_token.insert((parent, tokens[0]), id);
        self.segments.push(Segment { parent, start, tokens, ..Segment::default() });
        id
    }

    /// Moves the first `len` tokens to a new parent, so that `lower` still ends where it did.
    fn split(&mut self, lower: usize, len: usize) -> usize {
        let head = self.segments[lower].tokens.drain(..len).collect();
        let upper = self.attach(self.segments[lower].parent, head);
        let segment = &mut self.segments[lower];
        segment.parent = upper;
        segment.start += len;
        self.child_by_token.insert((upper, segment.tokens[0]), lower);
        upper
    }

    /// Leaves out those that are empty.
    pub fn finish_all(builders: impl IntoIterator<Item = Self>) -> Vec<Trie> {
        builders.into_iter().map(Self::finish).filter(|trie| trie.shape.tokens > 0).collect()
    }

    pub fn finish(self) -> Trie {
        let Self { mut segments, reads, .. } = self;
        let mut holder = (ROOT, ROOT);
        // Backwards, so that the reads of one tail climb the tree once between them.
        for (end, read) in reads.into_iter().rev() {
            let held = &segments[holder.1];
            if holder.0 != end || read.position >= held.start + held.tokens.len() {
                holder = (end, end);
            }
            while segments[holder.1].start > read.position {
                holder.1 = segments[holder.1].parent;
            }
            segments[holder.1].reads.push(read);
        }

        let mut deepest_first: Vec<usize> = (1..segments.len()).collect();
        deepest_first.sort_by_key(|&id| std::cmp::Reverse(segments[id].start));
        let mut leaves = vec![0; segments.len()];
        for id in deepest_first {
            let parent = segments[id].parent;
            leaves[id] = leaves[id].max(1);
            leaves[parent] += leaves[id];
            segments[parent].children.push(id);
        }

        let mut shape = Shape { leaves: leaves[ROOT], ..Shape::default() };
        for segment in &mut segments {
            segment.children.sort_by_key(|&child| leaves[child]);
            segment.reads.sort_by_key(|read| read.position);
            shape.tokens += segment.cells();
            shape.longest = shape.longest.max(segment.start + segment.cells());
            shape.rows += segment.reads.chunk_by(|a, b| a.position == b.position).count();
        }
        Trie { segments, shape }
    }
}
