//! Each kernel against ggml's own single-precision arithmetic on the same numbers, and each
//! instruction set against the others.

use half::f16;
use llama_cpp_sys_2 as sys;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::matrix::{Format, Matrix};
use super::operations::{Node, Workspace};
use super::simd::{Aligned, Avx2, Instructions};
use super::team::Team;
use crate::engine::threads::Threads;

type Tensor = *mut sys::ggml_tensor;
const F32: sys::ggml_type = sys::GGML_TYPE_F32;
const F16: sys::ggml_type = sys::GGML_TYPE_F16;

/// Owns every tensor of a test.
struct Graph(*mut sys::ggml_context);

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: freed once.
        unsafe { sys::ggml_free(self.0) };
    }
}

impl Graph {
    fn new() -> Self {
        crate::engine::devices();
        let params = sys::ggml_init_params {
            mem_size: 64 << 20,
            mem_buffer: std::ptr::null_mut(),
            no_alloc: false,
        };
        // SAFETY: ggml allocates the memory.
        Self(unsafe { sys::ggml_init(params) })
    }

    /// A tensor of the given type, and one of floats with the values that it really holds.
    fn pair(&self, kind: sys::ggml_type, shape: [usize; 3], values: &[f32]) -> [Tensor; 2] {
        let (columns, rows) = (shape[0], shape[1] * shape[2]);
        assert_eq!(values.len(), columns * rows);
        let [x, y, z] = shape.map(|len| len as i64);
        // SAFETY: both tensors hold as many values as are written to them.
        unsafe {
            let [stored, exact] =
                [kind, F32].map(|kind| sys::ggml_new_tensor_3d(self.0, kind, x, y, z));
            sys::ggml_quantize_chunk(
                kind,
                values.as_ptr(),
                (*stored).data,
                0,
                y * z,
                x,
                std::ptr::null(),
            );
            let decoded = (*exact).data.cast();
            match (*sys::ggml_get_type_traits(kind)).to_float {
                Some(to_float) => to_float((*stored).data, decoded, x * y * z),
                None => decoded.copy_from(values.as_ptr(), values.len()),
            }
            [stored, exact]
        }
    }

    fn floats(&self, shape: [usize; 3], values: &[f32]) -> Tensor {
        self.pair(F32, shape, values)[0]
    }

    fn run(&self, node: Tensor, ours: bool) -> Vec<f32> {
        // SAFETY: the node and its sources are allocated, and the tests check for AVX2.
        unsafe {
            let graph = sys::ggml_new_graph(self.0);
            sys::ggml_build_forward_expand(graph, node);
            let len = sys::ggml_nelements(node) as usize;
            let values = || std::slice::from_raw_parts((*node).data.cast::<f32>(), len);
            if ours {
                assert!(Node::new(node).is_supported(0));
                let nodes = (0..sys::ggml_graph_n_nodes(graph))
                    .map(|at| Node::new(sys::ggml_graph_node(graph, at)));
                let nodes: Vec<_> = nodes.collect();
                let (threads, mut results) = (Threads::new(2).unwrap(), Vec::new());
                // A node may be written over its source, so each run starts from the same memory.
                let memory = std::ptr::slice_from_raw_parts_mut(
                    sys::ggml_get_mem_buffer(self.0).cast::<u8>(),
                    sys::ggml_used_mem(self.0),
                );
                let before = (*memory).to_vec();
                for set in Instructions::all_present() {
                    (*memory).copy_from_slice(&before);
                    Team::gather(&threads, |team| Workspace::new(set).run(&nodes, team)).unwrap();
                    let bits = |value: &f32| if value.is_nan() { 1 } else { value.to_bits() };
                    results.push(values().iter().map(bits).collect::<Vec<_>>());
                    assert!(results.last() == results.first(), "{set:?} differs from AVX2");
                }
            } else {
                let cpu = sys::ggml_backend_init_by_type(
                    sys::GGML_BACKEND_DEVICE_TYPE_CPU,
                    std::ptr::null(),
                );
                assert_eq!(sys::ggml_backend_graph_compute(cpu, graph), sys::GGML_STATUS_SUCCESS);
                sys::ggml_backend_free(cpu);
            }
            values().to_vec()
        }
    }
}

