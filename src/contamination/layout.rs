//! Where a file's lines and documents end, as told from its name and its beginning.

use std::path::Path;

use serde::de::IgnoredAny;

use crate::dataset::line_end;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// An item may run over several lines.
    Text,
    /// CSV or TSV, which is searched as text. A quoted cell may have several lines.
    Table,
    /// JSON Lines: each line is a document. Unless that is sure, a file of one line may as well be
    /// one value that holds all the documents.
    Records { is_sure: bool },
    /// JSON that would not outlive the loss of a line.
    Json,
}

impl Layout {
    /// JSON Lines are often named `.json`, as C4's are, and indented JSON `.jsonl`.
    pub fn of(path: &Path, sample: &str) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_named =
            |extensions: &[&str]| name.split('.').skip(1).any(|part| extensions.contains(&part));
        let has_lines_name = is_named(&["jsonl", "ndjson"]);
        let (end, text) = (char::from(line_end(sample)), sample.trim_start());
        let first = text.split_once(end).map_or(text, |(first, _)| first);
        let parsed = serde_json::from_str::<IgnoredAny>(first);
        let is_open = parsed.as_ref().is_err_and(serde_json::Error::is_eof);
        let is_cut_off = is_open && first.len() == text.len();
        let is_indented = is_open && !is_cut_off && first.trim_end().ends_with(['{', '[', ',']);
        let is_object = first.starts_with('{') && (parsed.is_ok() || is_cut_off);
        match () {
            () if is_object || has_lines_name && !is_indented => {
                Self::Records { is_sure: has_lines_name && is_object && parsed.is_ok() }
            }
            () if has_lines_name || is_named(&["json"]) => Self::Json,
            () if is_named(&["csv", "tsv"]) => Self::Table,
            () => Self::Text,
        }
    }
}
