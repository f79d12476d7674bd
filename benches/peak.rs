//! Prints how many billion 16-bit operations a second one core can do: the rate at which it
//! issues `vpmaddwd`, with no loads and no sums, counting 32 operations for each.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
fn main() {
    const ROUNDS: u64 = 10_000_000;
    assert!(is_x86_feature_detected!("avx2"), "this measures AVX2");
    let attempt = |_| {
        let start = std::time::Instant::now();
        // SAFETY: AVX2 is present, and only registers that a call may change are written.
        unsafe {
            std::arch::asm!(
                "2:",
                ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11",
                "vpmaddwd ymm\\r, ymm12, ymm13",
                ".endr",
                "dec rcx",
                "jnz 2b",
                inout("rcx") ROUNDS => _,
                clobber_abi("sysv64"),
            );
        }
        (ROUNDS * 12 * 32) as f64 / start.elapsed().as_secs_f64() / 1e9
    };
    println!("{:.1}", (0..20).map(attempt).fold(0.0, f64::max));
}

#[cfg(not(target_arch = "x86_64"))]
fn main() {
    eprintln!("this measures AVX2");
}
