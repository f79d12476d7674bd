//! The items on which every compared model gives the same wrong answer.

use std::collections::HashSet;

use super::{Cases, Cause, rows_of};

/// Fewer misses cannot show how alike the models are.
const LEAST_MISSES: usize = 10;

/// Makes those items suspect, unless the models share most of their mistakes, as one model's
/// quantizations do. Their agreeing then says nothing of an item.
pub(super) fn blame_keys(sheets: &mut [Cases]) {
    let weights = sheets.iter().map(|sheet| sheet.run.manifest.weights());
    if weights.collect::<HashSet<_>>().len() < 2 {
        return;
    }
    let is_agreed = |&place: &usize| {
        let answer = |sheet: &Cases| sheet.paired(place)?.steady_miss;
        answer(&sheets[0]).is_some_and(|first| sheets.iter().all(|it| answer(it) == Some(first)))
    };
    let agreed = Vec::from_iter((0..sheets[0].rows.len()).filter(is_agreed));
    let rows = sheets.iter().flat_map(|sheet| sheet.rows.iter().flatten());
    let mean_misses = rows.filter(|row| row.cause.is_some()).count() / sheets.len();
    if mean_misses >= LEAST_MISSES && 2 * agreed.len() > mean_misses {
        return sheets.iter_mut().for_each(|sheet| sheet.are_relatives = true);
    }
    for place in agreed {
        rows_of(sheets, place).for_each(|row| row.blame(Cause::ModelsAgree));
    }
}
