//! Writes a sheet for each rater, and the key.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::key::{self, Key, Shown};
use super::reading::CODE;
use crate::benchmark::Language;
use crate::benchmark::design::Dice;
use crate::dataset::plain;
use crate::error::{OrRefuse, refuse};
use crate::hub::storage::replace;
use crate::judge::{Answers, Doubt, Question, Rubric};
use crate::report::spreadsheet::{self, LONGEST_CELL};

/// The folder, beside the key, that raters may be given.
pub const SHEETS: &str = "sheets";

const STANDARD_SCALE: [u8; 2] = [1, 5];
const MOST_RUNS: usize = 10;
const OTHER_COLUMNS: [&str; 7] =
    [CODE, "question", "reference", "answer", "answer A", "answer B", "comment"];

#[derive(Debug, Clone, Copy)]
pub struct Plan {
    pub raters: usize,
    /// Whether a row has two runs' answers to choose between, or one to rate.
    pub pairs: bool,
    /// How many items to draw, if not all.
    pub sample: Option<usize>,
    pub seed: u64,
}

/// Writes into a folder that has no sheets yet, and returns the key and its path.
pub fn write(answers: &Answers, rubric: &Rubric, plan: Plan, out: &Path) -> Result<(Key, PathBuf)> {
    check(answers, rubric, plan)?;
    let (key_path, folder) = (out.join(key::FILE), out.join(SHEETS));
    if key_path.exists() || folder.exists() {
        refuse!(
            "{} holds sheets already, which may be filled in: choose another --out",
            out.display()
        );
    }
    // Nobody can undo the shuffle without the runs, and other sheets get other codes.
    let content = blake3::hash(format!("{answers:?} {plan:?}").as_bytes()).to_hex();
    let dice = |purpose: &str| Dice::new(plan.seed, purpose, &content);
    let (questions, too_long) = chosen(answers, plan)?;
    let rows = rows(&questions, answers.runs.len(), plan.pairs, &mut dice("sides"));
    let codes = codes(rows.len(), &mut dice("codes"));
    let too_long =
        Doubt::about("too_long", "left out, as a text is too long for a cell.", too_long);
    let shown = rows.iter().map(|(question, runs)| Shown {
        id: question.id.clone(),
        whole: question.whole.clone(),
        runs: runs.clone(),
    });
    let key = Key {
        format: key::FORMAT,
        benchmark: answers.benchmark.clone(),
        runs: answers.runs.clone(),
        dimensions: rubric.dimensions.keys().cloned().collect(),
        scale: (!plan.pairs).then(|| rubric.scale.unwrap_or(STANDARD_SCALE)),
        warnings: answers.doubts.iter().cloned().chain(too_long).collect(),
        rows: codes.iter().cloned().zip(shown).collect(),
    };
    fs::create_dir_all(out).or_refuse(|| format!("cannot write to {}", out.display()))?;
    replace(&key_path, &serde_json::to_vec_pretty(&key)?)?;
    replace(
        &folder.join("instructions.txt"),
        instructions(&key, rubric, answers.language).as_bytes(),
    )?;
    let mut rows: Vec<_> = codes.iter().zip(rows).collect();
    for rater in 1..=plan.raters {
        let count = rows.len();
        dice(&format!("rater {rater}")).deal(&mut rows, count);
        replace(&folder.join(format!("rater-{rater}.csv")), &sheet(&key, &rows)?)?;
    }
    Ok((key, key_path))
}

fn check(answers: &Answers, rubric: &Rubric, plan: Plan) -> Result<()> {
    if answers.runs.len() > MOST_RUNS {
        refuse!("sheets take up to {MOST_RUNS} runs");
    }
    if plan.pairs && answers.runs.len() < 2 {
        refuse!("--pairs needs two runs or more");
    }
    let mut names: HashSet<String> = OTHER_COLUMNS.map(plain).into();
    // A name must be found again in its heading.
    let is_lost = |name: &&String| {
        name.contains(['(', '（']) || plain(name).is_empty() || !names.insert(plain(name))
    };
    match rubric.dimensions.keys().find(is_lost) {
        Some(name) => refuse!("{name:?} cannot head a column of its own: rename that dimension"),
        None => Ok(()),
    }
}

/// The questions to show, and the ids of those that cannot be.
fn chosen(answers: &Answers, plan: Plan) -> Result<(Vec<&Question>, Vec<String>)> {
    let mut places: Vec<usize> = (0..answers.questions.len()).collect();
    let count = plan.sample.map_or(places.len(), |sample| sample.min(places.len()));
    Dice::new(plan.seed, "sample", "").deal(&mut places, count);
    places[..count].sort_unstable();
    let fits = |it: &&Question| {
        let mut texts = it.answers.iter().chain([&it.text]).chain(&it.reference);
        texts.all(|text| text.encode_utf16().count() <= LONGEST_CELL)
    };
    let (questions, too_long): (Vec<_>, Vec<_>) =
        places[..count].iter().map(|&place| &answers.questions[place]).partition(fits);
    if questions.is_empty() {
        refuse!("every item has a text that is too long for a spreadsheet's cell");
    }
    Ok((questions, too_long.into_iter().map(|question| question.id.clone()).collect()))
}

