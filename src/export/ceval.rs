//! The submission that C-Eval's website marks.

use anyhow::Result;
use indexmap::IndexMap;

use super::{Export, check_finished};
use crate::benchmark::Subset;
use crate::error::refuse;
use crate::marking;
use crate::record::Run;
use crate::report::wording::{count, printable};

/// For each subject, each question's number and letter, from the run's first seed and order.
pub fn ceval_submission(run: &Run) -> Result<Export> {
    let benchmark = &run.manifest.benchmark;
    if (&*benchmark.name, &*benchmark.split) != ("ceval", "test") {
        refuse!(
            "{} is a run on the {} split of {}; a submission takes `run ceval --split test`",
            run.path.display(),
            benchmark.split,
            printable(&benchmark.name)
        );
    }
    check_finished(run)?;
    let (outcomes, mut subjects) = (marking::outcomes(run), IndexMap::<_, IndexMap<_, _>>::new());
    for outcome in &outcomes {
        // The publisher's ids count each subject's rows from 0, as ours do.
        let number = outcome.item.id.rsplit('/').next();
        let answers = subjects.entry(&outcome.item.subject).or_default();
        answers.extend(number.map(|number| (number, &outcome.mark.prediction)));
    }
    let (items, unanswered) =
        (outcomes.len(), outcomes.iter().filter(|one| one.mark.prediction.is_empty()).count());
    let warnings = [
        (benchmark.subset != Subset::default()).then(|| {
            format!("the run is of a subset, so this answers only {}", count(items, "question"))
        }),
        (unanswered > 0)
            .then(|| format!("the answer is empty for {}", count(unanswered, "question"))),
    ];
    Ok(Export {
        json: serde_json::to_value(subjects)?,
        warnings: warnings.into_iter().flatten().collect(),
    })
}
