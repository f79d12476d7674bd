//! Rows whose answer is written out: an instruction and its output, a conversation, a problem and
//! its solution, or a function and its tests.

use anyhow::{Context, Result};

use super::columns::{Free, lists, plain};
use super::formats::{Cell, Row, is_blank};
use super::options::{parse_literal, tidy};
use super::{Exchange, Item, Layout, Part, Texts, gaokao};
use crate::error::refuse;

// Names in the form that `plain` gives, the likeliest first.
pub const INSTRUCTION: &str = "instruction 指令";
pub const MESSAGES: &str = "messages conversations conversation";
/// Names that only a written answer has.
pub const OUTPUT: &str = "output response completion canonicalsolution 输出 回答 回复";
const REFERENCE: &str = "solution reference referenceanswer expectedoutput expected";
const INPUT: &str = "input context 输入";
const USER: &str = "user human";
const ASSISTANT: &str = "assistant gpt model bot";
/// Each turn has a copy of those before it.
const MAX_TURNS: usize = 100;

/// Places in a row.
#[derive(Default)]
pub struct TextColumns {
    /// Whether the column of questions holds whole conversations.
    pub is_chat: bool,
    /// Goes on from the question.
    pub input: Option<usize>,
    pub reference: Option<usize>,
    /// The final result, where the reference is a worked solution.
    pub result: Option<usize>,
    system: Option<usize>,
    history: Option<usize>,
    tests: Option<usize>,
    entry_point: Option<usize>,
}

impl TextColumns {
    /// `named` is the column of answers that the user named, and `keys` takes the likeliest other.
    pub(super) fn find(
        free: &mut Free,
        is_chat: bool,
        named: Option<usize>,
        keys: &str,
    ) -> Result<Self> {
        let system = free.take_first("system systemprompt")?;
        let (reference, result) = match named {
            Some(_) => (named, None),
            None => {
                match (free.take_first(&format!("{OUTPUT} {REFERENCE}"))?, free.take_first(keys)?) {
                    (None, key) => (key, None),
                    both => both,
                }
            }
        };
        if is_chat {
            return Ok(Self { is_chat, system, reference, ..Self::default() });
        }
        Ok(Self {
            is_chat,
            input: free.take_first(INPUT)?,
            reference,
            result,
            system,
            history: free.take_first("history")?,
            tests: free.take_first("test tests")?,
            entry_point: free.take_first("entrypoint")?,
        })
    }
}

/// The row's item or, for a conversation, one for each of the user's turns. `item` has its id and
/// subject, and `serial` tells its turns from another row's.
pub fn items(
    mut item: Item,
    row: &mut Row,
    (question, columns): (usize, &TextColumns),
    layout: &Layout,
    serial: usize,
) -> Result<Vec<Item>> {
    let history = columns.history.map(|at| exchanges(row.take(at)).context("history"));
    let conversation = columns.is_chat.then(|| row.take(question));
    // White space is a part of Python.
    let is_exact = layout.exact || columns.tests.is_some();
    let mut text = |column: Option<usize>| row.take_text(column, is_exact);
    let system = text(columns.system)?;
    if let Some(conversation) = conversation {
        let mut items = turns(item, system, conversation, serial)?;
        // A column may hold the answer that the conversation stops short of.
        let last = items.last_mut().and_then(|last| last.texts.as_mut());
        if let Some(texts) = last.filter(|texts| texts.reference.is_empty()) {
            texts.reference = text(columns.reference)?;
        }
        return Ok(items);
    }
    let pieces = [text(Some(question))?, text(columns.input)?];
    item.question =
        pieces.iter().filter(|piece| !is_blank(piece)).cloned().collect::<Vec<_>>().join("\n");
    if item.question.is_empty() {
        refuse!("the question is empty");
    }
    item.answer = Some(text(columns.result)?).filter(|result| !is_blank(result));
    let (mut tests, entry_point) = (text(columns.tests)?, text(columns.entry_point)?);
    if !is_blank(&tests) && !is_blank(&entry_point) {
        tests += &format!("\ncheck({entry_point})");
    }
    let (history, reference) = (history.transpose()?.unwrap_or_default(), text(columns.reference)?);
    item.texts = Some(Box::new(Texts { system, history, reference, tests, ..Texts::default() }));
    Ok(vec![item])
}

