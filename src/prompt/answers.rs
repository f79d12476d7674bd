//! What follows a question: its cue, its candidate answers and, in a shot, its key.

use super::phrasing::Phrasing;
use super::sets;
use crate::benchmark::{Language, MultiMethod, Style};
use crate::dataset::{Item, letter};

/// The words that no template holds, as they belong to a method.
pub struct Words {
    pub any_order: &'static str,
    pub in_order: &'static str,
    pub yes_or_no: &'static str,
    /// What stands before and after a sub-question's number.
    part: [&'static str; 2],
    /// What stands before and after an option, to ask whether it is right.
    pub check: [&'static str; 2],
    verdicts: [&'static str; 2],
    pub between_sentences: &'static str,
    pub between_labels: &'static str,
}

impl Words {
    pub fn of(language: Language) -> &'static Self {
        match language {
            Language::En => &Self {
                any_order: "Give the letters of all correct options, separated by spaces.",
                in_order: "Give the letters of all correct options in alphabetical order, separated by spaces.",
                yes_or_no: "Say of each option whether it is correct, with Yes or No.",
                part: ["Question ", ". "],
                check: ["Is \"", "\" correct?"],
                verdicts: [" Yes", " No"],
                between_sentences: " ",
                between_labels: ", ",
            },
            Language::Zh => &Self {
                any_order: "请写出所有正确选项的字母，用空格隔开。",
                in_order: "请按顺序写出所有正确选项的字母，用空格隔开。",
                yes_or_no: "请用“是”或“否”判断每个选项是否正确。",
                part: ["第", "题"],
                check: ["“", "”是否正确？"],
                verdicts: ["是", "否"],
                between_sentences: "",
                between_labels: "、",
            },
        }
    }
}

impl Phrasing {
    /// What opens the model's turn. A sub-question is named here, so its passage stays shared.
    pub fn opening(&self, item: &Item, method: Option<MultiMethod>) -> String {
        let [before, after] = self.words.part;
        let part = item.part.as_ref().filter(|_| self.style != Style::Generate);
        let part = part.map(|part| format!("{before}{}{after}", part.label));
        let line = if method == Some(MultiMethod::YesNo) { "\n" } else { "" };
        format!("{}{}{line}", part.unwrap_or_default(), self.cue)
    }

    /// One for each option; for yes/no, each option's yes and no; for sets, one for each set.
    pub fn continuations(&self, item: &Item, method: Option<MultiMethod>) -> Vec<String> {
        let options = 0..item.options.len();
        match method {
            Some(MultiMethod::Sets) => {
                sets::opening(options.len()).iter().map(|set| self.letters(set.chars())).collect()
            }
            Some(MultiMethod::YesNo) => options
                .flat_map(|option| [true, false].map(|yes| self.verdict(item, option, yes)))
                .collect(),
            _ if self.style == Style::Letters => {
                options.map(|option| self.letters([letter(option)])).collect()
            }
            _ => {
                // Left open, a label would also collect the probability of those that it begins.
                let end =
                    if self.style == Style::Labels && one_begins_another(item) { "\n" } else { "" };
                options.map(|option| self.text(item, option) + end).collect()
            }
        }
    }

    /// What follows the opening of the shot with this number.
    pub fn solution(
        &self,
        shot: &Item,
        key: &str,
        method: Option<MultiMethod>,
        number: usize,
    ) -> String {
        match method {
            Some(MultiMethod::YesNo) => {
                let line = |option| self.verdict(shot, option, key.contains(letter(option)));
                (0..shot.options.len()).map(line).collect::<Vec<_>>().join("\n")
            }
            // Only the first letter is read, so the shots show that any right one may lead.
            Some(MultiMethod::Threshold) => {
                self.letters(key.chars().cycle().skip(number).take(key.len()))
            }
            _ if self.style == Style::Letters => self.letters(key.chars()),
            _ => {
                let keyed = (0..shot.options.len()).filter(|&option| key.contains(letter(option)));
                keyed.map(|option| self.text(shot, option)).collect()
            }
        }
    }

    /// Spaces keep each letter a token of its own, at no token's cost.
    pub fn letters(&self, letters: impl IntoIterator<Item = char>) -> String {
        let letters: Vec<String> = letters.into_iter().map(String::from).collect();
        format!("{}{}", self.gap, letters.join(" "))
    }

    fn text(&self, item: &Item, option: usize) -> String {
        format!("{}{}", self.gap, item.options[option])
    }

    fn verdict(&self, item: &Item, option: usize, yes: bool) -> String {
        let [before, after] = self.words.check;
        let named = self.option(item, option).unwrap_or_else(|| letter(option).into());
        format!("{before}{named}{after}{}", self.words.verdicts[usize::from(!yes)])
    }
}

fn one_begins_another(item: &Item) -> bool {
    let begins = |long: &String, short: &String| long != short && long.starts_with(short);
    item.options.iter().any(|long| item.options.iter().any(|short| begins(long, short)))
}
