//! Searches an item's answer sets for the likeliest.
//!
//! The engine gives the probability that the answer begins with a set. The answer is that set if
//! it then ends, and whatever token adds no later letter ends it: a line break, a full stop or the
//! end of a chat turn. So the terminator's probability is what the longer sets leave.

use std::collections::BTreeMap;

use crate::prompt::sets::{LETTERS_A_ROUND, longer, opening};

/// The most sets that a round carries on from.
const BEAM: usize = 8;
/// All the sets of four options.
const MOST_SETS_KEPT: usize = 15;
/// What rounding may leave of nothing.
const LEAST_ENDING: f64 = 1e-9;

pub(super) struct Search {
    options: usize,
    /// The sets whose scores are awaited. Empty when the search is over.
    pub asked: Vec<String>,
    /// The log-probability that the answer begins with each set.
    begun: BTreeMap<String, f64>,
    /// The log-probability that it is the set, for those whose longer sets are known.
    whole: Vec<(String, f64)>,
}

impl Search {
    pub fn new(options: usize) -> Self {
        Self { options, asked: opening(options), begun: BTreeMap::new(), whole: Vec::new() }
    }

    /// Takes the scores of the sets asked for, and asks for the next.
    pub fn advance(&mut self, logprobs: &[f64]) {
        self.begun.extend(self.asked.drain(..).zip(logprobs.iter().copied()));
        self.whole.clear();
        let mut open = Vec::new();
        for (set, &begun) in &self.begun {
            let next = longer(set, self.options, 1);
            let goes_on = next.iter().map(|next| Some((self.begun.get(next)? - begun).exp()));
            match goes_on.sum::<Option<f64>>() {
                Some(on) => {
                    self.whole.push((set.clone(), begun + (1.0 - on).max(LEAST_ENDING).ln()))
                }
                None => open.push((set, begun)),
            }
        }
        self.whole.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        // No set is likelier than its beginning, so these alone could still win. Those that an
        // earlier round left out stay out.
        let newest = self.begun.keys().map(String::len).max();
        open.retain(|(set, begun)| *begun > self.whole[0].1 && Some(set.len()) == newest);
        open.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let further = |(set, _): &(&String, f64)| longer(set, self.options, LETTERS_A_ROUND);
        self.asked = open.iter().take(BEAM).flat_map(further).collect();
    }

    /// Each letter's log-probability of coming first, and the likeliest whole sets.
    pub fn finish(mut self) -> (Vec<f64>, BTreeMap<String, f64>) {
        let letters = self.begun.iter().filter(|(set, _)| set.len() == 1);
        self.whole.truncate(MOST_SETS_KEPT);
        (letters.map(|(_, logprob)| *logprob).collect(), self.whole.into_iter().collect())
    }
}
