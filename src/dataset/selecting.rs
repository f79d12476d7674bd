//! Decides which items are put as multi-select, so that the choice gives no key away.

use anyhow::Result;

use super::columns::{lists, plain};
use super::formats::Cell;
use super::row::Written;
use super::{Item, Layout, Task};
use crate::error::refuse;

// "Multiple choice" is in neither list, as people mean either by it.
const SINGLE: &str = "single singlechoice singleselect singleselection singleanswer selectone radio \
                      truefalse 单选 单选题 单项选择 单项选择题 單選 單選題 判断 判断题";
const MULTI: &str = "multi multiple multiselect multipleselect multipleselection multianswer \
                     multipleanswer multipleanswers multipleresponse selectall selectallthatapply \
                     checkbox checkboxes msq sata 多选 多选题 多项选择 多项选择题 多選 多選題 复选题 \
                     不定项 不定项选择 不定项选择题";

/// What a cell of the type column says, if anything. A column such as `multi` is a flag.
pub fn says_multi(column: &str, cell: &Cell) -> Option<bool> {
    let Cell::Text(text) = cell else { return None };
    let (text, column) = (plain(text), plain(column));
    let is_flag = column.contains("multi") || column.contains("多选");
    [(true, MULTI, "1 true yes y 是"), (false, SINGLE, "0 false no n 否")]
        .into_iter()
        .find(|(_, kinds, flags)| lists(kinds, &text) || is_flag && lists(flags, &text))
        .map(|(is_multi, ..)| is_multi)
}

/// Sets `multi` on a table's items, whose keys are letters. Returns a remark if any has it.
pub fn set_multi(
    items: &mut [Item],
    written: &[Written],
    layout: &Layout,
    unit: &str,
) -> Result<Option<String>> {
    let has_several = |item: &Item| item.answer.as_ref().is_some_and(|key| key.len() > 1);
    let said = |how: &Written| layout.task.map(|task| task == Task::Multi).or(how.said_multi);
    let unsaid = || items.iter().zip(written).filter(|(_, how)| said(how).is_none());
    let is_mixed = unsaid().any(|(item, _)| has_several(item));
    let strings = || unsaid().filter(|(item, how)| item.answer.is_some() && !how.has_list_key);
    let lists_tell = strings().next().is_some() && !strings().any(|(item, _)| has_several(item));
    for (item, how) in items.iter_mut().zip(written) {
        item.multi = item.part.is_none()
            && said(how).unwrap_or(is_mixed && (how.has_list_key || !lists_tell));
        if let Some(key) = item.answer.as_ref().filter(|_| has_several(item) && !item.multi) {
            let source = if layout.task.is_some() { "--task" } else { "its type" };
            refuse!("{unit} {}: the key is {key}, and {source} says that one is right", how.row);
        }
        // GAOKAO-Bench gives 3 of 6 points for a part of the key.
        item.partial_points = item.points.filter(|_| item.multi).map(|points| points / 2.0);
    }
    let reason = match (is_mixed, lists_tell) {
        _ if layout.task.is_some() => "as asked",
        (false, _) => "where the type says so",
        (true, true) => "where the key is a list",
        (true, false) => "wherever no type says otherwise, as some keys name several options",
    };
    Ok(items.iter().any(|item| item.multi).then(|| format!("multi-select {reason}")))
}
