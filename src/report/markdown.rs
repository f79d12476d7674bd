//! A page as GitHub-flavoured Markdown.

use super::page::{BEFORE_TITLE, Page};

pub(super) fn render(page: &Page) -> String {
    let facts = page.facts.iter().chain(&page.runs);
    let facts: Vec<_> = facts.map(|(name, fact)| format!("- {name}: {}", escape(fact))).collect();
    let mut blocks = vec![format!("## {}", escape(&page.headline)), facts.join("\n")];
    blocks.extend(page.warnings.iter().map(|text| format!("> **Warning.** {}", escape(text))));
    let matrix = |rows: &Vec<Vec<String>>| {
        table(rows, &format!("|---|{}", "--:|".repeat(rows[0].len() - 1)))
    };
    blocks.extend(page.matrices.iter().map(matrix));
    blocks.extend(page.tables.iter().map(|rows| table(rows, "|---|--:|--:|---|")));
    blocks.extend(page.footnote.map(escape));
    blocks.extend(page.appendix.iter().map(matrix));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn table(rows: &[impl AsRef<[String]>], rule: &str) -> String {
    let cells =
        |row: &[String]| row.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | ");
    let mut lines: Vec<_> = rows.iter().map(|row| format!("| {} |", cells(row.as_ref()))).collect();
    lines.insert(1, rule.to_owned());
    lines.join("\n")
}

/// For text that follows something else on its line, so only inline markup matters.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut follows_word = false;
    for character in text.replace(BEFORE_TITLE, " ").chars() {
        // Within or after a word, an underscore cannot open emphasis.
        if r"\`*[]<>|&~$#".contains(character) || (character == '_' && !follows_word) {
            escaped.push('\\');
        }
        escaped.push(character);
        if character == '@' {
            // A word joiner keeps a pull request from mentioning someone.
            escaped.push('\u{2060}');
        }
        follows_word = character.is_alphanumeric();
    }
    escaped
}
