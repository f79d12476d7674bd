use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Options are lettered from A to Z.
pub const MAX_OPTIONS: usize = 26;

/// For each report dimension, such as `category`, the groups that an item is in.
pub type Groups = BTreeMap<String, Vec<String>>;

/// One question.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    /// Unique among a benchmark's items. Shots are numbered apart.
    pub id: String,
    pub subject: String,
    pub question: String,
    pub options: Vec<String>,
    /// The key, as sorted letters. An item without one is predicted and left unmarked.
    pub answer: Option<String>,
    /// Shared between the many items that have the same groups.
    #[serde(default, skip_serializing_if = "Groups::is_empty")]
    pub groups: Arc<Groups>,
}

/// The letter of the option at `index`, which must be below [`MAX_OPTIONS`].
pub fn letter(index: usize) -> char {
    char::from(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"[index])
}
