//! Finds what each column is for, from its name.

use std::collections::BTreeMap;

use anyhow::Result;
use unicode_normalization::UnicodeNormalization;

use super::free_form::{INSTRUCTION, MESSAGES, TextColumns};
use super::{Layout, MAX_COLUMNS, first_few};
use crate::error::refuse;

// Names in the form that `plain` gives, the likeliest first.
pub const QUESTION: &str = "question questiontext questionstem stem 题干 题目 问题 试题 题目内容 試題 題目 題幹 問題 \
                        questions prompt problem query q";
/// What stands for the question where there is none, as in a classification set.
pub const TEXT: &str = "input text sentence review tweet utterance message document content comment \
                    文本 句子 评论 正文 内容";
/// Stands beside a column that has the labels' numbers.
pub const CLASS_NAME: &str = "labeltext labelname classname";
pub const CLASS: &str =
    "label class target sentiment intent emotion topic category 标签 情感 意图 类别 分类";
/// Those of `CLASS` that are as often a report group.
pub const TOPIC: &str = "topic category 类别 分类";
const KIND: &str = "questiontype type qtype itemtype answertype kind 题型 题目类型 试题类型 类型 題型 \
                    multi ismulti multiselect ismultiselect multiple ismultiple 多选 是否多选";
/// The columns by which GAOKAO-Bench's files are known.
const GAOKAO: &str = "year category question answer analysis index score";
const MATH: &str = "problem level type solution";
const PASSAGE: &str = "passage context article paragraph 材料 文章 阅读材料";
pub const OPTIONS: &str = "options choices answerchoices answeroptions candidates endings choice option \
                       选项 备选项 选择项 選項";
pub const KEY: &str = "answerkey answer correctanswer correctoption correctchoice rightanswer 答案 正确答案 \
                   标准答案 参考答案 正确选项 正確答案 answerletter answerindex answeridx correctindex \
                   answers ans correct gold goldanswer goldlabel groundtruth target key label solution";
const ID: &str =
    "id questionid qid itemid uid uuid 编号 题号 序号 题目编号 編號 no number index idx";
const SUBJECT: &str = "subject 科目 学科 學科 课程";
const COMMENT: &str = "explanation analysis rationale solution 解析 答案解析 解释";
const OPTION_PREFIX: &str = "option opt op choice answer ans ending 选项 選項 答案 备选项";
/// Columns that go by the names of the built-in benchmarks' groups.
const DIMENSIONS: [(&str, &str); 3] = [
    ("category", "category 类别 分类 類別"),
    ("level", "level 级别 等级 学段 級別"),
    ("hard", "hard ishard 困难 难题 是否困难"),
];

/// Places in a row.
pub struct Columns {
    pub question: usize,
    pub passage: Option<usize>,
    /// One for each option, one for them all, or none where they are inside the question.
    pub options: Vec<usize>,
    /// Those that may hold the key, each with its rank, the likeliest first.
    pub keys: Vec<(usize, usize)>,
    pub id: Option<usize>,
    pub subject: Option<usize>,
    /// Says whether an item is multi-select. It may be a report group too.
    pub kind: Option<usize>,
    /// Only in GAOKAO-Bench's files.
    pub points: Option<usize>,
    /// Whether the rows are texts with labels.
    pub classify: bool,
    pub explanation: Option<usize>,
    /// Set where the rows are free-form.
    pub texts: Option<TextColumns>,
    /// With the report dimension that each fills.
    pub groups: Vec<(usize, String)>,
}

/// What a table's rows are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    Choices,
    Labels,
    FreeForm,
}

