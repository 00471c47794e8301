//! One use of an operator, and what is known of its operands.

use std::ops::RangeInclusive;

use crate::element::Element;
use crate::fault::{Fault, Result, ensure};
use crate::rules::{Breach, Demand, InputRules, Rule};

/// What an operand is for: as ONNX names the whole of it, and as the builder names one element,
/// with `{}` for the operator. Keys of caches depend on these words.
#[derive(Clone, Copy)]
pub(crate) struct Role<'a>(pub(crate) &'a str, pub(crate) &'a str);

/// Where the integers of an operand come from.
#[derive(Clone, Default)]
pub(crate) enum Origin {
    #[default]
    Unknown,
    Constant(Vec<i64>),
    Input(Trace),
}

/// The sum of each row of `width` elements of a program's input, plus `offset`.
#[derive(Clone, PartialEq)]
pub(crate) struct Trace {
    pub(crate) input: String,
    pub(crate) offset: i64,
    pub(crate) width: usize,
}

impl Trace {
    /// The elements of an input, as they are.
    pub(crate) fn of(input: &str) -> Self {
        let (input, offset, width) = (input.to_owned(), 0, 1);
        Self {
            input,
            offset,
            width,
        }
    }

    pub(crate) fn is_plain(&self) -> bool {
        (self.offset, self.width) == (0, 1)
    }

    /// What a demand on these values asks of the input, if a rule can say that.
    fn ask(&self, demand: Demand) -> Option<Demand> {
        let back = |value: &i64| value.saturating_sub(self.offset);
        let shift = |range: &RangeInclusive<i64>| back(range.start())..=back(range.end());
        Some(match (&demand, self.width) {
            (Demand::Within(ranges), 1) => Demand::Within(ranges.iter().map(shift).collect()),
            (Demand::Within(one), width) if one.len() == 1 => Demand::Sums(width, shift(&one[0])),
            (Demand::Excludes(value), 1) => Demand::Excludes(back(value)),
            _ => return self.is_plain().then_some(demand),
        })
    }
}

/// What is known of the integers of an operand.
#[derive(Clone, Default)]
pub(crate) struct Known {
    pub(crate) origin: Origin,
    /// They are those of the origin one for one, and neither shuffled nor repeated.
    pub(crate) in_order: bool,
}

impl Known {
    pub(crate) fn constant(values: Vec<i64>) -> Self {
        Self {
            origin: Origin::Constant(values),
            in_order: true,
        }
    }

    /// The input that it is, with its values unchanged.
    pub(crate) fn input(&self) -> Option<&str> {
        match &self.origin {
            Origin::Input(trace) if trace.is_plain() => Some(&trace.input),
            _ => None,
        }
    }
}

/// One use of an operator. Operands go by position, and one that is left out is unknown.
pub(crate) trait Site {
    /// The lengths of an operand, or the greatest that they can be. A scalar has the one length 1.
    fn lens(&self, operand: usize) -> Option<Vec<i64>>;

    /// The least that the lengths can be. An index must suit these.
    fn shortest(&self, operand: usize) -> Option<Vec<i64>> {
        self.lens(operand)
    }

    fn element(&self, operand: usize) -> Option<Element>;

    fn known(&mut self, operand: usize) -> Result<Known>;

    /// The role in a full phrase, which names the operator.
    fn phrase(&self, role: Role) -> String;

    /// The fault of a constant that fails a demand.
    fn refusal(&self, role: Role, breach: &Breach) -> Fault;

    /// The rules for each run.
    fn rules(&mut self) -> &mut InputRules;

    /// Demands something of an operand that MIGraphX reads as integers.
    fn demand(&mut self, operand: usize, role: Role, demand: Demand) -> Result<()> {
        let known = self.known(operand)?;
        self.settle(known, role, demand)
    }

    /// Tests a constant now and an input before each run. What is unknown passes.
    fn settle(&mut self, known: Known, role: Role, mut demand: Demand) -> Result<()> {
        if let (Demand::Within(ranges), false) = (&mut demand, known.in_order) {
            // Which coordinate an element ends up as is no longer known.
            *ranges = Vec::from_iter(ranges.iter().max_by_key(|range| *range.end()).cloned());
        }
        match known.origin {
            Origin::Unknown => {}
            Origin::Constant(values) => {
                if let Some(breach) = demand.breach(values.into_iter()) {
                    return Err(self.refusal(role, &breach));
                }
            }
            Origin::Input(trace) => {
                if let Some(demand) = trace.ask(demand) {
                    self.keep(trace.input, role, demand);
                }
            }
        }
        Ok(())
    }

    fn keep(&mut self, input: String, role: Role, demand: Demand) {
        let role = self.phrase(role);
        self.rules().add(Rule {
            input,
            demand,
            role,
        });
    }

    /// Refuses an operand whose lengths are known and can be other than `due`.
    fn expect(&self, operand: usize, due: &[i64]) -> Result<()> {
        for lens in [self.lens(operand), self.shortest(operand)]
            .iter()
            .flatten()
        {
            ensure!(
                lens == due,
                "input {operand} must have the lengths {due:?}, not {lens:?}"
            );
        }
        Ok(())
    }
}
