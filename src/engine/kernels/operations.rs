//! Which nodes of a ggml graph we take, and their tensors as the kernels' plain views.
//!
//! Declining by batch size changes the bits, so only generation asks for it. Sums and products of
//! two floats can be taken at one size and not at another, but those come out the same from ggml.

use std::collections::{HashMap, HashSet};

use llama_cpp_sys_2 as sys;
use sys::ggml_tensor as Tensor;

use super::attention::{Attention, MOST_CELLS};
use super::borrowed::Borrowed;
use super::cache::RoundedCache;
use super::inputs::{Rounded, Route};
use super::matrix::{Format, Matrix, Output};
use super::product::{self, Product};
use super::rows::{Chain, RowOperation, Rows, Step};
use super::sights::Sights;
use super::simd::{Avx2, Avx512, Instructions, LANES, Vector};
use super::team::Team;

/// A node or source in a graph that ggml keeps alive.
#[derive(Clone, Copy)]
pub struct Node<'g>(&'g Tensor);

impl<'g> Node<'g> {
    /// # Safety
    /// The tensor and its sources are valid for `'g`. If the node is run, so is their memory.
    pub unsafe fn new(tensor: *const Tensor) -> Self {
        // SAFETY: promised by the caller.
        Self(unsafe { &*tensor })
    }

    fn optional_source(self, index: usize) -> Option<Self> {
        // SAFETY: sources are null or valid, as promised to `new`.
        unsafe { self.0.src[index].as_ref() }.map(Self)
    }

    fn source(self, index: usize) -> Self {
        self.optional_source(index).expect("ggml gives an operation its sources")
    }

    fn len(self, dimension: usize) -> usize {
        self.0.ne[dimension] as usize
    }

    fn parameter(self, index: usize) -> f32 {
        f32::from_bits(self.0.op_params[index] as u32)
    }

    fn has_readable_rows(self) -> bool {
        Format::of(self.0.type_).is_some_and(|format| format.unit_bytes() == self.0.nb[0])
    }

    fn has_float_rows(self) -> bool {
        self.0.type_ == sys::GGML_TYPE_F32 && self.has_readable_rows()
    }

