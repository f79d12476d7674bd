//! Decides which items are put as multi-select, so that the choice gives no key away.

use anyhow::Result;

use super::columns::{lists, plain};
use super::formats::Cell;
use super::keys::Picks;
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

/// What a table's keys show, for the rows that have no type.
pub struct Selecting {
    task: Option<Task>,
    /// Whether some name several options.
    is_mixed: bool,
    /// Whether only lists do, and not every key is a list.
    lists_tell: bool,
}

impl Selecting {
    pub fn new(picks: &[Picks], written: &[Written], layout: &Layout) -> Self {
        let task = layout.task;
        let counts = || picks.iter().map(|picks| picks.count_ones()).zip(written);
        let unsaid = || counts().filter(|(_, how)| task.is_none() && how.said_multi.is_none());
        let strings = || unsaid().filter(|(count, how)| *count > 0 && !how.has_list_key);
        Self {
            task,
            is_mixed: unsaid().any(|(count, _)| count > 1),
            lists_tell: strings().next().is_some() && strings().all(|(count, _)| count == 1),
        }
    }

    /// For one of the table's items, whose key is letters.
    pub fn set_multi(&self, item: &mut Item, how: &Written, unit: &str) -> Result<()> {
        let said = self.task.map(|task| task == Task::Multi).or(how.said_multi);
        item.multi = item.part.is_none()
            && said.unwrap_or(self.is_mixed && (how.has_list_key || !self.lists_tell));
        if let Some(key) = item.answer.as_ref().filter(|key| key.len() > 1 && !item.multi) {
            let source = if self.task.is_some() { "--task" } else { "its type" };
            refuse!("{unit} {}: the key is {key}, and {source} says that one is right", how.row);
        }
        // GAOKAO-Bench gives 3 of 6 points for a part of the key.
        item.partial_points = item.points.filter(|_| item.multi).map(|points| points / 2.0);
        Ok(())
    }

    /// For a table in which some item is multi-select.
    pub fn remark(&self) -> String {
        let reason = match (self.is_mixed, self.lists_tell) {
            _ if self.task.is_some() => "as asked",
            (false, _) => "where the type says so",
            (true, true) => "where the key is a list",
            (true, false) => "wherever no type says otherwise, as some keys name several options",
        };
        format!("multi-select {reason}")
    }
}
