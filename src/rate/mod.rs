//! Blind sheets for people to rate answers on, and what their ratings say.

mod key;
mod page;
mod reading;
mod sheets;
mod summary;

pub use key::Key;
pub use reading::{Rater, read};
pub use sheets::{Plan, SHEETS, write};
pub use summary::{Agreement, Dimension, Mean, Pairing, Summary};
