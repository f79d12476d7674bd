//! Reports as one HTML page that needs no other file.
//!
//! The template escapes every text, and the script sets texts only as text. Only the item browser
//! needs the script at all.

mod command;
mod comparison;
mod items;
mod plot;
mod run;

use std::io::Write;

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use serde::{Serialize, Serializer};

use crate::report::Page;
use items::Browser;
use plot::{Bar, Chart, Forest};

/// Where the template leaves room for an item browser's data.
const DATA_ELEMENT: &str = r#"<script type="application/json">"#;

/// A page, with a section for each run, comparison or other report that is added.
#[derive(Default)]
pub struct Document {
    sections: Vec<Section>,
}

#[derive(Default, Serialize)]
struct Section {
    name: String,
    /// The answer in a sentence, which is shown unless there is a score.
    headline: String,
    score: Option<Score>,
    warnings: Vec<String>,
    cards: Vec<Card>,
    #[serde(rename = "has_items", serialize_with = "is_some")]
    items: Option<Browser>,
    /// The runs behind a comparison, which open on a click.
    runs: Vec<Section>,
}

fn is_some<S: Serializer>(browser: &Option<Browser>, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bool(browser.is_some())
}

#[derive(Serialize)]
struct Score {
    value: String,
    metric: String,
    lines: Vec<String>,
    scale: Forest,
    /// The details, where no warning takes their place.
    facts: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
struct Card {
    title: String,
    note: String,
    is_wide: bool,
    parts: Vec<Part>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Part {
    Forest(Forest),
    Chart(Chart),
    Bars(Vec<Bar>),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
    /// A table that opens under this title.
    Folded(&'static str, Vec<Vec<String>>),
    Facts(Vec<(&'static str, String)>),
    Command(String),
}

impl Card {
    fn new(title: impl Into<String>, note: impl Into<String>, part: Part) -> Self {
        Self { title: title.into(), note: note.into(), is_wide: false, parts: vec![part] }
    }

    fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }

    fn table(rows: Vec<Vec<String>>) -> Self {
        let is_wide = rows[0].len() > 4;
        Self { is_wide, ..Self::new("", "", Part::Table(rows)) }
    }
}

impl Section {
    /// Its words and tables, with no plot.
    fn of(page: &Page) -> Self {
        let facts = facts(page);
        let facts =
            (!facts.is_empty()).then(|| Card::new("Details", "", Part::Facts(facts)).wide());
        let cards = page.matrices.iter().cloned().map(Card::table);
        Self {
            headline: page.headline.clone(),
            warnings: page.warnings.clone(),
            cards: facts.into_iter().chain(cards).collect(),
            ..Self::default()
        }
    }
}

fn facts(page: &Page) -> Vec<(&'static str, String)> {
    let footnote = page.footnote.map(|text| ("*", text.trim_start_matches("* ").to_owned()));
    page.facts.iter().chain(&page.runs).cloned().chain(footnote).collect()
}

impl Document {
    pub fn add_page(&mut self, page: &Page) {
        self.sections.push(Section::of(page));
    }

    /// For the user, if the items are many and the disk did not take them.
    pub fn note(&self) -> Option<String> {
        self.sections.iter().find_map(|section| section.items.as_ref()?.note())
    }

    pub fn render(&self) -> Result<String> {
        let mut page = Vec::new();
        self.write(&mut page)?;
        Ok(String::from_utf8(page)?)
    }

    /// The same, without holding the items.
    pub fn write(&self, out: &mut impl Write) -> Result<()> {
        let mut browsers = self.sections.iter().flat_map(|section| &section.items);
        for stretch in self.without_items()?.split_inclusive(DATA_ELEMENT) {
            out.write_all(stretch.as_bytes())?;
            browsers.next().map(|browser| browser.write(out)).transpose()?;
        }
        Ok(())
    }

    fn without_items(&self) -> Result<String> {
        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        let page = context! {
            sections => Value::from(Serde(&self.sections)),
            style => include_str!("style.css"),
            script => include_str!("browser.js"),
            version => env!("CARGO_PKG_VERSION"),
        };
        // The name's extension turns escaping on.
        Ok(environment.render_named_str("page.html", include_str!("page.html"), page)? + "\n")
    }
}

impl Page {
    pub fn to_html(&self) -> Result<String> {
        Document { sections: vec![Section::of(self)] }.render()
    }
}
