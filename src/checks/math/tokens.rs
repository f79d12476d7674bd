//! Cuts an answer into tokens, leaving out what only changes its look.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{closing_brace, units};

pub const FUNCTIONS: [&str; 11] =
    ["sin", "cos", "tan", "cot", "sec", "csc", "arcsin", "arccos", "arctan", "log", "ln"];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// Digits and perhaps a point.
    Number(String),
    Variable(String),
    /// A name, a unit or other prose.
    Word(String),
    /// A sign, or a command without its backslash. `\{`, `\}` and `\\` keep theirs.
    Symbol(String),
}

impl Token {
    pub fn letters(&self) -> Option<&str> {
        match self {
            Self::Variable(letters) | Self::Word(letters) => Some(letters),
            _ => None,
        }
    }
}

/// Patterns and what stands for them, applied in order.
const RESPELLINGS: [(&str, &str); 15] = [
    (r"([0-9])(?:,\\!\s*|\{,\}|\\,)([0-9]{3})", "$1$2"),
    (r"\\[dtc]?frac\s*([0-9])\s*([0-9])", r"\frac{$1}{$2}"),
    (r"(^|[-=\s])([0-9]+) ([0-9]+)/([0-9]+)", r"$1$2\frac{$3}{$4}"),
    (r"\^\s*(?:\\circ|\{\s*\\circ\s*\})|\\degree", "°"),
    (r"\\(?:begin|end)\s*\{[pb]matrix\}", r"\matrix "),
    (r"(?:\\left)?[(\[]\s*\\begin\{(?:matrix|array\}\{[lcr]+)\}", r"\matrix "),
    (r"\\end\{(?:matrix|array)\}\s*(?:\\right)?[)\]]", r"\matrix "),
    (r"\\(?:mathrm|text)\{([ie])\}|\\operatorname\{([a-z]+)\}", " $1$2 "),
    (r"\\mathbb\s*\{R\}", r"(-\infty,\infty)"),
    (r"\*\*", "^"),
    ("<=", "≤"),
    (">=", "≥"),
    ("²", "^2 "),
    ("³", "^3 "),
    (r"([^.])[.。]$", "$1"),
];

pub fn read(text: &str) -> Vec<Token> {
    static PATTERNS: LazyLock<[Regex; RESPELLINGS.len()]> = LazyLock::new(|| {
        RESPELLINGS.map(|(pattern, _)| Regex::new(pattern).expect("the pattern is valid"))
    });
    let mut text = text.trim().to_owned();
    for (pattern, (_, new)) in PATTERNS.iter().zip(RESPELLINGS) {
        // Twice, because neighbouring groups of thousands share a digit.
        for _ in 0..2 {
            text = pattern.replace_all(&text, new).into_owned();
        }
    }
    let is_one_word = text.len() > 2 && text.chars().all(char::is_alphabetic);
    cut(&without_thousands(&text), if is_one_word { text.len() } else { 0 })
}

/// In brackets a comma always parts members: `(12,102)` is a pair.
fn without_thousands(text: &str) -> String {
    static DIGITS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"[0-9.]+(?:,[0-9.]+)+", r"^[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?$"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [run, grouped] = &*DIGITS;
    let has_brackets = text.contains(['(', '[']) || text.contains(r"\{");
    let joined = |run: &Captures| match &run[0] {
        digits if !has_brackets && grouped.is_match(digits) => digits.replace(',', ""),
        digits => digits.to_owned(),
    };
    run.replace_all(text, joined).into_owned()
}

/// Letters before `prose_end` are words.
fn cut(text: &str, mut prose_end: usize) -> Vec<Token> {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        let prose = r"\\(?:text(?:bf|rm|it|normal)?|mbox|mathrm)\s*\{";
        Regex::new(&format!(r"(?s){prose}|\\[a-zA-Z]+|\\.|[0-9.]*[0-9]\.?|[\pL--\p{{Greek}}]+|\S"))
            .expect("the pattern is valid")
    });
    let mut tokens = Vec::new();
    let mut unseen_braces = Vec::new();
    for found in PIECE.find_iter(text).filter(|found| !is_layout(found.as_str())) {
        let (piece, in_prose) = (found.as_str(), found.start() < prose_end);
        if piece.len() > 2 && piece.ends_with('{') {
            let end = closing_brace(&text[found.end()..]).map(|length| found.end() + length);
            prose_end = prose_end.max(end.unwrap_or(text.len()));
            unseen_braces.extend(end);
        } else if piece.contains(|c: char| c.is_ascii_digit()) && !piece.starts_with('\\') {
            tokens.push(Token::Number(piece.into()));
        } else if let Some(symbol) = symbol(piece) {
            let is_unseen = unseen_braces.contains(&found.start()) || in_prose && symbol == ".";
            if !is_unseen {
                tokens.push(Token::Symbol(symbol.into()));
            }
        } else if in_prose || is_word(piece) {
            tokens.push(Token::Word(piece.into()));
        } else {
            tokens.extend(piece.chars().map(|letter| Token::Variable(letter.into())));
        }
    }
    tokens
}

fn is_layout(piece: &str) -> bool {
    const COMMANDS: &str = "left right big Big bigl bigr Bigl Bigr displaystyle quad qquad \
        mathbf boldsymbol , ; : ! ( ) [ ]";
    let is_spacing = |name: &str| name.trim().is_empty() || COMMANDS.split(' ').any(|c| c == name);
    matches!(piece, "$" | "~") || piece.strip_prefix('\\').is_some_and(is_spacing)
}

/// The one name of a sign or command; `None` for letters.
fn symbol(piece: &str) -> Option<&str> {
    Some(match piece {
        r"\dfrac" | r"\tfrac" | r"\cfrac" => "frac",
        r"\cdot" | r"\times" | "×" | "·" => "*",
        r"\div" | "÷" => "/",
        r"\le" | r"\leq" | r"\leqslant" => "≤",
        r"\ge" | r"\geq" | r"\geqslant" => "≥",
        r"\lt" => "<",
        r"\gt" => ">",
        "−" => "-",
        "，" | "and" | "or" => ",",
        "（" => "(",
        "）" => ")",
        "±" => "pm",
        "π" | "pi" => "pi",
        "√" | "sqrt" => "sqrt",
        "∞" => "infty",
        "∪" => "cup",
        "∈" => "in",
        r"\{" | r"\}" | r"\\" => piece,
        _ if FUNCTIONS.contains(&piece) => piece,
        _ if piece.starts_with(char::is_alphabetic) => return None,
        _ => piece.strip_prefix('\\').unwrap_or(piece),
    })
}

/// Whether a run of letters is no product, in which `east` would equal `seat`.
fn is_word(letters: &str) -> bool {
    let is_name = letters.chars().filter(char::is_ascii_uppercase).count() > 1;
    letters.len() > 3
        || !letters.is_ascii()
        || is_name
        || letters.len() > 1 && units::named(letters).is_some()
}
