//! The solved examples that a multi-select threshold is fitted on.

use super::Shots;
use super::shots::Pools;
use crate::dataset::Item;

/// They are scored on top of the benchmark, so there is a limit to their cost.
const MOST_ITEMS: usize = 50;

/// The first multi-select examples that are no shots, each under a subject that is scored.
pub(super) fn spare<'a>(
    pools: &Pools,
    mut subjects: impl Iterator<Item = &'a String>,
    shots: &Shots,
) -> Vec<Item> {
    let pools: Vec<(&String, &Vec<Item>)> = match pools {
        Pools::PerSubject(pools) => {
            subjects.filter_map(|name| Some((name, pools.get(name)?))).collect()
        }
        Pools::Shared(pool) => subjects.next().map(|name| (name, pool)).into_iter().collect(),
    };
    let examples = pools.into_iter().flat_map(|(subject, pool)| {
        let shots = shots.get(subject).map_or(&[][..], Vec::as_slice);
        let is_shot = |item: &Item| {
            shots.iter().any(|shot| shot.question == item.question && shot.options == item.options)
        };
        pool.iter().enumerate().filter(move |(_, item)| item.multi && !is_shot(item)).map(
            move |(row, item)| Item {
                id: format!("{subject}/dev/{row}"),
                subject: subject.clone(),
                ..item.clone()
            },
        )
    });
    examples.take(MOST_ITEMS).collect()
}
