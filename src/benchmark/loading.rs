//! A definition and a selection in, items and shots out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::definition::{Definition, Protocol, SubjectGroups};
use super::design::Spare;
use super::scoring::Kinds;
use super::shots::{self, Pools};
use super::sources::{self, Sources};
use super::subjects::Sorter;
use super::writing::{self, Writing};
use super::{Benchmark, BySubject, Language, Loaded, Selection, Subject, Template, ids};
use super::{Check, Style, Subset, dev};
use crate::dataset::{self, Fault, Groups, Item, Items, Layout, Split, first_few};
use crate::error::{OrRefuse, refuse};
use crate::hub::Event;

pub fn load(spec: &str, selection: &Selection, on_event: &dyn Fn(Event)) -> Result<Loaded> {
    load_with_examples(spec, selection, on_event, &mut |_| {})
}

/// Also shows `examples` all that shots may come from, before the unfit are left out.
pub fn load_with_examples(
    spec: &str,
    selection: &Selection,
    on_event: &dyn Fn(Event),
    examples: &mut dyn FnMut(&[Item]),
) -> Result<Loaded> {
    // The one built-in name that people give to their own questions too.
    if spec == "math" && selection.data.is_none() && Path::new(spec).exists() {
        refuse!(
            "math is a built-in benchmark, and also a path here: write ./math for your own \
             questions, or pass --data math if it is a copy of the benchmark"
        );
    }
    let definition = Definition::find(spec)?;
    let own_protocol = definition.own_protocol();
    let protocol_name = selection.protocol.as_deref().filter(|name| *name != "official");
    let asked_style = selection.scoring.style.or(selection.scoring.check.map(|_| Style::Generate));
    let generating =
        definition.generating_protocol().filter(|_| asked_style == Some(Style::Generate));
    let protocol_name = protocol_name.or(generating).unwrap_or(own_protocol);
    let official = Protocol::default();
    let protocol = definition
        .protocols
        .get(protocol_name)
        .or((protocol_name == own_protocol).then_some(&official));
    let protocol = protocol.or_refuse(|| {
        let names = definition.protocol_names().join(", ");
        format!("{} has no protocol named {protocol_name}; it has {names}", definition.name)
    })?;

    let Sources { files, scored, pool, more, unused } =
        sources::find(&definition, selection, on_event)?;
    let is_published = definition.published.is_some();
    let publishers = definition.published.as_ref().map(|published| Layout {
        exact: !published.tidy,
        encoding: Some("utf-8".into()),
        ..Layout::default()
    });
    let writing = protocol.generation.as_ref().or(definition.generation.as_ref());
    let defined_style = writing.map(|_| Style::Generate).or(definition.style);
    let layout = Layout {
        written: asked_style.or(defined_style) == Some(Style::Generate),
        explained: selection.scoring.cot,
        ..selection.layout.clone().or(definition.read.clone()).or(publishers.unwrap_or_default())
    };
    let mut contents = dataset::read(&files, &layout)?;
    if definition.published.as_ref().is_some_and(|published| published.by_split) {
        contents.splits.values_mut().for_each(|all| all.edit(|item| definition.name_subject(item)));
    }
    let mut notes = Vec::new();
    if let Some(licence) = &definition.licence {
        notes.push(format!(
            "Data: {}. Licence: {licence}.",
            definition.credit.as_ref().unwrap_or(&definition.name)
        ));
    }
    notes.extend(definition.adapted.clone().filter(|_| protocol.generation.is_none()));
    if !is_published && definition.embedded.is_empty() {
        notes.append(&mut contents.notes);
    }
    let [pool, more] = [pool, more].map(|split| {
        Vec::from_iter(split.and_then(|split| contents.splits.remove(&split)).unwrap_or_default())
    });
    examples(&pool);
    let mut all = take_scored(&definition, selection, &scored, &mut contents.splits, &mut notes)?;
    let other_splits = contents.splits.keys().map(|split| format!("the {} split", split.name()));
    let unused: Vec<_> = unused.into_iter().chain(other_splits).collect();
    if !unused.is_empty() && definition.embedded.is_empty() {
        notes.push(format!("Not in the split that is scored: {}.", first_few(unused)));
    }
    add_groups(&mut all, &definition, &protocol.groups)?;

    // All that depends on the whole set is settled before the selection narrows it, so that an
    // item has the same prompt in every selection.
    let forgone = writing::forgoes_shots(&pool, &definition, selection, &mut notes).then_some(0);
    let count = forgone.or(selection.shots).or(definition.shots);
    // Only shots show their explanations, so that the items are those of any other run.
    if layout.explained {
        all.items.edit(|item| item.texts = item.texts.take().filter(|_| item.is_free_form()));
    }
    let pools = Pools::new(pool, &mut all, is_published, &mut notes);
    let spare = Spare::new(&pools, count.unwrap_or(shots::DEFAULT), more, &all.items);
    sources::check_subjects(
        &definition.name,
        &selection.subjects,
        &all.places.keys().map(String::as_str).collect::<Vec<_>>(),
    )?;
    if !selection.subjects.is_empty() {
        let is_selected = |name: &str| selection.subjects.iter().any(|selected| selected == name);
        all = all.narrowed(|_, name, places| is_selected(name).then_some(places));
    }
    let kinds = Kinds::of(&all.items);
    let own_style = defined_style.unwrap_or(kinds.style());
    let style = asked_style.unwrap_or(own_style);
    let mut subjects = BTreeMap::new();
    for (name, places) in &all.places {
        let title =
            definition.subjects.get(name).cloned().unwrap_or_else(|| name.replace('_', " "));
        let language = selection.language.or(definition.language);
        let language = language.unwrap_or_else(|| Language::of(&all.items, places.clone()));
        subjects.insert(name.clone(), Subject { title, language });
    }
    let selected = all.items.len();
    if let Some(limit) = selection.limit {
        all = all.narrowed(|items, _, places| {
            let first_left_out = items.wholes_in(places.clone()).nth(limit);
            Some(places.start..first_left_out.map_or(places.end, |(parts, _)| parts.start))
        });
    }
    let BySubject { mut items, places } = all;
    let limit = selection.limit.filter(|_| items.len() < selected);
    let subset = Subset { limit, subjects: selection.subjects.clone() };
    let shots = pools.shots(places.keys(), count, &mut notes)?;
    let dev = dev::spare(&pools, places.keys(), &shots);
    let kinds = if limit.is_some() { Kinds::of(&items) } else { kinds };
    let scoring = selection.scoring.settle(style, kinds.has_multi);
    let scoring = writing.unwrap_or(&Writing::default()).settle(scoring, kinds, &mut items)?;
    // Letters that are written answer the same prompt as letters that are scored.
    let style = if scoring.check == Some(Check::Letters) { Style::Letters } else { style };
    let template = |language| {
        let own = [&definition.prompt, &protocol.prompt];
        let suits = style == own_style || scoring.style() == own_style;
        let mut template = Template::standard(style, language).with_own(own, suits);
        if style == Style::Cloze {
            template = template.with(&definition.cloze);
        }
        if scoring.cot && protocol_name == own_protocol {
            template = template.with(&definition.cot);
        }
        (language, template.with(&selection.wording))
    };
    let languages: HashSet<_> = subjects.values().map(|subject| subject.language).collect();
    let benchmark = Benchmark {
        split: if let [one] = scored[..] { one.name() } else { "all" }.into(),
        protocol: protocol_name.into(),
        shots: shots.values().map(Vec::len).max().unwrap_or(0),
        average: protocol.average.unwrap_or(definition.average),
        scoring,
        subset,
        templates: languages.into_iter().map(template).collect(),
        subjects,
        name: definition.name,
    };
    notes.extend(dataset::faults(&items).iter().map(Fault::to_string));
    notes.extend(items.note());
    let design = selection.design.clone();
    Ok(Loaded {
        benchmark,
        items,
        shots,
        design,
        shard: selection.shard,
        spare,
        dev,
        text: None,
        notes,
        command: Vec::new(),
        bertscore: None,
    })
}

