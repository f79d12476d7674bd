//! Exact arithmetic on quotients of polynomials in roots of primes, `i`, and unknowns.
//!
//! Every step is an identity, so what comes out equal is equal. An operation gives `None` when it is
//! undefined, overflows, or finds the allowance of work spent.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, One, Signed, Zero};

pub type Rational = num_rational::Ratio<i128>;

/// The steps allowed for one comparison. Expanding `(x+y+1)^12` takes a tenth of them.
const MOST_STEPS: usize = 50_000;
/// Larger factors of a number under a root are not looked for.
const LARGEST_DIVISOR: i128 = 2000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Factor {
    /// -1, or a whole number above 1. Its exponent lies between 0 and 1.
    Radicand(i128),
    /// An index into [`Algebra::unknowns`]. Its exponent is whole.
    Unknown(usize),
}

/// Factors and their exponents.
type Monomial = BTreeMap<Factor, Rational>;
/// No coefficient is zero.
type Polynomial = BTreeMap<Monomial, Rational>;

#[derive(Clone)]
pub struct Value {
    above: Polynomial,
    below: Polynomial,
}

impl Value {
    fn term(monomial: Monomial, coefficient: Rational) -> Self {
        let above = (!coefficient.is_zero()).then_some((monomial, coefficient));
        Self { above: above.into_iter().collect(), below: [(Monomial::new(), 1.into())].into() }
    }

    pub fn number(number: impl Into<Rational>) -> Self {
        Self::term(Monomial::new(), number.into())
    }

    pub fn imaginary_unit() -> Self {
        Self::term([(Factor::Radicand(-1), Rational::new(1, 2))].into(), 1.into())
    }

    pub fn rational(&self) -> Option<Rational> {
        let constant = |sum: &Polynomial| match sum.len() {
            0 => Some(Rational::zero()),
            1 => sum.get(&Monomial::new()).copied(),
            _ => None,
        };
        in_range(constant(&self.above)?.checked_div(&constant(&self.below)?))
    }

    pub fn negated(mut self) -> Self {
        self.above.values_mut().for_each(|coefficient| *coefficient = -*coefficient);
        self
    }

    pub fn inverse(self) -> Option<Self> {
        (!self.above.is_empty()).then_some(Self { above: self.below, below: self.above })
    }
}

/// Leaves out the one number that cannot be negated.
fn in_range(number: Option<Rational>) -> Option<Rational> {
    number.filter(|number| *number.numer() != i128::MIN)
}

fn add_term(sum: &mut Polynomial, monomial: Monomial, coefficient: Rational) -> Option<()> {
    let total = in_range(sum.remove(&monomial).unwrap_or_default().checked_add(&coefficient))?;
    sum.extend((!total.is_zero()).then_some((monomial, total)));
    Some(())
}

/// Multiplies a term by a power, moving a radicand's whole powers into the coefficient.
fn add_factor(term: &mut (Monomial, Rational), factor: Factor, exponent: Rational) -> Option<()> {
    let (monomial, coefficient) = term;
    let mut total = in_range(monomial.remove(&factor).unwrap_or_default().checked_add(&exponent))?;
    if let Factor::Radicand(radicand) = factor {
        let whole = total.numer().div_euclid(*total.denom());
        let power = Rational::from(radicand.checked_pow(whole.abs().try_into().ok()?)?);
        let power = if whole < 0 { power.recip() } else { power };
        *coefficient = in_range(coefficient.checked_mul(&power))?;
        total = Rational::new(total.numer().rem_euclid(*total.denom()), *total.denom());
    }
    monomial.extend((!total.is_zero()).then_some((factor, total)));
    Some(())
}

/// What two answers under comparison share.
#[derive(Default)]
pub struct Algebra {
    /// Variables, constants, and calls that are not worked out: each a name with its arguments.
    unknowns: RefCell<Vec<(String, Vec<Value>)>>,
    steps: Cell<usize>,
}

impl Algebra {
    pub fn spend(&self, steps: usize) -> Option<()> {
        self.steps.set(self.steps.get() + steps);
        (self.steps.get() <= MOST_STEPS).then_some(())
    }

