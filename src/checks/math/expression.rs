//! Reads an expression and works it out. Whatever could be read in two ways gives `None`.

use super::algebra::{Algebra, Rational, Value};
use super::tokens::{FUNCTIONS, Token};

const MOST_NESTING: usize = 32;
const CONSTANTS: [&str; 9] =
    ["pi", "alpha", "beta", "gamma", "delta", "theta", "lambda", "phi", "omega"];

pub struct Parser<'a> {
    pub rest: &'a [Token],
    pub algebra: &'a Algebra,
    /// Whether `\pm` stands for minus in this reading.
    pub lower_sign: bool,
    /// How many `\pm` this reading has met.
    pub double_signs: usize,
    depth: usize,
    /// In a function's argument a degree sign is a factor; elsewhere it is the answer's unit.
    in_call: bool,
}

impl<'a> Parser<'a> {
    pub fn new(rest: &'a [Token], algebra: &'a Algebra) -> Self {
        Self { rest, algebra, lower_sign: false, double_signs: 0, depth: 0, in_call: false }
    }

    fn peek(&self) -> Option<&'a str> {
        match self.rest.first()? {
            Token::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// Takes the next token if it is one of these symbols.
    pub fn take_any(&mut self, symbols: &[&str]) -> Option<&'a str> {
        let symbol = self.peek().filter(|symbol| symbols.contains(symbol))?;
        self.rest = &self.rest[1..];
        Some(symbol)
    }

    pub fn take(&mut self, symbol: &str) -> bool {
        self.take_any(&[symbol]).is_some()
    }

