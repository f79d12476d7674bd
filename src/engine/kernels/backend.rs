//! Registers the kernels with ggml as an accelerator that works in host memory, as its BLAS back
//! end does. llama.cpp is unmodified, and ggml runs whatever we decline.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::rc::Rc;

use llama_cpp_sys_2 as sys;

use super::operations::{Node, Workspace};
use super::simd::Instructions;
use super::team::Team;
use crate::engine::threads::Threads;

/// Written by `build.rs` from the header of the llama.cpp that is linked.
#[allow(non_camel_case_types)]
mod header {
    use llama_cpp_sys_2::*;
    include!(concat!(env!("OUT_DIR"), "/backend_structs.rs"));
}

const _: () = assert!(header::GGML_BACKEND_API_VERSION == 3, "review the back end against ggml");

const NAME: &CStr = c"logitmark";

thread_local! {
    /// A device is registered for the whole process, but one engine may want it and another not.
    /// ggml assigns and runs a graph's nodes on the calling thread, so the choice is kept there.
    static THREADS: RefCell<Option<Rc<Threads>>> = const { RefCell::new(None) };
    static FEWEST_ROWS: Cell<usize> = const { Cell::new(0) };
}

pub fn available() -> bool {
    Instructions::Avx2.is_present()
}

/// The name of the instruction set that the kernels use.
pub fn instructions() -> anyhow::Result<&'static str> {
    Instructions::choose().map(Instructions::name)
}

/// Lets the graphs that `work` builds and runs use our kernels, on these threads. Products
/// of fewer rows than `fewest_rows` are left to ggml.
pub fn enabled<T>(threads: &Rc<Threads>, fewest_rows: usize, work: impl FnOnce() -> T) -> T {
    FEWEST_ROWS.set(fewest_rows);
    let before = THREADS.replace(available().then(|| threads.clone()));
    let result = work();
    THREADS.set(before);
    result
}

/// To be called once, before any model is loaded.
pub fn register() {
    let iface = header::ggml_backend_device_i {
        get_name: Some(name),
        get_description: Some(name),
        get_memory: Some(memory),
        get_type: Some(device_type),
        get_props: Some(properties),
        init_backend: Some(new_backend),
        get_buffer_type: Some(buffer_type),
        get_host_buffer_type: None,
        buffer_from_host_ptr: None,
        supports_op: Some(supports_operation),
        supports_buft: Some(supports_buffer_type),
        offload_op: None,
        event_new: None,
        event_free: None,
        event_synchronize: None,
    };
    let registry = Box::into_raw(Box::new(header::ggml_backend_reg {
        api_version: header::GGML_BACKEND_API_VERSION as i32,
        iface: header::ggml_backend_reg_i {
            get_name: Some(name),
            get_device_count: Some(device_count),
            get_device: Some(device_at),
            get_proc_address: None,
        },
        context: null_mut(),
    }));
    let device = header::ggml_backend_device { iface, reg: registry.cast(), context: null_mut() };
    // SAFETY: both structs have the header's layout and are never freed.
    unsafe {
        (*registry).context = Box::into_raw(Box::new(device)).cast();
        sys::ggml_backend_register(registry.cast());
    }
}

extern "C" fn name<T>(_: *mut T) -> *const c_char {
    NAME.as_ptr()
}

extern "C" fn device_count(_: sys::ggml_backend_reg_t) -> usize {
    1
}

unsafe extern "C" fn device_at(
    registry: sys::ggml_backend_reg_t,
    _: usize,
) -> sys::ggml_backend_dev_t {
    // SAFETY: ggml passes the struct that `register` made.
    unsafe { (*registry.cast::<header::ggml_backend_reg>()).context.cast() }
}

unsafe extern "C" fn memory(_: sys::ggml_backend_dev_t, free: *mut usize, total: *mut usize) {
    // SAFETY: ggml passes two places to write to.
    unsafe { (*free, *total) = (0, 0) };
}

