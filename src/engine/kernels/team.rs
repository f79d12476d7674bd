//! Shares out tasks on ggml's own threads.
//!
//! A layer has dozens of parallel steps, some shorter than it takes to wake a thread, and ggml runs
//! the operations between them. A second pool would sleep too often or fight ggml's for the cores.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use anyhow::{Result, ensure};
use llama_cpp_sys_2 as sys;

use super::cpu::Cpu;
use crate::engine::threads::Threads;

/// Takes tasks until there are none left.
type Step<'a> = &'a (dyn Fn() + Sync);

/// A leader, who calls `share`, and helpers who join each step while it lasts.
#[derive(Default)]
pub struct Team {
    pub size: usize,
    /// Points to a `Step` on the leader's stack, or is null.
    step: AtomicPtr<c_void>,
    steps_begun: AtomicUsize,
    /// The helpers that may be using `step`.
    visitors: AtomicUsize,
    dismissed: AtomicBool,
    panicked: AtomicBool,
}

impl Team {
    /// Runs `lead` on this thread, with the pool's other threads as its helpers.
    pub fn gather(threads: &Threads, lead: impl FnOnce(&Self) + Send) -> Result<()> {
        let team = Self { size: threads.count as usize, ..Self::default() };
        let lead = Mutex::new(Some(lead));
        on_every_thread(threads, &|index| {
            if index > 0 {
                return team.help();
            }
            team.guard(|| take(&lead)(&team));
            team.dismissed.store(true, SeqCst);
        })?;
        ensure!(!team.panicked.load(SeqCst), "a kernel panicked");
        Ok(())
    }

    /// Runs every task, in any order and on any thread. Only the leader may call this.
    pub fn share<T: Send>(&self, tasks: impl IntoIterator<Item = T>, run: impl Fn(T) + Sync) {
        let tasks: Vec<_> = tasks.into_iter().map(|task| Mutex::new(Some(task))).collect();
        let next = AtomicUsize::new(0);
        let step: Step = &|| {
            while let Some(task) = tasks.get(next.fetch_add(1, SeqCst)) {
                self.guard(|| run(take(task)));
            }
        };
        self.step.store((&raw const step).cast_mut().cast(), SeqCst);
        self.steps_begun.fetch_add(1, SeqCst);
        step();
        self.step.store(null_mut(), SeqCst);
        wait_until(|| self.visitors.load(SeqCst) == 0);
    }

    fn help(&self) {
        let mut seen = 0;
        while !self.dismissed.load(SeqCst) {
            wait_until(|| self.steps_begun.load(SeqCst) != seen || self.dismissed.load(SeqCst));
            seen = self.steps_begun.load(SeqCst);
            self.visitors.fetch_add(1, SeqCst);
            // SAFETY: the leader clears the pointer and then waits for the visitors, so a step
            // that a visitor finds outlives the visit.
            if let Some(step) = unsafe { self.step.load(SeqCst).cast::<Step>().as_ref() } {
                step();
            }
            self.visitors.fetch_sub(1, SeqCst);
        }
    }

    /// A panic must neither cross ggml's frames nor leave the others waiting.
    fn guard(&self, work: impl FnOnce()) {
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            self.panicked.store(true, SeqCst);
        }
    }
}

fn take<T>(slot: &Mutex<Option<T>>) -> T {
    slot.lock().ok().and_then(|mut slot| slot.take()).expect("each is taken once")
}

/// Spins, but lets other programs have the core if they want it.
fn wait_until(condition: impl Fn() -> bool) {
    let mut spins = 0u32;
    while !condition() {
        spins = spins.wrapping_add(1);
        if spins.is_multiple_of(256) { std::thread::yield_now() } else { std::hint::spin_loop() }
    }
}

/// Has the pool run a graph of one custom node, which calls `work` with each thread's number.
fn on_every_thread(threads: &Threads, work: &(dyn Fn(i32) + Sync)) -> Result<()> {
    unsafe extern "C" fn call(_: *mut sys::ggml_tensor, index: i32, _: i32, work: *mut c_void) {
        // SAFETY: points to the argument below, which outlives the graph.
        unsafe { (*work.cast::<&(dyn Fn(i32) + Sync)>())(index) };
    }
    let (cpu, work) = (Cpu::new(Some(threads))?, (&raw const work).cast_mut().cast());
    let (kind, count) = (sys::GGML_TYPE_F32, threads.count);
    // SAFETY: the pool is idle, as ggml runs one part of a graph at a time.
    unsafe {
        cpu.compute(sys::ggml_custom_4d(
            cpu.memory,
            kind,
            1,
            1,
            1,
            1,
            null_mut(),
            0,
            Some(call),
            count,
            work,
        ))
    }
}
