//! What a comparison says to a person: a sentence first, and tables after.

use std::iter::once;

use super::wording::{self, amount, chance, ends, row_names, signed, subject, verdict};
use super::{Comparison, Comparisons, Flips, Gate, Pool, Pooled, Setting, Side};
use crate::report::Page;
use crate::report::wording::{count, figure, interval_name, number, percent, range_of};
use crate::stats::{Method, Test};

type Fact = (&'static str, String);
pub(super) type Table = Vec<Vec<String>>;

/// Empty if there are no rows.
pub(crate) fn table(
    header: &[impl ToString],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Table {
    let table: Table = once(header.iter().map(ToString::to_string).collect()).chain(rows).collect();
    if table.len() > 1 { table } else { Vec::new() }
}

impl Comparisons {
    pub fn page(&self) -> Page {
        let mut facts = Vec::new();
        if let Some(gate) = &self.gate {
            facts.extend(gate.failures.iter().skip(1).map(|also| ("Also", also.message.clone())));
        }
        for one in &self.comparisons {
            if self.gate.is_some() || self.comparisons.len() > 1 {
                facts.push(("Verdict", verdict(one)));
            }
            if self.comparisons.len() == 1 {
                facts.extend(self.details(one));
            }
            facts.extend(wording::open_question(one).map(|text| ("Open", text)));
        }
        for side in &self.runs {
            let floor =
                |floor| format!("{} in another batch shape: {}", side.name, wording::flips(floor));
            facts.extend(side.noise_floor.as_ref().map(|found| ("Noise", floor(found))));
        }
        facts.push(("Differs", differing(&self.differences)));
        let cautions = self.gate.iter().flat_map(|gate| gate.cautions.clone());
        let warnings = self.warnings.iter().map(|warning| warning.message.clone()).chain(cautions);
        let tables = [
            self.ranking(),
            self.figures(),
            self.flips(),
            self.subjects(),
            settings(&self.runs, &self.differences),
        ];
        let labels = once("Base").chain(std::iter::repeat("Run"));
        let runs = labels.zip(self.runs.iter().map(|side| side.run.clone()));
        Page::of(&self.headline(), facts, runs.collect(), warnings.collect(), tables.into())
    }

    fn headline(&self) -> String {
        let sentence = match (&self.gate, &self.ranking[..], &self.comparisons[..]) {
            (Some(gate), ..) => self.gate_sentence(gate),
            (None, [first, ..], [one, ..]) => {
                let name = |rank: &usize| &*self.ranking[rank - 1].run;
                let rivals: Vec<&str> = first.not_distinct_from.iter().map(name).collect();
                let lead = match rivals.is_empty() {
                    true => "significantly ahead of every other".into(),
                    false => format!("but not significantly ahead of {}", rivals.join(" or ")),
                };
                format!(
                    "{} ranks first of {} in {}, {lead}",
                    first.run,
                    self.runs.len(),
                    subject(&one.scope)
                )
            }
            (None, _, [only]) => verdict(only),
            (None, _, all) => {
                let significant = || all.iter().filter(|one| one.significant);
                let worse = significant().filter(|one| one.loss() > 0.0).count();
                format!(
                    "{} is significantly worse than {} in {worse} of {}, and better in {}",
                    self.runs[1].name,
                    self.runs[0].name,
                    count(all.len(), "figure"),
                    significant().count() - worse
                )
            }
        };
        let partial = if self.runs.iter().all(|side| side.complete) { "" } else { " (PARTIAL)" };
        format!("{}{partial}: {sentence}", self.benchmark)
    }

    fn gate_sentence(&self, gate: &Gate) -> String {
        match (gate.failures.first(), &self.comparisons[..]) {
            (Some(failure), _) => format!("the gate FAILED, as {}", failure.message),
            (None, all) => {
                let what = if let [only] = all {
                    format!("{} did not worsen", subject(&only.scope))
                } else {
                    "nothing worsened".into()
                };
                format!(
                    "the gate passed, as {what} significantly (alpha {}) or by more than the threshold of {}",
                    self.alpha, gate.threshold
                )
            }
        }
    }

    fn details(&self, one: &Comparison) -> Vec<Fact> {
        let test = match one.significance.test {
            Test::McNemar => "exact McNemar test",
            Test::Permutation => "paired permutation test",
        };
        let interval = match one.difference.method {
            Method::Bootstrap => "paired bootstrap",
            Method::Student => "Student's t",
            Method::Score | Method::Wilson => "score",
        };
        let average = format!("{:?}", one.scope.average).to_lowercase();
        let items = count(one.scope.items, "paired item");
        let mut facts =
            vec![("Method", format!("{items}, {average} average; {test}, {interval} interval"))];
        if one.agreement.items > 0 {
            facts.push(("Flips", wording::flips(&one.agreement)));
        }
        facts
    }

    /// The run's name where there are several, and the figure's where there are several or one run.
    fn label(&self, one: &Comparison) -> String {
        let run = self.row_name(&one.run);
        match (self.runs.len() - 1, self.comparisons.len()) {
            (1, _) => subject(&one.scope),
            (runs, comparisons) if runs == comparisons => run.into(),
            _ => format!("{run}: {}", subject(&one.scope)),
        }
    }

    fn row_name<'a>(&'a self, run: &'a str) -> &'a str {
        let names: Vec<&String> = self.runs.iter().map(|side| &side.name).collect();
        names.iter().position(|name| *name == run).map_or(run, |at| row_names(&names)[at])
    }

    fn figures(&self) -> Table {
        let interval = interval_name(&self.intervals);
        let rows = self.comparisons.iter().map(|one| {
            let kind = one.scope.kind;
            vec![
                self.label(one),
                figure(kind, one.base_value),
                figure(kind, one.value),
                signed(kind, one.difference.value),
                ends(kind, &one.difference),
                chance(one.p_adjusted),
            ]
        });
        table(&["Against the base", "Base", "Run", "Difference", &interval, "p"], rows)
    }

    /// One comparison's flips are among the facts, beside the noise floor.
    fn flips(&self) -> Table {
        let is_shown = |one: &&Comparison| self.comparisons.len() > 1 && one.agreement.items > 0;
        let rows = self.comparisons.iter().filter(is_shown).map(|one| {
            let Flips { to_wrong, to_right } = one.agreement.flips;
            vec![self.label(one), number(to_wrong), number(to_right), wording::kl(&one.agreement)]
        });
        table(&["Flips", "To wrong", "To right", "KL"], rows)
    }

    fn subjects(&self) -> Table {
        let rows = self.comparisons.iter().flat_map(|one| {
            let of = if self.comparisons.len() > 1 {
                format!(" ({})", self.label(one))
            } else {
                String::new()
            };
            one.subjects.iter().map(move |moved| {
                vec![
                    format!("{}{of}", moved.subject),
                    number(moved.items),
                    signed(one.scope.kind, moved.difference.value),
                    ends(one.scope.kind, &moved.difference),
                    chance(moved.p_adjusted),
                ]
            })
        });
        let interval = interval_name(&self.intervals);
        table(&["Subjects that moved", "Items", "Difference", &interval, "Corrected p"], rows)
    }

    fn ranking(&self) -> Table {
        let rows = self.ranking.iter().map(|rank| {
            let others: Vec<String> = rank.not_distinct_from.iter().map(usize::to_string).collect();
            let others = if others.is_empty() { "-".into() } else { others.join(", ") };
            let score = figure(self.comparisons[0].scope.kind, rank.value);
            vec![format!("{} {}", rank.rank, self.row_name(&rank.run)), score, others]
        });
        table(&["Ranking", "Score", "No significant gap to"], rows)
    }
}

impl Pool {
    pub fn page(&self) -> Page {
        let sentence = |Pooled { scope, sweep }: &Pooled| {
            format!(
                "{} over {} has a mean of {} and a standard deviation of {} ({} {}, over items and runs)",
                subject(scope),
                count(self.runs.len(), "run"),
                figure(scope.kind, sweep.mean.value),
                amount(scope.kind, sweep.standard_deviation),
                interval_name(&self.intervals),
                range_of(scope.kind, &sweep.mean)
            )
        };
        let mut facts = Vec::new();
        for (at, pooled @ Pooled { scope, sweep }) in self.pooled.iter().enumerate() {
            facts.extend((at > 0).then(|| ("Also", sentence(pooled))));
            let [lowest, highest] =
                [sweep.lowest, sweep.highest].map(|end| figure(scope.kind, end));
            let [items, runs] =
                [sweep.variance_shares.items, sweep.variance_shares.seeds].map(percent);
            facts.push(("Spread", format!("from {lowest} to {highest}; {items} of the mean's variance is from the items and {runs} from the runs")));
        }
        facts.push(("Differs", differing(&self.differences)));
        let names: Vec<String> = self.pooled.iter().map(|pooled| subject(&pooled.scope)).collect();
        let header: Vec<&str> =
            once("Pooled run").chain(names.iter().map(String::as_str)).collect();
        let row = |(at, side): (usize, &Side)| {
            let scores = self.pooled.iter().map(|one| figure(one.scope.kind, one.sweep.scores[at]));
            once(side.name.clone()).chain(scores).collect()
        };
        let tables = vec![
            table(&header, self.runs.iter().enumerate().map(row)),
            settings(&self.runs, &self.differences),
        ];
        let runs = self.runs.iter().map(|side| ("Run", side.run.clone())).collect();
        let headline = format!("{}: {}", self.benchmark, sentence(&self.pooled[0]));
        Page::of(&headline, facts, runs, Vec::new(), tables)
    }
}

fn differing(differences: &[Setting]) -> String {
    let names: Vec<&str> = differences.iter().map(|found| found.setting).collect();
    if names.is_empty() {
        "nothing: the runs have the same model and settings".into()
    } else {
        names.join(", ")
    }
}

/// The settings that differ, but for the model, which the runs' names or directories give.
fn settings(runs: &[Side], differences: &[Setting]) -> Table {
    let shown: Vec<&Setting> =
        differences.iter().filter(|found| found.setting != "model").collect();
    let header: Vec<&str> =
        once("Settings").chain(shown.iter().map(|found| found.setting)).collect();
    let row = |(at, side): (usize, &Side)| {
        once(side.name.clone()).chain(shown.iter().map(|found| found.values[at].clone())).collect()
    };
    table(&header, runs.iter().enumerate().filter(|_| !shown.is_empty()).map(row))
}
