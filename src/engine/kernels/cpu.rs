//! Has ggml's CPU back end compute one node.

use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use llama_cpp_sys_2 as sys;
use sys::ggml_tensor as Tensor;

use crate::engine::threads::{Threads, cpu_function};

/// A back end of ggml's for the CPU, and memory for a graph of one node.
pub struct Cpu {
    backend: sys::ggml_backend_t,
    pub memory: *mut sys::ggml_context,
}

impl Cpu {
    /// With no pool, it works on the calling thread.
    pub fn new(pool: Option<&Threads>) -> Result<Self> {
        type Setter<T> = unsafe extern "C" fn(sys::ggml_backend_t, T);
        // SAFETY: the types are those of ggml-cpu.h.
        unsafe {
            let set_pool: Setter<sys::ggml_threadpool_t> =
                cpu_function(c"ggml_backend_cpu_set_threadpool")?;
            let set_count: Setter<i32> = cpu_function(c"ggml_backend_set_n_threads")?;
            let backend = sys::ggml_backend_init_by_type(sys::GGML_BACKEND_DEVICE_TYPE_CPU, null());
            set_pool(backend, pool.map_or(null_mut(), |pool| pool.raw));
            set_count(backend, pool.map_or(1, |pool| pool.count));
            let sizes =
                sys::ggml_init_params { mem_size: 4096, mem_buffer: null_mut(), no_alloc: false };
            Ok(Self { backend, memory: sys::ggml_init(sizes) })
        }
    }

    /// Computes the node but not its sources, and then clears `memory`.
    ///
    /// # Safety
    /// The node and its sources have their memory, and any pool is alive and idle.
    pub unsafe fn compute(&self, node: *mut Tensor) -> Result<()> {
        // SAFETY: promised by the caller.
        let status = unsafe {
            (*node).flags |= sys::GGML_TENSOR_FLAG_COMPUTE as i32;
            let graph = sys::ggml_new_graph_custom(self.memory, 1, false);
            sys::ggml_graph_add_node(graph, node);
            let status = sys::ggml_backend_graph_compute(self.backend, graph);
            sys::ggml_reset(self.memory);
            status
        };
        ensure!(status == sys::GGML_STATUS_SUCCESS, "ggml failed with status {status}");
        Ok(())
    }
}

impl Drop for Cpu {
    fn drop(&mut self) {
        // SAFETY: both are freed once.
        unsafe {
            sys::ggml_free(self.memory);
            sys::ggml_backend_free(self.backend);
        }
    }
}
