//! How much memory this process can have.

/// In bytes, within any limit that a container or a cluster's job sets.
#[derive(Debug, Clone, Copy)]
pub struct Memory {
    pub total: u64,
    pub available: u64,
}

impl Memory {
    /// Some platforms and sandboxes do not tell.
    pub fn read() -> Option<Self> {
        let mut system = sysinfo::System::new().ok()?;
        system.refresh_memory();
        let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
        let total = system.total_memory().min(limit);
        (total > 0).then(|| Self { total, available: system.available_memory().min(total) })
    }
}
