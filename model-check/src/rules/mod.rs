//! What a program needs of the values in its inputs.
//!
//! MIGraphX checks no index and no divisor. The checks of a model and of a builder find the inputs
//! that are used as such, and these rules then follow the program through compiling and saving.

mod demand;
mod slices;
mod stored;

pub(crate) use demand::{Breach, Demand};
pub(crate) use slices::{List, SliceBounds};

use crate::element::Element;
use crate::fault::{FaultKind, Result, ensure, fault};

/// An input of a run, in host memory.
pub trait Tensor {
    /// Why the elements could not be changed.
    type Error;

    /// The type of the elements.
    fn element(&self) -> Option<Element>;

    /// The elements in row-major order. Floats are rounded down, and NaN is the least integer.
    fn integers(&self) -> impl Iterator<Item = i64>;

    /// Whether every element is exactly zero.
    fn is_zero(&self) -> bool;

    /// Replaces each element of an integral type, given its position and its value.
    fn map_integers(&mut self, map: impl FnMut(usize, i64) -> i64) -> Result<(), Self::Error>;
}

/// A demand on one input of a program.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    /// The input's name.
    pub(crate) input: String,
    /// What its elements must be.
    pub(crate) demand: Demand,
    /// What the program uses the input as, such as "an index of `gather`".
    pub(crate) role: String,
}

impl Rule {
    fn check<'a, T: Tensor + 'a>(&self, find: &impl Fn(&str) -> Option<&'a T>) -> Result<()> {
        let (input, demand, role) = (&self.input, &self.demand, &self.role);
        let holds_minimum = |dividend: &T| {
            let minimum = dividend.element().and_then(Element::trapping_dividend);
            dividend.integers().any(|value| Some(value) == minimum)
        };
        match demand {
            Demand::DividesSafely(dividend) if !find(dividend).is_some_and(holds_minimum) => Ok(()),
            Demand::Slices(bounds) => bounds
                .check(|name| Some(find(name)?.integers().collect()))
                .map_err(|fault| fault.within(format_args!("input `{input}`, as {role}"))),
            Demand::ZeroUnless(other) => {
                let may_be_zero = |name: &String| find(name).is_none_or(T::is_zero);
                ensure!(
                    may_be_zero(input) || may_be_zero(other),
                    "input `{input}`, as {role}, must be zero"
                );
                Ok(())
            }
            _ => match find(input).and_then(|tensor| demand.breach(tensor.integers())) {
                Some(breach) => Err(fault!("input `{input}`: {}", breach.describe(role))),
                None => Ok(()),
            },
        }
    }
}

/// The rules for all inputs of a program.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InputRules(Vec<Rule>);

impl InputRules {
    /// Whether any input will do.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a rule, unless one makes the same demand of the same input.
    pub(crate) fn add(&mut self, rule: Rule) {
        if !self.has(&rule) {
            self.0.push(rule);
        }
    }

    pub(crate) fn add_all(&mut self, rules: Self) {
        rules.0.into_iter().for_each(|rule| self.add(rule));
    }

    /// The rules that hold whichever of two branches runs.
    pub(crate) fn common(mut self, other: &Self) -> Self {
        self.0.retain(|rule| other.has(rule));
        self
    }

    fn has(&self, rule: &Rule) -> bool {
        let is_like = |own: &Rule| own.input == rule.input && own.demand == rule.demand;
        self.0.iter().any(is_like)
    }

    /// Orders the rules by kind, and then by input. Keys of caches depend on this order.
    pub(crate) fn sorted(mut self) -> Self {
        let kind = |demand: &Demand| match demand {
            Demand::Within(_) => 0,
            Demand::Excludes(_) => 1,
            Demand::DividesSafely(_) => 2,
            Demand::Lengths(_) => 3,
            _ => 4,
        };
        self.0
            .sort_by_key(|rule| (kind(&rule.demand), rule.input.clone()));
        self
    }

    /// Checks the inputs, which `find` looks up by name. One that it does not find passes.
    ///
    /// # Errors
    ///
    /// [`FaultKind::Input`] names the input and the element that breaks a rule.
    #[inline]
    pub fn check<'a, T: Tensor + 'a>(&self, find: impl Fn(&str) -> Option<&'a T>) -> Result<()> {
        let checked = self.0.iter().try_for_each(|rule| rule.check(&find));
        checked.map_err(|fault| fault.of(FaultKind::Input))
    }

    /// Changes generated integers so that they meet the rules for the input `name`.
    pub fn repair<T: Tensor>(&self, name: &str, tensor: &mut T) -> Result<(), T::Error> {
        if !tensor.element().is_some_and(Element::is_integer) {
            return Ok(());
        }
        for rule in &self.0 {
            if let Demand::Slices(bounds) = &rule.demand {
                tensor.map_integers(|position, value| bounds.repair(name, position, value))?;
            } else if rule.input == name {
                tensor.map_integers(|position, value| rule.demand.repair(position, value))?;
            }
        }
        Ok(())
    }
}
