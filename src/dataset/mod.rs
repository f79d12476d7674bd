//! Files in, items out.
//!
//! `formats` turns a file into rows of named cells. `columns` finds what each column is for,
//! `options` and `keys` read the many ways of writing those, and `row`, `table` and `reader` put
//! items together.

mod classes;
mod columns;
mod faults;
mod files;
mod formats;
mod free_form;
mod gaokao;
mod groups;
mod header;
mod ids;
mod inline;
mod item;
mod keys;
mod layout;
mod lettering;
mod options;
mod order;
mod reader;
mod row;
mod selecting;
mod table;

pub(crate) use columns::plain;
pub use faults::{Fault, faults, fingerprint};
pub use files::{DataFile, Split};
pub(crate) use formats::text::{Text, decode, guess_encoding, line_end};
pub(crate) use formats::{Row, Table, json_values, visit_tables};
pub(crate) use ids::{Ids, hash_of};
pub(crate) use inline::between_markers;
pub use item::{
    Exchange, Groups, Item, Items, MAX_OPTIONS, OptionKind, Part, Texts, letter, wholes,
};
pub use layout::{KeyForm, Layout, Task};
pub use order::order_dependent;
pub use reader::{Contents, read};

/// The most that one file may hold, after unpacking.
const MAX_BYTES: u64 = 1 << 30;
const MAX_COLUMNS: usize = 1000;
const MAX_ITEMS: usize = 5_000_000;
/// How deep folders, and lists or maps in a cell, may be nested.
const MAX_DEPTH: usize = 16;

/// The first few names, for a message.
pub(crate) fn first_few(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 5;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| shorten(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A cell's text, cut to fit in a message.
pub(crate) fn shorten(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