extern "C" fn device_type(_: sys::ggml_backend_dev_t) -> sys::ggml_backend_dev_type {
    sys::GGML_BACKEND_DEVICE_TYPE_ACCEL
}

unsafe extern "C" fn properties(
    device: sys::ggml_backend_dev_t,
    out: *mut sys::ggml_backend_dev_props,
) {
    // SAFETY: ggml passes a struct that it has zeroed.
    let out = unsafe { &mut *out };
    (out.name, out.description, out.type_) = (name(device), name(device), device_type(device));
    out.caps.mmap_support = true;
}

extern "C" fn buffer_type(_: sys::ggml_backend_dev_t) -> sys::ggml_backend_buffer_type_t {
    // SAFETY: returns a static.
    unsafe { sys::ggml_backend_cpu_buffer_type() }
}

unsafe extern "C" fn supports_buffer_type(
    _: sys::ggml_backend_dev_t,
    kind: sys::ggml_backend_buffer_type_t,
) -> bool {
    // SAFETY: ggml passes a valid buffer type.
    unsafe { sys::ggml_backend_buft_is_host(kind) }
}

unsafe extern "C" fn supports_operation(
    _: sys::ggml_backend_dev_t,
    node: *const sys::ggml_tensor,
) -> bool {
    // SAFETY: ggml passes a node of a live graph.
    THREADS.with_borrow(Option::is_some)
        && unsafe { Node::new(node) }.is_supported(FEWEST_ROWS.get())
}

extern "C" fn new_backend(
    device: sys::ggml_backend_dev_t,
    _: *const c_char,
) -> sys::ggml_backend_t {
    // ggml makes a back end for every context, also for one that will give it no work.
    let instructions = Instructions::choose().unwrap_or(Instructions::Avx2);
    static GUID: sys::ggml_guid = *b"logitmark-kernel";
    let iface = header::ggml_backend_i {
        get_name: Some(name),
        free: Some(free_backend),
        set_tensor_async: None,
        get_tensor_async: None,
        set_tensor_2d_async: None,
        get_tensor_2d_async: None,
        cpy_tensor_async: None,
        synchronize: None,
        graph_plan_create: None,
        graph_plan_free: None,
        graph_plan_update: None,
        graph_plan_compute: None,
        graph_compute: Some(compute),
        event_record: None,
        event_wait: None,
        graph_optimize: None,
    };
    let context = Box::into_raw(Box::new(Workspace::new(instructions))).cast();
    let guid = (&raw const GUID).cast_mut();
    Box::into_raw(Box::new(header::ggml_backend { guid, iface, device, context })).cast()
}

unsafe extern "C" fn free_backend(backend: sys::ggml_backend_t) {
    // SAFETY: ggml passes, once, the boxes that `new_backend` made.
    unsafe {
        let backend = Box::from_raw(backend.cast::<header::ggml_backend>());
        drop(Box::from_raw(backend.context.cast::<Workspace>()));
    }
}

unsafe extern "C" fn compute(
    backend: sys::ggml_backend_t,
    graph: *mut sys::ggml_cgraph,
) -> sys::ggml_status {
    let Some(threads) = THREADS.with_borrow(Clone::clone) else {
        return sys::GGML_STATUS_FAILED;
    };
    // SAFETY: ggml passes our back end, on one thread at a time, and an allocated graph.
    let (workspace, nodes) = unsafe {
        let nodes = (0..sys::ggml_graph_n_nodes(graph))
            .map(|at| Node::new(sys::ggml_graph_node(graph, at)));
        let workspace = (*backend.cast::<header::ggml_backend>()).context.cast::<Workspace>();
        (&mut *workspace, nodes.collect::<Vec<_>>())
    };
    // SAFETY: there are threads only where `available` found the instruction sets.
    match Team::gather(&threads, |team| unsafe { workspace.run(&nodes, team) }) {
        Ok(()) => sys::GGML_STATUS_SUCCESS,
        Err(_) => sys::GGML_STATUS_FAILED,
    }
}
