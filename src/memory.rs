//! How much memory this process can have.

use std::fs;
use std::path::Path;

use indicatif::DecimalBytes;
use sysinfo::{CGroupLimits, ProcessRefreshKind, ProcessesToUpdate, System};

/// In bytes, within any limit that a container or a cluster's job sets.
#[derive(Debug, Clone, Copy)]
pub struct Memory {
    pub total: u64,
    /// What can be taken without swapping, or starving another program.
    pub available: u64,
    /// Whether `total` is such a limit, and not the machine's.
    pub is_limited: bool,
    /// The total and the swap that may be used: past it, Linux kills the process without a word.
    /// Unset elsewhere, as macOS adds swap when it runs short.
    pub ceiling: Option<u64>,
    /// What already counts against the ceiling. Mapped files do not, as they can be read again.
    pub held: u64,
}

impl Memory {
    /// Some platforms and sandboxes do not tell.
    pub fn read() -> Option<Self> {
        let mut system = System::new().ok()?;
        system.refresh_memory();
        let machine = system.total_memory();
        let group = own_group(&mut system).filter(|group| group.total_memory < machine);
        let total = group.as_ref().map_or(machine, |group| group.total_memory);
        let held = group.map_or_else(|| anonymous_bytes().unwrap_or(0), |group| group.rss);
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let allowed = swap_limit(Path::new("/sys/fs/cgroup"), &groups, total);
        let swap = system.total_swap().min(allowed.unwrap_or(u64::MAX));
        (total > 0).then(|| Self {
            total,
            available: system.available_memory().min(total.saturating_sub(held)),
            is_limited: total < machine,
            ceiling: cfg!(target_os = "linux").then_some(total + swap),
            held,
        })
    }

    /// Says why so many more bytes cannot be had, if that is certain.
    pub fn shortfall(&self, bytes: u64) -> Option<String> {
        let needed = self.held.saturating_add(bytes);
        let ceiling = self.ceiling.filter(|&ceiling| needed > ceiling)?;
        let limit =
            if self.is_limited { "the job or container may use" } else { "the machine has" };
        let [needed, ceiling] = [needed, ceiling].map(DecimalBytes);
        Some(format!("over {needed} is needed, and {limit} {ceiling}"))
    }
}

/// The system's limits are those of the root, which a container has. Slurm's and systemd's are not.
fn own_group(system: &mut System) -> Option<CGroupLimits> {
    let (us, nothing) = (sysinfo::get_current_pid().ok()?, ProcessRefreshKind::nothing());
    let only_us = ProcessesToUpdate::Some(&[us]);
    system.refresh_processes_specifics(only_us, false, nothing.without_tasks());
    system.process(us).and_then(|us| us.cgroup_limits()).or_else(|| system.cgroup_limits())
}

fn anonymous_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

/// The least that these control groups and their parents allow, which sysinfo does not read.
fn swap_limit(root: &Path, groups: &str, memory_limit: u64) -> Option<u64> {
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (file, included) = match controllers {
            "" => ("memory.swap.max", 0),
            "memory" => ("memory.memsw.limit_in_bytes", memory_limit),
            _ => return None,
        };
        let read = |group: &Path| {
            let text = fs::read_to_string(root.join(controllers).join(group).join(file)).ok()?;
            Some(text.trim().parse::<u64>().ok()?.saturating_sub(included))
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_group_limits_swap_in_either_version() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("job/memory.swap.max", "30\n"),
            ("job/step/memory.swap.max", "max\n"),
            ("memory/job/memory.memsw.limit_in_bytes", "100\n"),
            ("memory/job/step/memory.memsw.limit_in_bytes", "9223372036854771712\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let limit = |groups| swap_limit(root.path(), groups, 100);
        assert_eq!(limit("0::/job/step\n"), Some(30));
        assert_eq!(limit("5:cpu:/job\n4:memory:/job/step\n0::/\n"), Some(0));
        assert_eq!(limit("0::/other\n"), None);
    }
}
