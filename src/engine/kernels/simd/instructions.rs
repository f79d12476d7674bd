//! Which instruction sets this processor has.

use std::arch::x86_64::__cpuid_count;

use anyhow::Result;

use crate::error::OrRefuse;

const VARIABLE: &str = "LOGITMARK_INSTRUCTIONS";

/// From the slowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Instructions {
    Avx2,
    AvxVnni,
    Avx512,
    Amx,
}

impl Instructions {
    pub fn name(self) -> &'static str {
        match self {
            Self::Avx2 => "AVX2",
            Self::AvxVnni => "AVX-VNNI",
            Self::Avx512 => "AVX-512",
            Self::Amx => "AMX",
        }
    }

    pub fn all_present() -> Vec<Self> {
        let all = [Self::Avx2, Self::AvxVnni, Self::Avx512, Self::Amx];
        all.into_iter().filter(|set| set.is_present()).collect()
    }

    /// The fastest, or the one that the environment names.
    pub fn choose() -> Result<Self> {
        let present = Self::all_present();
        let wanted = std::env::var(VARIABLE).unwrap_or_default();
        let fits = |set: &&Self| wanted.is_empty() || set.name().eq_ignore_ascii_case(&wanted);
        present.iter().rfind(fits).copied().or_refuse(|| {
            let names: Vec<_> = present.iter().map(|set| set.name()).collect();
            format!("{VARIABLE} is `{wanted}`, but this processor has [{}]", names.join(", "))
        })
    }

    pub fn is_present(self) -> bool {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        has!("avx2", "fma", "f16c")
            && match self {
                Self::Avx2 => true,
                Self::AvxVnni => has!("avxvnni"),
                Self::Avx512 => has!("avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni"),
                Self::Amx => Self::Avx512.is_present() && has_amx(),
            }
    }
}

/// Linux lets a process use the tile registers only once it has asked.
fn has_amx() -> bool {
    const TILES_AND_INT8: u32 = 0b11 << 24;
    #[cfg(target_os = "linux")]
    let is_granted = || {
        const REQUEST_PERMISSION: libc::c_long = 0x1023;
        const TILE_DATA: libc::c_long = 18;
        // SAFETY: takes two numbers, and only makes room for the tiles in signal frames.
        unsafe { libc::syscall(libc::SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0 }
    };
    #[cfg(not(target_os = "linux"))]
    let is_granted = || false;
    __cpuid_count(7, 0).edx & TILES_AND_INT8 == TILES_AND_INT8 && is_granted()
}