    /// What it is a view of, or itself.
    fn base(self) -> &'g Tensor {
        // SAFETY: a view's source is null or valid, as promised to `new`.
        unsafe { self.0.view_src.as_ref() }.unwrap_or(self.0)
    }

    /// Weights or a cache, as opposed to something that the graph computes.
    fn is_stored(self) -> bool {
        self.base().op == sys::GGML_OP_NONE
    }

    fn bytes(self) -> &'g [u8] {
        // SAFETY: only nodes that are run get here, and ggml has allocated their sources.
        unsafe { std::slice::from_raw_parts(self.0.data.cast(), sys::ggml_nbytes(self.0)) }
    }

    /// The matrices along the two outer dimensions.
    fn matrices(self) -> Vec<Matrix<'g>> {
        let format = Format::of(self.0.type_).expect("only readable tensors are taken");
        let [_, row_bytes, inner, outer] = self.0.nb;
        let (columns, rows) = (self.len(0), self.len(1));
        let starts =
            (0..self.len(3)).flat_map(|i| (0..self.len(2)).map(move |j| i * outer + j * inner));
        starts
            .map(|at| Matrix { bytes: &self.bytes()[at..], format, rows, columns, row_bytes })
            .collect()
    }

    fn float_rows(self) -> Rows {
        let dimensions = [1, 2, 3].map(|dimension| (self.len(dimension), self.0.nb[dimension]));
        // SAFETY: only nodes that are run get here, and the rows do not outlive the run.
        unsafe { Rows::new(self.0.data.cast(), self.len(0), dimensions) }
    }

    /// Nothing else may use the node's memory while the result lives.
    fn output(self) -> Output {
        // SAFETY: products and attention give contiguous floats, apart from their sources.
        unsafe { Output::new(self.0.data.cast(), self.len(0), sys::ggml_nrows(self.0) as usize) }
    }

    /// Takes a second source only if it has a row for each, or one for all.
    fn row_operation(self) -> Option<RowOperation> {
        let operation = match self.0.op {
            sys::GGML_OP_ADD => RowOperation::Add,
            sys::GGML_OP_MUL => RowOperation::Multiply,
            sys::GGML_OP_RMS_NORM => RowOperation::Normalize { epsilon: self.parameter(0) },
            sys::GGML_OP_GLU if self.0.op_params[..2] == [sys::GGML_GLU_OP_SWIGLU as i32, 0] => {
                RowOperation::Gate
            }
            _ => return None,
        };
        let fits = |source: Self| source.has_float_rows() && source.len(0) == self.len(0);
        let repeats = |second: Self| second.0.ne == self.0.ne || second.0.ne[1..] == [1; 3];
        let is_plain = fits(self)
            && self.0.view_src.is_null()
            && self.len(0).is_multiple_of(LANES)
            && fits(self.source(0))
            && self.optional_source(1).is_none_or(|second| fits(second) && repeats(second));
        is_plain.then_some(operation)
    }

    fn borrowed(self) -> Option<Borrowed<'g>> {
        // SAFETY: as promised to `new`.
        unsafe { Borrowed::of(self.0) }
    }

    fn is_view(self) -> bool {
        use sys::{
            GGML_OP_NONE, GGML_OP_PERMUTE, GGML_OP_RESHAPE, GGML_OP_TRANSPOSE, GGML_OP_VIEW,
        };
        matches!(
            self.0.op,
            GGML_OP_NONE | GGML_OP_RESHAPE | GGML_OP_VIEW | GGML_OP_PERMUTE | GGML_OP_TRANSPOSE
        )
    }

    /// Declines a product in which a weight matrix meets fewer rows than `fewest_rows`, on average.
    pub fn is_supported(self, fewest_rows: usize) -> bool {
        match self.0.op {
            sys::GGML_OP_MUL_MAT | sys::GGML_OP_MUL_MAT_ID => {
                let weights = self.source(0);
                self.len(1) * self.len(2) * self.len(3) >= fewest_rows * weights.len(2)
                    && weights.is_stored()
                    && weights.has_readable_rows()
                    && self.source(1).has_float_rows()
            }
            sys::GGML_OP_FLASH_ATTN_EXT => {
                let [queries, keys, values] = [0, 1, 2].map(|index| self.source(index));
                [queries, keys, values]
                    .iter()
                    .all(|node| node.has_readable_rows() && node.len(3) == 1)
                    && keys.len(2) == values.len(2)
                    && keys.len(1) % LANES == 0
                    && keys.len(1) <= MOST_CELLS
                    && self
                        .optional_source(3)
                        .is_some_and(|mask| mask.len(0) == keys.len(1) && mask.len(2) == 1)
            }
            _ => self.is_view() || self.row_operation().is_some() || self.borrowed().is_some(),
        }
    }
}

/// Memory that is kept from one operation to the next.
pub struct Workspace {
    instructions: Instructions,
    inputs: Rounded,
    cache: RoundedCache,
    /// For each mask of the graph that is being evaluated.
    sights: HashMap<*const Tensor, Sights>,
    /// The keys of the layers that have attended in that graph.
    attended: HashSet<*const Tensor>,
}

impl Workspace {
    pub fn new(instructions: Instructions) -> Self {
        let (inputs, cache, sights, attended) = Default::default();
        Self { instructions, inputs, cache, sights, attended }
    }

    /// Runs supported nodes in order.
    ///
    /// # Safety
    /// The workspace's instructions are present.
    pub unsafe fn run(&mut self, nodes: &[Node], team: &Team) {
        match self.instructions {
            Instructions::Avx2 => self.run_on::<Avx2<false>>(nodes, team),
            Instructions::AvxVnni => self.run_on::<Avx2<true>>(nodes, team),
            Instructions::Avx512 => self.run_on::<Avx512<false>>(nodes, team),
            Instructions::Amx => self.run_on::<Avx512<true>>(nodes, team),
        }
    }

