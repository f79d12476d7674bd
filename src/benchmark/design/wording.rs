//! Other ways to write the same prompt. A change to these lists changes every seed's prompts.

use super::dice::Dice;
use crate::benchmark::{Language, Style, Template};

const OPTIONS: [&str; 5] = [
    "{letter}. {text}",
    "{letter}) {text}",
    "({letter}) {text}",
    "{letter}: {text}",
    "[{letter}] {text}",
];

fn cues(style: Style, language: Language) -> [&'static str; 4] {
    match (style, language) {
        (Style::Labels, Language::En) => ["Label:", "Class:", "Category:", "The label is"],
        (Style::Labels, Language::Zh) => ["类别：", "标签：", "分类：", "类别是："],
        (_, Language::En) => ["Answer:", "Correct answer:", "The answer is", "The best answer is"],
        (_, Language::Zh) => ["答案：", "正确答案：", "答案是：", "答："],
    }
}

/// Gives the template another form of option line and cue, of which at least one is not its own.
/// The seed is above 0.
pub(super) fn reword(template: &mut Template, style: Style, language: Language, seed: u64) {
    let shows_options = template.item.contains("{options}");
    let options = if shows_options { &OPTIONS[..] } else { &[&*template.option] };
    // A last line that holds more than a cue stays as it is.
    let items = match template.item.rsplit_once('\n').filter(|(_, last)| !last.contains('{')) {
        Some((above, _)) => cues(style, language).map(|cue| format!("{above}\n{cue}")).into(),
        None => vec![template.item.clone()],
    };
    let pair_up = |item: &String| {
        options.iter().map(|option| (item.clone(), option.to_string())).collect::<Vec<_>>()
    };
    let mut others: Vec<(String, String)> = items.iter().flat_map(pair_up).collect();
    others.retain(|(item, option)| (item, option) != (&template.item, &template.option));
    if !others.is_empty() {
        // Seeds take them in turn, so that a short sweep repeats none.
        let count = others.len();
        Dice::new(0, "wording", "").deal(&mut others, count);
        let chosen = ((seed - 1) % count as u64) as usize;
        (template.item, template.option) = others.swap_remove(chosen);
    }
}
