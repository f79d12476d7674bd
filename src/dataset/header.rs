//! What a row's names say of a table, before any column is given a use.

use super::Layout;
use super::columns::{CLASS, CLASS_NAME, Free, KEY, OPTIONS, QUESTION, TEXT, TOPIC, lists, plain};
use super::free_form::{INSTRUCTION, MESSAGES, OUTPUT};

/// Whether these cells name the columns of choices or of labels. One name is not enough: an option
/// may read `Problem` or `A`.
pub fn is_header(cells: &[String], layout: &Layout) -> bool {
    if layout.question_column.is_some() {
        return names_question(cells, layout);
    }
    let free = Free::new(cells);
    let has = |list: &str| free.place(list).is_some();
    let has_key = has(KEY) || has(TEXT) && has(CLASS);
    let found = [has(QUESTION) || has(TEXT), has_option_names(cells), has_key];
    found.into_iter().filter(|found| *found).count() >= 2
}

/// Whether the names are those of free-form rows. Beside a key or a label, a response is a remark.
pub fn names_free_form(names: &[String], layout: &Layout) -> bool {
    let free = Free::new(names);
    let has = |list: &str| free.place(list).is_some();
    let class = free.place(CLASS).map(|at| plain(&names[at]));
    let has_label = has(CLASS_NAME) || class.is_some_and(|name| !lists(TOPIC, &name));
    let is_written = if layout.question_column.is_some() || has(QUESTION) || has(TEXT) {
        let is_labelled = has_label || has(TOPIC) && !has(QUESTION) && !has("input");
        !has(KEY) && (is_alpaca(names) || (has(OUTPUT) || has(MESSAGES)) && !is_labelled)
    } else {
        is_alpaca(names) || has(MESSAGES) || has(INSTRUCTION) && has(KEY) && !has_label
    };
    is_written && !has_option_names(names)
}

pub fn is_alpaca(names: &[String]) -> bool {
    let free = Free::new(names);
    free.place(INSTRUCTION).and(free.place(OUTPUT)).is_some()
}

pub fn has_option_names(cells: &[String]) -> bool {
    let mut free = Free::new(cells);
    free.place(OPTIONS).is_some() || free.take_option_run().map_or(true, |run| !run.is_empty())
}

pub fn names_question(names: &[String], layout: &Layout) -> bool {
    match &layout.question_column {
        Some(wanted) => names.iter().any(|name| plain(name) == plain(wanted)),
        None => {
            let free = Free::new(names);
            [QUESTION, TEXT, INSTRUCTION, MESSAGES].iter().any(|list| free.place(list).is_some())
        }
    }
}

pub fn names_text(name: &str) -> bool {
    lists(TEXT, &plain(name))
}

pub fn names_class(name: &str) -> bool {
    [CLASS, CLASS_NAME].iter().any(|list| lists(list, &plain(name)))
}

pub fn names_options(name: &str) -> bool {
    lists(OPTIONS, &plain(name))
}
