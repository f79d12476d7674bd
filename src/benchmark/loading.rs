//! A definition and a selection in, items and shots out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::definition::{Definition, Protocol, SubjectGroups};
use super::shots::Pools;
use super::sources::{self, Sources};
use super::{Benchmark, BySubject, Language, Loaded, Selection, Subject, Template, faults};
use super::{Style, Subset, dev};
use crate::dataset::{self, Groups, Item, Layout, Split, first_few};
use crate::error::{OrRefuse, refuse};
use crate::hub::Event;

pub fn load(spec: &str, selection: &Selection, on_event: &dyn Fn(Event)) -> Result<Loaded> {
    let definition = Definition::find(spec)?;
    let protocol_name = selection.protocol.as_deref().unwrap_or("official");
    let official = Protocol::default();
    let protocol = definition
        .protocols
        .get(protocol_name)
        .or((protocol_name == "official").then_some(&official));
    let protocol = protocol.or_refuse(|| {
        let names = definition.protocol_names().join(", ");
        format!("{} has no protocol named {protocol_name}; it has {names}", definition.name)
    })?;

    let Sources { files, scored, pool, unused } = sources::find(&definition, selection, on_event)?;
    let is_published = definition.published.is_some();
    let layout =
        Layout { exact: is_published, ..selection.layout.clone().or(definition.read.clone()) };
    let mut contents = dataset::read(&files, &layout)?;
    let mut notes = Vec::new();
    if let Some(licence) = &definition.licence {
        notes.push(format!(
            "Data: {}. Licence: {licence}.",
            definition.credit.as_ref().unwrap_or(&definition.name)
        ));
    }
    if !is_published && definition.embedded.is_empty() {
        notes.append(&mut contents.notes);
    }
    let pool = pool.and_then(|split| contents.splits.remove(&split)).unwrap_or_default();
    let mut items = take_scored(&definition, selection, &scored, &mut contents.splits, &mut notes)?;
    let other_splits = contents.splits.keys().map(|split| format!("the {} split", split.name()));
    let unused: Vec<_> = unused.into_iter().chain(other_splits).collect();
    if !unused.is_empty() && definition.embedded.is_empty() {
        notes.push(format!("Not in the split that is scored: {}.", first_few(unused)));
    }
    add_groups(&mut items, &definition, &protocol.groups)?;

    // All that depends on the whole set is settled before the selection narrows it, so that an
    // item has the same prompt in every selection.
    let count = selection.shots.or(definition.shots);
    let pools = Pools::new(pool, &items, is_published, &mut notes);
    sources::check_subjects(
        &definition.name,
        &selection.subjects,
        &items.keys().map(String::as_str).collect::<Vec<_>>(),
    )?;
    if !selection.subjects.is_empty() {
        items.retain(|subject, _| selection.subjects.contains(subject));
    }
    let own_style = definition.style.unwrap_or_else(|| Style::of(items.values().flatten()));
    let style = selection.scoring.style.unwrap_or(own_style);
    let subset = Subset::of(selection, &items);
    let mut subjects = BTreeMap::new();
    for (name, items) in &mut items {
        let title =
            definition.subjects.get(name).cloned().unwrap_or_else(|| name.replace('_', " "));
        let language =
            selection.language.or(definition.language).unwrap_or_else(|| Language::of(items));
        subjects.insert(name.clone(), Subject { title, language });
        items.truncate(selection.limit.unwrap_or(usize::MAX));
    }
    let shots = pools.shots(items.keys(), count, &mut notes)?;
    let dev = dev::spare(&pools, items.keys(), &shots);
    let template = |language| {
        let own = [&definition.prompt, &protocol.prompt];
        let template = Template::standard(style, language).with_own(own, style == own_style);
        (language, template.with(&selection.wording))
    };
    let languages: HashSet<_> = subjects.values().map(|subject| subject.language).collect();
    let benchmark = Benchmark {
        split: if let [one] = scored[..] { one.name() } else { "all" }.into(),
        protocol: protocol_name.into(),
        shots: shots.values().map(Vec::len).max().unwrap_or(0),
        average: protocol.average.unwrap_or(definition.average),
        scoring: selection.scoring.settle(style, items.values().flatten()),
        subset,
        templates: languages.into_iter().map(template).collect(),
        subjects,
        name: definition.name,
    };
    let items: Vec<_> = items.into_values().flatten().collect();
    notes.extend(faults::find(&items));
    Ok(Loaded { benchmark, items, shots, dev, text: None, notes })
}

