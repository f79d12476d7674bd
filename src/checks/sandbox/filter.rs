//! The seccomp filter, which closes the ways around a single process's limits.

/// The filter as classic BPF, where there is one for this system.
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub fn program() -> Option<Vec<u8>> {
    use libc::*;

    #[cfg(target_arch = "x86_64")]
    let (architecture, older_calls) = (0xC000_003E, [SYS_fork, SYS_vfork]);
    #[cfg(target_arch = "aarch64")]
    let (architecture, older_calls) = (0xC000_00B7, []);
    let denied = [
        &older_calls[..],
        // Each new process would have limits of its own.
        &[SYS_clone, SYS_clone3],
        // Memory outside the address space.
        &[SYS_memfd_create, SYS_memfd_secret, SYS_shmget, SYS_msgget, SYS_semget, SYS_mq_open],
        // A new namespace could mount a writable file system.
        &[SYS_unshare, SYS_setns],
        // Namespaces hide neither the user's keyring nor every family of sockets.
        &[SYS_keyctl, SYS_add_key, SYS_request_key, SYS_socket, SYS_socketpair],
        &[SYS_io_uring_setup, SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_syslog],
        // The end of its output is taken for the end of the program.
        &[SYS_shutdown],
        // Bubblewrap's own process in the sandbox has no limits.
        &[SYS_ptrace, SYS_process_vm_writev, SYS_pidfd_getfd],
    ]
    .concat();

    // An operation, the steps to skip if its test holds and if it does not, and its operand.
    let load = |offset| (BPF_LD | BPF_W | BPF_ABS, 0, 0, offset);
    let deny = (BPF_RET, 0, 0, SECCOMP_RET_ERRNO | EPERM as u32);
    let mut steps = vec![load(4), (BPF_JMP | BPF_JEQ, 1, 0, architecture), deny, load(0)];
    // The x32 interface has the same calls under higher numbers.
    steps.extend([(BPF_JMP | BPF_JGE, 0, 1, 0x4000_0000), deny]);
    steps.extend(denied.iter().flat_map(|&call| [(BPF_JMP | BPF_JEQ, 0, 1, call as u32), deny]));
    steps.push((BPF_RET, 0, 0, SECCOMP_RET_ALLOW));
    let encoded = steps.into_iter().flat_map(|(operation, holds, fails, operand)| {
        [&(operation as u16).to_ne_bytes()[..], &[holds, fails], &operand.to_ne_bytes()].concat()
    });
    Some(encoded.collect())
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub fn program() -> Option<Vec<u8>> {
    None
}
