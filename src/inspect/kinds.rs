//! Sorts questions into types.

use std::sync::LazyLock;

use regex::Regex;

use crate::dataset::{Item, OptionKind};

pub const FORM: &str = "question_type";
pub const DEMAND: &str = "demand";

/// A longer question has a case or passage to work from. In bytes, a Chinese character weighs about
/// as much as the English that it stands for.
const LONGEST_RECALL_BYTES: usize = 400;

static WORKING: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"(?-u:\b)(?:calculate|compute|solve|evaluate|simplify|infer(?:red)?|deduce|conclu(?:de|ded|sion)|impl(?:y|ies)|suppose|assum(?:e|es|ing|ption)|if|why|predict|argument|most likely|best explains?|must be true|find (?:the|all))(?-u:\b)";
    let chinese = "计算|求出|求解|推断|推测|推出|推理|推知|可知|由此|据此|如果|假设|假定|已知|若[^干]|为什么|原因|结论|削弱";
    let formula = r"\$.*[=\\^].*\$|[0-9a-z)] ?[=<>×÷^] ?[-0-9(]|[0-9] ?[+*] ?[0-9]";
    Regex::new(&format!("(?i){english}|{chinese}|{formula}")).expect("a valid pattern")
});

/// How the item is put to the model.
pub fn form(item: &Item) -> &'static str {
    match item {
        Item { option_kind: OptionKind::Labels, .. } => "classification",
        _ if item.is_free_form() => "free-form",
        Item { part: Some(_), .. } => "sub-questions",
        Item { multi: true, .. } => "multi",
        _ => "single",
    }
}

/// A rough guess from the wording: whether the answer must be worked out or remembered.
pub fn demand(item: &Item) -> Option<&'static str> {
    let has_digit = |text: &String| text.contains(|c: char| c.is_ascii_digit());
    let is_sum = || has_digit(&item.question) && item.options.iter().all(has_digit);
    let is_worked =
        item.question.len() > LONGEST_RECALL_BYTES || is_sum() || WORKING.is_match(&item.question);
    (item.option_kind != OptionKind::Labels && !item.is_free_form()).then_some(if is_worked {
        "reasoning"
    } else {
        "recall"
    })
}
