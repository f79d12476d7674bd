//! Stands in for the back end on processors that it has no vector code for.

pub fn available() -> bool {
    false
}

pub fn instructions() -> anyhow::Result<&'static str> {
    anyhow::bail!("logitmark's kernels need an x86-64 processor")
}

pub fn register() {}

pub fn enabled<T>(
    _: &std::rc::Rc<super::threads::Threads>,
    _: usize,
    work: impl FnOnce() -> T,
) -> T {
    work()
}