    /// Reads one level deeper, and takes nothing if that fails.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.algebra.spend(1).filter(|()| self.depth < MOST_NESTING)?;
        let before = (self.rest, self.double_signs);
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        if result.is_none() {
            (self.rest, self.double_signs) = before;
        }
        result
    }

    /// Takes a sign, and tells whether it is minus.
    pub fn sign(&mut self) -> Option<bool> {
        let sign = self.take_any(&["+", "-", "pm"])?;
        self.double_signs += usize::from(sign == "pm");
        Some(sign == "-" || sign == "pm" && self.lower_sign)
    }

    fn signed(&mut self, read: fn(&mut Self) -> Option<Value>) -> Option<Value> {
        let minus = self.sign() == Some(true);
        read(self).map(|value| if minus { value.negated() } else { value })
    }

    pub fn expression(&mut self) -> Option<Value> {
        let mut sum = self.signed(Self::term)?;
        while matches!(self.peek(), Some("+" | "-" | "pm")) {
            sum = self.algebra.sum(&sum, &self.signed(Self::term)?)?;
        }
        Some(sum)
    }

    fn term(&mut self) -> Option<Value> {
        let mut product = self.mixed_number().or_else(|| self.factor())?;
        loop {
            let factor = if self.take("/") {
                // `1/2x` is half of x to some, and the inverse of 2x to others.
                self.signed(Self::factor)?.inverse().filter(|_| !self.factor_follows())?
            } else if self.take("*") {
                self.signed(Self::factor)?
            } else if self.factor_follows() {
                self.factor()?
            } else {
                return Some(product);
            };
            product = self.algebra.product(&product, &factor)?;
        }
    }

    /// Whether a factor follows with no sign of multiplication.
    fn factor_follows(&self) -> bool {
        matches!(self.rest.first(), Some(Token::Variable(_)))
            || self.peek().is_some_and(|next| {
                [&["(", "{", "frac", "sqrt"][..], &CONSTANTS, &FUNCTIONS].concat().contains(&next)
            })
    }

    fn mixed_number(&mut self) -> Option<Value> {
        self.attempt(|parser| {
            let whole = Value::number(parser.digits()?.parse::<i128>().ok()?);
            parser.take_any(&["frac"])?;
            let [above, below] = [parser.digits()?, parser.digits()?].map(decimal);
            let part = parser.algebra.quotient(&Value::number(above?), Value::number(below?))?;
            parser.algebra.sum(&whole, &part)
        })
    }

    /// A number as written, in braces or not.
    pub fn digits(&mut self) -> Option<&'a str> {
        self.attempt(|parser| {
            let braced = parser.take("{");
            let Token::Number(digits) = parser.rest.split_off_first()? else { return None };
            (!braced || parser.take("}")).then_some(digits.as_str())
        })
    }

    fn factor(&mut self) -> Option<Value> {
        let mut value = self.operand()?;
        if self.take("^") {
            value = self.algebra.power(value, self.signed(Self::operand)?)?;
        }
        if self.in_call && self.take("°") {
            let degree = self.algebra.quotient(&self.named("pi"), Value::number(180))?;
            value = self.algebra.product(&value, &degree)?;
        }
        Some(value)
    }

    fn named(&self, name: &str) -> Value {
        self.algebra.unknown(name, Vec::new())
    }

    fn enclosed(&mut self, close: &str) -> Option<Value> {
        self.expression().filter(|_| self.take(close))
    }

    fn operand(&mut self) -> Option<Value> {
        self.attempt(|parser| match parser.rest.split_off_first()? {
            Token::Number(digits) => parser.number(digits),
            Token::Variable(name) if parser.take("_") => {
                // A capital is a digit, as in `1A_{16}`.
                let index = parser.operand().filter(|_| *name == name.to_lowercase())?;
                Some(parser.algebra.unknown(name, vec![index]))
            }
            Token::Variable(name) if name == "i" => Some(Value::imaginary_unit()),
            Token::Variable(name) => Some(parser.named(name)),
            // The letter of a choice, as in `\text{(C)}`.
            Token::Word(name) => (name.len() == 1).then(|| parser.named(name)),
            Token::Symbol(symbol) => match symbol.as_str() {
                "(" => parser.enclosed(")"),
                "{" => parser.enclosed("}"),
                "frac" => parser.algebra.quotient(&parser.operand()?, parser.operand()?),
                "sqrt" => {
                    let degree =
                        if parser.take("[") { parser.enclosed("]")? } else { Value::number(2) };
                    parser.algebra.power(parser.operand()?, degree.inverse()?)
                }
                name if CONSTANTS.contains(&name) => Some(parser.named(name)),
                name if FUNCTIONS.contains(&name) => parser.call(name),
                _ => None,
            },
        })
    }

    fn number(&mut self, digits: &str) -> Option<Value> {
        let start = Value::number(decimal(digits)?);
        if !(digits.contains('.') && self.take("overline")) {
            return Some(start);
        }
        // With x = 0.1666..., x - 0.16 is a tenth of x - 0.1.
        let period = self.digits()?;
        let once = Value::number(decimal(&format!("{digits}{period}"))?);
        let shift = 10_i128.checked_pow(period.len() as u32)?;
        let shifted = self.algebra.product(&once, &Value::number(shift))?;
        let above = self.algebra.sum(&shifted, &start.negated())?;
        self.algebra.quotient(&above, Value::number(shift - 1))
    }

    fn call(&mut self, name: &str) -> Option<Value> {
        let mut arguments = Vec::new();
        if self.take("_") {
            arguments.push(self.operand()?);
        }
        // Digits only: `\sin^{-1}` is no power.
        let exponent = if self.take("^") { decimal(self.digits()?)? } else { 1.into() };
        let outer = std::mem::replace(&mut self.in_call, true);
        let argument = if self.take("(") { self.enclosed(")") } else { self.bare_argument() };
        self.in_call = outer;
        arguments.push(argument?);
        self.algebra.power(self.algebra.unknown(name, arguments), Value::number(exponent))
    }

    /// The `2x` of `\sin 2x \cos x`.
    fn bare_argument(&mut self) -> Option<Value> {
        let mut product = self.factor()?;
        while self.factor_follows() && !self.peek().is_some_and(|next| FUNCTIONS.contains(&next)) {
            product = self.algebra.product(&product, &self.factor()?)?;
        }
        Some(product)
    }
}

fn decimal(digits: &str) -> Option<Rational> {
    let (whole, part) = digits.split_once('.').unwrap_or((digits, ""));
    let below = 10_i128.checked_pow(part.len() as u32)?;
    Some(Rational::new(format!("{whole}{part}").parse().ok()?, below))
}