/// The items of the scored splits, with their ids.
fn take_scored(
    definition: &Definition,
    selection: &Selection,
    scored: &[Split],
    splits: &mut BTreeMap<Split, Vec<Item>>,
    notes: &mut Vec<String>,
) -> Result<BySubject> {
    let mut by_subject = BySubject::new();
    for split in scored {
        let Some(mut items) = splits.remove(split) else {
            refuse!("{} has no {} split; --split picks another", definition.name, split.name());
        };
        if let Some(published) = &definition.published {
            if let Some(item) =
                items.iter().find(|item| !definition.subjects.contains_key(&item.subject))
            {
                refuse!(
                    "the data has a subject named {:?}, which {} has not",
                    item.subject,
                    definition.name
                );
            }
            let expected = published.items.get(split).filter(|_| selection.subjects.is_empty());
            if let Some(expected) = expected.filter(|expected| **expected != items.len()) {
                notes.push(format!(
                    "This copy has {} {} items and the publisher's has {expected}, so scores will not compare.",
                    items.len(),
                    split.name()
                ));
            }
            items.iter_mut().for_each(|item| item.id.clear());
        }
        notes.extend(set_ids(&mut items, (scored.len() > 1).then_some(*split)));
        for item in items {
            match by_subject.get_mut(&item.subject) {
                Some(items) => items.push(item),
                None => drop(by_subject.insert(item.subject.clone(), vec![item])),
            }
        }
    }
    Ok(by_subject)
}

/// Keeps the data's ids if they are distinct, or are within each subject. Otherwise, and where an
/// item has none, the row counts. `split` tells the items of several splits apart.
fn set_ids(items: &mut [Item], split: Option<Split>) -> Option<String> {
    let split = split.map_or(String::new(), |split| format!("{}/", split.name()));
    let has_ids = items.iter().any(|item| !item.id.is_empty());
    let ids = |form: &dyn Fn(&Item) -> Option<String>| -> Vec<String> {
        let mut rows = HashMap::<&str, usize>::new();
        let ids = items.iter().map(|item| {
            let row = *rows.entry(&item.subject).and_modify(|row| *row += 1).or_default();
            let own = if item.id.is_empty() { None } else { form(item) };
            own.unwrap_or_else(|| format!("{}/{split}{row}", item.subject))
        });
        ids.collect()
    };
    let distinct =
        |ids: Vec<String>| (ids.iter().collect::<HashSet<_>>().len() == ids.len()).then_some(ids);
    let own = has_ids.then(|| {
        distinct(ids(&|item| Some(format!("{split}{}", item.id))))
            .or_else(|| distinct(ids(&|item| Some(format!("{}/{split}{}", item.subject, item.id)))))
    });
    let note =
        matches!(own, Some(None)).then(|| "Ids repeat, so items are named subject/row.".into());
    let ids = own.flatten().unwrap_or_else(|| ids(&|_| None));
    items.iter_mut().zip(ids).for_each(|(item, id)| item.id = id);
    note
}

/// Adds the groups that the definition gives whole subjects.
fn add_groups(items: &mut BySubject, definition: &Definition, moves: &SubjectGroups) -> Result<()> {
    let mut of_subject = HashMap::<&str, Groups>::new();
    for listed in [&definition.groups, moves] {
        let mut layer = HashMap::<&str, Groups>::new();
        for (dimension, groups) in listed {
            for (group, subject) in
                groups.iter().flat_map(|(group, all)| all.iter().map(move |one| (group, one)))
            {
                if !items.contains_key(subject) && !definition.subjects.contains_key(subject) {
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
    for (subject, groups) in of_subject {
        let shared = Arc::new(groups);
        for item in items.get_mut(subject).into_iter().flatten() {
            if item.groups.is_empty() {
                item.groups = shared.clone();
            } else {
                Arc::make_mut(&mut item.groups).extend(Groups::clone(&shared));
            }
        }
    }
    Ok(())
}