    pub fn unknown(&self, name: &str, arguments: Vec<Value>) -> Value {
        let mut unknowns = self.unknowns.borrow_mut();
        let met = unknowns.iter().position(|(other, others)| {
            other == name
                && others.len() == arguments.len()
                && others.iter().zip(&arguments).all(|(a, b)| self.equal(a, b))
        });
        let index = met.unwrap_or_else(|| {
            unknowns.push((name.into(), arguments));
            unknowns.len() - 1
        });
        Value::term([(Factor::Unknown(index), 1.into())].into(), 1.into())
    }

    fn expand(&self, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
        let mut sum = Polynomial::new();
        for ((left, x), (right, y)) in a.iter().flat_map(|a| b.iter().map(move |b| (a, b))) {
            self.spend(1 + left.len() + right.len())?;
            let mut term = (left.clone(), in_range(x.checked_mul(y))?);
            for (&factor, &exponent) in right {
                add_factor(&mut term, factor, exponent)?;
            }
            add_term(&mut sum, term.0, term.1)?;
        }
        Some(sum)
    }

    /// The two numerators over a common denominator.
    fn crossed(&self, a: &Value, b: &Value) -> Option<(Polynomial, Polynomial)> {
        Some((self.expand(&a.above, &b.below)?, self.expand(&b.above, &a.below)?))
    }

    pub fn sum(&self, a: &Value, b: &Value) -> Option<Value> {
        let (mut above, more) = self.crossed(a, b)?;
        for (monomial, coefficient) in more {
            add_term(&mut above, monomial, coefficient)?;
        }
        Some(Value { above, below: self.expand(&a.below, &b.below)? })
    }

    pub fn product(&self, a: &Value, b: &Value) -> Option<Value> {
        let (above, below) = (self.expand(&a.above, &b.above)?, self.expand(&a.below, &b.below)?);
        Some(Value { above, below })
    }

    pub fn quotient(&self, a: &Value, b: Value) -> Option<Value> {
        self.product(a, &b.inverse()?)
    }

    pub fn power(&self, base: Value, exponent: Value) -> Option<Value> {
        let worked_out = match (base.rational(), exponent.rational()) {
            (Some(base), Some(exponent)) if base.is_zero() => {
                return exponent.is_positive().then(|| Value::number(0));
            }
            (_, Some(exponent)) if exponent.is_integer() => {
                self.whole_power(&base, *exponent.numer())
            }
            (Some(base), Some(exponent)) => self.root(base, exponent),
            _ => None,
        };
        Some(worked_out.unwrap_or_else(|| self.unknown("^", vec![base, exponent])))
    }

    fn whole_power(&self, base: &Value, exponent: i128) -> Option<Value> {
        let mut power = Value::number(1);
        for bit in (0..i128::BITS - exponent.abs().leading_zeros()).rev() {
            power = self.product(&power, &power)?;
            if exponent.abs() >> bit & 1 == 1 {
                power = self.product(&power, base)?;
            }
        }
        if exponent < 0 { power.inverse() } else { Some(power) }
    }

    fn root(&self, base: Rational, exponent: Rational) -> Option<Value> {
        self.spend(100)?;
        let mut term = (Monomial::new(), Rational::one());
        if base.is_negative() {
            // As at school: the cube root of -8 is -2, and the square root of -4 is 2i.
            let is_real = exponent.denom() % 2 == 1;
            let turns = if is_real { (exponent.numer() % 2).into() } else { exponent };
            add_factor(&mut term, Factor::Radicand(-1), turns)?;
        }
        for (mut rest, exponent) in [(base.numer().abs(), exponent), (*base.denom(), -exponent)] {
            for divisor in 2..=LARGEST_DIVISOR.min(rest) {
                while rest % divisor == 0 {
                    add_factor(&mut term, Factor::Radicand(divisor), exponent)?;
                    rest /= divisor;
                }
            }
            if rest > 1 {
                add_factor(&mut term, Factor::Radicand(rest), exponent)?;
            }
        }
        Some(Value::term(term.0, term.1))
    }

    pub fn equal(&self, a: &Value, b: &Value) -> bool {
        self.crossed(a, b).is_some_and(|(a, b)| a == b)
    }

    /// Whether one is a rational multiple of the other, and neither is zero.
    pub fn proportional(&self, a: &Value, b: &Value) -> bool {
        let scaled = |sum: Polynomial| {
            let scale = Value::number(sum.values().next()?.recip());
            self.expand(&sum, &scale.above)
        };
        self.crossed(a, b).and_then(|(a, b)| Some(scaled(a)? == scaled(b)?)) == Some(true)
    }
}
