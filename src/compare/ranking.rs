//! Three runs or more in order, with the gaps that may be luck.

use serde::Serialize;

use super::Question;
use super::measure::Measure;
use super::sheet::Sheet;
use crate::stats::holm;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Rank {
    /// From 1.
    pub rank: usize,
    pub run: String,
    pub value: f64,
    /// The ranks that it does not differ from significantly, corrected for the number of pairs.
    pub not_distinct_from: Vec<usize>,
}

pub(super) fn rank<'a>(
    sheets: &[Sheet<'a>],
    measure: &Measure<'a>,
    question: &Question,
) -> Vec<Rank> {
    if sheets.len() < 3 {
        return Vec::new();
    }
    let mut scored: Vec<_> = sheets.iter().map(|sheet| (sheet, measure.score(sheet))).collect();
    scored.sort_by(|(_, a), (_, b)| measure.scope.loss(*a).total_cmp(&measure.scope.loss(*b)));
    let pairs: Vec<_> = (0..scored.len()).flat_map(|b| (0..b).map(move |a| (a, b))).collect();
    let p_value = |&(a, b): &(usize, usize)| {
        question.intervals.significance(&measure.changes(scored[a].0, scored[b].0)).p_value
    };
    let adjusted = holm(&pairs.iter().map(p_value).collect::<Vec<_>>());
    let rank = |((sheet, value), rank): (&(&Sheet, f64), usize)| Rank {
        rank,
        run: sheet.name.clone(),
        value: *value,
        not_distinct_from: Vec::new(),
    };
    let mut ranks: Vec<Rank> = scored.iter().zip(1..).map(rank).collect();
    for ((a, b), _) in pairs.into_iter().zip(adjusted).filter(|(_, p)| *p > question.alpha) {
        ranks[a].not_distinct_from.push(b + 1);
        ranks[b].not_distinct_from.push(a + 1);
    }
    ranks
}
