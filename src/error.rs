//! Tells faults in what the user gave us from failures while running.

use std::fmt::{self, Display};

/// An error that the user can mend by changing an argument, a data file or a model file.
#[derive(Debug)]
pub struct BadInput(pub String);

impl Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

/// Whether the error, under any context added to it, is a [`BadInput`].
pub fn is_bad_input(error: &anyhow::Error) -> bool {
    error.is::<BadInput>()
}

/// Returns early with a [`BadInput`], formatted like `format!`.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::error::BadInput(format!($($message)*)).into())
    };
}
pub(crate) use refuse;

/// Like `anyhow::Context`, but lays the fault at the input.
pub trait OrRefuse<T> {
    fn or_refuse(self, message: impl FnOnce() -> String) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> OrRefuse<T> for Result<T, E> {
    fn or_refuse(self, message: impl FnOnce() -> String) -> anyhow::Result<T> {
        self.map_err(|cause| cause.into().context(BadInput(message())))
    }
}

impl<T> OrRefuse<T> for Option<T> {
    fn or_refuse(self, message: impl FnOnce() -> String) -> anyhow::Result<T> {
        self.ok_or_else(|| BadInput(message()).into())
    }
}
