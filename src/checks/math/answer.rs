//! The shapes that an answer takes around its values, and when two of them agree.

use super::algebra::{Algebra, Value};
use super::expression::Parser;
use super::tokens::Token;
use super::units;

pub enum Answer {
    /// A value, and the words of its unit.
    Quantity(Value, Vec<String>),
    Infinity {
        minus: bool,
    },
    /// A tuple, an interval, a ratio, a matrix or its row, by the marks that enclose or part it.
    Ordered(String, Vec<Answer>),
    /// A set or a list of solutions, or with `cup` a union, by the mark that parts it.
    Unordered(&'static str, Vec<Answer>),
    /// `x = 5`, `x \in [0, 1]`, or the same as `0 \le x \le 1`.
    Solved(Value, Box<Answer>),
    /// What the equation sets to zero.
    Equation(Value),
}

impl Answer {
    /// Whether this says what the reference says.
    pub fn says(&self, reference: &Self, algebra: &Algebra) -> bool {
        use Answer::*;
        let says = |(ours, theirs): (&Self, &Self)| ours.says(theirs, algebra);
        match (self, reference) {
            (Quantity(percent, unit), Quantity(bare, none))
            | (Quantity(bare, none), Quantity(percent, unit))
                if unit == &["%"] && none.is_empty() =>
            {
                // 25 may answer "what percentage?", but 0.25 is not taken for 0.25%.
                let is_percentage = bare.rational().is_some_and(|number| number >= 1.into());
                let share = algebra.quotient(percent, Value::number(100));
                is_percentage && algebra.equal(percent, bare)
                    || share.is_some_and(|share| algebra.equal(&share, bare))
            }
            (Quantity(a, unit), Quantity(b, wanted)) => {
                // The question names the unit. Any other word may change the value, as "million".
                let is_plain = unit.iter().all(|word| units::named(word).is_some());
                (unit.is_empty() || unit == wanted || wanted.is_empty() && is_plain)
                    && algebra.equal(a, b)
            }
            (Infinity { minus: a }, Infinity { minus: b }) => a == b,
            (Ordered(marks, a), Ordered(wanted, b)) => {
                // A vector is written as a column or as a tuple.
                let alike = marks == wanted || marks == "()" && wanted == "column";
                alike && a.len() == b.len() && a.iter().zip(b).all(says)
            }
            (Unordered(mark, a), Unordered(wanted, b)) => {
                let mut unmatched: Vec<_> = b.iter().collect();
                let mut takes_one = |ours| {
                    let place = unmatched.iter().position(|&theirs| says((ours, theirs)));
                    place.map(|place| unmatched.swap_remove(place)).is_some()
                };
                mark == wanted && a.len() == b.len() && a.iter().all(&mut takes_one)
            }
            (Solved(x, a), Solved(y, b)) if algebra.equal(x, y) => a.says(b, algebra),
            (Solved(..) | Equation(_), Solved(..) | Equation(_)) => {
                let sides = self.zeroed(algebra).zip(reference.zeroed(algebra));
                sides.is_some_and(|(a, b)| algebra.proportional(&a, &b))
            }
            (Solved(_, solution), _) => solution.says(reference, algebra),
            (_, Solved(_, solution)) => self.says(solution, algebra),
            _ => false,
        }
    }

    fn bare(&self) -> Option<&Value> {
        match self {
            Self::Quantity(value, unit) if unit.is_empty() => Some(value),
            _ => None,
        }
    }

    fn zeroed(&self, algebra: &Algebra) -> Option<Value> {
        match self {
            Self::Equation(value) => Some(value.clone()),
            Self::Solved(x, solution) => algebra.sum(&x.clone().negated(), solution.bare()?),
            _ => None,
        }
    }

    fn unordered(mark: &'static str, mut members: Vec<Self>) -> Self {
        if members.len() == 1 { members.remove(0) } else { Self::Unordered(mark, members) }
    }
}

impl Parser<'_> {
    pub fn answer(mut self) -> Option<Answer> {
        self.list().filter(|_| self.rest.is_empty())
    }

    fn parted<T>(&mut self, mark: &str, read: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut members = vec![read(self)?];
        while self.take(mark) {
            // The second of ", and".
            if mark == "," {
                self.take(mark);
            }
            members.push(read(self)?);
        }
        Some(members)
    }

    fn list(&mut self) -> Option<Answer> {
        let outer = (self.lower_sign, self.double_signs);
        let members = self.parted(",", Self::readings);
        (self.lower_sign, self.double_signs) = outer;
        let members: Vec<_> = members?.into_iter().flatten().collect();
        // `x = 1, y = 2` is no list of one unknown's values.
        let unknowns = members.iter().filter_map(|member| match member {
            Answer::Solved(unknown, _) => Some(unknown),
            _ => None,
        });
        let is_one = unknowns.clone().zip(unknowns.skip(1)).all(|(x, y)| self.algebra.equal(x, y));
        Some(Answer::unordered(if is_one { "," } else { "system" }, members))
    }