impl Columns {
    pub fn find(names: &[String], layout: &Layout, rows: Rows) -> Result<Self> {
        let (classify, is_free_form) = (rows == Rows::Labels, rows == Rows::FreeForm);
        if names.len() > MAX_COLUMNS {
            refuse!("it has more than the limit of {MAX_COLUMNS} columns");
        }
        let mut free = Free::new(names);
        let is_gaokao = GAOKAO.split(' ').all(|name| free.place(name).is_some());
        let is_math = is_free_form && MATH.split(' ').all(|name| free.place(name).is_some());
        let kind = free.place(&layout.type_column.as_deref().map_or(KIND.into(), plain));
        // What the user named is set aside first, so that no guess takes it.
        let mut one =
            |name: &Option<String>| name.as_ref().map(|name| free.take_named(name)).transpose();
        let (question, key) = (one(&layout.question_column)?, one(&layout.answer_column)?);
        let (id, subject) = (one(&layout.id_column)?, one(&layout.subject_column)?);
        let mut several = |names: &Option<Vec<String>>| {
            let places = |names: &Vec<String>| -> Result<Vec<usize>> {
                names.iter().filter_map(|name| free.take_named(name).transpose()).collect()
            };
            names.as_ref().map(places).transpose()
        };
        let (options, groups) = (several(&layout.option_columns)?, several(&layout.group_columns)?);

        let mut options = options.map_or_else(|| free.take_option_run(), Ok)?;
        if options.is_empty() {
            options.extend(free.take_first(OPTIONS)?);
        }
        let is_guessed = is_free_form && question.is_none();
        let chat = if is_guessed { free.take_first(MESSAGES)? } else { None };
        let question = match chat {
            None if is_guessed => free.take_first(INSTRUCTION)?.map(Some),
            None => question,
            found => Some(found),
        };
        let question = match question.map_or_else(|| free.take_first(QUESTION), Ok)? {
            None if layout.question_column.is_none() => free.take_first(TEXT)?,
            found => found,
        };
        let Some(question) = question else {
            refuse!(
                "no column holds the question (there are: {}); pass --question-column",
                first_few(names)
            );
        };
        let texts =
            is_free_form.then(|| TextColumns::find(&mut free, chat.is_some(), key.flatten(), KEY));
        let texts = texts.transpose()?;
        let keys = match key {
            _ if is_free_form => Vec::new(),
            Some(place) => place.map(|place| (0, place)).into_iter().collect(),
            None if classify => free.take_labels()?,
            None => free.take_keys()?,
        };
        let points = if is_gaokao && options.is_empty() { free.take("score")? } else { None };
        let id = id.map_or_else(|| free.take_first(ID), Ok)?;
        let subject = subject.map_or_else(|| free.take_first(SUBJECT), Ok)?;
        // MATH's name for it.
        let subject = match subject {
            None if is_math => free.take("type")?,
            found => found,
        };
        let explanation = free.place(COMMENT);
        let passage = free.take_first(PASSAGE)?;
        let groups = groups.unwrap_or_else(|| {
            let is_group = |name: &str| !layout.exact && !name.is_empty() && !lists(COMMENT, name);
            (0..names.len()).filter(|place| is_group(&free.0[*place])).collect()
        });
        let groups = groups.into_iter().map(|place| (place, dimension(&names[place]))).collect();
        Ok(Self {
            question,
            passage,
            options,
            keys,
            id,
            subject,
            kind,
            points,
            classify,
            explanation,
            texts,
            groups,
        })
    }

    /// How many cells reach to the last column that scoring needs.
    pub fn needed(&self) -> usize {
        let key = self.keys.first().map(|(_, place)| place);
        self.options.iter().chain(key).fold(self.question, |last, place| last.max(*place)) + 1
    }
}

/// A name without case, width, spacing, punctuation or a remark in brackets, as in `题干（必填）`.
pub fn plain(name: &str) -> String {
    let name: String = name.nfkc().flat_map(char::to_lowercase).collect();
    let name = match name.trim().split_once('(') {
        Some((start, remark)) if !start.is_empty() && remark.chars().count() > 2 => start,
        _ => &name,
    };
    name.chars().filter(|c| c.is_alphanumeric()).collect()
}

