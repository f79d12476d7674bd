//! Runs a chat template as the transformers library does.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, Value, context};
use regex::Regex;

use crate::engine::ChatTemplate;

/// Ends a template that loops for ever. Real ones take a few thousand steps a message.
const FUEL: u64 = 20_000_000;

pub struct Jinja {
    environment: Environment<'static>,
    bos_token: String,
    eos_token: String,
    /// Sets each family's switch for thinking. Off at first.
    pub thinks: bool,
}

impl Jinja {
    pub fn new(template: ChatTemplate) -> Result<Self> {
        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_fuel(Some(FUEL));
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| -> Result<(), Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_function("strftime_now", fixed_date);
        // In Python `none` is not iterable, and templates ask that of `tools`.
        environment
            .add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
        // These tags only mark the assistant's text for training.
        let source = Regex::new(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")?
            .replace_all(&template.source, "${1}${2}with${3}");
        environment.add_template_owned("chat", source.into_owned())?;
        let ChatTemplate { bos_token, eos_token, .. } = template;
        Ok(Self { environment, bos_token, eos_token, thinks: false })
    }

    /// Renders roles and their texts.
    pub fn render(
        &self,
        messages: &[(&str, String)],
        add_generation_prompt: bool,
    ) -> Result<String> {
        let message = |(role, content): &(&str, String)| context! { role => *role, content => content.as_str() };
        Ok(self.environment.get_template("chat")?.render(context! {
            messages => messages.iter().map(message).collect::<Value>(),
            add_generation_prompt,
            bos_token => self.bos_token.as_str(),
            eos_token => self.eos_token.as_str(),
            tools => Value::from(()),
            documents => Value::from(()),
            enable_thinking => self.thinks,
            thinking => self.thinks,
            thinking_budget => if self.thinks { -1 } else { 0 },
        })?)
    }
}

/// A prompt must not change from day to day. This is the date that Llama 3's template falls back on.
fn fixed_date(format: &str) -> String {
    let fields = [
        ("%Y", "2024"),
        ("%y", "24"),
        ("%m", "07"),
        ("%B", "July"),
        ("%b", "Jul"),
        ("%d", "26"),
        ("%-d", "26"),
        ("%A", "Friday"),
        ("%a", "Fri"),
        ("%H", "00"),
        ("%M", "00"),
        ("%S", "00"),
    ];
    fields.iter().fold(format.into(), |text, (field, value)| text.replace(field, value))
}