/// Adds what GAOKAO-Bench gives its graders.
pub fn graded(item: &mut Item, points: &str, explanation: String) -> Result<()> {
    item.points = Some(gaokao::points(points)?);
    item.texts.get_or_insert_default().explanation = explanation;
    Ok(())
}

/// A list, also one that was saved in a table's cell.
fn entries(cell: Cell) -> Result<Vec<Cell>> {
    let parsed = if let Cell::Text(text) = &cell { parse_literal(text.trim()) } else { None };
    match parsed.unwrap_or(cell) {
        Cell::List(cells) if cells.len() > 2 * MAX_TURNS + 1 => {
            refuse!("it has more than the limit of {MAX_TURNS} turns")
        }
        Cell::List(cells) => Ok(cells),
        cell if cell.is_blank() => Ok(Vec::new()),
        _ => refuse!("the conversation is not a list"),
    }
}

/// Alpaca's `history`: pairs of a question and its answer.
fn exchanges(cell: Cell) -> Result<Vec<Exchange>> {
    let exchange = |pair: Cell| match <[String; 2]>::try_from(pair.into_texts()?) {
        Ok([user, assistant]) => Ok(Exchange { user, assistant }),
        Err(_) => refuse!("an entry is not a pair of a question and its answer"),
    };
    entries(cell)?.into_iter().map(exchange).collect()
}

/// Each turn is answered after the data's own earlier answers.
fn turns(item: Item, mut system: String, conversation: Cell, serial: usize) -> Result<Vec<Item>> {
    let (mut all, mut is_answered) = (Vec::<Exchange>::new(), true);
    for (cell, number) in entries(conversation)?.into_iter().zip(1..) {
        let (role, text) = message(cell).with_context(|| format!("message {number}"))?;
        match all.last_mut() {
            None if role == "system" || role == "developer" => system = text,
            _ if is_answered && lists(USER, &role) => {
                if text.is_empty() {
                    refuse!("message {number} is empty");
                }
                all.push(Exchange { user: text, assistant: String::new() });
                is_answered = false;
            }
            Some(last) if !is_answered && lists(ASSISTANT, &role) => {
                (last.assistant, is_answered) = (text, true);
            }
            _ => refuse!(
                "message {number} has the role {role:?}; after a system message, the user and the \
                 assistant must take turns"
            ),
        }
    }
    if all.is_empty() {
        refuse!("the conversation has no message from the user");
    }
    let turn = |(at, Exchange { user, assistant }): (usize, &Exchange)| {
        let (system, history, reference) = (system.clone(), all[..at].to_vec(), assistant.clone());
        let part = Part { of: serial.to_string(), label: (at + 1).to_string(), distinct: false };
        Item {
            question: user.clone(),
            part: (all.len() > 1).then(|| Box::new(part)),
            texts: Some(Box::new(Texts { system, history, reference, ..Texts::default() })),
            ..item.clone()
        }
    };
    Ok(all.iter().enumerate().map(turn).collect())
}

/// Its role and its text, under OpenAI's names or ShareGPT's.
fn message(cell: Cell) -> Result<(String, String)> {
    let role = field(&cell, "role from")?.clone().into_text()?;
    let mut text = match field(&cell, "content value text")? {
        Cell::List(pieces) => {
            pieces.iter().map(|piece| field(piece, "text")?.clone().into_text()).collect()
        }
        other => other.clone().into_text(),
    }?;
    tidy(&mut text);
    Ok((plain(&role), text))
}

fn field<'a>(cell: &'a Cell, names: &str) -> Result<&'a Cell> {
    let fields = if let Cell::Map(fields) = cell { &fields[..] } else { &[] };
    match fields.iter().find(|(name, _)| lists(names, &plain(name))) {
        Some((_, cell)) => Ok(cell),
        None => refuse!("it has no field named {}", names.replace(' ', " or ")),
    }
}
