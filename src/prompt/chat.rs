//! Puts a conversation into a model's chat markup.
//!
//! The template never sees the data. It is run on placeholders, which gives the markup around each
//! message; so we know which bytes it wrote, and nothing in a question can steer it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::Result;
use regex::Regex;

use super::jinja::Jinja;
use super::phrasing::paragraphs;
use crate::engine::{ChatTemplate, Request};
use crate::error::refuse;
use crate::record::Response;

pub const UNUSABLE: &str =
    "the model's chat template cannot be used; leave out --chat, or pass --no-chat";

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"@@message(\d{1,9})@@").expect("a valid pattern"));

pub struct Chat {
    jinja: Jinja,
    takes_system: bool,
    frames: Mutex<HashMap<Shape, Arc<Frame>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    has_system: bool,
    /// The user's turns. Each but the last has been answered.
    turns: usize,
}

/// Markup, each piece with the message that follows it. The last is the start of the open answer.
type Frame = Vec<(String, usize)>;

impl Chat {
    pub fn new(template: ChatTemplate) -> Result<Self> {
        Self::of(Jinja::new(template)?)
    }

    /// With the model's own reasoning switched on, if its template shows that it has any.
    pub fn thinking(template: ChatTemplate) -> Result<Option<Self>> {
        let mut jinja = Jinja::new(template)?;
        let question = [("user", "?".to_owned())];
        let without = jinja.render(&question, true)?;
        jinja.thinks = true;
        let with = jinja.render(&question, true)?;
        let thinks = with != without || !Response::opened_thought(&with).is_empty();
        thinks.then(|| Self::of(jinja)).transpose()
    }

    fn of(jinja: Jinja) -> Result<Self> {
        frame(&jinja, Shape { has_system: false, turns: 1 })?;
        let takes_system = frame(&jinja, Shape { has_system: true, turns: 1 }).is_ok();
        Ok(Self { jinja, takes_system, frames: Mutex::default() })
    }

    /// `turns` are questions and their answers; the last answer is left open. The instruction opens
    /// the first question, as does the system text where the template has no place for it.
    pub fn request<'a>(
        &self,
        system: &str,
        instruction: &str,
        turns: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<Request> {
        let has_system = self.takes_system && !system.is_empty();
        let mut messages: Vec<_> =
            turns.flat_map(|(question, answer)| [question.trim(), answer.trim_start()]).collect();
        let shape = Shape { has_system, turns: messages.len() / 2 };
        let first = paragraphs([if has_system { "" } else { system }, instruction, messages[0]]);
        messages[0] = &first;
        if has_system {
            messages.insert(0, system.trim());
        }
        let mut request = Request::default();
        for (markup, message) in self.frame(shape)?.iter() {
            let start = request.prompt.len();
            request.markup.extend((!markup.is_empty()).then_some(start..start + markup.len()));
            request.prompt.extend([markup, messages[*message]]);
        }
        Ok(request)
    }

    fn frame(&self, shape: Shape) -> Result<Arc<Frame>> {
        let mut frames = self.frames.lock().expect("no thread panics while it holds the frames");
        if let Some(frame) = frames.get(&shape) {
            return Ok(frame.clone());
        }
        let frame = Arc::new(frame(&self.jinja, shape)?);
        frames.insert(shape, frame.clone());
        Ok(frame)
    }
}

fn frame(jinja: &Jinja, shape: Shape) -> Result<Frame> {
    let roles = shape
        .has_system
        .then_some("system")
        .into_iter()
        .chain(["user", "assistant"].repeat(shape.turns));
    let messages: Vec<_> =
        roles.enumerate().map(|(at, role)| (role, format!("@@message{at}@@"))).collect();
    let (answer, history) = messages.split_last().expect("there is a turn");
    let mut text = jinja.render(history, true)?;
    // Some templates leave it to the model to open its answer, as with a channel or an empty think
    // block. A finished turn shows how that is done.
    if !jinja.thinks
        && let Ok(finished) = jinja.render(&messages, false)
        && let Some((start, _)) = finished.split_once(&answer.1)
        && start.starts_with(&text)
    {
        text = start.into();
    }
    if !jinja.thinks {
        close_thinking(&mut text);
    }
    text += &answer.1;

    let (mut frame, mut end) = (Frame::new(), 0);
    for found in PLACEHOLDER.captures_iter(&text) {
        let (whole, message) = (found.get_match(), found[1].parse()?);
        if message < messages.len() {
            frame.push((text[end..whole.start()].into(), message));
            end = whole.end();
        }
    }
    let mut shown = vec![false; messages.len()];
    frame.iter().for_each(|(_, message)| shown[*message] = true);
    if let Some(lost) = shown.iter().position(|shown| !shown) {
        refuse!("it leaves out a message of the {}", messages[lost].0);
    }
    Ok(frame)
}

/// After an open `<think>` the next token would be reasoning, not a letter.
fn close_thinking(text: &mut String) {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?:\w+:)?(?:think|thought|reasoning)[\w:]*";
        Regex::new(&format!(r"(?i)([<\[◁]\|?)(/|END_|START_|)({name}\|?[>\]▷])"))
            .expect("a valid pattern")
    });
    let after_messages = PLACEHOLDER.find_iter(text).last().map_or(0, |last| last.end());
    let Some(tag) = TAG.captures_iter(&text[after_messages..]).last() else { return };
    let closing = match &tag[2] {
        "" => "/",
        "START_" => "END_",
        _ => return,
    };
    let line = if text.ends_with('\n') { "\n" } else { "" };
    *text += &format!("{line}{}{closing}{}{line}{line}", &tag[1], &tag[3]);
}
