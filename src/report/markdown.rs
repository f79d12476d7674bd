//! A page as GitHub-flavoured Markdown.

use super::page::{Page, Row};

pub(super) fn render(page: &Page) -> String {
    let facts = page.facts.iter().map(|(name, fact)| (*name, fact)).chain([("Run", &page.run)]);
    let facts: Vec<_> = facts.map(|(name, fact)| format!("- {name}: {}", escape(fact))).collect();
    let mut blocks = vec![format!("## {}", escape(&page.headline)), facts.join("\n")];
    blocks.extend(page.warnings.iter().map(|text| format!("> **Warning.** {}", escape(text))));
    for table in &page.tables {
        let mut lines: Vec<String> = table.iter().map(line).collect();
        lines.insert(1, "|---|--:|--:|---|".to_owned());
        blocks.push(lines.join("\n"));
    }
    blocks.extend(page.footnote.map(escape));
    blocks.join("\n\n") + "\n"
}

fn line(row: &Row) -> String {
    format!("| {} |", row.each_ref().map(|cell| escape(cell)).join(" | "))
}

/// For text that follows something else on its line, so only inline markup matters.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut follows_word = false;
    for character in text.chars() {
        // Within or after a word, an underscore cannot open emphasis.
        if r"\`*[]<>|&~$#".contains(character) || (character == '_' && !follows_word) {
            escaped.push('\\');
        }
        escaped.push(character);
        follows_word = character.is_alphanumeric();
    }
    escaped
}
