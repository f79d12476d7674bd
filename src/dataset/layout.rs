//! What the user says about a file, in place of a guess.

use std::collections::HashSet;

use anyhow::Result;
use serde::Deserialize;

use super::MAX_OPTIONS;
use crate::error::refuse;

/// How to read the data. What is left unset is worked out from the file. In a file without a
/// header, columns are named by their numbers, from 1.
#[derive(Debug, Clone, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "Reading your own files")]
pub struct Layout {
    /// The column of questions; by its number, from 1, where the file has no header
    #[arg(long, value_name = "NAME")]
    pub question_column: Option<String>,
    /// A column for each option, or one column that holds them all
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub option_columns: Option<Vec<String>>,
    /// The column of keys
    #[arg(long, value_name = "NAME")]
    pub answer_column: Option<String>,
    /// The column of item ids
    #[arg(long, value_name = "NAME")]
    pub id_column: Option<String>,
    /// The column of subjects
    #[arg(long, value_name = "NAME")]
    pub subject_column: Option<String>,
    /// The column that says which items are single- and which multi-select
    #[arg(long, value_name = "NAME")]
    pub type_column: Option<String>,
    /// What every item is
    #[arg(long)]
    pub task: Option<Task>,
    /// The classes to put texts in; labels that are numbers count along this list
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub labels: Option<Vec<String>>,
    /// The columns to group the report by [default: every other column with few values]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub group_columns: Option<Vec<String>>,
    /// How the keys are written
    #[arg(long, value_name = "FORM")]
    pub keys: Option<KeyForm>,
    /// The character between the cells of a text file, or `tab`
    #[arg(long, value_name = "CHARACTER")]
    pub separator: Option<String>,
    /// The encoding of a text file, such as gbk or windows-1252
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// Keeps every cell byte for byte, as a publisher's prompts need, and reads no group columns.
    #[arg(skip)]
    #[serde(skip)]
    pub exact: bool,
    /// The model writes its answers, so a table without options is free-form, and not one of labels.
    #[arg(skip)]
    #[serde(skip)]
    pub written: bool,
    /// Keeps the explanations of keys, for shots that show their reasoning.
    #[arg(skip)]
    #[serde(skip)]
    pub explained: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum KeyForm {
    /// The option's letter or label
    Letter,
    /// The option's text
    Text,
    /// The option's number, the first being 0
    Index0,
    /// The option's number, the first being 1
    Index1,
    /// A 1 or 0 for each option
    Flags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// A question with one right option
    Single,
    /// A question with one or more right options
    Multi,
    /// A text with a label
    Classify,
    /// A question whose answer is written out
    Generate,
}

impl Layout {
    /// This layout, with what it leaves unset taken from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            question_column: self.question_column.or(other.question_column),
            option_columns: self.option_columns.or(other.option_columns),
            answer_column: self.answer_column.or(other.answer_column),
            id_column: self.id_column.or(other.id_column),
            subject_column: self.subject_column.or(other.subject_column),
            type_column: self.type_column.or(other.type_column),
            task: self.task.or(other.task),
            labels: self.labels.or(other.labels),
            group_columns: self.group_columns.or(other.group_columns),
            keys: self.keys.or(other.keys),
            separator: self.separator.or(other.separator),
            encoding: self.encoding.or(other.encoding),
            exact: self.exact || other.exact,
            written: self.written || other.written,
            explained: self.explained || other.explained,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Some(labels) = &self.labels else { return Ok(()) };
        let distinct: HashSet<_> = labels.iter().map(|label| label.trim().to_lowercase()).collect();
        if distinct.len() < labels.len()
            || distinct.contains("")
            || !(2..=MAX_OPTIONS).contains(&labels.len())
        {
            refuse!("--labels takes 2 to {MAX_OPTIONS} different names, with commas between them");
        }
        if self.task.is_some_and(|task| task != Task::Classify) {
            refuse!("--labels goes only with --task classify");
        }
        Ok(())
    }

    /// Every column that the user named.
    pub(super) fn named_columns(&self) -> impl Iterator<Item = &String> {
        [&self.question_column, &self.answer_column, &self.id_column, &self.subject_column]
            .into_iter()
            .chain([&self.type_column])
            .flatten()
            .chain([&self.option_columns, &self.group_columns].into_iter().flatten().flatten())
    }
}