fn noise(random: &mut ChaCha8Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// Compares rows, allowing an error in proportion to the largest value in each.
fn assert_close(ours: &[f32], theirs: &[f32], columns: usize, tolerance: f32, case: &str) {
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.chunks(columns).zip(theirs.chunks(columns)) {
        let size = theirs.iter().fold(0.0f32, |size, value| size.max(value.abs()));
        for (ours, theirs) in ours.iter().zip(theirs) {
            assert!((ours - theirs).abs() <= tolerance * size, "{case}: {ours} against {theirs}");
        }
    }
}

fn product(
    kind: sys::ggml_type,
    [columns, rows, tokens]: [usize; 3],
    weights: &[f32],
    inputs: &[f32],
) -> [Vec<f32>; 2] {
    let graph = Graph::new();
    let [stored, exact] = graph.pair(kind, [columns, rows, 1], weights);
    let inputs = graph.floats([columns, tokens, 1], inputs);
    [(stored, true), (exact, false)].map(|(weights, ours)| {
        // SAFETY: the shapes match.
        graph.run(unsafe { sys::ggml_mul_mat(graph.0, weights, inputs) }, ours)
    })
}

macro_rules! needs_avx2 {
    () => {
        if !super::available() {
            return;
        }
    };
}

#[test]
fn products_match_for_every_weight_type_and_odd_shapes() {
    needs_avx2!();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let types = [
        (F32, 1),
        (F16, 1),
        (sys::GGML_TYPE_BF16, 1),
        (sys::GGML_TYPE_Q8_0, 32),
        (sys::GGML_TYPE_Q4_0, 32),
        (sys::GGML_TYPE_Q5_1, 32),
        (sys::GGML_TYPE_IQ4_NL, 32),
        (sys::GGML_TYPE_MXFP4, 32),
        (sys::GGML_TYPE_Q2_K, 256),
        (sys::GGML_TYPE_Q4_K, 256),
        (sys::GGML_TYPE_Q6_K, 256),
    ];
    for (kind, unit) in types {
        for longest in [20, 400, 2000, 5000usize] {
            let columns = unit * random.random_range(1..=longest.div_ceil(unit));
            let shape @ [_, rows, tokens] =
                [columns, random.random_range(9..150), random.random_range(1..40)];
            let (weights, inputs) =
                (noise(&mut random, columns * rows), noise(&mut random, columns * tokens));
            let [ours, theirs] = product(kind, shape, &weights, &inputs);
            assert_close(&ours, &theirs, rows, 5e-4, &format!("type {kind}, {shape:?}"));
        }
    }
}

#[test]
fn products_survive_zeros_outliers_and_extreme_sizes() {
    needs_avx2!();
    let (columns, rows) = (640, 20);
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let (mut weights, plain) = (noise(&mut random, columns * rows), noise(&mut random, columns));
    // Rows that are parallel to an input make the largest integer sums there are.
    weights[..columns].fill(1.0);
    weights[columns..2 * columns].copy_from_slice(&plain);
    weights[2 * columns..3 * columns].fill(0.0);
    let scaled = |factor: f32| plain.iter().map(|value| value * factor).collect::<Vec<_>>();
    let mut spiked = plain.clone();
    spiked[7] = 3e4;
    let inputs =
        [vec![-1.0; columns], scaled(1.0), scaled(0.0), scaled(1e-25), scaled(1e25), spiked];
    let [ours, theirs] = product(F32, [columns, rows, inputs.len()], &weights, &inputs.concat());
    assert_close(&ours, &theirs, rows, 5e-4, "extremes");

    for broken in [f32::NAN, f32::INFINITY] {
        let mut inputs = [scaled(1.0), scaled(1.0)].concat();
        inputs[300] = broken;
        let [with_broken, _] = product(F32, [columns, rows, 2], &weights, &inputs);
        assert!(with_broken[..rows].iter().all(|value| !value.is_finite()));
        assert_eq!(with_broken[rows..], ours[rows..2 * rows]);
    }
}

#[test]
fn experts_and_repeated_weights_match() {
    needs_avx2!();
    let (columns, rows, experts, used, tokens) = (96, 37, 5, 2, 10);
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let graph = Graph::new();
    let values = noise(&mut random, columns * rows * experts);
    let weights = graph.pair(sys::GGML_TYPE_Q8_0, [columns, rows, experts], &values);
    // The last expert is never chosen.
    let choices: Vec<i32> =
        (0..tokens as i32).flat_map(|token| [token % 4, (token + 1) % 4]).collect();
    for slots in [1, used] {
        let inputs =
            graph.floats([columns, slots, tokens], &noise(&mut random, columns * slots * tokens));
        // SAFETY: the shapes match, and the choices fill their tensor.
        let (routed, repeated) = unsafe {
            let ids =
                sys::ggml_new_tensor_2d(graph.0, sys::GGML_TYPE_I32, used as i64, tokens as i64);
            (*ids).data.cast::<i32>().copy_from(choices.as_ptr(), choices.len());
            (
                weights.map(|weights| sys::ggml_mul_mat_id(graph.0, weights, inputs, ids)),
                weights.map(|weights| sys::ggml_mul_mat(graph.0, weights, inputs)),
            )
        };
        for [ours, theirs] in [routed, repeated] {
            assert_close(&graph.run(ours, true), &graph.run(theirs, false), rows, 5e-4, "experts");
        }
    }
}

#[test]
fn part_of_a_row_may_start_inside_a_quantized_block() {
    needs_avx2!();
    let graph = Graph::new();
    let values = noise(&mut ChaCha8Rng::seed_from_u64(4), 96);
    // SAFETY: a Q8_0 block of 32 values takes 34 bytes.
    let (bytes, exact) = unsafe {
        let [stored, exact] =
            graph.pair(sys::GGML_TYPE_Q8_0, [96, 1, 1], &values).map(|tensor| (*tensor).data);
        (
            std::slice::from_raw_parts(stored.cast(), 102),
            std::slice::from_raw_parts(exact.cast::<f32>(), 96),
        )
    };
    let format = Format::of(sys::GGML_TYPE_Q8_0).unwrap();
    let matrix = Matrix { bytes, format, rows: 1, columns: 96, row_bytes: 102 };
    assert_eq!(matrix.read::<Avx2<false>>(0, 40..70, &mut Aligned::default()), &exact[40..70]);
}

#[derive(Debug, Clone, Copy)]
struct Heads {
    key_size: usize,
    value_size: usize,
    groups: usize,
    group_size: usize,
    cells: usize,
    soft_cap: f32,
    max_bias: f32,
    sinks: bool,
}

const PLAIN: Heads = Heads {
    key_size: 64,
    value_size: 64,
    groups: 2,
    group_size: 3,
    cells: 256,
    soft_cap: 0.0,
    max_bias: 0.0,
    sinks: false,
};

/// Attends with each cell stored where `places` says. No token sees cell 1, which is spoiled.
fn attend(heads: Heads, places: &[usize], ours: bool) -> Vec<f32> {
    const TOKENS: usize = 7;
    let Heads { key_size, value_size, groups, cells, .. } = heads;
    let count = groups * heads.group_size;
    let (graph, mut random) = (Graph::new(), ChaCha8Rng::seed_from_u64(5));
    let mut cache = |size: usize| {
        let mut stored = vec![0.0; groups * cells * size];
        for (row, values) in noise(&mut random, stored.len()).chunks(size).enumerate() {
            let (group, cell) = (row / cells, row % cells);
            let factor = [0.0, f32::NAN, 8.0, 1e-3].get(cell).copied().unwrap_or(1.0);
            let slots = stored[(group * cells + places[cell]) * size..].iter_mut();
            slots.zip(values).for_each(|(slot, value)| *slot = value * factor);
        }
        graph.pair(F16, [size, cells, groups], &stored)[usize::from(!ours)]
    };
    let (keys, values) = (cache(key_size), cache(value_size));
    let mut mask = vec![f16::NEG_INFINITY.to_f32(); TOKENS * cells];
    for (token, row) in mask.chunks_mut(cells).enumerate() {
        // From two cells to nearly all, with gaps.
        for cell in (0..3 + token * (cells - 3) / (TOKENS - 1)).filter(|cell| cell % 11 != 1) {
            row[places[cell]] = if heads.max_bias > 0.0 { -(cell as f32) } else { 0.0 };
        }
    }
    let mask = graph.pair(F16, [cells, TOKENS, 1], &mask)[0];
    let queries =
        graph.floats([key_size, TOKENS, count], &noise(&mut random, key_size * TOKENS * count));
    // SAFETY: the shapes match.
    let node = unsafe {
        let node = sys::ggml_flash_attn_ext(
            graph.0,
            queries,
            keys,
            values,
            mask,
            0.6,
            heads.max_bias,
            heads.soft_cap,
        );
        if heads.sinks {
            sys::ggml_flash_attn_ext_add_sinks(
                node,
                graph.floats([count, 1, 1], &noise(&mut random, count)),
            );
        }
        node
    };
    graph.run(node, ours)
}

#[test]
fn attention_matches_and_keeps_its_bits_wherever_the_cells_lie() {
    needs_avx2!();
    let cases = [
        PLAIN,
        Heads { key_size: 20, value_size: 9, groups: 1, group_size: 7, cells: 48, ..PLAIN },
        Heads { key_size: 192, value_size: 128, groups: 3, group_size: 1, ..PLAIN },
        Heads { cells: 4096, ..PLAIN },
        Heads { soft_cap: 2.0, ..PLAIN },
        Heads { max_bias: 8.0, ..PLAIN },
        Heads { sinks: true, ..PLAIN },
    ];
    for heads in cases {
        let mut places: Vec<usize> = (0..heads.cells).collect();
        let (ours, case) = (attend(heads, &places, true), format!("{heads:?}"));
        assert_close(&ours, &attend(heads, &places, false), heads.value_size, 3e-3, &case);
        places.shuffle(&mut ChaCha8Rng::seed_from_u64(6));
        assert_eq!(ours, attend(heads, &places, true), "{case}");
    }
}

#[test]
fn row_operations_match_also_in_place() {
    needs_avx2!();
    let (graph, mut random) = (Graph::new(), ChaCha8Rng::seed_from_u64(7));
    let mut values = noise(&mut random, 48 * 6);
    values[..48].fill(0.0);
    values[48..52].copy_from_slice(&[90.0, -70.0, 3e4, -20.0]);
    let others = graph.floats([48, 3, 2], &noise(&mut random, 48 * 6));
    let shared = graph.floats([48, 1, 1], &noise(&mut random, 48));
    for case in 0..10 {
        let first = graph.floats([48, 3, 2], &values);
        // SAFETY: the shapes match.
        let node = unsafe {
            match case / 2 {
                0 => sys::ggml_add(graph.0, first, others),
                1 => sys::ggml_add(graph.0, first, first),
                2 => sys::ggml_mul(graph.0, first, shared),
                3 => sys::ggml_rms_norm(graph.0, first, 1e-5),
                _ => sys::ggml_swiglu_split(graph.0, first, others),
            }
        };
        let theirs = graph.run(node, false);
        if case % 2 == 1 {
            // SAFETY: both have the same layout. ggml's allocator does the same.
            unsafe { (*node).data = (*first).data };
        }
        assert_close(&graph.run(node, true), &theirs, 1, 5e-6, &format!("case {case}"));
    }
}

#[test]
fn a_chain_reads_its_sources_before_a_later_step_reuses_their_memory() {
    needs_avx2!();
    let (graph, mut random) = (Graph::new(), ChaCha8Rng::seed_from_u64(8));
    let values = noise(&mut random, 48 * 7);
    let weights = graph.floats([48, 5, 1], &noise(&mut random, 48 * 5));
    for shift in [0, 1] {
        let room = graph.floats([48, 7, 1], &values);
        // SAFETY: the shapes match, and `room` holds six rows from either start.
        unsafe {
            let source = sys::ggml_view_2d(graph.0, room, 48, 6, 4 * 48, 0);
            let sum = sys::ggml_add(graph.0, source, source);
            let norm = sys::ggml_rms_norm(graph.0, sum, 1e-5);
            let product = sys::ggml_mul_mat(graph.0, weights, norm);
            let theirs = graph.run(product, false);
            (*norm).data = (*room).data.byte_add(shift * 4 * 48);
            assert_close(&graph.run(product, true), &theirs, 5, 5e-4, &format!("shift {shift}"));
        }
    }
}

#[test]
fn borrowed_operations_give_ggml_s_bits_in_many_tasks() {
    needs_avx2!();
    let (width, heads, tokens, cells) = (64, 6, 150, 200);
    let (graph, mut random) = (Graph::new(), ChaCha8Rng::seed_from_u64(9));
    let values = noise(&mut random, width * heads * tokens);
    let mut places: Vec<i32> = (0..cells as i32).collect();
    places.shuffle(&mut random);
    let (apart, joined) = ([width, heads, tokens], [width * heads, tokens, 1]);
    let [ours, theirs] = [true, false].map(|ours| {
        let cache = graph.floats([width * heads, cells, 1], &vec![7.0; width * heads * cells]);
        // SAFETY: the shapes match, and there are more places than tokens.
        unsafe {
            let numbers = sys::ggml_new_tensor_1d(graph.0, sys::GGML_TYPE_I32, tokens as i64);
            (*numbers).data.cast::<i32>().copy_from(places.as_ptr(), tokens);
            let rotated = sys::ggml_rope(graph.0, graph.floats(apart, &values), numbers, 32, 0);
            let stored = sys::ggml_set_rows(graph.0, cache, graph.floats(joined, &values), numbers);
            [rotated, stored].map(|node| graph.run(node, ours))
        }
    });
    assert!(ours == theirs && ours[0] != values);
}

#[test]
fn a_team_runs_each_task_once_and_outlives_a_panic() {
    crate::engine::devices();
    let (threads, mut counts) = (Threads::new(3).unwrap(), [0; 40]);
    let steps = |team: &Team| (0..200).for_each(|_| team.share(&mut counts, |count| *count += 1));
    Team::gather(&threads, steps).unwrap();
    assert_eq!(counts, [200; 40]);
    assert!(Team::gather(&threads, |team| team.share(0..9, |task| assert_ne!(task, 5))).is_err());
}
