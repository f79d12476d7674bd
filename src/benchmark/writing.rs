//! What loading adds where the model writes its answers or its reasoning.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::definition::Definition;
use super::scoring::Kinds;
use super::{Check, Scoring, Selection, Style};
use crate::checks::math;
use crate::checks::overlap::BleuTokenizer;
use crate::dataset::{Item, Items, OptionKind};
use crate::error::{OrRefuse, refuse};

const NEW_TOKENS: usize = 512;

/// The `[generation]` table of a benchmark file or of one of its protocols.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Writing {
    check: Option<Check>,
    new_tokens: Option<usize>,
    /// The system message of each subject.
    systems: BTreeMap<String, String>,
}

impl Writing {
    /// Fills in the settings of generation, and gives the items what their check needs.
    pub(super) fn settle(
        &self,
        scoring: Scoring,
        kinds: Kinds,
        items: &mut Items,
    ) -> Result<Scoring> {
        if scoring.cot && scoring.style() == Style::Cloze {
            refuse!("--cot needs a prompt that shows the options: leave out --style cloze");
        }
        if scoring.style() != Style::Generate {
            if kinds.has_free_form
                && let Some(item) = items.stream().find(|item| item.is_free_form())
            {
                refuse!("item {} has no options, so it needs --style generate", item.id);
            }
            let new_tokens = scoring.cot.then(|| scoring.new_tokens.unwrap_or(NEW_TOKENS));
            return Ok(Scoring { new_tokens, ..scoring });
        }
        let check = scoring.check.or(self.check).unwrap_or_else(|| match items.stream().next() {
            Some(first) if !first.is_free_form() => Check::Letters,
            Some(first) if !first.texts().tests.is_empty() => Check::Code,
            _ => Check::Overlap,
        });
        if scoring.cot && check == Check::Letters {
            refuse!("--cot reads the letters' probabilities: leave out --style generate");
        }
        let prepared = |mut item: Item| {
            prepare(&mut item, check)?;
            if let Some(system) = self.systems.get(&item.subject) {
                item.texts.get_or_insert_default().system = system.clone();
            }
            Ok(item)
        };
        *items = std::mem::take(items).into_iter().map(prepared).collect::<Result<_>>()?;
        let new_tokens = scoring.new_tokens.or(self.new_tokens).unwrap_or(NEW_TOKENS);
        if new_tokens == 0 {
            refuse!("new-tokens must be 1 or more");
        }
        let references = items.stream().map(|item| item.texts().reference.clone());
        let bleu_tokenizer = (check == Check::Overlap).then(|| BleuTokenizer::suiting(references));
        Ok(Scoring { check: Some(check), new_tokens: Some(new_tokens), bleu_tokenizer, ..scoring })
    }
}

fn prepare(item: &mut Item, check: Check) -> Result<()> {
    let id = &item.id;
    match (item.is_free_form(), check.reads_letters()) {
        _ if item.option_kind == OptionKind::Labels => refuse!(
            "item {id} has a label, which a written answer is matched with as a text: use --task \
             generate, and no --labels"
        ),
        (false, true) => return Ok(()),
        (true, false) => {}
        (true, true) => refuse!(
            "item {id} has no options, so no letters can be read from its answer; --subjects leaves out {}",
            item.subject
        ),
        (false, false) => refuse!(
            "item {id} has options, so it needs --check letters, or --subjects to leave out {}",
            item.subject
        ),
    }
    let reference = Some(item.texts().reference.trim()).filter(|text| !text.is_empty());
    let given = item.answer.as_deref().or(reference);
    item.answer = match (check, given) {
        (Check::Number, Some(given)) => {
            let unfit = || {
                format!(
                    "the answer of item {id} has no number that stands alone; choose another --check"
                )
            };
            Some(math::last_number(given).or_refuse(unfit)?.to_owned())
        }
        (Check::Math, Some(given)) => {
            Some(math::boxed_result(given).unwrap_or_else(|| given.into()))
        }
        (Check::Code, _) if item.texts().tests.trim().is_empty() => {
            refuse!("item {id} has no tests to run its code with; choose another --check")
        }
        _ => None,
    };
    Ok(())
}

/// Whether shots would mislead, so that there are none unless they are asked for.
pub(super) fn forgoes_shots(
    pool: &[Item],
    definition: &Definition,
    selection: &Selection,
    notes: &mut Vec<String>,
) -> bool {
    let Some(first) = pool.first().filter(|_| selection.shots.is_none()) else { return false };
    if first.is_free_form() {
        // A fine-tune is tested as it was trained, though a dev set lies beside its test set.
        return definition.shots.is_none()
            && selection.dev.as_ref().or(definition.dev.as_ref()).is_none();
    }
    let forgoes =
        selection.scoring.cot && pool.iter().all(|shot| shot.texts().explanation.is_empty());
    notes.extend(
        forgoes.then(|| "The examples have no explanations, so --cot takes no shots.".into()),
    );
    forgoes
}
