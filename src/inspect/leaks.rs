//! What a search of a corpus found, for a person.

use std::collections::BTreeMap;

use indicatif::DecimalBytes;

use super::Finding;
use crate::contamination::{Contamination, Evidence, Leak};
use crate::dataset::{Fault, Item, first_few, wholes};
use crate::report::Page;
use crate::report::wording::{count, number, percent};

const MOST_LISTED: usize = 20;

/// The leaks, and whatever the search could not see.
pub(super) fn findings(found: &Contamination) -> Vec<Finding> {
    let of_items = |kind, words, ids: Vec<&String>| {
        let items: Vec<_> = ids.into_iter().map(|id| (id.clone(), None)).collect();
        (!items.is_empty()).then(|| Finding::of(Fault { kind, words, items }))
    };
    let of_files = |kind, words, files: Vec<&String>| {
        let message = format!("{words} ({}): {}.", files.len(), first_few(&files));
        (!files.is_empty()).then(|| Finding::general(kind, message))
    };
    let recoded: Vec<_> =
        found.encodings.iter().map(|(file, name)| format!("{file} as {name}")).collect();
    let findings = [
        of_items("leaked", "are in the corpus", found.leaks.iter().map(|leak| &leak.id).collect()),
        of_items(
            "too_short",
            "have too little text to be looked for",
            found.too_short.iter().collect(),
        ),
        of_files(
            "hidden_files",
            "Hidden, and neither read nor copied",
            found.hidden.iter().collect(),
        ),
        of_files(
            "damaged_text",
            "Files with bytes that are not of their encoding, in which a leak would be missed",
            found.damaged.keys().collect(),
        ),
        of_files(
            "other_encoding",
            "Not read as UTF-8, so a leak would be missed if the encoding is wrong",
            recoded.iter().collect(),
        ),
    ];
    findings.into_iter().flatten().collect()
}

/// For each subject that has leaks, their count.
pub(super) fn by_subject(found: &Contamination, items: &[Item]) -> BTreeMap<String, usize> {
    let (mut leaks, mut counts) = (found.leaks.iter().peekable(), BTreeMap::new());
    for item in wholes(items).map(|parts| &parts[0]) {
        if leaks.next_if(|leak| leak.id == item.whole_id()).is_some() {
            *counts.entry(item.subject.clone()).or_default() += 1;
        }
    }
    counts
}

pub(super) fn page(inspection: &super::Inspection, found: &Contamination) -> Page {
    let (leaked, items) = (found.leaks.len(), inspection.items);
    let headline = format!(
        "{}: {} of {} in the corpus ({})",
        inspection.benchmark,
        number(leaked),
        count(items, "item"),
        percent(leaked as f64 / items as f64)
    );
    let (files, lines) = (count(found.files, "file"), count(found.lines as usize, "line"));
    let mut facts = vec![
        ("Split", inspection.split.clone()),
        ("Corpus", format!("{files}, {lines}, {} of text", DecimalBytes(found.bytes))),
    ];
    facts.extend(found.cleaned.as_ref().map(|copy| {
        let (lines, bytes) = (count(copy.removed_lines as usize, "line"), copy.removed_bytes);
        ("Cleaned", format!("{}, with {} cut from {lines}", copy.path, DecimalBytes(bytes)))
    }));
    let warnings = findings(found).into_iter().filter(|finding| finding.kind != "leaked");

    let leak = |Leak { id, copies, .. }: &Leak| {
        let first = &copies.first[0];
        let evidence = match first.found {
            Evidence::Question => "question",
            Evidence::QuestionAndAnswer => "with answer",
            Evidence::QuestionAndOptions => "with options",
        };
        let place = format!("{}:{}", first.file, first.line);
        vec![id.clone(), place, evidence.into(), number(copies.count as usize)]
    };
    let subject = |(name, leaked): (&String, &usize)| {
        let items = inspection.groups["subject"][name].items;
        vec![name.clone(), number(*leaked), number(items), percent(*leaked as f64 / items as f64)]
    };
    let table = |header: [&str; 4], rows: Vec<Vec<String>>| {
        let header = (!rows.is_empty()).then(|| header.map(String::from).into());
        header.into_iter().chain(rows).collect()
    };
    let listed = found.leaks.iter().take(MOST_LISTED).map(leak).collect();
    let subjects = inspection.leaks_by_subject.iter().map(subject).collect();
    let tables = vec![
        table(["Item", "First at", "Found", "Copies"], listed),
        table(["By subject", "Leaked", "Items", "Share"], subjects),
    ];
    let warnings = warnings.map(|finding| finding.message).collect();
    let mut page = Page::of(&headline, facts, Vec::new(), warnings, tables);
    page.footnote = (leaked > MOST_LISTED).then_some("--format json or csv lists every item.");
    page
}