    fn run_on<V: Vector>(&mut self, nodes: &[Node], team: &Team) {
        // The gate and up products read the same rows, one after the other.
        let mut rounded: *const Tensor = std::ptr::null();
        let mut chain = Chain::<V>::new();
        for &node in nodes {
            let wanted = node.0.flags & sys::GGML_TENSOR_FLAG_COMPUTE as i32 != 0;
            if !wanted || node.is_view() || node.0.ne.contains(&0) {
                continue;
            }
            if node.0.op == sys::GGML_OP_FLASH_ATTN_EXT {
                chain.finish(team);
                self.attend::<V>(node, team);
            } else if let Some(borrowed) = node.borrowed() {
                chain.finish(team);
                borrowed.run(team);
            } else if let Some(operation) = node.row_operation() {
                let firsts = node.source(0).float_rows();
                let seconds = node.optional_source(1).map_or(firsts, Node::float_rows);
                chain.push(Step { operation, firsts, seconds, results: node.float_rows() }, team);
                rounded = std::ptr::null();
            } else {
                if !std::ptr::eq(rounded, node.source(1).0) {
                    self.inputs.fill(node.source(1).float_rows(), &mut chain, team);
                    rounded = node.source(1).0;
                }
                let products = match node.0.op {
                    sys::GGML_OP_MUL_MAT => dense_products(node),
                    _ => expert_products(node),
                };
                // SAFETY: both kinds of product route to each output row once.
                unsafe { product::multiply::<V>(&products, &self.inputs, &node.output(), team) };
            }
        }
        chain.finish(team);
    }

    fn attend<V: Vector>(&mut self, node: Node, team: &Team) {
        // ggml does not say when a graph begins, but then the first layer's cache comes up again.
        let (keys, mask) = (node.source(1), node.source(3));
        if !keys.is_stored() || self.attended.contains(&std::ptr::from_ref(keys.base())) {
            self.sights.clear();
            self.attended.clear();
        }
        self.attended.insert(keys.base());
        let attention = attention(node);
        let sights = self.sights.entry(mask.0).or_insert_with(|| {
            Sights::new(attention.mask, attention.queries[0].rows, keys.len(1), team)
        });
        attention.run::<V>(sights, &mut self.cache, &node.output(), team);
    }
}

// SAFETY: the tensors' addresses only serve as names.
unsafe impl Send for Workspace {}

// SAFETY: a node is only read, and ggml leaves the graph alone while it runs.
unsafe impl Sync for Node<'_> {}

fn unrouted(weights: Node) -> Vec<Product> {
    weights.matrices().into_iter().map(|weights| Product { weights, routes: Vec::new() }).collect()
}

/// ggml repeats the weights along the inputs' outer dimensions.
fn dense_products(node: Node) -> Vec<Product> {
    let (weights, inputs) = (node.source(0), node.source(1));
    let mut products = unrouted(weights);
    for matrix in 0..inputs.len(2) * inputs.len(3) {
        let inner = matrix % inputs.len(2) / (inputs.len(2) / weights.len(2));
        let outer = matrix / inputs.len(2) / (inputs.len(3) / weights.len(3));
        let rows = matrix * inputs.len(1)..(matrix + 1) * inputs.len(1);
        let routes = &mut products[outer * weights.len(2) + inner].routes;
        routes.extend(rows.map(|row| Route { input: row, output: row }));
    }
    products
}

/// Each token names its experts, and has one input row for them all or one for each.
fn expert_products(node: Node) -> Vec<Product> {
    let (inputs, choices) = (node.source(1), node.source(2));
    let mut products = unrouted(node.source(0));
    for token in 0..choices.len(1) {
        for slot in 0..choices.len(0) {
            let at = token * choices.0.nb[1] + slot * choices.0.nb[0];
            let expert: i32 = bytemuck::pod_read_unaligned(&choices.bytes()[at..at + 4]);
            products[expert as usize].routes.push(Route {
                input: token * inputs.len(1) + slot % inputs.len(1),
                output: token * choices.len(0) + slot,
            });
        }
    }
    products
}

fn attention(node: Node) -> Attention {
    let queries = node.source(0).matrices();
    let (max_bias, cap) = (node.parameter(1), node.parameter(2));
    // ALiBi's slopes fall geometrically. Heads past a power of two take those in between.
    let regular = 1 << queries.len().ilog2();
    let slope = |head: usize| {
        let steps = if head < regular { head as f32 + 1.0 } else { (head - regular) as f32 + 0.5 };
        (-max_bias * steps / regular as f32).exp2()
    };
    Attention {
        slopes: (0..queries.len()).map(slope).collect(),
        queries,
        keys: node.source(1).matrices(),
        values: node.source(2).matrices(),
        mask: bytemuck::cast_slice(node.source(3).bytes()),
        scale: node.parameter(0),
        soft_cap: (cap != 0.0).then_some(cap),
        sinks: node.optional_source(4).map(|sinks| bytemuck::cast_slice(sinks.bytes())),
    }
}