    /// One statement, or two if it has a `\pm`.
    fn readings(&mut self) -> Option<Vec<Answer>> {
        let start = self.rest;
        let mut readings = Vec::new();
        for lower_sign in [false, true] {
            (self.rest, self.lower_sign, self.double_signs) = (start, lower_sign, 0);
            readings.push(self.attempt(Self::solved).or_else(|| self.equation())?);
            match self.double_signs {
                0 => break,
                1 => {}
                _ => return None,
            }
        }
        Some(readings)
    }

    fn equation(&mut self) -> Option<Answer> {
        let left = self.union()?;
        if !self.take("=") {
            return Some(left);
        }
        Some(Answer::Equation(self.algebra.sum(left.bare()?, &self.expression()?.negated())?))
    }

    fn solved(&mut self) -> Option<Answer> {
        let low = self.attempt(|parser| {
            let low = (parser.quantity()?, parser.take_any(&["<", "≤"])?);
            parser.rest.first().is_some_and(is_unknown).then_some(low)
        });
        self.rest.first().filter(|name| is_unknown(name))?;
        let unknown = self.lone_token()?;
        let (low, high) = match self.take_any(&["=", "in", "<", "≤", ">", "≥"]) {
            Some("=" | "in") if low.is_none() => {
                return Some(Answer::Solved(unknown, self.union()?.into()));
            }
            Some(sign @ (">" | "≥")) if low.is_none() => (Some((self.quantity()?, sign)), None),
            Some(sign @ ("<" | "≤")) => (low, Some((self.quantity()?, sign))),
            None => (Some(low?), None),
            _ => return None,
        };
        let (low, open) = low.unwrap_or((Answer::Infinity { minus: true }, "<"));
        let (high, close) = high.unwrap_or((Answer::Infinity { minus: false }, "<"));
        let open = if matches!(open, "<" | ">") { '(' } else { '[' };
        let close = if close == "<" { ')' } else { ']' };
        let interval = Answer::Ordered(format!("{open}{close}"), vec![low, high]);
        Some(Answer::Solved(unknown, interval.into()))
    }

    fn lone_token(&mut self) -> Option<Value> {
        Parser::new(self.rest.split_off(..1)?, self.algebra).expression()
    }

    fn union(&mut self) -> Option<Answer> {
        Some(Answer::unordered("cup", self.parted("cup", Self::member)?))
    }

    fn member(&mut self) -> Option<Answer> {
        self.attempt(Self::collection).or_else(|| {
            let mut parts = self.parted(":", Self::quantity)?;
            Some(if parts.len() == 1 {
                parts.remove(0)
            } else {
                Answer::Ordered(":".into(), parts)
            })
        })
    }

    fn collection(&mut self) -> Option<Answer> {
        match self.take_any(&[r"\{", "matrix", "(", "["])? {
            r"\{" => self.list().filter(|_| self.take(r"\}")),
            "matrix" => {
                let mut rows = Vec::new();
                while !self.take("matrix") {
                    rows.push(self.parted("&", Self::quantity)?);
                    self.take(r"\\");
                }
                Some(if rows.iter().all(|row| row.len() == 1) {
                    Answer::Ordered("column".into(), rows.into_iter().flatten().collect())
                } else {
                    let rows = rows.into_iter().map(|row| Answer::Ordered("&".into(), row));
                    Answer::Ordered("matrix".into(), rows.collect())
                })
            }
            open => {
                let members = self.parted(",", Self::member).filter(|members| members.len() > 1)?;
                Some(Answer::Ordered(format!("{open}{}", self.take_any(&[")", "]"])?), members))
            }
        }
    }

    fn quantity(&mut self) -> Option<Answer> {
        let infinity = self.attempt(|parser| {
            let minus = parser.sign() == Some(true);
            parser.take("infty").then_some(Answer::Infinity { minus })
        });
        if infinity.is_some() {
            return infinity;
        }
        let dollars = self.attempt(|parser| {
            let minus = parser.take("-");
            parser.take_any(&["$"])?;
            parser.lone_token().map(|amount| if minus { amount.negated() } else { amount })
        });
        let mut unit = Vec::from_iter(dollars.is_some().then(|| "$".to_owned()));
        let value = dollars.or_else(|| self.expression())?;
        while let Some(words) = self.attempt(|parser| parser.unit_words(!unit.is_empty())) {
            unit.extend(words);
        }
        unit.dedup();
        Some(Answer::Quantity(value, unit))
    }

    fn unit_words(&mut self, has_begun: bool) -> Option<Vec<String>> {
        let word = match self.rest.split_off_first()? {
            Token::Word(word) => word,
            Token::Symbol(sign) if sign == "°" || sign == "%" || has_begun && sign == "/" => sign,
            Token::Symbol(sign) if sign == "_" => {
                return Some(vec![format!("base {}", self.digits()?)]);
            }
            _ => return None,
        };
        let name = units::named(word).map_or_else(|| word.to_lowercase(), String::from);
        Some(match self.take("^").then(|| self.digits()) {
            None => vec![name],
            Some(Some("2")) => vec!["square".into(), name],
            Some(Some("3")) => vec!["cubic".into(), name],
            _ => return None,
        })
    }
}

fn is_unknown(token: &Token) -> bool {
    matches!(token, Token::Variable(_)) || *token == Token::Symbol("theta".into())
}