/// A question, and the runs whose answers stand beside it.
type Row<'a> = (&'a Question, Vec<usize>);

fn rows<'a>(questions: &[&'a Question], runs: usize, pairs: bool, dice: &mut Dice) -> Vec<Row<'a>> {
    // For each run or pair, what each question shows. Either run of a pair is A in half the rows.
    let mut columns: Vec<Vec<Vec<usize>>> = Vec::new();
    for a in 0..runs {
        if !pairs {
            columns.push(vec![vec![a]; questions.len()]);
        }
        for b in (a + 1..runs).filter(|_| pairs) {
            let sides = [vec![a, b], vec![b, a]].into_iter().cycle();
            let mut sides: Vec<_> = sides.take(questions.len().next_multiple_of(2)).collect();
            dice.deal(&mut sides, questions.len());
            columns.push(sides);
        }
    }
    let of_question = |(at, &question): (usize, &&'a Question)| {
        columns.iter().map(|column| (question, column[at].clone())).collect::<Vec<_>>()
    };
    questions.iter().enumerate().flat_map(of_question).collect()
}

/// Such as `kfxm-17`. With no vowel, a spreadsheet takes none for a date.
fn codes(count: usize, dice: &mut Dice) -> Vec<String> {
    let mut letters = *b"bcdfghjklmnpqrstvwxz";
    dice.deal(&mut letters, 4);
    let tag = String::from_utf8_lossy(&letters[..4]);
    let mut codes: Vec<String> = (1..=count).map(|number| format!("{tag}-{number}")).collect();
    dice.deal(&mut codes, count);
    codes
}

fn sheet(key: &Key, rows: &[(&String, Row)]) -> Result<Vec<u8>> {
    let [code, question, reference, answer, a, b, comment] = OTHER_COLUMNS;
    let has_reference = rows.iter().any(|(_, (question, _))| question.reference.is_some());
    let mut header = vec![code, question];
    header.extend(has_reference.then_some(reference));
    header.extend(if key.scale.is_some() { vec![answer] } else { vec![a, b] });
    let headings = key.dimensions.iter().map(|name| format!("{name} ({})", key.choices()));
    let headings: Vec<String> = headings.collect();
    header.extend(headings.iter().map(String::as_str).chain([comment]));
    let mut writer = spreadsheet::writer(Vec::new(), header.iter().copied())?;
    for (code, (question, runs)) in rows {
        let reference = has_reference.then(|| question.reference.as_deref().unwrap_or_default());
        let answers = runs.iter().map(|&run| &*question.answers[run]);
        let texts = [&*question.text].into_iter().chain(reference).chain(answers);
        let mut cells: Vec<String> = [(*code).clone()].into_iter().chain(texts.map(cell)).collect();
        cells.resize(header.len(), String::new());
        writer.write_record(cells)?;
    }
    Ok(writer.into_inner()?)
}

/// Edge spaces would tell which model wrote an answer.
fn cell(text: &str) -> String {
    spreadsheet::cell(&text.trim().replace('\0', "\u{fffd}"))
}

fn instructions(key: &Key, rubric: &Rubric, language: Language) -> String {
    let task = match (key.scale, language) {
        (Some([worst, best]), Language::En) => format!(
            "Rate each answer with a whole number from {worst} (worst) to {best} (best) in each \
             column below."
        ),
        (Some([worst, best]), Language::Zh) => {
            format!("请在下列各列中给每个回答打分，填{worst}（最差）到{best}（最好）的整数。")
        }
        (None, Language::En) => "In each column below, say which is better: A, B or tie.".into(),
        (None, Language::Zh) => "请在下列各列中填写哪个回答更好：A、B或tie（不分高下）。".into(),
    };
    let advice = match language {
        Language::En => {
            "Work alone. Leave a cell empty if you cannot tell, and leave the codes as \
                         they are. Save the sheet as CSV or xlsx."
        }
        Language::Zh => "请独立完成。无法判断的留空，不要改动code列。保存为CSV或xlsx均可。",
    };
    let criteria = rubric.dimensions.iter().map(|(name, text)| format!("\n{name}\n    {text}\n"));
    let own = rubric.instruction.iter().map(|text| format!("{text}\n"));
    format!("{task}\n{advice}\n{}", own.chain(criteria).collect::<String>())
}