pub fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

fn dimension(name: &str) -> String {
    let known = DIMENSIONS.iter().find(|(_, list)| lists(list, &plain(name)));
    known.map_or(name.trim(), |(dimension, _)| dimension).into()
}

/// The plain names of a row's columns. One that has a use is emptied.
pub(super) struct Free(Vec<String>);

impl Free {
    pub fn new(names: &[String]) -> Self {
        Self(names.iter().map(|name| plain(name)).collect())
    }

    /// The column with the first name of the list that any has.
    pub fn place(&self, list: &str) -> Option<usize> {
        list.split_whitespace().find_map(|name| self.0.iter().position(|free| free == name))
    }

    fn take(&mut self, name: &str) -> Result<Option<usize>> {
        let Some(place) = self.0.iter().position(|free| free == name && !name.is_empty()) else {
            return Ok(None);
        };
        self.0[place].clear();
        if self.0.iter().any(|free| free == name) {
            refuse!("two columns are named {name:?}");
        }
        Ok(Some(place))
    }

    fn take_named(&mut self, name: &str) -> Result<Option<usize>> {
        self.take(&plain(name))
    }

    pub fn take_first(&mut self, list: &str) -> Result<Option<usize>> {
        list.split_whitespace().find_map(|name| self.take(name).transpose()).transpose()
    }

    fn take_keys(&mut self) -> Result<Vec<(usize, usize)>> {
        let mut keys = Vec::new();
        for (rank, name) in KEY.split_whitespace().enumerate() {
            // Beside another key column, a solution is a worked answer.
            if name != "solution" || keys.is_empty() {
                keys.extend(self.take(name)?.map(|place| (rank, place)));
            }
        }
        Ok(keys)
    }

    fn take_labels(&mut self) -> Result<Vec<(usize, usize)>> {
        let named = self.take_first(CLASS_NAME)?;
        let keys = self.take_keys()?;
        match named {
            None if !keys.is_empty() => Ok(keys),
            None => Ok(self.take_first(CLASS)?.map(|place| (0, place)).into_iter().collect()),
            Some(place) => Ok(vec![(0, place)]),
        }
    }

    /// Columns such as `A`, `B`, `C` or `option_1`, `option_2`, in that order wherever they stand.
    pub fn take_option_run(&mut self) -> Result<Vec<usize>> {
        let mut families = BTreeMap::<_, Vec<(usize, usize)>>::new();
        for (place, name) in self.0.iter().enumerate() {
            if let Some((family, number)) = option_name(name) {
                families.entry(family).or_default().push((number, place));
            }
        }
        let mut best = Vec::new();
        for mut family in families.into_values() {
            family.sort_unstable();
            // A far letter, such as `Q` or `N`, names something else.
            let near = 1 + family.windows(2).take_while(|pair| pair[1].0 <= pair[0].0 + 2).count();
            if family[0].0 <= 1 && near > best.len().max(1) {
                best = family[..near].to_vec();
            }
        }
        if let Some(pair) = best.windows(2).find(|pair| pair[1].0 != pair[0].0 + 1) {
            refuse!("the option column after {:?} is missing or repeated", self.0[pair[0].1]);
        }
        Ok(best
            .into_iter()
            .map(|(_, place)| place)
            .inspect(|place| self.0[*place].clear())
            .collect())
    }
}

/// The family (its word, and whether it counts in letters) and the number, with A as 1.
fn option_name(name: &str) -> Option<((&'static str, bool), usize)> {
    OPTION_PREFIX.split_whitespace().chain([""]).find_map(|word| {
        let label = name.strip_prefix(word).or_else(|| name.strip_suffix(word))?;
        match label.as_bytes() {
            [letter @ b'a'..=b'z'] => Some(((word, true), usize::from(letter - b'a') + 1)),
            [_] | [_, _] => Some(((word, false), label.parse().ok()?)),
            _ => None,
        }
    })
}
