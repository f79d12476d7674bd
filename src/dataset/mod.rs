//! Files in, items out.

mod item;

pub use item::{Groups, Item, MAX_OPTIONS, letter};
