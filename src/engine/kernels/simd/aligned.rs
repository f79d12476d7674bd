//! Working memory that starts at a cache line, as a vector that lies across two costs double.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

use super::Pairs;

pub struct Aligned<T> {
    lines: Vec<Pairs>,
    len: usize,
    kind: PhantomData<T>,
}

impl<T> Default for Aligned<T> {
    fn default() -> Self {
        Self { lines: Vec::new(), len: 0, kind: PhantomData }
    }
}

impl<T: Pod> Aligned<T> {
    /// Values stay from earlier uses, as clearing them each time would cost a pass.
    #[inline(always)]
    pub fn resize(&mut self, len: usize) -> &mut [T] {
        let lines = (len * size_of::<T>()).div_ceil(size_of::<Pairs>());
        if lines > self.lines.len() {
            self.lines.resize(lines, Pairs::zeroed());
        }
        self.len = len;
        self
    }
}

impl<T: Pod> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &bytemuck::pod_align_to(&self.lines).1[..self.len]
    }
}

impl<T: Pod> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::pod_align_to_mut(&mut self.lines).1[..self.len]
    }
}