/// The items of the scored splits, with their ids.
fn take_scored(
    definition: &Definition,
    selection: &Selection,
    scored: &[Split],
    splits: &mut BTreeMap<Split, Items>,
    notes: &mut Vec<String>,
) -> Result<BySubject> {
    let mut sorter = Sorter::default();
    for split in scored {
        let Some(items) = splits.remove(split) else {
            refuse!("{} has no {} split; --split picks another", definition.name, split.name());
        };
        if let Some(published) = &definition.published {
            if let Some(item) =
                items.stream().find(|item| !definition.subjects.contains_key(&item.subject))
            {
                refuse!(
                    "the data has a subject named {:?}, which {} has not",
                    item.subject,
                    definition.name
                );
            }
            let expected = published.items.get(split).filter(|_| selection.subjects.is_empty());
            let count = items.wholes().count();
            if let Some(expected) = expected.filter(|expected| **expected != count) {
                notes.push(format!(
                    "This copy has {count} {} items and the publisher's has {expected}, so scores will not compare.",
                    split.name()
                ));
            }
        }
        let (may_keep, split) =
            (definition.published.is_none(), (scored.len() > 1).then_some(*split));
        notes.extend(ids::set(items, may_keep, split, |item| sorter.add(item)));
    }
    Ok(sorter.finish())
}

/// Adds the groups that the definition gives whole subjects.
fn add_groups(all: &mut BySubject, definition: &Definition, moves: &SubjectGroups) -> Result<()> {
    let mut of_subject = HashMap::<&str, Groups>::new();
    for listed in [&definition.groups, moves] {
        let mut layer = HashMap::<&str, Groups>::new();
        for (dimension, groups) in listed {
            for (group, subject) in
                groups.iter().flat_map(|(group, all)| all.iter().map(move |one| (group, one)))
            {
                if !all.places.contains_key(subject) && !definition.subjects.contains_key(subject) {
                    refuse!(
                        "the group {group:?} lists {subject:?}, which is not a subject of the data"
                    );
                }
                layer
                    .entry(subject)
                    .or_default()
                    .entry(dimension.clone())
                    .or_default()
                    .push(group.clone());
            }
        }
        layer
            .into_iter()
            .for_each(|(subject, groups)| of_subject.entry(subject).or_default().extend(groups));
    }
    if of_subject.is_empty() {
        return Ok(());
    }
    let shared: HashMap<_, _> =
        of_subject.into_iter().map(|(name, own)| (name, Arc::new(own))).collect();
    all.items.edit(|item| match shared.get(&*item.subject) {
        Some(groups) if item.groups.is_empty() => item.groups = groups.clone(),
        Some(groups) => Arc::make_mut(&mut item.groups).extend(Groups::clone(groups)),
        None => {}
    });
    Ok(())
}
