//! A summary of ratings for people, and as rows for a spreadsheet.

use anyhow::Result;

use super::{Dimension, Summary};
use crate::compare::table;
use crate::judge::Duel;
use crate::judge::figures::{self, as_number, as_share, row};
use crate::report::Page;
use crate::report::wording::{count, interval_name, number};

impl Summary {
    pub fn page(&self) -> Page {
        let partial = if self.complete { "" } else { " (PARTIAL)" };
        let kind = match self.scale {
            Some([worst, best]) => format!("ratings from {worst} to {best}"),
            None => "choices between two answers".into(),
        };
        let raters = count(self.raters.len(), "rater");
        let level = interval_name(&self.intervals);
        let headline = format!("{}{partial}: {kind} by {raters}, with {level}s", self.benchmark);
        let filled = |(name, given): (&String, &usize)| {
            ("Rater", format!("{name}: {} of {}", number(*given), count(self.cells, "cell")))
        };
        let runs = self.runs.iter().enumerate();
        let runs = runs.map(|(at, it)| ("Run", format!("{}: {} in {}", at + 1, it.model, it.run)));
        let warnings = self.warnings.iter().map(|doubt| doubt.message.clone()).collect();
        let tables = vec![self.standings(), self.duels(), self.agreement()];
        Page::of(
            &headline,
            self.raters.iter().map(filled).collect(),
            runs.collect(),
            warnings,
            tables,
        )
    }

    fn rows<'a, Rows: Iterator<Item = Vec<String>>>(
        &'a self,
        of: impl Fn(&'a Dimension) -> Rows,
    ) -> impl Iterator<Item = Vec<String>> {
        self.dimensions.iter().flat_map(move |(name, it)| of(it).map(|cells| row(name, cells)))
    }

    fn standings(&self) -> Vec<Vec<String>> {
        let (has_means, has_elo) = (self.scale.is_some(), self.runs.len() > 1);
        let cells = |figures: &Dimension, run: usize| {
            let mean = figures.means.iter().find(|mean| mean.run == run);
            let mean = mean.map_or("-".into(), |mean| as_number(&mean.mean, 2));
            let elo = figures.elo.get(run).map_or("-".into(), |elo| as_number(elo, 0));
            row(
                &number(run + 1),
                has_means.then_some(mean).into_iter().chain(has_elo.then_some(elo)),
            )
        };
        let header = [Some("Run"), has_means.then_some("Mean"), has_elo.then_some("Elo")];
        let rows = self.rows(|figures| (0..self.runs.len()).map(move |run| cells(figures, run)));
        table(&row("Dimension", header.into_iter().flatten()), rows)
    }

    fn duels(&self) -> Vec<Vec<String>> {
        let rows = self.rows(|figures| {
            let pairs = figures.pairs.iter();
            pairs.map(|it| {
                row(&format!("{} against {}", it.run + 1, it.against + 1), it.duel.cells())
            })
        });
        table(&row("Dimension", ["Runs"].into_iter().chain(Duel::HEADER)), rows)
    }

    fn agreement(&self) -> Vec<Vec<String>> {
        let rows = self.rows(|figures| {
            let found = figures.agreement.as_ref();
            let weighted = found.and_then(|it| it.weighted_kappa).map(|it| as_number(&it, 2));
            let cells = [
                found.map(|it| number(it.rows)),
                found.map(|it| as_number(&it.kappa, 2)),
                figures.first_shown.as_ref().map(as_share).or(weighted),
            ];
            let has_any = cells.iter().any(Option::is_some);
            has_any.then(|| cells.map(|cell| cell.unwrap_or("-".into())).into()).into_iter()
        });
        let kappa = if self.raters.len() > 2 { "Fleiss's kappa" } else { "Cohen's kappa" };
        let last = if self.scale.is_some() { "Weighted kappa" } else { "A is chosen" };
        table(&["Agreement", "Rows", kappa, last], rows)
    }

    pub fn to_csv(&self) -> Result<String> {
        let (mut rows, name) = (Vec::new(), |run: usize| &*self.runs[run].run);
        for (dimension, figures) in &self.dimensions {
            let mut add = |[run, against]: [_; 2], metric, items, estimate| {
                rows.push(([&**dimension, run, against], metric, items, estimate));
            };
            let games = |run: Option<usize>| -> usize {
                let pairs = figures.pairs.iter();
                let its =
                    pairs.filter(|it| run.is_none_or(|run| [it.run, it.against].contains(&run)));
                its.map(|it| it.duel.items()).sum()
            };
            for it in &figures.means {
                add([name(it.run), ""], "mean", it.items, it.mean);
            }
            for it in &figures.pairs {
                add([it.run, it.against].map(name), "win_rate", it.duel.items(), it.duel.win_rate);
            }
            for (run, &elo) in figures.elo.iter().enumerate() {
                add([name(run), ""], "elo", games(Some(run)), elo);
            }
            figures
                .first_shown
                .into_iter()
                .for_each(|it| add([""; 2], "first_shown", games(None), it));
            if let Some(it) = &figures.agreement {
                add([""; 2], "kappa", it.rows, it.kappa);
                it.weighted_kappa
                    .into_iter()
                    .for_each(|kappa| add([""; 2], "weighted_kappa", it.rows, kappa));
            }
        }
        figures::to_csv(["dimension", "run", "against"], rows)
    }
}
