//! Continues many prompts together. The trie's walk reads the prompts, and each batch carries a
//! token more for every text that has begun, so a text that ends makes room for the next at once.

use anyhow::{Context as _, Result};
use rayon::prelude::*;

use super::draft::Draft;
use super::llama::Context;
use super::plan::{Grower, Limits, Schedule, Trie, TrieBuilder};
use super::window::{Intake, WINDOW_BYTES};
use super::{Generated, Generation, RequestIndex, Usage};

/// The last texts of a window have few neighbours, which costs little once in so many.
const WINDOW_GENERATIONS: usize = 4_096;

pub struct Generator<'e> {
    pub generations: &'e mut (dyn Iterator<Item = Result<Generation>> + Send),
    pub intake: Intake<'e>,
    pub taken: usize,
    pub usage: Usage,
}

/// Its tries' reads name drafts by their places.
pub struct Window {
    pub drafts: Vec<Option<Draft>>,
    pub tries: Vec<Trie>,
}

impl Generator<'_> {
    pub fn take(&mut self) -> Result<Option<Window>> {
        let (mut generations, mut bytes) = (Vec::new(), 0);
        while generations.len() < WINDOW_GENERATIONS && bytes < WINDOW_BYTES {
            let Some(generation) = self.generations.next().transpose()? else { break };
            bytes += generation.prompt.len();
            generations.push(generation);
        }
        let mut tokenizer = self.intake.tokenizer();
        let (mut drafts, mut builders) = (Vec::new(), <[TrieBuilder; 2]>::default());
        for (index, generation) in (self.taken..).zip(&generations) {
            let mut begin = || {
                let prompt = tokenizer.generation(generation)?;
                let longest = prompt.tokens.len().saturating_add(generation.new_tokens);
                let trie = self.intake.trie_for(longest)?;
                let draft = Draft::new(index, generation, &prompt)?;
                // The last new token is chosen, never evaluated.
                let growth = generation.new_tokens - 1;
                builders[trie].add_growing(drafts.len(), &prompt.tokens, growth);
                anyhow::Ok(draft)
            };
            let draft = begin().context(RequestIndex(index))?;
            drafts.push(Some(draft));
        }
        self.taken += drafts.len();
        let tries = TrieBuilder::finish_all(builders);
        Ok((!drafts.is_empty()).then_some(Window { drafts, tries }))
    }

    /// Writes the drafts of one trie to their ends.
    pub fn write(
        &mut self,
        (trie, limits): (&Trie, Limits),
        context: &mut Context,
        drafts: &mut [Option<Draft>],
        on_batch: &mut dyn FnMut(Vec<Generated>) -> Result<()>,
    ) -> Result<()> {
        let mut schedule = Schedule::new(trie, limits);
        let (mut growers, mut begun) = (Vec::<Grower>::new(), Vec::<Draft>::new());
        loop {
            let tokens: Vec<_> = begun.iter().map(Draft::last_token).collect();
            let Some(batch) = schedule.next_with(&mut growers, &tokens) else { return Ok(()) };
            let new = growers[begun.len()..].iter();
            begun.extend(new.map(|grower| drafts[grower.request].take().expect("begun once")));
            self.usage.evaluated_tokens += batch.token_count;
            self.usage.logit_rows += batch.rows.len();

            let (logits, vocabulary) = (context.evaluate(&batch)?, self.intake.vocabulary);
            let results: Vec<_> = self.intake.workers.install(|| {
                let drafts = begun.par_iter_mut().zip(logits);
                drafts.map(|(draft, logits)| draft.extend(logits, vocabulary)).collect()
            });
            let mut ended = Vec::new();
            for (place, result) in results.into_iter().enumerate().rev() {
                if let Some(generated) = result? {
                    self.usage.requested_tokens +=
                        generated.prompt_tokens + generated.new_tokens - 1;
                    context.drop_sequence(schedule.release(growers.remove(place)))?;
                    begun.remove(place);
                    ended.push(generated);
                }
            }
            on_batch(ended)?;
        }
    }
}
